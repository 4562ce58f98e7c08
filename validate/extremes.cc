#include "validate/extremes.h"

#include "ir/copy.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {

// The model reduces each value itself, so that only two numbers of it are held and brought back.
std::unordered_map<std::string, Extremes> find_extremes(Side side, std::span<const TestCase> cases) {
  ir::Model tapped = ir::copy_model(side.model);
  ir::Graph& graph = *tapped.graph;
  std::vector<ir::Value*> values = graph.required_inputs();
  for (const ir::Node& node : graph) {
    if (!node.is("Constant")) values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  }
  std::erase_if(values, [](const ir::Value* value) {
    return !value || !value->is_used() || value->facts.kind != ir::Kind::Tensor || value->dtype() != ir::DType::Float32;
  });
  if (values.empty()) return {};
  Inserter in(graph);
  ir::Value* single = in.constant(ir::Tensor::list({1}));
  std::vector<ir::Value*> ends;
  for (ir::Value* value : values) {
    for (const char* op : {"ReduceMin", "ReduceMax"})
      ends.push_back(in.add("Reshape", {in.add(op, {value}, {{"keepdims", int64_t{0}}}), single}));
  }
  graph.set_outputs({in.add("Concat", ends, {{"axis", int64_t{0}}})});

  std::unordered_map<std::string, Extremes> extremes;
  Runner runner(side.executor, tapped);
  for (const TestCase& inputs : cases) {
    const std::vector<double> found = runner.run(inputs.feeds).outputs.front().tensors.front().doubles();
    for (size_t i = 0; i < values.size(); ++i) {
      Extremes& so_far = extremes[values[i]->name];
      if (std::isfinite(found[2 * i])) so_far.low = std::min(so_far.low, found[2 * i]);
      if (std::isfinite(found[(2 * i) + 1])) so_far.high = std::max(so_far.high, found[(2 * i) + 1]);
    }
  }
  return extremes;
}

}  // namespace onnxvet::validate
