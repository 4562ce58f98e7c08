#include "validate/prepare/open_choices.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"
#include "validate/inputs/values.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

// A prime, so that no axis repeats with it.
constexpr int64_t kTableSize = 8191;

bool is_unsorted(const ir::Node& node) { return node.is("TopK") && node.int_or("sorted", 1) == 0; }

ir::Tensor table_for(const ir::Node& node, ir::DType dtype) {
  const auto uniform = [](Range range, const char* name) {
    return random_tensor(ir::DType::Float64, {kTableSize}, range, 0, name).doubles();
  };
  if (ir::is_any(node, "RandomUniform|RandomUniformLike")) {
    return ir::Tensor::from_doubles(dtype, {kTableSize},
                                    uniform({node.float_or("low", 0), node.float_or("high", 1)}, "uniform"));
  }
  // By Box and Muller.
  std::vector<double> values = uniform({0, 1}, "radius");
  const std::vector<double> angles = uniform({0, 2 * std::numbers::pi}, "angle");
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = node.float_or("mean", 0) +
                (node.float_or("scale", 1) * std::sqrt(-2 * std::log1p(-values[i])) * std::cos(angles[i]));
  }
  return ir::Tensor::from_doubles(dtype, {kTableSize}, values);
}

// Reshape(Slice(Tile(table, enough), 0, count), shape), for the shape of `like` or else for `fixed`.
ir::Value* read_table(Inserter& in, const ir::Tensor& table, ir::Value* like, const ir::Ints& fixed, int64_t opset) {
  const auto list = [&](const ir::Ints& numbers) { return in.constant(ir::Tensor::list(numbers)); };
  ir::Value* shape = like ? in.add("Shape", {like}) : list(fixed);
  ir::Value* count =
      like ? in.add("Reshape", {in.add("Size", {like}), list({1})}) : list({ir::element_count(fixed).value_or(0)});
  ir::Value* copies = in.add("Add", {in.add("Div", {count, list({kTableSize})}), list({1})});
  ir::Value* repeated = in.add("Tile", {in.constant(table), copies});
  return in.add("Reshape", {in.add("Slice", {repeated, list({0}), count}), shape},
                opset >= 14 ? ir::Attributes{{"allowzero", int64_t{1}}} : ir::Attributes{});
}

// Before opset 14, a Reshape cannot make an empty tensor of any shape.
bool can_read_table(const ir::Node& node, int64_t opset) {
  if (!ir::is_any(node, "RandomNormal|RandomNormalLike|RandomUniform|RandomUniformLike") || opset < 10) return false;
  if (!node.output() || !ir::is_float(node.output()->dtype()) || was_inserted(node)) return false;
  const ir::Shape* shape = node.output()->shape();
  return opset >= 14 || !shape || std::ranges::count(*shape, ir::Dim(0)) == 0;
}

}  // namespace

ir::Value* add_uniform_like(Inserter& in, ir::Value* like, ir::DType dtype, int seed, int64_t opset) {
  // ONNX Runtime has no kernel for the generators of this opset.
  constexpr int64_t kWithoutKernel = 22;
  if (opset >= kWithoutKernel)
    return read_table(in, random_tensor(dtype, {kTableSize}, {-1, 1}, seed, "noise"), like, {}, opset);
  return in.add("RandomUniformLike", {like}, {{"low", -1.0F}, {"high", 1.0F}, {"seed", static_cast<float>(seed)}});
}

bool has_open_choices(const ir::Model& model) {
  return std::ranges::any_of(all_nodes(model),
                             [](const ir::Node* node) { return ir::is_random(*node) || is_unsorted(*node); });
}

void settle_open_choices(ir::Model& model) {
  for (ir::Node* node : all_nodes(model)) {
    if (is_unsorted(*node)) node->remove_attribute("sorted");
    if (!ir::is_random(*node)) continue;
    if (can_read_table(*node, model.opset())) {
      interpose(*node->output(), [&](Inserter& in) {
        return read_table(in, table_for(*node, node->output()->dtype()), node->input(0), node->ints_or("shape", {}),
                          model.opset());
      });
      node->graph().erase(*node);
    } else if (!node->find_attribute("seed")) {
      set_seed(*node, 1);  // all get the same, since rewriting changes the nodes' names and their order
    }
  }
}

std::vector<ir::Node*> random_nodes(const ir::Model& model) {
  std::vector<ir::Node*> nodes = all_nodes(model);
  std::erase_if(nodes,
                [&](const ir::Node* node) { return !ir::is_random(*node) || can_read_table(*node, model.opset()); });
  return nodes;
}

void set_seed(ir::Node& node, int seed) {
  node.set_attribute(
      "seed", node.is("Dropout") ? ir::AttributeValue(int64_t{seed}) : ir::AttributeValue(static_cast<float>(seed)));
}

}  // namespace onnxvet::validate
