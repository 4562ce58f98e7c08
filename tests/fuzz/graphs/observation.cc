#include "tests/fuzz/graphs/observation.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>

#include "ir/copy.h"
#include "ir/infer/inference.h"
#include "ir/ops/randomness.h"
#include "ir/symbolic/symbols.h"
#include "passes/common/tensor_math.h"
#include "support/text.h"
#include "validate/comparison.h"

namespace onnxvet::fuzz {
namespace {

ir::Model with_every_value_as_output(const ir::Model& model) {
  ir::Model exposed = ir::copy_model(model);
  for (const Node& node : *exposed.graph) {
    for (Value* value : node.outputs()) {
      if (value && !value->is_output()) exposed.graph->add_output(value);
    }
  }
  return exposed;
}

bool is_finite(const runtime::Datum& datum) {
  return std::ranges::all_of(
      datum.tensors, [](const Tensor& tensor) { return !ir::is_float(tensor.dtype()) || passes::all_finite(tensor); });
}

// Such a number has lost digits that a fused operator keeps.
bool has_subnormal(const runtime::Datum& datum) {
  return std::ranges::any_of(datum.tensors, [](const Tensor& tensor) {
    return tensor.dtype() == DType::Float32 &&
           std::ranges::any_of(tensor.doubles(), [](double value) { return value != 0 && std::abs(value) < FLT_MIN; });
  });
}

// Empty where they are not known.
Ints dims_of(const Value* value, const Observation& seen) {
  if (value->constant()) return value->constant()->dims();
  const runtime::Feeds& known = value->is_input() ? seen.inputs : seen.values;
  if (!known.contains(value->name)) return value->shape() ? ir::numbers(*value->shape()).value_or(Ints()) : Ints();
  return known.at(value->name).tensors.front().dims();
}

// ONNX Runtime runs windows that ONNX forbids: negative pads, steps below 1, empty kernels, a bias of another length.
bool is_forbidden_window(const Node& node, const Observation& seen) {
  if (node.op.find("Conv") == std::string::npos && !node.op.ends_with("Pool")) return false;
  const auto is_below = [&](const char* attribute, int64_t least) {
    return std::ranges::any_of(node.ints_or(attribute, {}), [&](int64_t number) { return number < least; });
  };
  if (is_below("pads", 0) || is_below("strides", 1) || is_below("dilations", 1) || is_below("output_shape", 1))
    return true;
  const Ints result = node.output() ? dims_of(node.output(), seen) : Ints();
  if (result.size() < 2 || (node.op != "Conv" && node.op != "FusedConv" && node.op != "ConvTranspose")) return false;
  const Ints weight = dims_of(node.input(1), seen);
  const bool has_empty_kernel = weight.size() > 2 && std::count(weight.begin() + 2, weight.end(), 0) > 0;
  return has_empty_kernel || (node.input(2) && dims_of(node.input(2), seen) != Ints{result[1]}) ||
         (node.input(3) && ir::element_count(result) == 0 && dims_of(node.input(3), seen) != result);
}

// ONNX broadcasts only the mask, and only to the scores. Where ONNX Runtime expands the node, all operands broadcast.
bool has_misfitting_operands(const Node& attention, const Observation& seen) {
  const auto dims = [&](size_t input) {
    return attention.input(input) ? dims_of(attention.input(input), seen) : Ints();
  };
  const auto length = [&](size_t input) { return dims(input).size() < 2 ? 1 : dims(input).end()[-2]; };
  const auto outgrows = [](int64_t size, int64_t of_scores) { return size != 1 && size != of_scores; };
  const auto batch = [&](size_t input) { return dims(input).empty() ? 1 : dims(input).front(); };
  return length(1) != length(2) || length(4) != length(5) || batch(1) != batch(0) || batch(2) != batch(0) ||
         outgrows(length(3), length(0)) || (dims(3).size() == 4 && outgrows(batch(3), batch(0)));
}

bool has_zero_beside_open_axis(const Node& reshape, const Observation& seen) {
  const Value* target = reshape.input(1);
  if (!target) return false;
  const runtime::Feeds& known = target->is_input() ? seen.inputs : seen.values;
  if (!target->constant() && !known.contains(target->name)) return false;
  const Ints sizes = (target->constant() ? *target->constant() : known.at(target->name).tensors.front()).ints();
  return std::ranges::count(sizes, 0) > 0 && std::ranges::count(sizes, -1) > 0;
}

// Other operands on which some version of ONNX Runtime departs from ONNX, mostly by taking what is forbidden.
bool has_disputed_operand(const Node& node, int64_t opset, const Observation& seen) {
  // With allowzero, ONNX forbids a -1 beside a 0.
  if (node.is("Reshape")) return node.int_or("allowzero", 0) != 0 && has_zero_beside_open_axis(node, seen);
  if (node.is("ConstantOfShape")) return dims_of(node.input(0), seen).size() > 1;
  if (node.is("LayerNormalization") && node.input(2)) {
    const Ints bias = dims_of(node.input(2), seen);
    return ir::element_count(bias) == 0 || bias.size() > dims_of(node.input(0), seen).size();
  }
  // Up to release 1.26 at least, it caps the scores after the mask, and numbers the outputs of those stages in that
  // order.
  if (node.is("Attention")) {
    if (has_misfitting_operands(node, seen)) return true;
    const bool is_masked = node.input(3) || node.int_or("is_causal", 0) != 0;
    return is_masked &&
           (node.float_or("softcap", 0) != 0 || (node.output(3) && node.int_or("qk_matmul_output_mode", 0) != 0));
  }
  // Before opset 19, release 1.26 counts what lies beyond the pads. Release 1.32 does not.
  if (node.is("AveragePool"))
    return opset < 19 && node.int_or("ceil_mode", 0) != 0 && node.int_or("count_include_pad", 0) != 0;
  // Its running sum of squares cancels, which only the bias hides.
  if (node.is("LRN")) return node.float_or("bias", 1) < 1e-3F;
  if (node.op.starts_with("Reduce") && !node.graph().parent()) {
    return dims_of(node.input(0), seen).empty() && !node.ints_from("axes", 1).value_or(Ints()).empty();
  }
  if (node.is("Gemm")) return dims_of(node.input(0), seen).size() == 1;
  if (!node.op.ends_with("MatMul")) return false;
  const Ints a = dims_of(node.input(0), seen);
  const Ints b = dims_of(node.input(1), seen);
  const bool skips_broadcast = a.size() > 2 && b.size() > 2 && b[b.size() - 2] == 0;  // it takes the first's batch
  return skips_broadcast || (a.size() == 1 && b.size() == 1 && a != b);
}

// Of a convolution over no channels, ONNX Runtime leaves the output unset.
bool gives_unset_memory(const ir::Model& model, const Observation& seen) {
  bool found = false;
  ir::for_each_node(*model.graph, [&](const Node& node) {
    found = found || (node.op.find("Conv") != std::string::npos && node.input(1) &&
                      ir::element_count(dims_of(node.input(1), seen)) == 0);
  });
  return found;
}

// ONNX Runtime does not look at the shape of an empty operand.
bool joins_misfits(const Node& concat, const Observation& seen) {
  std::set<Ints> others;
  for (const Value* operand : concat.inputs()) {
    Ints dims = dims_of(operand, seen);
    const int64_t axis = concat.int_or("axis", 0);
    if (dims.empty() || axis >= std::ssize(dims) || axis < -std::ssize(dims)) continue;
    dims[axis < 0 ? axis + std::ssize(dims) : axis] = 0;
    others.insert(dims);
  }
  return others.size() > 1;
}

// Where ONNX Runtime is no reference. Of an empty tensor, it reduces no negative axis, ignores Gemm's beta and
// splits into no `num_outputs` parts. It pools one only after a Pad, and so cannot stand in for an LRN. Before opset
// 12, Dropout's mask is not defined. It ignores the overload of a function, and runs an empty RotaryEmbedding, for
// which ONNX's definition fails.
bool meets_a_quirk(const ir::Model& model, const Observation& seen) {
  const auto is_empty = [&](const Value* value) {
    if (value->initializer()) return value->initializer()->count() == 0;
    const runtime::Feeds& known = value->is_input() ? seen.inputs : seen.values;
    if (value->graph().parent()) {  // not observed, so any empty value counts
      return std::ranges::any_of(seen.values, has_empty_tensor) || std::ranges::any_of(seen.inputs, has_empty_tensor);
    }
    return known.contains(value->name) && has_empty_tensor(*known.find(value->name));
  };
  bool found = false;
  ir::for_each_node(*model.graph, [&](const Node& node) {
    const bool is_touchy = node.op.starts_with("Reduce") || node.op.starts_with("Arg") || node.is("Gemm") ||
                           node.is("RotaryEmbedding") || node.is("Pad") || node.is("LRN") ||
                           (model.function_called_by(node) && node.input(0)) ||
                           (node.is("LayerNormalization") && node.outputs().size() > 1) ||
                           (node.is("Split") && !node.input(1) && !node.find_attribute("split"));
    found = found || !node.overload.empty() || has_disputed_operand(node, model.opset(), seen) ||
            is_forbidden_window(node, seen) || (node.is("Concat") && joins_misfits(node, seen)) ||
            (is_touchy && is_empty(node.input(0))) ||
            (node.is("Dropout") && model.opset() < 12 && node.output(1) && node.output(1)->is_used());
  });
  return found;
}

// False if an output is no tensor, or has no one rank.
bool declare_outputs(ir::Graph& graph, const std::vector<Observation>& observations) {
  for (Value* output : graph.outputs()) {
    if (output->is_input()) continue;
    std::optional<ir::Declaration> declared;
    for (const Observation& seen : observations) {
      const runtime::Datum& datum = seen.values.at(output->name);
      if (datum.kind != ir::Kind::Tensor) return false;
      const Tensor& tensor = datum.tensors.front();
      const ir::Declaration now{ir::Kind::Tensor, tensor.dtype(), std::vector<ir::DeclaredDim>(tensor.dims().size())};
      if (declared && declared != now) return false;
      declared = now;
    }
    output->declared = declared;
  }
  return true;
}

// Nothing where the expression has a symbol that is no input axis.
std::optional<int64_t> value_at(const ir::Dim& dim, const runtime::Feeds& inputs) {
  return ir::evaluate(dim, [&](const ir::Symbol& symbol) -> std::optional<int64_t> {
    if (symbol.source != ir::Symbol::Source::InputAxis || !inputs.contains(symbol.origin)) return std::nullopt;
    return inputs.at(symbol.origin).tensors.front().dims().at(symbol.index);
  });
}

bool agrees(const std::vector<ir::Dim>& claimed, const Ints& actual, const runtime::Feeds& inputs) {
  return std::ranges::equal(claimed, actual, [&](const ir::Dim& dim, int64_t number) {
    return value_at(dim, inputs).value_or(number) == number;
  });
}

Tensor nudged(const Tensor& tensor, Dice& dice, double share) {
  if (!ir::is_float(tensor.dtype())) return tensor;
  std::vector<double> elements = tensor.doubles();
  for (double& element : elements) element *= 1 + dice.real(-share, share);
  return Tensor::from_doubles(tensor.dtype(), tensor.dims(), elements);
}

// Scales and limits decide shapes, and the least change would make every such model look ill-conditioned.
bool is_setting(const Value& constant) {
  return std::ranges::any_of(constant.uses(), [](const ir::Use& use) {
    return use.node->is("Range") || (use.index > 0 && (use.node->is("Resize") || use.node->is("Pow")));
  });
}

}  // namespace

bool has_empty_tensor(const runtime::Feeds::value_type& entry) {
  return std::ranges::any_of(entry.second.tensors, [](const Tensor& tensor) { return tensor.count() == 0; });
}

std::vector<Observation> observe(Sample& sample, runtime::Backend& backend) {
  const ir::Model exposed = with_every_value_as_output(sample.model);
  bool is_random = false;
  ir::for_each_node(*exposed.graph, [&](const Node& node) { is_random = is_random || ir::is_random(node); });
  std::unique_ptr<runtime::Session> session;
  std::vector<Observation> observations;
  for (const runtime::Feeds& inputs : sample.runs) {
    try {
      if (!session) session = backend.open(exposed, {});
      const std::vector<runtime::Datum> outputs = session->run(inputs).outputs;
      Observation& seen = observations.emplace_back(inputs);
      for (size_t i = 0; i < outputs.size(); ++i) seen.values[exposed.graph->outputs()[i]->name] = outputs[i];
      seen.comparable = !is_random && !gives_unset_memory(sample.model, seen) &&
                        std::ranges::all_of(outputs, is_finite) && std::ranges::none_of(outputs, has_subnormal);
      if (meets_a_quirk(sample.model, seen)) observations.pop_back();
    } catch (const runtime::BackendError&) {
      if (!session) break;
    }
  }
  if (!declare_outputs(*sample.model.graph, observations)) observations.clear();
  return observations;
}

std::optional<std::pair<std::string, std::string>> find_false_fact(const ir::Model& model, const Observation& seen) {
  ir::Inference inference(model);
  inference.infer_model();
  for (const ir::Contradiction& contradiction : inference.contradictions()) {
    if (!contradiction.node->graph().parent())
      return std::pair(contradiction.node->op, "it runs, although " + contradiction.cause);
  }
  for (const Node& node : *model.graph) {
    for (const Value* value : node.outputs()) {
      if (!value || seen.values.at(value->name).kind != ir::Kind::Tensor) continue;
      const Tensor& actual = seen.values.at(value->name).tensors.front();
      const ir::Facts& facts = value->facts;
      if ((facts.dtype != DType::Undefined && facts.dtype != actual.dtype()) ||
          (facts.shape && !agrees(*facts.shape, actual.dims(), seen.inputs))) {
        return std::pair(node.op, text("{} is {}{}, not {}", value->name, name_of(actual.dtype()),
                                       list_text(actual.dims()), to_string(facts)));
      }
      if (facts.elements && !agrees(*facts.elements, actual.ints(), seen.inputs)) {
        return std::pair(node.op, text("{} holds {}, not {}", value->name, list_text(actual.ints()),
                                       ir::to_string(*facts.elements)));
      }
    }
  }
  return std::nullopt;
}

bool is_well_conditioned(const ir::Model& model, const Observation& seen, runtime::Backend& backend, double tolerance) {
  constexpr int kTries = 8;
  Dice dice(0);
  for (int i = 0; i < kTries; ++i) {
    const ir::Model copy = ir::copy_model(model);
    ir::for_each_graph(*copy.graph, [&](ir::Graph& graph) {
      for (Value* weight : graph.initializers()) {
        if (!is_setting(*weight)) graph.set_initializer(weight, nudged(*weight->initializer(), dice, tolerance / 100));
      }
    });
    runtime::Feeds inputs = seen.inputs;
    for (auto& [name, datum] : inputs) datum.tensors = {nudged(datum.tensors.front(), dice, tolerance / 100)};
    try {
      const std::vector<runtime::Datum> outputs = backend.open(copy, {})->run(inputs).outputs;
      for (size_t k = 0; k < outputs.size(); ++k) {
        if (validate::compare(seen.values.at(copy.graph->outputs()[k]->name), outputs[k], tolerance).difference)
          return false;
      }
    } catch (const runtime::BackendError&) {
      return false;
    }
  }
  return true;
}

}  // namespace onnxvet::fuzz
