// Transposes in a row, and runs of Transposes and views.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "passes/chain/moves.h"
#include "passes/chain/rules.h"
#include "target/spec.h"

namespace onnxvet::passes::chain {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Shape;

constexpr size_t kLongestRun = 8;
// cuDNN and ONNX Runtime's CUDA provider take tensors of up to this many axes.
constexpr size_t kMostAxes = 8;

Rewrite merge_transposes(const Match& match) {
  const auto first = ir::read_perm(match.node("inner"));
  const auto second = ir::read_perm(match.root());
  if (ir::is_wrapped_by_quantization(match.node("inner"))) return decline("quantization is left whole");
  if (!match.node("inner").find_attribute("perm") && !match.root().find_attribute("perm"))
    return bypass_root(match, match.value("x"));
  if (!first || !second || first->size() != second->size()) return decline("a permutation is unknown");
  Patch patch = match.patch();
  return patch.replace(match.root().output(),
                       add_move(patch, match.value("x"), plan_transpose(compose(*first, *second))));
}

// Follows the factors of a tensor's axes through views and Transposes. A factor's number is its place in the source.
//
// Each current axis is a list of factors, which at first are the source's axes. A Transpose permutes the lists. A view
// deals the same factors out anew, in order, and splits one where a new axis ends inside it. So [2, 12] viewed as [2,
// 3, 4], transposed to [3, 2, 4] and viewed as [3, 8] has the factors 2, 3, 4 and the axes {3}, {2, 4}. However long
// the run was, the final order of the factors is one permutation.
class Layout {
 public:
  explicit Layout(const Shape& source) {
    for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
      axes_.emplace_back();
      if (source[axis] == 1) continue;
      axes_.back().push_back(std::ssize(factors_));
      factors_.push_back({source[axis], axis});
    }
  }

  // False where the new axes are no products of factors, even if these are split.
  bool follow(const Node& node) {
    if (!is_transpose(node)) return node.output()->shape() && regroup(*node.output()->shape());
    const auto perm = ir::read_perm(node);
    if (!perm || perm->size() != axes_.size()) return false;
    std::vector<Ints> moved;
    for (const int64_t axis : *perm) moved.push_back(axes_[axis]);
    axes_ = std::move(moved);
    return true;
  }

  // The ways to get from `source` to `target` with one Transpose: each the shape to transpose, and the permutation.
  std::vector<std::pair<Shape, Ints>> transpositions(const Shape& source) const {
    std::vector<std::pair<Shape, Ints>> ways;
    if (const auto perm = permutation_of_source(source)) ways.emplace_back(source, *perm);
    if (auto way = moving(axes_)) ways.push_back(std::move(*way));
    if (auto way = moving(longest_runs())) ways.push_back(std::move(*way));
    return ways;
  }

 private:
  struct Factor {
    Dim size;
    int64_t source_axis;
  };

  Ints order() const {
    Ints flat;
    for (const Ints& axis : axes_) flat.insert(flat.end(), axis.begin(), axis.end());
    return flat;
  }

  bool regroup(const Shape& shape) {
    axes_ = {order()};
    for (Dim left : shape) {
      axes_.emplace_back();
      while (left != 1) {
        if (axes_.front().empty()) return false;
        const int64_t next = axes_.front().front();
        auto rest = ir::exact_quotient(left, factors_[next].size);
        if (!rest && !split(next, left)) return false;
        axes_.front().erase(axes_.front().begin());
        axes_.back().push_back(next);
        left = rest.value_or(1);
      }
    }
    const bool is_whole = axes_.front().empty();
    axes_.erase(axes_.begin());
    return is_whole;
  }

  // Makes two factors of one, the first of size `major`.
  bool split(int64_t factor, const Dim& major) {
    const auto minor = ir::exact_quotient(factors_[factor].size, major);
    if (!minor || factors_.size() >= 2 * kMostAxes) return false;
    factors_[factor].size = major;
    factors_.insert(factors_.begin() + factor + 1, {*minor, factors_[factor].source_axis});
    for (Ints& axis : axes_) {
      for (int64_t& number : axis) number += number > factor ? 1 : 0;
    }
    axes_.front().insert(axes_.front().begin() + 1, factor + 1);
    return true;
  }

  // Nothing if an axis of the source is torn apart.
  std::optional<Ints> permutation_of_source(const Shape& source) const {
    Ints perm;
    int64_t previous = -1;
    for (const int64_t factor : order()) {
      const int64_t axis = factors_[factor].source_axis;
      const bool goes_on = factor > 0 && factors_[factor - 1].source_axis == axis;
      if (goes_on && previous != factor - 1) return std::nullopt;
      if (!goes_on) perm.push_back(axis);
      previous = factor;
    }
    for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
      if (source[axis] == 1) perm.insert(perm.begin() + std::min(axis, std::ssize(perm)), axis);
    }
    return perm;
  }

  std::vector<Ints> longest_runs() const {
    std::vector<Ints> runs;
    for (const int64_t factor : order()) {
      if (runs.empty() || runs.back().back() != factor - 1) runs.emplace_back();
      runs.back().push_back(factor);
    }
    return runs;
  }

  // The Transpose that gives these axes. Nothing if the factors of one are not neighbours in the source.
  std::optional<std::pair<Shape, Ints>> moving(const std::vector<Ints>& axes) const {
    Ints ranks;  // by which the axes are sorted into the source's order; one of size 1 stays behind its neighbour
    Shape sizes;
    for (const Ints& axis : axes) {
      sizes.emplace_back(1);
      for (size_t i = 0; i < axis.size(); ++i) {
        if (i > 0 && axis[i] != axis[i - 1] + 1) return std::nullopt;
        sizes.back() = sizes.back() * factors_[axis[i]].size;
      }
      ranks.push_back(!axis.empty() ? axis[0] : ranks.empty() ? -1 : ranks.back());
    }
    Ints sorted = ir::first_numbers(std::ssize(axes));
    std::stable_sort(sorted.begin(), sorted.end(), [&](int64_t a, int64_t b) { return ranks[a] < ranks[b]; });
    Shape shape;
    for (const int64_t axis : sorted) shape.push_back(sizes[axis]);
    return std::pair(shape, ir::inverse_perm(sorted));
  }

  std::vector<Factor> factors_;
  std::vector<Ints> axes_;  // the factors of each current axis
};

using Moves = std::vector<View>;

// The fewest nodes that do what `run` does: a view, a Transpose and a view at most.
std::optional<Moves> shortest_equivalent(std::span<const Node* const> run, int64_t opset) {
  const Shape* source = run.front()->input(0)->shape();
  const Shape* target = run.back()->output()->shape();
  if (!source || !target) return std::nullopt;
  Layout layout(*source);
  if (!std::all_of(run.begin(), run.end(), [&](const Node* node) { return layout.follow(*node); })) return std::nullopt;
  std::optional<Moves> best;
  for (const auto& [shape, perm] : layout.transpositions(*source)) {
    Shape moved;
    for (const int64_t axis : perm) moved.push_back(shape[axis]);
    const View transpose = plan_transpose(perm);
    const auto before = transpose.op.empty() ? View{} : plan_view(*source, shape, opset);
    const auto after = plan_view(transpose.op.empty() ? *source : moved, *target, opset);
    if (!before || !after || perm.size() > kMostAxes) continue;
    Moves moves = {*before, transpose, *after};
    std::erase_if(moves, [](const View& move) { return move.op.empty(); });
    if (!best || moves.size() < best->size()) best = std::move(moves);
  }
  return best;
}

// A run of views and Transposes  ->  at most a view, a Transpose and a view. The longest tail that shrinks is taken.
Rewrite shorten_run(const Match& match) {
  if (match.target().load_time_fusions.include(match.root())) return decline(target::kFusedAtLoad);
  std::vector<const Node*> run = {&match.root()};
  while (run.size() < kLongestRun) {
    const Value* input = run.front()->input(0);
    const Node* source = input->producer();
    if (!source || input->sole_user() != run.front() || !(is_view(*source) || is_transpose(*source))) break;
    run.insert(run.begin(), source);
  }
  for (std::span<const Node* const> part = run; part.size() > 1; part = part.subspan(1)) {
    const auto moves = shortest_equivalent(part, match.opset());
    if (!moves || moves->size() >= part.size()) continue;
    Patch patch = match.patch();
    const Value* value = part.front()->input(0);
    for (const View& move : *moves) value = add_move(patch, value, move);
    return patch.replace(match.root().output(), value);
  }
  return decline("no fewer nodes give this layout");
}

}  // namespace

void add_transpose_rules(Rules& rules) {
  rules.push_back({.name = "chain/transposes",
                   .summary = "Merges two Transposes",
                   .patterns = {"Transpose(&inner:Transpose(x))"},
                   .rewrite = merge_transposes});
  // After recognition, which looks for such runs as exporters write them.
  rules.push_back({.name = "chain/layout",
                   .summary = "Does a run of Reshapes and Transposes with fewer nodes",
                   .phase = Phase::Fuse,
                   .patterns = {text("Transpose|{0}(Transpose|{0}(x, ...), ...)", ir::operators_with(ir::Trait::View))},
                   .rewrite = shorten_run});
}

}  // namespace onnxvet::passes::chain
