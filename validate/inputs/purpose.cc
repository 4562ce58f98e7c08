#include "validate/inputs/purpose.h"

#include <algorithm>
#include <unordered_set>

#include "ir/ops/traits.h"

namespace onnxvet::validate {
namespace {

constexpr size_t kMostReadersFollowed = 256;
constexpr int64_t kLargestSetting = 4;

// Its output holds nothing but elements of its first input.
bool moves_elements(const ir::Node& node) {
  return ir::has_trait(node, ir::Trait::View) ||
         ir::is_any(node, "Identity|Cast|Expand|Transpose|Slice|Tile|Gather|Concat|Split");
}

std::optional<int64_t> rows_of(const ir::Value* table, int64_t axis) {
  while (table && table->producer() && ir::is_any(*table->producer(), "Identity|Cast|DequantizeLinear")) {
    table = table->producer()->input(0);
  }
  if (!table) return std::nullopt;
  std::vector<ir::DeclaredDim> dims;
  if (const ir::Tensor* tensor = table->initializer() ? table->initializer() : table->constant()) {
    for (const int64_t size : tensor->dims()) dims.push_back({size});
  } else if (table->is_input() && table->declared && table->declared->shape) {
    dims = *table->declared->shape;
  }
  if (axis < 0) axis += std::ssize(dims);
  return axis >= 0 && axis < std::ssize(dims) && dims[axis].is_fixed() ? dims[axis].size : std::nullopt;
}

// The fewest rows among the tables that `input` indexes.
std::optional<int64_t> indexed_rows(const ir::Value& input) {
  std::optional<int64_t> fewest;
  std::vector<const ir::Value*> pending{&input};
  std::unordered_set<const ir::Value*> seen;
  while (!pending.empty() && seen.size() < kMostReadersFollowed) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!value || !seen.insert(value).second) continue;
    for (const auto& [node, index] : value->uses()) {
      if (index == 0 && moves_elements(*node))
        pending.insert(pending.end(), node->outputs().begin(), node->outputs().end());
      if (index != 1 || !ir::is_any(*node, "Gather|GatherElements|ScatterElements")) continue;
      const std::optional<int64_t> rows = rows_of(node->input(0), node->int_or("axis", 0));
      if (rows > 0) fewest = std::min(*rows, fewest.value_or(*rows));
    }
  }
  return fewest;
}

size_t declared_rank(const ir::Value& input) {
  return input.declared && input.declared->shape ? input.declared->shape->size() : 0;
}

bool is_setting(const ir::Value& input) {
  if (!input.declared->shape || declared_rank(input) > 1) return false;
  if (declared_rank(input) == 1) {
    const ir::DeclaredDim& dim = input.declared->shape->front();
    if (!dim.is_fixed() || *dim.size > kLargestSetting) return false;
  }
  const std::vector<ir::Value*>& inputs = input.graph().inputs();
  return std::any_of(inputs.begin(), inputs.end(), [](const ir::Value* other) { return declared_rank(*other) > 1; });
}

bool tells_of_cache(const ir::Value& input) {
  return input.declared->dtype == ir::DType::Bool && mentions(input.name, "cache") &&
         std::ranges::any_of(input.uses(), [](const ir::Use& use) { return use.node && use.node->is("If"); });
}

bool takes_a_count(const ir::Node& node, size_t index) {
  if (ir::is_any(node, "BitShift|BlackmanWindow|ConstantOfShape|HammingWindow|HannWindow|Pow|Range|ReduceProd"))
    return true;
  if (node.is("Loop")) return index == 0;
  return index > 0 && (ir::has_trait(node, ir::Trait::View) || ir::has_trait(node, ir::Trait::Reduction) ||
                       ir::is_any(node, "CumSum|Expand|OneHot|Pad|Resize|Slice|Split|Tile|TopK|Trilu"));
}

// Follows the input through integer arithmetic.
bool is_count(const ir::Value& input) {
  std::vector<const ir::Value*> pending{&input};
  std::unordered_set<const ir::Value*> seen;
  while (!pending.empty() && seen.size() < kMostReadersFollowed) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!value || !seen.insert(value).second) continue;
    for (const auto& [node, index] : value->uses()) {
      if (takes_a_count(*node, index)) return true;
      const bool stays_integer = !node->is("Cast") || ir::is_integer(static_cast<ir::DType>(node->int_or("to", 0)));
      const bool passes_on = node->is("Concat") || (index == 0 && moves_elements(*node)) ||
                             ir::is_any(*node, "Abs|Add|Div|Max|Min|Mul|Neg|ReduceMax|ReduceSum|Sub");
      if (stays_integer && passes_on) pending.insert(pending.end(), node->outputs().begin(), node->outputs().end());
    }
  }
  return false;
}

}  // namespace

bool mentions(std::string_view name, std::string_view word) {
  const auto same = [](char a, char b) { return std::tolower(static_cast<unsigned char>(a)) == b; };
  return std::search(name.begin(), name.end(), word.begin(), word.end(), same) != name.end();
}

Purpose purpose_of(const ir::Value& input) {
  using Kind = Purpose::Kind;
  if (!input.declared || !ir::is_numeric(input.declared->dtype)) return {};
  if (tells_of_cache(input)) return {Kind::UsesCache};
  if (mentions(input.name, "mask") && declared_rank(input) > 1) return {Kind::Mask};
  if (ir::is_float(input.declared->dtype)) {
    if (mentions(input.name, "timestep") && declared_rank(input) <= 1) return {Kind::TimeStep};
    return {is_setting(input) ? Kind::Setting : Kind::Data};
  }
  if (!ir::is_integer(input.declared->dtype)) return {};
  const std::optional<int64_t> rows = indexed_rows(input);
  if (mentions(input.name, "position") && ir::size_of(input.declared->dtype) > 1)
    return {Kind::Position, rows.value_or(0)};
  if (rows) return {Kind::Index, *rows};
  if (mentions(input.name, "len") && declared_rank(input) <= 1) return {Kind::Length};
  return {is_count(input) ? Kind::Count : Kind::Data};
}

}  // namespace onnxvet::validate
