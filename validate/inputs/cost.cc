#include "validate/inputs/cost.h"

#include <algorithm>

#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/infer/inference.h"
#include "ir/ops/traits.h"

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
  if (ir::is_any(node, "Gemm|MatMul|MatMulInteger|com.microsoft.FusedMatMul"))
    return element_count(node.output()) * size_of_axis(node.input(0), true);
  if (!ir::has_trait(node, ir::Trait::Convolution)) return 0;
  const double filter = element_count(node.input(1)) / size_of_axis(node.input(1), false);
  return filter * element_count(node.is("ConvTranspose") ? node.input(0) : node.output());
}

}  // namespace

Cost predict_cost(const ir::Model& model, const Shapes& sizes) {
  ir::Model sized = ir::copy_model(model);
  ir::settle_old_initializers(sized);
  for (const ir::Value* input : sized.graph->required_inputs()) {
    if (input->declared && input->declared->kind == ir::Kind::Tensor)
      ir::fix_input_shapes(sized, {{input->name, sizes.at(input->name)}});
  }
  ir::Inference(sized).infer_model();
  Cost cost;
  ir::for_each_node(*sized.graph, [&](const ir::Node& node) {
    if (node.is("Constant") || ir::has_trait(node, ir::Trait::View) || !node.output()) return;
    const double count = element_count(node.output());
    cost.operations += multiply_adds(node) + (kOperationsPerElement * count);
    cost.largest_tensor_bytes = std::max(cost.largest_tensor_bytes, count * ir::size_of(node.output()->dtype()));
  });
  return cost;
}

}  // namespace onnxvet::validate
