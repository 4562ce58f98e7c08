#include "commands/check/our_fault.h"

#include <algorithm>
#include <array>
#include <set>

#include "ir/symbolic/symbols.h"
#include "validate/outputs/blanks.h"

namespace onnxvet::commands {
namespace {

using ir::Value;

bool was_generated(const Value& input, const validate::TestCase& inputs) {
  return std::ranges::count(inputs.generated, input.name) > 0;
}

// Its sizes are numbers, or follow from the inputs' sizes alone.
bool has_plain_shape(const Value& value) {
  return value.shape() && std::ranges::all_of(*value.shape(), [](const ir::Dim& dim) {
           return std::ranges::all_of(ir::symbols_of(dim), &ir::Symbol::is_input_axis);
         });
}

// Floats do not make a node fail, unless they are scales or decide a shape. Integers do, as indices, sizes or divisors.
bool values_may_fail(const ir::Node& node, const validate::TestCase& inputs) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* operand = node.input(i);
    if (!operand) continue;
    const bool is_parameter =
        !ir::is_float(operand->dtype()) || (i > 0 && (node.is("Resize") || node.is("Upsample"))) || node.is("Range");
    if (!is_parameter && has_plain_shape(*operand)) continue;
    if (validate::depends_on_input_values(*operand, [&](const Value& input) { return was_generated(input, inputs); }))
      return true;
  }
  return false;
}

bool values_may_be_at_fault(const Problem& refusal, const ir::Model& model) {
  const validate::TestCase& inputs = refusal.symptoms.front().inputs;
  // Inference takes such an input to have the one value that works, so the shapes behind it look plain.
  const auto is_size = [&](const Value* input) {
    const validate::Purpose::Kind kind = validate::purpose_of(*input).kind;
    return was_generated(*input, inputs) &&
           (kind == validate::Purpose::Kind::Count || kind == validate::Purpose::Kind::Length);
  };
  if (std::ranges::any_of(model.graph->inputs(), is_size)) return true;
  const ir::Node* node = refusal.is_located ? node_at(refusal.place, model) : nullptr;
  if (!node) {
    return std::ranges::any_of(model.graph->inputs(), [&](const Value* input) {
      return was_generated(*input, inputs) && !ir::is_float(input->dtype());
    });
  }
  // A branch may be one that only a flag of our choosing leads into.
  for (; node; node = node->graph().parent()) {
    if (values_may_fail(*node, inputs)) return true;
  }
  return false;
}

// Where a batch of 1 ran, a larger one must too, if the file tells which axes it is: they are named, or in one input.
bool sizes_may_be_at_fault(const ir::Model& model, bool ran_other_cases) {
  std::set<const Value*> dynamic_inputs;
  bool has_unnamed_axis = false;
  for (const Value* input : model.graph->required_inputs()) {
    if (!input->declared || !input->declared->shape) return true;
    for (const ir::DeclaredDim& dim : *input->declared->shape) {
      if (dim.is_fixed()) continue;
      dynamic_inputs.insert(input);
      has_unnamed_axis = has_unnamed_axis || dim.name.empty() || dim.name == "?";
    }
  }
  return ran_other_cases ? has_unnamed_axis && dynamic_inputs.size() > 1 : !dynamic_inputs.empty();
}

// As ONNX Runtime words it where a kernel's form exists only for other providers.
bool names_the_cpu(std::string_view message) {
  return std::ranges::any_of(std::array{"not implemented for CPU", "on CPU does not support"},
                             [&](const char* sign) { return message.find(sign) != std::string_view::npos; });
}

}  // namespace

std::optional<std::string> why_not_the_models_fault(const Problem& refusal, const ir::Model& model,
                                                    bool ran_other_cases, const target::Spec& target) {
  using Kind = runtime::Failure::Kind;
  const validate::Symptom& symptom = refusal.symptoms.front();
  if (!symptom.on_gpu && target.on_gpu && names_the_cpu(symptom.failure.message))
    return "the CPU provider lacks this form, which says nothing of the " + target.provider + " provider";
  if (symptom.failure.kind == Kind::Refused) return std::nullopt;  // at load, before any input
  if (symptom.failure.kind == Kind::Crashed && !symptom.on_gpu && target.on_gpu) {
    return "the CPU provider crashed, which says nothing of the " + target.provider + " provider";
  }
  if (values_may_be_at_fault(refusal, model))
    return "the generated values may be at fault; give real inputs with --test-data";
  if (!symptom.inputs.from_user && sizes_may_be_at_fault(model, ran_other_cases))
    return "the generated sizes may be at fault; give real ones with --test-shape";
  return std::nullopt;
}

}  // namespace onnxvet::commands
