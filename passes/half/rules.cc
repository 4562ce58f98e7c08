#include "passes/half/rules.h"

#include <algorithm>
#include <utility>

#include "passes/common/fresh_names.h"
#include "passes/common/tensor_math.h"
#include "passes/half/plan.h"

namespace onnxvet::passes {
namespace half {
namespace {

using ir::DType;

// What happens to one float32 value.
struct Edit {
  Value* value;
  bool produced_in_half;
  std::vector<ir::Use> readers_of_other_form;
};

// All edits are listed before the first is made, since the plan reads the types as they were.
std::vector<Edit> list_edits(ir::Graph& main, const Plan& plan) {
  std::vector<Edit> edits;
  const auto visit = [&](Value* value) {
    if (!is_float32(value)) return;
    Edit edit{value, plan.is_produced_in_half(*value), {}};
    for (const ir::Use& use : value->uses()) {
      if (plan.wish(use) == (edit.produced_in_half ? Wish::Float32 : Wish::Half))
        edit.readers_of_other_form.push_back(use);
    }
    if (edit.produced_in_half || !edit.readers_of_other_form.empty()) edits.push_back(std::move(edit));
  };
  ir::for_each_graph(main, [&](const ir::Graph& graph) {
    for (Value* input : graph.required_inputs()) visit(input);
    for (Value* initializer : graph.initializers()) visit(initializer);
    for (const Node& node : graph) {
      for (Value* output : node.outputs()) visit(output);
    }
  });
  return edits;
}

Value* add_cast(Value& value, DType to, std::string name) {
  ir::Graph& graph = value.graph();
  Value* const source = &value;
  Node& cast = graph.add_node("Cast", {&source, 1}, value.producer() ? value.producer()->next() : graph.first());
  cast.set_attribute("to", static_cast<int64_t>(to));
  if (value.producer()) cast.origins = value.producer()->origins;
  Value* result = cast.add_output(std::move(name));
  result->facts = value.facts;
  result->facts.dtype = to;
  return result;
}

void move_readers(const Edit& edit, Value* other_form) {
  for (const ir::Use& use : edit.readers_of_other_form) use.node->set_input(use.index, other_form);
}

void produce_in_half(const Edit& edit, FreshNames& names) {
  Value& value = *edit.value;
  Node& producer = *value.producer();
  if (producer.is("Cast")) producer.set_attribute("to", static_cast<int64_t>(DType::Float16));
  if (producer.is("ConstantOfShape")) {
    const auto* fill = producer.attribute<ir::Tensor>("value");
    producer.set_attribute("value", fill ? cast(*fill, DType::Float16) : ir::Tensor::filled(DType::Float16, {1}, 0));
  }
  std::optional<ir::Declaration> declared = std::exchange(value.declared, std::nullopt);
  value.facts.dtype = DType::Float16;
  if (edit.readers_of_other_form.empty() && !value.is_output()) return;

  // The float32 form keeps the name and the declaration, which an output must.
  Value* wide = add_cast(value, DType::Float32, std::exchange(value.name, names.take(value.name + "_half")));
  wide->declared = std::move(declared);
  move_readers(edit, wide);
  ir::Graph& graph = value.graph();
  for (size_t i = 0; value.is_output() && i < graph.outputs().size(); ++i) {
    if (graph.outputs()[i] == &value) graph.set_output(i, wide);
  }
}

void provide_half(const Edit& edit, FreshNames& names) {
  Value& value = *edit.value;
  std::string name = names.take(value.name + "_half");
  if (!value.constant()) return move_readers(edit, add_cast(value, DType::Float16, std::move(name)));

  ir::Graph& graph = value.graph();
  Value* narrow = graph.add_initializer(std::move(name), cast(*value.constant(), DType::Float16));
  move_readers(edit, narrow);
  if (value.is_used()) return;
  std::swap(narrow->name, value.name);
  if (value.producer()) {
    graph.erase(*value.producer());
  } else {
    graph.remove_initializer(&value);
  }
}

// A transform is no patch that the driver could refuse, so it spares the user's nodes itself.
std::vector<std::string> values_to_keep(const ir::Model& model, const Settings& settings) {
  std::vector<std::string> names = settings.keep_float32;
  ir::for_each_node(*model.graph, [&](const Node& node) {
    const auto names_it = [&](const std::string& glob) {
      return glob_matches(glob, node.name) || glob_matches(glob, node.label());
    };
    if (std::ranges::none_of(settings.keep_nodes, names_it)) return;
    for (const Value* output : node.outputs()) {
      if (output) names.push_back(output->name);
    }
  });
  return names;
}

bool convert_model(ir::Model& model, Context& context) {
  if (!context.settings().fp16) return false;
  const std::vector<Edit> edits = list_edits(*model.graph, Plan(model, values_to_keep(model, context.settings())));
  FreshNames names(model);
  for (const Edit& edit : edits) {
    if (edit.produced_in_half) {
      produce_in_half(edit, names);
    } else {
      provide_half(edit, names);
    }
  }
  return !edits.empty();
}

}  // namespace
}  // namespace half

void add_half_rules(Rules& rules) {
  rules.push_back({.name = "half/convert",
                   .summary = "With --fp16: computes in half precision wherever operators and values allow it",
                   .phase = Phase::Half,
                   .transform = half::convert_model,
                   .assumes = "What is computed in half precision stays within its range, up to 65504"});
}

}  // namespace onnxvet::passes
