// A residual Add and the normalization behind it. Before a block (pre-norm) the sum has more readers, which get it from
// the fused node.
#include "passes/recognize/normalization.h"

#include <algorithm>

#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/broadcasting.h"
#include "passes/common/weights.h"
#include "passes/fuse_ort/common.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

struct Norm {
  bool is_centered;
  const Value* x;
  const Value* gain;  // null for ones
  const Value* bias;
  float epsilon;
  const Value* result;
  size_t reads;  // how many of the uses of `x` are the normalization's own
};

// The kernel repeats the second term over the batch, as an embedding's positions need.
bool fits_into(const Value& skip, const Value& x) {
  if (x.rank() != 3 || !broadcasts_into(skip, x) || skip.rank() < 2) return false;
  return std::equal(x.shape()->begin() + 1, x.shape()->end(), skip.shape()->end() - 2);
}

Rewrite fuse(const Match& m, const Norm& norm) {
  const Node* sum = norm.x->produced_by("Add");
  if (!sum || &sum->graph() != &m.root().graph()) return decline("no residual Add gives its input");
  if (auto why = why_no_kernel(m)) return decline(*why);
  if (reads_dequantized(*sum)) return decline(kQuantized);
  const Value* x = sum->input(0);
  const Value* skip = sum->input(1);
  if (!fits_into(*skip, *x) || (fits_into(*x, *skip) && !read_biased(m, *x) && read_biased(m, *skip)))
    std::swap(x, skip);
  if (!fits_into(*skip, *x)) return decline("the two terms are not of one shape of rank 3, but for the batch of one");
  const int64_t width = x->shape()->back().number().value_or(0);
  if (width < 1 || (norm.gain && !is_bias_of(norm.gain, *x)) || (norm.bias && !is_bias_of(norm.bias, *x))) {
    return decline("a parameter is no constant vector along the last axis");
  }
  const bool gives_sum = norm.x->is_output() || norm.x->uses().size() > norm.reads;
  // It fuses the other forms by itself.
  if (!m.target().on_gpu && (gives_sum || !same_shape(*x, *skip))) {
    return decline("the CPU's fused kernel is slower than an Add and a normalization");
  }
  Patch patch = m.patch();
  const auto biased = read_biased(m, *x);
  Inputs inputs{biased ? add_unbiased(patch, *biased) : x, skip,
                norm.gain ? norm.gain : patch.constant(ir::Tensor::filled(x->dtype(), {width}, 1))};
  if (norm.is_centered) inputs.push_back(norm.bias);
  if (biased) inputs.push_back(biased->bias);
  using Out = ir::SkipNormalization::Out;
  const std::string_view op =
      norm.is_centered ? "com.microsoft.SkipLayerNormalization" : "com.microsoft.SkipSimplifiedLayerNormalization";
  const Node& fused = patch.add_node(op, inputs, {{"epsilon", norm.epsilon}}, gives_sum ? Out::kSum + 1 : 1);
  patch.replace(norm.result, fused.output());
  if (!gives_sum) return patch;
  for (const size_t statistic : {Out::kMean, Out::kInverseDeviation}) patch.draft().last()->omit_output(statistic);
  return patch.replace(norm.x, fused.output(Out::kSum));
}

Rewrite fuse_operator(const Match& m) {
  const Node& node = m.root();
  const float epsilon = node.float_or("epsilon", 1e-5F);
  if (ir::read_axis(node, -1) != 2 || node.outputs().size() != 1 || epsilon < 0 ||
      node.output()->dtype() != m.value("x")->dtype()) {
    return decline("it is no plain normalization of the last axis of three");
  }
  return fuse(m, {node.is("LayerNormalization"), m.value("x"), node.input(ir::Normalization::kGain),
                  node.input(ir::Normalization::kBias), epsilon, node.output(), 1});
}

// The constant vector by which the only reader of `result`, an `op`, changes it. `result` moves on past that node.
const Value* take_parameter(const Value*& result, std::string_view op) {
  const Node* reader = result->sole_user();
  const Value* parameter = reader && reader->is(op) ? reader->input(reader->input(0) == result ? 1 : 0) : nullptr;
  if (!is_bias_of(parameter, *result)) return nullptr;
  result = reader->output();
  return parameter;
}

// How many uses of `x` lead to the root, which lies a few nodes behind it.
size_t count_own_reads(const Value& x, const Node& root) {
  constexpr size_t kMostNodes = 32;
  std::vector<const Node*> nodes = {&root};
  size_t reads = 0;
  for (size_t i = 0; i < nodes.size() && i < kMostNodes; ++i) {
    for (const Value* input : nodes[i]->inputs()) {
      reads += input == &x ? 1 : 0;
      const Node* producer = input && input != &x ? input->producer() : nullptr;
      if (producer && std::ranges::count(nodes, producer) == 0) nodes.push_back(producer);
    }
  }
  return reads;
}

// Where the opset has no operator for it.
Rewrite fuse_formula(const Match& m) {
  const auto formula = recognize::read_norm_formula(m);
  if (!formula) return formula.declined();
  if (formula->sizes.size() != 1 || formula->epsilon < 0) return decline("it is no normalization of the last axis");
  Norm norm{m.has("mean"),
            m.value("x"),
            m.value("gain"),
            m.value("bias"),
            formula->epsilon,
            m.root().output(),
            count_own_reads(*m.value("x"), m.root())};
  if (!norm.gain && !norm.bias) norm.gain = take_parameter(norm.result, "Mul");
  if (!norm.bias && norm.is_centered) norm.bias = take_parameter(norm.result, "Add");
  return fuse(m, norm);
}

Rewrite fuse_skip_norm(const Match& m) { return m.has("variance") ? fuse_formula(m) : fuse_operator(m); }

// The convolution whose bias is the last thing to change `x`, with channels last. Else null.
const Node* biased_convolution(const Value& x) {
  const Node* transpose = x.sole_user() ? x.produced_by("Transpose") : nullptr;
  if (transpose && ir::read_perm(*transpose) != ir::kToChannelsLast) return nullptr;
  const Value* result = transpose ? transpose->input(0) : &x;
  const Node* conv = result->sole_user() ? result->producer() : nullptr;
  const bool fits = conv && ir::is_any(*conv, transpose ? "Conv" : "com.microsoft.NhwcConv") &&
                    is_bias_of(conv->input(ir::Conv::kBias), x) && !reads_dequantized(*conv);
  return fits ? conv : nullptr;
}

const Value* add_without_bias(Patch& patch, const Node& conv) {
  const Value* result = patch.add_like(conv, {conv.input(ir::Conv::kInput), conv.input(ir::Conv::kWeight)}).output();
  return conv.is("Conv") ? patch.add("Transpose", {result}, {{"perm", ir::kToChannelsLast}}) : result;
}

std::optional<std::string> why_no_skip_form(const Match& m) {
  const Node& norm = m.root();
  const Value* x = m.value("x");
  const Value* shift = norm.input(ir::Normalization::kBias);
  if (!m.target().on_gpu) return "only the GPU gains from it";
  if (auto why = why_no_kernel(m)) return why;
  if (!is_bias_of(norm.input(ir::Normalization::kGain), *x) || (shift && !is_bias_of(shift, *x)) ||
      ir::read_axis(norm, -1) != x->rank().value_or(0) - 1 || norm.outputs().size() != 1 ||
      norm.float_or("epsilon", 1e-5F) < 0) {
    return "it is no plain normalization of the last axis";
  }
  return std::nullopt;
}

// Normalizes x + bias. With one token in each member of the batch, a bias is a second term that repeats.
Rewrite replace_by_skip_form(Patch& patch, const Node& norm, const Value* x, const ir::Tensor& bias) {
  const Inputs inputs{patch.add("Reshape", {x, patch.ints({-1, 1, bias.count()})}),
                      patch.constant(bias.reshaped({1, bias.count()})), norm.input(ir::Normalization::kGain),
                      norm.input(ir::Normalization::kBias)};
  const Value* fused =
      patch.add("com.microsoft.SkipLayerNormalization", inputs, {{"epsilon", norm.float_or("epsilon", 1e-5F)}});
  return patch.replace(norm.output(),
                       patch.add("Reshape", {fused, patch.add("Shape", {x})}, {{"allowzero", int64_t{1}}}));
}

// That saves the bias its pass.
Rewrite fuse_bias_as_skip(const Match& m) {
  if (auto why = why_no_skip_form(m)) return decline(*why);
  const auto biased = read_biased(m, *m.value("x"));
  const Node* conv = biased_convolution(*m.value("x"));
  if (!biased && !conv) return decline("no bias is added just before it");
  Patch patch = m.patch();
  const Value* unbiased = biased ? add_unbiased(patch, *biased) : add_without_bias(patch, *conv);
  const Value* bias = biased ? biased->bias : conv->input(ir::Conv::kBias);
  return replace_by_skip_form(patch, m.root(), unbiased, *bias->constant());
}

// On an H100, the provider's fused kernel takes three quarters of the time of its plain one.
Rewrite fuse_zeros_as_skip(const Match& m) {
  if (auto why = why_no_skip_form(m)) return decline(*why);
  const Value* x = m.value("x");
  const ir::Ints& dims = m.root().constant_input(ir::Normalization::kGain)->dims();
  Patch patch = m.patch();
  return replace_by_skip_form(patch, m.root(), x, ir::Tensor::filled(x->dtype(), dims, 0));
}

std::vector<std::string> with(std::vector<std::string> patterns, std::string more) {
  patterns.push_back(std::move(more));
  return patterns;
}

}  // namespace

void add_normalization_rules(Rules& rules) {
  add_rule(rules, "fuse-ort/skip-layer-norm",
           "Fuse a bias, a residual Add and a LayerNormalization into SkipLayerNormalization",
           with(recognize::layer_norm_patterns(), "LayerNormalization(x, _, ...)"), fuse_skip_norm);
  add_rule(rules, "fuse-ort/bias-layer-norm",
           "Fuse a bias, a convolution's too, and a LayerNormalization into SkipLayerNormalization",
           {"LayerNormalization(x, _, ...)"}, fuse_bias_as_skip);
  // On an H100, ConvNeXt-T takes a fifth less time at batch 32, and a fifth more at batch 1.
  rules.back().on_by_default = false;
  add_rule(rules, "fuse-ort/lone-layer-norm", "Write any other LayerNormalization as SkipLayerNormalization with zeros",
           {"LayerNormalization(x, _, ...)"}, fuse_zeros_as_skip);
  rules.back().on_by_default = false;
  add_rule(rules, "fuse-ort/skip-rms-norm",
           "Fuse a bias, a residual Add and an RMS normalization into SkipSimplifiedLayerNormalization",
           with(recognize::rms_norm_patterns(), "RMSNormalization(x, _)"), fuse_skip_norm);
}

}  // namespace onnxvet::passes::fuse_ort
