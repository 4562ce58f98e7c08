// A per-channel scale or shift next to a convolution goes into its weight and bias.
#include "passes/common/affine.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/common/guards.h"
#include "passes/common/weights.h"
#include "passes/fuse_conv/rules.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_conv {
namespace {

using ir::Tensor;

// A Conv's weight is [outputs, inputs / groups, kernel...]; a ConvTranspose's is [inputs, outputs / groups, kernel...].
struct Filter {
  const Value* weight;
  int64_t rank;
  int64_t groups;
  int64_t rows;
  int64_t columns;
  int64_t kernel_size;

  int64_t grouped_columns() const { return columns * groups; }
  // The channel that a column stands for in this row's group.
  size_t channel_at(int64_t row, int64_t column) const {
    return static_cast<size_t>((row / (rows / groups) * columns) + column);
  }
};

Checked<Filter> read_filter(const Node& conv) {
  if (reads_dequantized(conv)) return Unfit{kQuantized};
  const Tensor& weight = *conv.constant_input(ir::Conv::kWeight);
  const int64_t groups = conv.int_or("group", 1);
  if (!ir::is_float(weight.dtype()) || weight.rank() < 3 || weight.count() == 0 || groups < 1 ||
      weight.dims()[0] % groups != 0) {
    return Unfit{"the weight is empty or malformed"};
  }
  const int64_t rows = weight.dims()[0];
  const int64_t columns = weight.dims()[1];
  return Filter{conv.input(ir::Conv::kWeight), weight.rank(), groups, rows, columns, weight.count() / rows / columns};
}

Checked<Tensor> scale_rows(const Filter& filter, const std::vector<double>& factors) {
  return scale_runs(*filter.weight->constant(), factors, filter.columns * filter.kernel_size);
}

Checked<Tensor> scale_columns(const Filter& filter, const std::vector<double>& factors) {
  if (filter.groups == 1) return scale_runs(*filter.weight->constant(), factors, filter.kernel_size);
  std::vector<double> spread;
  for (int64_t row = 0; row < filter.rows; ++row) {
    for (int64_t column = 0; column < filter.columns; ++column)
      spread.push_back(factors[filter.channel_at(row, column)]);
  }
  return scale_runs(*filter.weight->constant(), spread, filter.kernel_size);
}

// Whether the two nodes have the same operator and constants.
bool have_same_parameters(const Node& a, const Node& b) {
  const auto same_constant = [](const Value* x, const Value* y) {
    return x == y || (x && y && !x->constant() && !y->constant());
  };
  return a.is(b.domain, b.op) && a.int_or("group", 1) == b.int_or("group", 1) &&
         a.float_or("epsilon", 0) == b.float_or("epsilon", 0) &&
         a.int_or("training_mode", 0) == b.int_or("training_mode", 0) &&
         std::equal(a.inputs().begin(), a.inputs().end(), b.inputs().begin(), b.inputs().end(), same_constant);
}

// A layer that is applied to several inputs, as a detector's head is, folds alike each time. Its equal new weights
// then merge, and the old one goes.
bool all_readers_fold_alike(const Node& conv, const Node& affine) {
  const Value& weight = *conv.input(ir::Conv::kWeight);
  return &conv != &affine && can_share_copies(weight) &&
         std::all_of(weight.uses().begin(), weight.uses().end(), [&](const ir::Use& use) {
           const Node* next = use.node->output() ? use.node->output()->sole_user() : nullptr;
           return next && have_same_parameters(*use.node, conv) && have_same_parameters(*next, affine);
         });
}

using Scaler = Checked<Tensor> (*)(const Filter&, const std::vector<double>&);

// Replaces the root by the convolution of `x` with a scaled weight and with `bias`.
Rewrite rebuild(const Match& m, const Value* x, const Filter& filter, const Affine& affine, Scaler scale,
                const std::vector<double>& bias) {
  const Node& conv = m.node("conv");
  Patch patch = m.patch();
  Inputs inputs{x, filter.weight};
  if (conv.input(ir::Conv::kBias) || affine.shifts()) {
    const auto tensor = finite_tensor(filter.weight->constant()->dtype(), {std::ssize(bias)}, bias);
    if (!tensor) return tensor.declined();
    inputs.push_back(patch.constant(*tensor));
  }
  if (affine.scales()) {
    if (too_costly_to_copy(*filter.weight, m.context()) && !all_readers_fold_alike(conv, m.root())) {
      return decline(kSharedWeight);
    }
    const auto weight = scale(filter, affine.scale);
    if (!weight) return weight.declined();
    inputs[ir::Conv::kWeight] = patch.constant(*weight);
  }
  return patch.replace(m.root().output(), patch.add_like(conv, inputs).output());
}

// affine(conv(x))  ->  conv(x)
Rewrite fuse_output_affine(const Match& m) {
  const Node& conv = m.node("conv");
  const auto filter = read_filter(conv);
  if (!filter) return filter.declined();
  const bool transposed = conv.is("ConvTranspose");
  const Channels channels{filter->rank, 1, {transposed ? filter->grouped_columns() : filter->rows}};
  const auto affine = read_affine(m.root(), conv.output(), channels, m.opset());
  if (!affine) return affine.declined();
  const auto bias = channel_parameter(conv.input(ir::Conv::kBias), channels.sizes);
  if (!bias) return bias.declined();
  return rebuild(m, conv.input(0), *filter, *affine, transposed ? scale_columns : scale_rows, affine->apply(*bias));
}

// BatchNormalization(Concat(conv(a), conv(b)))  ->  Concat(conv(a), conv(b))
Rewrite fuse_joined_batch_norm(const Match& m) {
  const Node& join = m.node("join");
  const int64_t rank = join.output()->rank().value_or(0);
  const int64_t count = rank < 3 ? 0 : ir::fixed_size(*join.output(), 1).value_or(0);
  if (count < 1 || ir::read_axis(join, 1) != 1) return decline("it does not join a fixed number of channels");
  const auto affine = read_affine(m.root(), join.output(), {rank, 1, {count}}, m.opset());
  if (!affine) return affine.declined();
  Patch patch = m.patch();
  Inputs parts;
  int64_t first = 0;
  for (const Value* part : join.inputs()) {
    const Node* conv = part && part->sole_user() && part->uses().size() == 1 ? part->produced_by("Conv") : nullptr;
    if (!conv || !conv->constant_input(ir::Conv::kWeight))
      return decline("an operand is not a Conv that only the Concat reads");
    const auto filter = read_filter(*conv);
    if (!filter) return filter.declined();
    if (too_costly_to_copy(*filter->weight, m.context())) return decline(kSharedWeight);
    const auto old_bias = channel_parameter(conv->input(ir::Conv::kBias), {filter->rows});
    if (!old_bias) return old_bias.declined();
    if (filter->rows > count - first) return decline("the channels do not add up");
    const auto own = [&](const std::vector<double>& all) {
      return std::vector<double>(all.begin() + first, all.begin() + first + filter->rows);
    };
    const Affine share{own(affine->scale), own(affine->shift)};
    const auto weight = scale_rows(*filter, share.scale);
    const auto bias = finite_tensor(filter->weight->constant()->dtype(), {filter->rows}, share.apply(*old_bias));
    if (!weight || !bias) return (weight ? bias : weight).declined();
    parts.push_back(patch.add_like(*conv, {conv->input(0), patch.constant(*weight), patch.constant(*bias)}).output());
    first += filter->rows;
  }
  return patch.replace(m.root().output(), patch.add_like(join, parts).output());
}

// conv(x, computed weight) + k  ->  conv(x, computed weight, k)
Rewrite fuse_bias(const Match& m) {
  if (m.value("w")->constant()) return fuse_output_affine(m);
  const Node& conv = m.node("conv");
  if (reads_dequantized(conv)) return decline(kQuantized);
  const auto count = ir::fixed_size(*conv.output(), 1);
  if (count.value_or(0) < 1 || *count > m.tensor("k").count())
    return decline("the constant does not list every channel");
  const Channels channels{conv.output()->rank().value_or(0), 1, {*count}};
  const auto affine = read_affine(m.root(), conv.output(), channels, m.opset());
  if (!affine) return affine.declined();
  if (affine->scales()) return decline("the weight is not constant");
  const auto old_bias = channel_parameter(conv.input(ir::Conv::kBias), channels.sizes);
  if (!old_bias) return old_bias.declined();
  const auto bias = finite_tensor(m.tensor("k").dtype(), channels.sizes, affine->apply(*old_bias));
  if (!bias) return bias.declined();
  Patch patch = m.patch();
  return patch.replace(
      m.root().output(),
      patch.add_like(conv, {conv.input(0), conv.input(ir::Conv::kWeight), patch.constant(*bias)}).output());
}

bool is_padded(const Node& conv) {
  const ir::Window window = ir::read_window(conv);
  return !window.has_fixed_pads() || window.states_pads();
}

// Adds what the filter makes of an input that is `shift` everywhere.
void add_response(const Filter& filter, const std::vector<double>& shift, std::vector<double>& bias) {
  const Tensor& weight = *filter.weight->constant();
  int64_t at = 0;
  for (int64_t row = 0; row < filter.rows; ++row) {
    for (int64_t column = 0; column < filter.columns; ++column) {
      double sum = 0;
      for (int64_t k = 0; k < filter.kernel_size; ++k) sum += weight.at(at++);
      bias[static_cast<size_t>(row)] += sum * shift[filter.channel_at(row, column)];
    }
  }
}

// Whether `x` is something less its mean, and `affine` divides that by a deviation far below the mean. Once the divisor
// is in the weight, nothing would tell that the mean must stay out of it.
bool standardizes_far_from_zero(const Value& x, const Affine& affine, const Channels& channels, int64_t opset) {
  const Node* centering = x.producer();
  if (!centering || !ir::is_any(*centering, "Add|Sub") || centering->inputs().size() != 2) return false;
  const auto inner = read_affine(*centering, centering->input(centering->constant_input(1) ? 0 : 1), channels, opset);
  for (size_t c = 0; inner && c < affine.scale.size(); ++c) {
    if (std::abs(affine.scale[c]) > 1 && std::abs(inner->shift[c] * affine.scale[c]) > kMostDeviations) return true;
  }
  return false;
}

// The size of the terms that must cancel in an output, if its sum runs over an input that still holds the shift.
double cancelling_terms(const Filter& filter, const std::vector<double>& shift) {
  const Tensor& weight = *filter.weight->constant();
  double largest = 0;
  int64_t at = 0;
  for (int64_t row = 0; row < filter.rows; ++row) {
    double squares = 0;
    for (int64_t column = 0; column < filter.columns; ++column) {
      for (int64_t k = 0; k < filter.kernel_size; ++k)
        squares += std::pow(weight.at(at++) * shift[filter.channel_at(row, column)], 2);
    }
    largest = std::max(largest, squares);
  }
  return std::sqrt(largest);
}

// conv(affine(x))  ->  conv(x)
Rewrite fuse_input_affine(const Match& m) {
  const Node& conv = m.root();
  const Value* x = m.value("x");
  const auto filter = read_filter(conv);
  if (!filter) return filter.declined();
  if (reads_dequantized(m.node("affine"))) return decline(kQuantized);
  if (m.target().load_time_fusions.end_by_scaling(*x)) return decline(target::kFusedAtLoad);
  const Channels channels{filter->rank, 1, {filter->grouped_columns()}};
  if (x->rank() != channels.rank || !((*x->shape())[1] == channels.count())) {
    return decline("the constant may broadcast the input");
  }
  const auto affine = read_affine(m.node("affine"), x, channels, m.opset());
  if (!affine) return affine.declined();
  if (affine->shifts() && is_padded(conv)) return decline("the shift does not reach the Conv's padding");
  if (affine->removes_large_offset()) return decline(kLargeOffset);
  if (!is_padded(conv) && standardizes_far_from_zero(*x, *affine, channels, m.opset())) return decline(kLargeOffset);
  // A bare shift comes with no deviation, but large weights tell of a small one. Pixels less their mean, with nothing
  // to scale them, give a few hundred.
  constexpr double kLargestTerms = 1024;
  const double terms = affine->shifts() && !affine->mean_in_deviations ? cancelling_terms(*filter, affine->shift) : 0;
  if (terms > kLargestTerms) return decline(kLargeOffset);
  if (ir::size_of(x->dtype()) < 4) return decline("in half precision the unscaled input may overflow the sums");
  const auto old_bias = channel_parameter(conv.input(ir::Conv::kBias), {filter->rows});
  if (!old_bias) return old_bias.declined();
  std::vector<double> bias = *old_bias;
  if (affine->shifts()) add_response(*filter, affine->shift, bias);
  Rewrite rewrite = rebuild(m, x, *filter, *affine, scale_columns, bias);
  if (rewrite.patch() && terms > kMostDeviations)
    rewrite.patch()->assume("What a shift ahead of a Conv takes off is not far larger than the input's deviation");
  return rewrite;
}

}  // namespace

void add_affine_rules(Rules& rules) {
  const std::string conv = "conv:Conv|ConvTranspose(_, #w, ...)";
  const std::string any_conv = "conv:Conv|ConvTranspose(_, w, ...)";
  rules.push_back({.name = "fuse-conv/batch-norm",
                   .summary = "Fold a BatchNormalization into the Conv or ConvTranspose before it",
                   .phase = Phase::Fuse,
                   .patterns = {"BatchNormalization(" + conv + ", ...)"},
                   .rewrite = unless_rounded(fuse_output_affine),
                   .computes = true});
  rules.push_back({.name = "fuse-conv/joined-batch-norm",
                   .summary = "Fold a BatchNormalization into the Convs whose results it reads concatenated",
                   .phase = Phase::Fuse,
                   .patterns = {"BatchNormalization(join:Concat(...), ...)"},
                   .rewrite = unless_rounded(fuse_joined_batch_norm),
                   .computes = true});
  rules.push_back({.name = "fuse-conv/add",
                   .summary = "Fold a per-channel Add or Sub into the bias of the Conv or ConvTranspose before it",
                   .phase = Phase::Fuse,
                   .patterns = {"Add|Sub(" + any_conv + ", #k)", "Sub(#k, " + conv + ")"},
                   .rewrite = unless_rounded(fuse_bias),
                   .computes = true});
  rules.push_back({.name = "fuse-conv/mul",
                   .summary = "Fold a per-channel Mul or Div into the Conv or ConvTranspose before it",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul(" + conv + ", #k)", "Div(" + conv + ", #k)"},
                   .rewrite = unless_rounded(fuse_output_affine),
                   .computes = true});
  rules.push_back({.name = "fuse-conv/input-affine",
                   .summary = "Fold a per-channel scale, or a shift where nothing is padded, into the Conv after it",
                   .phase = Phase::Fuse,
                   .patterns = {"conv:Conv(affine:Mul(x, #k), #w, ...)", "conv:Conv(affine:Add(x, #k), #w, ...)",
                                "conv:Conv(affine:Div|Sub(x, #k), #w, ...)",
                                "conv:Conv(affine:BatchNormalization(x, ...), #w, ...)"},
                   .rewrite = unless_rounded(fuse_input_affine),
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_conv
