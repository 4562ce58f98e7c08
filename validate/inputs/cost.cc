#include "validate/inputs/cost.h"

#include <algorithm>

#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/infer/inference.h"
#include "ir/ops/traits.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

// Writing an element takes about as long as this many multiply-adds of a matrix product.
constexpr double kOperationsPerElement = 30;

// Sizes that are not known count as 1.
double element_count(const ir::Value* value) {
  double count = 1;
  if (!value || !value->shape()) return count;
  for (const ir::Dim& dim : *value->shape()) count *= static_cast<double>(dim.number().value_or(1));
  return count;
}

double size_of_axis(const ir::Value* value, bool last) {
  if (!value || value->rank().value_or(0) == 0) return 1;
  return static_cast<double>(
      std::max<int64_t>(1, (last ? value->shape()->back() : value->shape()->front()).number().value_or(1)));
}

double multiply_adds(const ir::Node& node) {
  if (ir::is_any(node, "Gemm|MatMul|MatMulInteger|com.microsoft.FusedMatMul|com.microsoft.MatMulNBits"))
    return element_count(node.output()) * size_of_axis(node.input(0), true);
  if (ir::is_any(node, "com.microsoft.NhwcConv"))
    return element_count(node.output()) * element_count(node.input(1)) / size_of_axis(node.input(1), false);
  if (!ir::has_trait(node, ir::Trait::Convolution)) return 0;
  const double filter = element_count(node.input(1)) / size_of_axis(node.input(1), false);
  return filter * element_count(node.is("ConvTranspose") ? node.input(0) : node.output());
}

bool is_free(const ir::Node& node) {
  return node.is("Constant") || ir::has_trait(node, ir::Trait::View) || !node.output();
}

double operations_of(const ir::Node& node) {
  return is_free(node) ? 0 : multiply_adds(node) + (kOperationsPerElement * element_count(node.output()));
}

ir::Model sized_copy(const ir::Model& model, const Shapes& sizes) {
  ir::Model sized = ir::copy_model(model);
  ir::settle_old_initializers(sized);
  for (const ir::Value* input : sized.graph->required_inputs()) {
    if (input->declared && input->declared->kind == ir::Kind::Tensor)
      ir::fix_input_shapes(sized, {{input->name, sizes.at(input->name)}});
  }
  ir::Inference(sized).infer_model();
  return sized;
}

}  // namespace

Cost predict_cost(const ir::Model& model, const Shapes& sizes) {
  const ir::Model sized = sized_copy(model, sizes);
  Cost cost;
  ir::for_each_node(*sized.graph, [&](const ir::Node& node) {
    if (is_free(node)) return;
    cost.operations += operations_of(node);
    cost.largest_tensor_bytes =
        std::max(cost.largest_tensor_bytes, element_count(node.output()) * ir::size_of(node.output()->dtype()));
  });
  return cost;
}

NodeCosts predict_node_costs(const ir::Model& model, const Shapes& sizes) {
  const ir::Model sized = sized_copy(model, sizes);
  const std::vector<ir::Node*> nodes = all_nodes(model);
  const std::vector<ir::Node*> twins = all_nodes(sized);
  NodeCosts costs;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const ir::Node& twin = *twins[i];
    costs.operations[nodes[i]] = operations_of(twin);
    if (is_free(twin) || multiply_adds(twin) == 0) continue;
    costs.is_complete = costs.is_complete && twin.output()->shape() && ir::numbers(*twin.output()->shape());
  }
  return costs;
}

}  // namespace onnxvet::validate
