#include "passes/engine/premises.h"

#include <algorithm>
#include <map>

#include "ir/infer/elements.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "ir/symbolic/symbols.h"
#include "support/text.h"

namespace onnxvet::passes {
namespace {

using ir::DType;
using ir::Node;
using ir::Value;

constexpr const char* kSizesFit32Bits = "Sizes are below 2^31";
constexpr const char* kSizesFit24Bits = "Sizes with which the model computes as floats are below 2^24";
constexpr const char* kNoOverflow = "Adding or subtracting the elements of a small int64 input does not overflow";
// How far the computation of a size is followed back from a patch.
constexpr size_t kMostSteps = 64;

bool has_element(const Value* value, bool (*test)(const ir::Dim&)) {
  return value && value->facts.elements && std::ranges::any_of(*value->facts.elements, test);
}

bool is_symbolic(const ir::Dim& dim) { return !dim.is_number(); }
bool may_outgrow_int32(const ir::Dim& dim) { return is_symbolic(dim) && ir::bounds(dim).high > INT32_MAX; }
bool is_largest_int32(const ir::Dim& dim) { return dim == INT32_MAX; }

bool comes_from_input_element(const ir::Dim& dim) {
  return std::ranges::any_of(
      ir::symbols_of(dim), [](const ir::Symbol* symbol) { return symbol->source == ir::Symbol::Source::InputElement; });
}

bool is_float_of_sizes(const Value* value) {
  if (!value || !ir::is_float(value->dtype()) || !value->producer()) return false;
  const auto ratios = ir::float_elements(*value);
  return ratios && std::ranges::any_of(*ratios, [](const ir::Ratio& ratio) {
           return is_symbolic(ratio.numerator) || is_symbolic(ratio.denominator);
         });
}

// What inference takes for granted at this very node, or null.
const char* premise_at(const Node& node) {
  const Value* result = node.output();
  if (!result) return nullptr;
  if (result->dtype() == DType::Int32 && has_element(result, may_outgrow_int32)) return kSizesFit32Bits;
  if (node.is("Slice") && has_element(node.input(ir::Slice::kEnds), is_largest_int32)) {
    const ir::Shape* shape = node.input(0) ? node.input(0)->shape() : nullptr;
    return !shape || std::ranges::any_of(*shape, may_outgrow_int32) ? kSizesFit32Bits : nullptr;
  }
  if (ir::is_any(node, "Add|Sub|Neg|Abs|Sum"))
    return result->dtype() == DType::Int64 && has_element(result, comes_from_input_element) ? kNoOverflow : nullptr;
  return nullptr;
}

bool turns_floats_into_sizes(const Node& node) {
  const bool reads_sizes = ir::is_any(node, "Range|Resize|Upsample") ||
                           (ir::is_any(node, "Cast|CastLike") && node.output() && node.output()->facts.elements);
  return reads_sizes && std::ranges::any_of(node.inputs(), is_float_of_sizes);
}

// The removed nodes, and those that compute the sizes which they read.
std::vector<const Node*> with_size_arithmetic(std::vector<const Node*> nodes) {
  const size_t first_step = nodes.size();
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* input : nodes[i]->inputs()) {
      if (nodes.size() >= first_step + kMostSteps) return nodes;
      if (!has_element(input, is_symbolic) || !input->producer()) continue;
      const auto steps = std::span(nodes).subspan(first_step);
      if (std::ranges::find(steps, input->producer()) == steps.end()) nodes.push_back(input->producer());
    }
  }
  return nodes;
}

bool reads_a_variable(const Node* node) {
  return std::ranges::any_of(node->inputs(), [](const Value* input) { return input && !input->constant(); }) ||
         !node->subgraphs().empty();
}

}  // namespace

Premises::Premises(const ir::Model& model, bool trust_dim_names) {
  if (!trust_dim_names) return;
  std::map<std::string, int> axes_by_name;
  std::vector<std::string> shared;
  for (const Value* input : model.graph->inputs()) {
    if (!input->declared || !input->declared->shape) continue;
    for (const ir::DeclaredDim& dim : *input->declared->shape) {
      if (!dim.is_fixed() && !dim.name.empty() && ++axes_by_name[dim.name] == 2) shared.push_back(dim.name);
    }
  }
  if (shared.empty()) return;
  trusted_names_ = text("Input axes of one name have one size, as --trust-dim-names says: {}", join(shared, ", "));
}

void Premises::add_those_behind(const std::vector<const Node*>& removed, std::vector<std::string>& assumptions) const {
  const auto add = [&](std::string_view premise) {
    if (std::ranges::find(assumptions, premise) == assumptions.end()) assumptions.emplace_back(premise);
  };
  // A tie leaves no trace in the facts: two sizes become one, and their difference a plain 0.
  if (!trusted_names_.empty() && std::ranges::any_of(removed, reads_a_variable)) add(trusted_names_);
  for (const Node* node : with_size_arithmetic(removed)) {
    if (const char* premise = premise_at(*node)) add(premise);
    if (turns_floats_into_sizes(*node)) add(kSizesFit24Bits);
  }
}

}  // namespace onnxvet::passes
