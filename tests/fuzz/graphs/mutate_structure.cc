#include <algorithm>
#include <cmath>

#include "ir/copy.h"
#include "passes/common/tensor_math.h"
#include "tests/fuzz/graphs/sample.h"

// Changes what surrounds a match: who else reads its values, what is constant, which sizes are known, where it lies.
namespace onnxvet::fuzz {
namespace {

Values numeric_values(const Workbench& bench, bool with_inputs) {
  Values values = with_inputs ? bench.graph().required_inputs() : Values{};
  for (const Node& node : bench.graph()) values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  std::erase_if(values,
                [](const Value* value) { return !value || !value->shape() || !ir::is_numeric(value->dtype()); });
  return values;
}

ir::Declaration declaration_of(const Tensor& tensor) {
  std::vector<ir::DeclaredDim> shape;
  for (const int64_t size : tensor.dims()) shape.push_back({size});
  return {ir::Kind::Tensor, tensor.dtype(), shape};
}

void add_reader(const Workbench& bench) {
  const Values values = numeric_values(bench, false);
  if (values.empty()) return;
  Value* value = bench.dice.pick(values);
  if (value->is_output() || bench.dice.one_in(2)) value = add_any_operator(bench, value);
  if (!value->is_output()) bench.graph().add_output(value);
}

void insert_operator(const Workbench& bench) {
  const Values values = numeric_values(bench, true);
  if (values.empty()) return;
  Value* value = bench.dice.pick(values);
  const std::vector<ir::Use> uses = value->uses();
  if (uses.empty()) return;
  Value* inserted = bench.dice.one_in(4) ? add_any_operator(bench, value) : add_elementwise(bench, value);
  const bool for_all = bench.dice.one_in(2);
  for (const ir::Use& use : for_all ? uses : std::vector{bench.dice.pick(uses)})
    use.node->set_input(use.index, inserted);
}

void add_twin(const Workbench& bench) {
  const Values values = numeric_values(bench, false);
  if (values.empty()) return;
  const Value* value = bench.dice.pick(values);
  if (!value->producer()->subgraphs().empty()) return;
  ir::ValueMap map;
  for (Value* output : ir::copy_node(*value->producer(), bench.graph(), map).outputs()) {
    if (output) output->name = bench.new_name();
  }
  bench.graph().add_output(map.at(value));
}

void rewire(const Workbench& bench) {
  Values values = numeric_values(bench, true);
  if (values.empty()) return;
  const Value* old = bench.dice.pick(values);
  if (old->uses().empty()) return;
  const ir::Use use = bench.dice.pick(old->uses());
  const Node& reader = *bench.graph().holder_of(use.node);
  std::erase_if(values, [&](const Value* value) {
    return value->dtype() != old->dtype() || value->rank() != old->rank() ||
           (value->producer() && !value->producer()->precedes(reader));
  });
  use.node->set_input(use.index, bench.dice.pick(values));
}

void constant_to_input(const Workbench& bench) {
  Values constants = bench.graph().initializers();
  std::erase_if(constants, [](const Value* value) { return value->is_input() || !ir::is_numeric(value->dtype()); });
  if (constants.empty()) return;
  Value* value = bench.dice.pick(constants);
  const Tensor tensor = *value->initializer();
  value->declared = declaration_of(tensor);
  Values inputs = bench.graph().inputs();
  inputs.push_back(value);
  bench.graph().set_inputs(inputs);
  if (bench.dice.one_in(2)) bench.graph().remove_initializer(value);
  for (runtime::Feeds& feeds : bench.sample.runs) feeds[value->name].tensors = {tensor};
  if (ir::is_float(tensor.dtype()) && tensor.count() > 1) {
    bench.sample.runs.back()[value->name].tensors = {bench.dice.tensor(tensor.dtype(), tensor.dims())};
  }
}

void input_to_constant(const Workbench& bench) {
  Values inputs = bench.graph().inputs();
  if (inputs.empty()) return;
  Value* value = bench.dice.pick(inputs);
  if (value->initializer() || value->is_output()) return;
  bench.graph().set_initializer(value, bench.sample.runs.front().at(value->name).tensors.front());
  value->declared.reset();
  std::erase(inputs, value);
  bench.graph().set_inputs(inputs);
  for (runtime::Feeds& feeds : bench.sample.runs) feeds.erase(value->name);
}

// A fixed axis turns dynamic, and the last run gives it another size: in one input, or in all where it is alike.
void vary_axis(const Workbench& bench) {
  const Values inputs = bench.graph().required_inputs();
  if (inputs.empty()) return;
  const Value* chosen = bench.dice.pick(inputs);
  const Ints dims = bench.sample.runs.back().at(chosen->name).tensors.front().dims();
  if (dims.empty()) return;
  const size_t axis = bench.dice.between(0, std::ssize(dims) - 1);
  const int64_t size = bench.dice.pick({0, 1, 1, 2, 3, 4, 7});
  const ir::DeclaredDim dynamic{.name = bench.dice.one_in(4) ? "" : bench.dice.pick({"n", "m"})};
  const bool everywhere = bench.dice.one_in(2);
  for (Value* input : inputs) {
    Tensor& fed = bench.sample.runs.back().at(input->name).tensors.front();
    const bool alike = everywhere && axis < fed.dims().size() && fed.dims()[axis] == dims[axis];
    if ((input != chosen && !alike) || !input->declared || !input->declared->shape) continue;
    input->declared->shape->at(axis) = dynamic;
    fed = resized(fed, axis, size);
  }
}

// The same nodes mean something else in another opset, and leave other operators to choose from.
void change_opset(const Workbench& bench) {
  if (bench.sample.model.functions.empty()) bench.sample.model.set_opset({}, bench.dice.between(9, 24));
}

// Whole numbers round and wrap where floats do not.
void change_element_type(const Workbench& bench) {
  const DType type = bench.dice.pick({DType::Int64, DType::Int32, DType::Float64});
  const auto converted = [&](const Tensor& tensor) {
    if (tensor.dtype() != DType::Float32) return tensor;
    return passes::map_floats(tensor, type, [&](double value) {
      const double scaled = ir::is_float(type) || value == std::floor(value) ? value : std::ceil(value * 4);
      return std::isfinite(value) ? std::clamp(scaled, -1e3, 1e3) : 0;
    });
  };
  for (Value* weight : bench.graph().initializers())
    bench.graph().set_initializer(weight, converted(*weight->initializer()));
  for (Value* input : bench.graph().inputs()) {
    if (input->declared && input->declared->dtype == DType::Float32) input->declared->dtype = type;
  }
  for (runtime::Feeds& feeds : bench.sample.runs) {
    for (auto& [name, datum] : feeds) datum.tensors = {converted(datum.tensors.front())};
  }
}

void rename_values(const Workbench& bench, ir::Graph& graph) {
  ir::for_each_graph(graph, [&](const ir::Graph& inner) {
    for (Value* input : inner.inputs()) input->name = bench.new_name();
    for (Value* initializer : inner.initializers()) initializer->name = bench.new_name();
    for (const Node& node : inner) {
      for (Value* output : node.outputs()) {
        if (output) output->name = bench.new_name();
      }
    }
  });
}

// Repeats the elements of `value` to fill `dims`, unless it has that shape.
Value* fitted(const Workbench& bench, Value* value, const Ints& dims) {
  if (ir::numbers(*value->shape()) == dims) return value;
  Ints positions(ir::element_count(dims).value_or(0));
  for (int64_t& position : positions) position = bench.dice.between(0, 1);
  Value* row = bench.add("Reshape", {value, bench.ints({-1})});
  return bench.add("Gather", {row, bench.constant(Tensor::from_ints(DType::Int64, dims, positions))});
}

// Another model of the corpus reads one of our outputs, and constants in place of its other inputs.
void compose(const Workbench& bench) {
  constexpr int kTries = 30;
  Value* joint = bench.dice.pick(bench.graph().outputs());
  if (!joint->shape()) return;
  for (int tries = kTries; tries > 0; --tries) {
    const Sample& candidate = bench.dice.pick(bench.corpus);
    const Values inputs = candidate.model.graph->required_inputs();
    if (inputs.empty() || candidate.model.opset() != bench.opset() || candidate.model.opsets.size() != 1) continue;
    const Tensor& first = candidate.runs.front().at(inputs.front()->name).tensors.front();
    if (first.dtype() != joint->dtype() || first.count() > 4096) continue;
    if (tries > kTries / 3 && ir::numbers(*joint->shape()) != first.dims()) continue;

    const Sample other = candidate.copy();
    ir::ValueMap map;
    for (const Value* input : other.model.graph->required_inputs()) {
      map[input] = map.empty() ? fitted(bench, joint, first.dims())
                               : bench.constant(other.runs.front().at(input->name).tensors.front());
    }
    rename_values(bench, *other.model.graph);
    ir::copy_body(*other.model.graph, bench.graph(), map);
    Values outputs = bench.graph().outputs();
    std::erase(outputs, joint);
    for (const Value* output : other.model.graph->outputs()) outputs.push_back(map.at(output));
    bench.graph().set_outputs(outputs);
    bench.sample.ancestor += " + " + other.ancestor;
    return;
  }
}

// Both branches of an If get a copy of all nodes, and read the inputs and constants from outside.
void move_into_branches(const Workbench& bench) {
  ir::Graph& graph = bench.graph();
  const Values outputs = graph.outputs();
  if (std::ranges::any_of(outputs, [](const Value* output) { return !output->producer(); })) return;
  std::vector<Node*> nodes;
  for (Node& node : graph) nodes.push_back(&node);
  const Tensor choice = bench.dice.tensor(DType::Bool, {});
  Value* condition =
      bench.dice.one_in(2) ? bench.constant(choice) : graph.add_input(bench.new_name(), declaration_of(choice));
  for (runtime::Feeds& feeds : bench.sample.runs) {
    if (condition->is_input()) feeds[condition->name].tensors = {bench.dice.tensor(DType::Bool, {})};
  }
  Node& branching = graph.add_node("If", Values{condition});
  for (const char* name : {"then_branch", "else_branch"}) {
    ir::Graph& branch = branching.add_subgraph(name);
    branch.name = name;
    ir::ValueMap map;
    for (const Node* node : nodes) ir::copy_node(*node, branch, map);
    for (const Value* output : outputs) branch.add_output(map.at(output));
    rename_values(bench, branch);
  }
  for (size_t i = 0; i < outputs.size(); ++i) graph.set_output(i, branching.add_output(bench.new_name()));
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) graph.erase(**node);
}

}  // namespace

void mutate_structure(const Workbench& bench) {
  static constexpr void (*kMutations[])(const Workbench&) = {
      add_reader, add_reader,        insert_operator,    insert_operator, insert_operator,    add_twin,
      rewire,     constant_to_input, input_to_constant,  vary_axis,       vary_axis,          vary_axis,
      compose,    compose,           move_into_branches, change_opset,    change_element_type};
  bench.dice.pick(kMutations)(bench);
}

}  // namespace onnxvet::fuzz
