#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/symbolic/expression.h"
#include "passes/shape/size_index.h"

namespace onnxvet::passes::shape {

// Adds the fewest nodes that compute given sizes, from values that do not depend on the patch's root.
class SizeBuilder {
 public:
  // The patch will go on reading `kept`, so those values cost nothing.
  SizeBuilder(Context& context, Patch& patch, const Inputs& kept);

  // An int64 list or scalar. Null if the sizes cannot be read or worked out.
  const Value* list(const Dims& sizes) { return emit(plan_list(sizes)); }
  const Value* scalar(const Dim& size) { return emit(plan_size(size, Rank::Scalar, kMaxDepth)); }

 private:
  enum class Rank : uint8_t { Scalar, List };
  static constexpr int kMaxDepth = 4;

  // An existing value, a constant, or an operator.
  struct Recipe {
    const Value* value = nullptr;
    std::optional<ir::Tensor> constant;
    std::string_view op;
    std::vector<Recipe> inputs;
    ir::Attributes attributes;
    Dims piece;    // what it gives, as an operand of a Concat: equal pieces are computed once
    int cost = 0;  // the nodes that it adds or keeps alive
  };
  using Plan = std::optional<Recipe>;
  // A list to pick sizes from.
  struct Source {
    Recipe recipe;
    const Dims* sizes;
  };

  static Plan operation(std::string_view op, std::vector<Plan> inputs, ir::Attributes attributes = {});
  static Recipe numbers(const ir::Ints& values, Rank rank);
  static void offer(Plan& best, Plan candidate);
  static std::optional<size_t> find_piece(const std::vector<Recipe>& pieces, const Dims& sizes);
  int price_of(const Node* node) const;
  Recipe existing(const Value* value) const { return {.value = value, .cost = price_of(value->producer())}; }
  Inputs holding(const Dim& size) const;
  Inputs shaped_by(const Dim& size) const;
  std::vector<Source> sources_of(const Dim& size) const;

  Plan plan_list(std::span<const Dim> sizes) const;
  Plan plan_run(std::span<const Dim> sizes) const;
  Plan plan_pieces(std::span<const Dim> sizes) const;
  Plan plan_shuffle(std::span<const Dim> sizes) const;
  Plan plan_picking(std::span<const Dim> sizes, Rank rank) const;
  Plan plan_size(const Dim& size, Rank rank, int depth) const;
  Plan plan_arithmetic(const Dim& size, Rank rank, int depth) const;
  Plan plan_atom(const ir::Atom& atom, Rank rank, int depth) const;
  const Value* emit(const Plan& plan);

  Patch& patch_;
  const Node& root_;
  const Node& place_;
  SizeIndex& index_;
  int64_t opset_;
  std::vector<std::pair<const Node*, int>> prices_;  // of keeping each node that the patch could remove
};

}  // namespace onnxvet::passes::shape
