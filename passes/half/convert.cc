#include "passes/half/convert.h"

#include <cmath>
#include <utility>

#include "passes/common/fresh_names.h"
#include "passes/common/tensor_math.h"
#include "passes/half/plan.h"

namespace onnxvet::passes::half {
namespace {

using ir::DType;
using ir::Node;
using ir::Value;

// What happens to one float32 value.
struct Edit {
  Value* value;
  bool produced_in_half;
  std::optional<double> mask_level;
  // Those that want the other form.
  std::vector<ir::Use> readers = {};
  std::vector<Exit> exits = {};

  bool needs_other_form() const { return !readers.empty() || !exits.empty(); }
};

// All edits are listed before the first is made, since the plan reads the types as they were.
std::vector<Edit> list_edits(ir::Graph& main, const Plan& plan) {
  std::vector<Edit> edits;
  const auto visit = [&](Value* value) {
    if (!is_float32(value)) return;
    Edit edit{value, plan.is_produced_in_half(*value)};
    if (plan.ranges().is_mask(*value)) edit.mask_level = plan.ranges().mask_level();
    const Wish other = edit.produced_in_half ? Wish::Float32 : Wish::Half;
    for (const ir::Use& use : value->uses()) {
      if (plan.wish(use) == other) edit.readers.push_back(use);
    }
    for (const Exit& exit : plan.exits_of(*value)) {
      if (plan.wish(exit) == other) edit.exits.push_back(exit);
    }
    if (edit.produced_in_half || edit.needs_other_form()) edits.push_back(std::move(edit));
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

void retype(Value& value, DType type) {
  value.facts.dtype = type;
  if (value.declared) value.declared->dtype = type;
}

class Converter {
 public:
  Converter(const ir::Model& model, DType type) : names_(model), type_(type) {}

  void apply(const Edit& edit) {
    Value& value = *edit.value;
    if (edit.produced_in_half) {
      produce_in_half(value);
      if (edit.needs_other_form()) add_other_form(edit, value, DType::Float32);
    } else if (value.constant() && edit.exits.empty()) {
      convert_constant(edit);
    } else {
      add_other_form(edit, edit.mask_level ? add_raised_mask(value, *edit.mask_level) : value, type_);
    }
  }

 private:
  // Right behind the first input.
  static Node& add_node(std::string op, const std::vector<Value*>& inputs, std::string output) {
    const Value& first = *inputs.front();
    ir::Graph& graph = first.graph();
    Node& node = graph.add_node(std::move(op), inputs, first.producer() ? first.producer()->next() : graph.first());
    if (first.producer()) node.origins = first.producer()->origins;
    node.add_output(std::move(output))->facts = first.facts;
    return node;
  }

  Value& add_raised_mask(Value& mask, double level) {
    Value* lowest =
        mask.graph().add_initializer(names_.take(mask.name + "_lowest"), ir::Tensor::scalar(DType::Float32, level));
    return *add_node("Max", {&mask, lowest}, names_.take(mask.name + "_raised")).output();
  }

  void produce_in_half(Value& value) const {
    retype(value, type_);
    Node* producer = value.producer();
    if (producer && producer->is("Cast")) producer->set_attribute("to", static_cast<int64_t>(type_));
    if (producer && producer->is("ConstantOfShape")) {
      const auto* fill = producer->attribute<ir::Tensor>("value");
      producer->set_attribute("value", fill ? cast(*fill, type_) : ir::Tensor::filled(type_, {1}, 0));
    }
  }

  // An input or output keeps its name. Any other name stays with the float32 form.
  void add_other_form(const Edit& edit, Value& source, DType to) {
    Value& value = *edit.value;
    const bool is_bound = value.is_input() || value.is_output() || !value.producer();
    const bool takes_name = (!edit.exits.empty() && value.producer()) || (!is_bound && to == DType::Float32);
    const bool renames_half = takes_name == (to == DType::Float32);
    Node& node = add_node("Cast", {&source}, names_.take(value.name + (renames_half ? "_half" : "_float32")));
    node.set_attribute("to", static_cast<int64_t>(to));
    Value& other = *node.output();
    if (takes_name) std::swap(other.name, value.name);
    if (!edit.exits.empty()) other.declared = value.declared;
    retype(other, to);
    for (const ir::Use& use : edit.readers) use.node->set_input(use.index, &other);
    for (const Exit& exit : edit.exits) exit.graph->set_output(exit.index, &other);
  }

  void convert_constant(const Edit& edit) {
    Value& value = *edit.value;
    ir::Graph& graph = value.graph();
    const auto raised = [&](double x) { return std::isfinite(x) ? std::max(x, *edit.mask_level) : x; };
    Value* narrow = graph.add_initializer(
        names_.take(value.name + "_half"),
        edit.mask_level ? map_floats(*value.constant(), type_, raised) : cast(*value.constant(), type_));
    for (const ir::Use& use : edit.readers) use.node->set_input(use.index, narrow);
    if (value.is_used()) return;
    std::swap(narrow->name, value.name);
    if (value.producer()) {
      graph.erase(*value.producer());
    } else {
      graph.remove_initializer(&value);
    }
  }

  FreshNames names_;
  DType type_;
};

}  // namespace

bool convert(ir::Model& model, const Settings& settings) {
  const std::vector<Edit> edits = list_edits(*model.graph, Plan(model, settings));
  Converter converter(model, settings.half_type);
  for (const Edit& edit : edits) converter.apply(edit);
  return !edits.empty();
}

}  // namespace onnxvet::passes::half
