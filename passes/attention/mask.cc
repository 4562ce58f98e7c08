#include "passes/attention/mask.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "passes/attention/flag_hint.h"
#include "passes/attention/level_reader.h"
#include "passes/attention/sizes.h"

namespace onnxvet::passes::attention {
namespace {

Levels exactly(double number) { return Levels::everywhere(Numbers({number})); }

class TermSorter {
 public:
  TermSorter(LevelReader& reader, Mask& mask) : reader_(reader), mask_(mask) {}

  void add(const Term& term) {
    if (term.fill) {
      const Levels condition = reader_.read(term.value);
      sum_ = term.fills_where ? choose(condition, exactly(*term.fill), sum_)
                              : choose(condition, sum_, exactly(*term.fill));
      return mask_.hiding.push_back(term);
    }
    const Levels levels = levels_of(term, term.value);
    if (levels.all().are_all(0)) return;
    if (!can_hide(levels)) return mask_.soft.push_back(term);
    // T5 adds its position bias to the mask first.
    const Node* sum = term.value->produced_by("Add");
    if (sum && can_hide(levels_of(term, sum->input(0))) != can_hide(levels_of(term, sum->input(1)))) {
      for (const Value* part : sum->inputs()) add({part, term.frame, term.factor});
      return;
    }
    sum_ = combine(sum_, levels, std::plus<>());
    mask_.hiding.push_back(term);
  }

  // Of the hiding terms.
  const Levels& sum() const { return sum_; }

 private:
  static bool can_hide(const Levels& levels) { return levels.all().lowest() <= kHidden; }
  Levels levels_of(const Term& term, const Value* value) {
    return combine(reader_.read(value), exactly(term.factor), std::multiplies<>());
  }

  LevelReader& reader_;
  Mask& mask_;
  Levels sum_ = exactly(0);
};

// The lowering brings a term to [batch, heads, queries, keys], and may widen the queries to its batch.
std::optional<std::string> why_unfit(const Term& term, const Block& block) {
  const ir::Shape* shape = term.value->shape();
  if (!shape || shape->size() > term.frame.size()) return "the mask may be larger than the scores";
  if (term.fill && !(*term.fill <= kHidden)) return "a Where puts a number in place of scores that does not hide them";
  const auto inner =
      ir::numbers({term.frame.begin() + 1, term.frame.end() - std::min<size_t>(2, term.frame.size() - 1)});
  const bool has_heads = term.frame.size() == 3 || (inner && !inner->empty() && inner->back() == block.query.heads);
  if (shape->size() > 2 && !has_heads) return "the mask may be larger than the scores";
  return std::nullopt;
}

// The term as it was before an Expand that only brings it to the shape of the scores. The keys do not count: where they
// differ in number, the product with the values fails.
Term unexpanded(Term term, const Block& block) {
  const Node* expand = term.value->produced_by("Expand");
  if (!expand || term.frame.size() != 4 || term.value->rank() != 4 || ir::input_rank(*expand) != 4) return term;
  const ir::Shape own = {block.query.batch, block.query.heads, block.query.length};
  for (size_t axis = 0; axis < own.size(); ++axis) {
    const ir::Dim without = ir::broadcast((*expand->input(0)->shape())[axis], own[axis]);
    if (ir::broadcast((*term.value->shape())[axis], without) != without) return term;
  }
  term.value = expand->input(0);
  return term;
}

BlindRows read_blind_rows(const Levels& sum, const Block& block, const Mask& mask, bool is_right_padded) {
  // Each query has a key that is not in its future, and with right padding the first key is real.
  if ((sum[Levels::Real] | sum[Levels::Padding]).lowest() > kHidden) return {};
  if (is_right_padded && sum[Levels::Real].lowest() > kHidden) return {.needs_right_padding = true};
  const Numbers all = sum.all();
  const double swallowing = swallowing_level(block.query.value->dtype());
  const auto swallows = [&](double level) { return level <= swallowing && std::isfinite(level); };
  const auto fills = [](const Term& term) { return term.fill && std::isfinite(*term.fill); };
  return {.can_occur = true,
          .may_level = std::ranges::any_of(all.possible(), swallows) || std::ranges::any_of(mask.hiding, fills),
          .may_vanish = std::isinf(all.lowest())};
}

}  // namespace

double swallowing_level(ir::DType type) { return type == ir::DType::Float16 ? -3e4 : -1e8; }

Checked<Mask> read_mask(const Match& m, const Block& block) {
  Mask mask;
  LevelReader reader(m.context().model(), {block.query.length, block.key.length, is_stored(block.key)});
  TermSorter sorter(reader, mask);
  for (auto term = block.terms.rbegin(); term != block.terms.rend(); ++term) {
    if (auto why = why_unfit(*term, block)) return Unfit{*why};
    sorter.add(unexpanded(*term, block));
  }
  const Levels sum =
      block.floor ? combine(sorter.sum(), exactly(*block.floor), [](double a, double b) { return std::max(a, b); })
                  : sorter.sum();
  mask.padded_input = reader.padded_input();
  mask.lowest = sum.all().lowest();
  mask.blind = read_blind_rows(sum, block, mask, m.context().settings().right_padded);

  // A small fill swallows the scores that it replaces, and no term beside it.
  const auto is_small_fill = [&](const Term& term) {
    return term.fill && *term.fill > swallowing_level(block.query.value->dtype());
  };
  if (mask.blind.can_occur && std::ranges::any_of(mask.hiding, is_small_fill) &&
      (mask.hiding.size() > 1 || !block.terms.front().fill)) {
    constexpr const char* kMixes = "a query that sees no key would mix replaced scores with others";
    if (sum[Levels::Real].lowest() > kHidden)
      m.context().state<LengthsHint>().reason = text("{}: --assume right-padded rules such queries out", kMixes);
    return Unfit{kMixes};
  }
  const Numbers future = sum[Levels::Future] | sum[Levels::FuturePadding];
  const bool hides_future = future.are_hidden() && (!mask.blind.can_occur || future.are_all(-INFINITY));
  mask.hides_future = hides_future || block.is_causal;
  mask.hides_only_future = block.is_causal || (hides_future && reader.future_is_proven() &&
                                               (sum[Levels::Real] | sum[Levels::Padding]).are_all(0));
  mask.hides_only_padding = mask.padded_input && (sum[Levels::Real] | sum[Levels::Future]).are_all(0) &&
                            (sum[Levels::Padding] | sum[Levels::FuturePadding]).are_hidden();
  return mask;
}

}  // namespace onnxvet::passes::attention
