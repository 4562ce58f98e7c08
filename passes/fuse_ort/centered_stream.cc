// In a pre-norm transformer only normalizations read the residual stream, so its mean does not matter. If every product
// that adds to it has a mean of 0, a LayerNormalization is an RMS normalization and a shift, which the next bias takes.
// On an H100 that kernel takes 0.6 of the time. The sums change on the way, so this is no patch.
#include <algorithm>
#include <numeric>

#include "ir/ops/attention.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/common/fresh_names.h"
#include "passes/common/weights.h"
#include "passes/engine/node_globs.h"
#include "passes/fuse_ort/common.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

using ir::SkipNormalization;
using ir::Tensor;

// Centering the first sum costs two nodes.
constexpr std::ptrdiff_t kLeastNorms = 4;

bool is_skip_norm(const Node* node) { return node && node->is(ir::kMicrosoftDomain, "SkipLayerNormalization"); }

bool is_read(const Value* value) { return value && value->is_used(); }

bool is_own_weight(const Value* value) {
  const Tensor* weight = value ? value->constant() : nullptr;
  return weight && weight->rank() == 2 && weight->count() > 0 && value->sole_user() &&
         (weight->dtype() == ir::DType::Float32 || weight->dtype() == ir::DType::Float16);
}

// The MatMul whose rows are those of `value`, which nothing else sees. Else null.
Node* product_behind(const Value* value) {
  if (!value->sole_user() || !value->shape()) return nullptr;
  const Node* view = value->produced_by("Reshape");
  const Value* rows = view ? view->input(0) : value;
  Node* product = rows->sole_user() ? rows->produced_by("MatMul") : nullptr;
  const bool fits = product && is_own_weight(product->input(1)) && !reads_dequantized(*product) &&
                    value->shape()->back() == product->constant_input(1)->dims()[1];
  return fits ? product : nullptr;
}

// A normalization of the stream, and what it adds to it.
struct Step {
  Node* norm;
  Node* product;
  size_t stream_at;  // which of its inputs is the sum of the normalization before
};

std::optional<Step> read_step(Node& norm) {
  using Out = SkipNormalization::Out;
  const Value* bias = norm.input(SkipNormalization::kBias);
  if (is_read(norm.output(Out::kMean)) || is_read(norm.output(Out::kInverseDeviation)) || (bias && !bias->constant()))
    return std::nullopt;
  for (const size_t at : {SkipNormalization::kInput, SkipNormalization::kSkip}) {
    const Value* stream = norm.input(at);
    Node* product = product_behind(norm.input(1 - at));
    if (product && is_skip_norm(stream->producer()) && stream->index() == Out::kSum && stream->sole_user() &&
        stream->rank() == 3 && is_bias_of(norm.input(SkipNormalization::kGain), *stream)) {
      return Step{&norm, product, at};
    }
  }
  return std::nullopt;
}

// The bias that is added to the one product of a normalization's result.
struct NextBias {
  const Tensor* weight;
  Node* adder;
  size_t index;
};

std::optional<NextBias> read_next_bias(const Node& norm) {
  Node* reader = norm.output() ? norm.output()->sole_user() : nullptr;
  if (!reader || reader->input(0) != norm.output() || !reader->constant_input(1)) return std::nullopt;
  NextBias next{reader->constant_input(1), reader, ir::ProjectingAttention::kProjectionBias};
  if (reader->is("MatMul")) {
    next.adder = reader->output()->sole_user();
    if (!next.adder || !ir::is_any(*next.adder, "Add|com.microsoft.BiasGelu|com.microsoft.FastGelu"))
      return std::nullopt;
    next.index = next.adder->input(0) == reader->output() ? 1 : 0;
  } else if (!reader->is(ir::kMicrosoftDomain, "Attention")) {
    return std::nullopt;
  }
  const Tensor* bias = next.adder->constant_input(next.index);
  const bool fits = bias && next.weight->rank() == 2 && bias->dims() == ir::Ints{next.weight->dims()[1]} &&
                    next.weight->dims()[0] == norm.constant_input(SkipNormalization::kGain)->count();
  return fits ? std::optional(next) : std::nullopt;
}

bool can_lose_its_shift(const Step& step) {
  const Value* shift = step.norm->input(SkipNormalization::kShift);
  return !shift || (is_bias_of(shift, *step.norm->input(step.stream_at)) && read_next_bias(*step.norm));
}

// Those that centering gives other numbers.
std::vector<Value*> changed_values(const Step& step) {
  std::vector<Value*> values{step.product->output()};
  if (Value* added = step.norm->input(1 - step.stream_at); added != values.front()) values.push_back(added);
  if (Value* sum = step.norm->output(SkipNormalization::Out::kSum)) values.push_back(sum);
  if (!step.norm->input(SkipNormalization::kShift) || !can_lose_its_shift(step)) return values;
  values.push_back(step.norm->output());
  if (const Node* reader = values.back()->sole_user(); reader->is("MatMul")) values.push_back(reader->output());
  return values;
}

// A transform is no patch that the driver could refuse, so it spares what the user names itself.
bool is_spared(const Step& step, const Settings& settings) {
  const auto is_kept = [&](const Node* node) { return names_node(settings.keep_nodes, *node); };
  const auto is_named = [&](const Value* value) {
    return is_kept(value->producer()) || std::ranges::count(settings.keep_float32, value->name) > 0;
  };
  const auto next = read_next_bias(*step.norm);
  return is_kept(step.norm) || (next && is_kept(next->adder)) || std::ranges::any_of(changed_values(step), is_named);
}

// From `last`, whose sum nothing reads, back for as long as only products add to the stream.
std::vector<Step> read_stream(Node& last, const Settings& settings) {
  std::vector<Step> steps;
  for (auto step = read_step(last); step && !is_spared(*step, settings);
       step = read_step(*step->norm->input(step->stream_at)->producer())) {
    steps.push_back(*step);
  }
  return steps;
}

Tensor with_centered_rows(const Tensor& tensor) {
  std::vector<double> values = tensor.doubles();
  const int64_t width = tensor.dims().back();
  for (auto row = values.begin(); row != values.end(); row += width) {
    const double mean = std::reduce(row, row + width) / static_cast<double>(width);
    std::for_each(row, row + width, [&](double& value) { value -= mean; });
  }
  return Tensor::from_doubles(tensor.dtype(), tensor.dims(), values);
}

class Centering {
 public:
  explicit Centering(const ir::Model& model) : names_(model) {}

  void center(const std::vector<Step>& steps) {
    subtract_mean(steps.back());
    for (const Step& step : steps) {
      set_constant(*step.product, 1, with_centered_rows(*step.product->constant_input(1)));
      if (const Tensor* bias = step.norm->constant_input(SkipNormalization::kBias))
        set_constant(*step.norm, SkipNormalization::kBias, with_centered_rows(*bias));
      // Two models are compared by the names of their values.
      for (Value* value : changed_values(step)) value->name = names_.take(value->name + "_centered");
      if (can_lose_its_shift(step)) write_as_rms(*step.norm);
    }
  }

 private:
  void set_constant(Node& node, size_t index, Tensor tensor) {
    const std::string name = names_.take(node.input(index)->name + "_centered");
    node.set_input(index, node.graph().add_initializer(name, std::move(tensor)));
  }

  // As a product, which is faster than the provider's ReduceMean.
  void subtract_mean(const Step& first) {
    Node& norm = *first.norm;
    ir::Graph& graph = norm.graph();
    Value* sum = norm.input(first.stream_at);
    const int64_t width = norm.constant_input(SkipNormalization::kGain)->count();
    Value* shares = graph.add_initializer(names_.take(sum->name + "_shares"),
                                          Tensor::filled(sum->dtype(), {width, 1}, 1 / static_cast<double>(width)));
    Value* mean = graph.add_node("MatMul", std::array{sum, shares}, &norm).add_output(names_.take(sum->name + "_mean"));
    Node& centered = graph.add_node("Sub", std::array{sum, mean}, &norm);
    centered.add_output(names_.take(sum->name + "_centered"))->facts = sum->facts;
    norm.set_input(first.stream_at, centered.output());
  }

  void write_as_rms(Node& norm) {
    const Tensor* shift = norm.constant_input(SkipNormalization::kShift);
    if (const auto next = shift ? read_next_bias(norm) : std::nullopt) {
      const Tensor& bias = *next->adder->constant_input(next->index);
      const std::vector<double> sum = pushed_through(shift->doubles(), *next->weight, bias);
      set_constant(*next->adder, next->index, Tensor::from_doubles(bias.dtype(), bias.dims(), sum));
    }
    std::vector<Value*> inputs(norm.inputs().begin(), norm.inputs().begin() + SkipNormalization::kShift);
    if (Value* bias = norm.input(SkipNormalization::kBias)) inputs.push_back(bias);
    norm.set_inputs(inputs);
    norm.op = "SkipSimplifiedLayerNormalization";
  }

  FreshNames names_;
};

bool center_streams(ir::Model& model, Context& context) {
  if (!context.target().on_gpu) return false;
  std::vector<std::vector<Step>> streams;
  ir::for_each_node(*model.graph, [&](Node& node) {
    if (!is_skip_norm(&node) || is_read(node.output(SkipNormalization::Out::kSum))) return;
    std::vector<Step> steps = read_stream(node, context.settings());
    if (std::ranges::count_if(steps, can_lose_its_shift) >= kLeastNorms) streams.push_back(std::move(steps));
  });
  if (streams.empty()) return false;
  Centering centering(model);
  for (const std::vector<Step>& steps : streams) centering.center(steps);
  return true;
}

}  // namespace

void add_centered_stream_rules(Rules& rules) {
  rules.push_back({.name = "fuse-ort/centered-stream",
                   .summary = "Keep the residual stream of a pre-norm transformer at mean 0, and normalize it by RMS",
                   .phase = Phase::Streams,
                   .transform = center_streams,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain,
                   .on_by_default = false});
}

}  // namespace onnxvet::passes::fuse_ort
