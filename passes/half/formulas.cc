#include "passes/half/formulas.h"

#include <unordered_set>

#include "ir/ops/traits.h"

namespace onnxvet::passes::half {
namespace {

using ir::Node;
using NodeSet = std::unordered_set<const Node*>;

const Node* source_of(const Node* node, size_t index, std::string_view ops) {
  const Node* source = node && node->input(index) ? node->input(index)->producer() : nullptr;
  return source && ir::is_any(*source, ops) ? source : nullptr;
}

const Node* reader_of(const Node* node, std::string_view ops) {
  const Node* reader = node && node->output() ? node->output()->sole_user() : nullptr;
  return reader && ir::is_any(*reader, ops) ? reader : nullptr;
}

bool has_stored_operand(const Node& node) {
  const auto is_stored = [](const ir::Value* value) { return value && (value->constant() || value->initializer()); };
  return is_stored(node.input(0)) || is_stored(node.input(1));
}

// [x - mean(x)] -> square -> `variance` -> + epsilon -> root -> divide -> [* gain] -> [+ bias]
void add_normalization(const Node& variance, ir::DType half_type, NodeSet& found) {
  const Node* square = source_of(&variance, 0, "Pow|Mul");
  const Node* guard = reader_of(&variance, "Add");
  const Node* root = reader_of(guard, "Sqrt|Pow");
  const Node* last = reader_of(root, "Div|Reciprocal|Mul");
  if (!square || !last || (square->is("Mul") && square->input(0) != square->input(1))) return;
  found.insert({square, &variance, guard, root, last});
  const Node* centering = source_of(square, 0, "Sub");
  const Node* mean = source_of(centering, 1, "ReduceMean");
  if (mean) found.insert({centering, mean});
  // ONNX Runtime fuses a Cast in front into the normalization, and then has no kernel for bfloat16 beside a float gain.
  const ir::Value* x = (mean ? centering : square)->input(0);
  if (half_type == ir::DType::BFloat16 && x && x->producer()) found.insert(x->producer());

  const bool only_inverts = last->is("Reciprocal") || (last->is("Div") && has_stored_operand(*last));
  if (const Node* product = only_inverts ? reader_of(last, "Mul") : nullptr) found.insert(last = product);
  for (const std::string_view op : {"Mul", "Add"}) {
    const Node* next = reader_of(last, op);
    if (next && has_stored_operand(*next)) found.insert(last = next);
  }
}

// `product` -> Cast -> * (input's scale * weight's scale)
void add_dequantization(const Node& product, NodeSet& found) {
  const Node* cast = reader_of(&product, "Cast");
  if (!cast) return;
  found.insert(cast);
  const Node* scaling = reader_of(cast, "Mul");
  if (!scaling) return;
  found.insert(scaling);
  for (const size_t side : {0, 1}) {
    if (const Node* scale = source_of(scaling, side, "Mul")) found.insert(scale);
  }
}

}  // namespace

NodeReasons find_wide_formulas(const ir::Graph& graph, ir::DType half_type) {
  NodeSet normalizations;
  NodeSet dequantizations;
  ir::for_each_node(graph, [&](const Node& node) {
    if (node.is("ReduceMean")) add_normalization(node, half_type, normalizations);
    if (ir::is_any(node, "MatMulInteger|ConvInteger")) add_dequantization(node, dequantizations);
  });
  NodeReasons found;
  for (const Node* node : normalizations) found.emplace(node, Reason::Variance);
  for (const Node* node : dequantizations) found.emplace(node, Reason::Quantized);
  return found;
}

}  // namespace onnxvet::passes::half
