// Exporters cut the mask to the length of each layer's own cache. Where the caches' axes have one name, one cut serves
// all layers, and so does all that is computed from it. A caller whose caches differ in length then gets an error
// from the attention, where the mask does not fit.
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/attention/block.h"
#include "passes/attention/rules.h"
#include "passes/attention/sizes.h"

namespace onnxvet::passes::attention {
namespace {

constexpr size_t kMostReaders = 512;

std::optional<ir::Dim> only_element(const Value* value) {
  const bool is_single = value && value->facts.elements && value->facts.elements->size() == 1;
  return is_single ? std::optional(value->facts.elements->front()) : std::nullopt;
}

// The n of x[..., :n].
std::optional<ir::Dim> end_of_prefix(const Node& node) {
  if (!node.is("Slice") || !node.input(0)->shape() || only_element(node.input(ir::Slice::kStarts)) != ir::Dim(0)) {
    return std::nullopt;
  }
  const auto axis = only_element(node.input(ir::Slice::kAxes));
  const bool is_last = axis == ir::Dim(-1) || axis == ir::Dim(std::ssize(*node.input(0)->shape()) - 1);
  const bool takes_each = !node.input(ir::Slice::kSteps) || only_element(node.input(ir::Slice::kSteps)) == ir::Dim(1);
  return is_last && takes_each ? only_element(node.input(ir::Slice::kEnds)) : std::nullopt;
}

// The whole mask or the earliest cut of it, if that is as long as `slice`. Else null.
const Value* find_equal_cut(const ir::Model& model, const Node& slice, const ir::Dim& length) {
  const Value* whole = slice.input(0);
  if (agree_by_name(model, whole->shape()->back(), length)) return whole;
  const Node* earliest = &slice;
  for (const ir::Use& use : std::span(whole->uses()).first(std::min(whole->uses().size(), kMostReaders))) {
    const Node& other = *use.node;
    if (use.index != 0 || &other.graph() != &slice.graph() || !other.precedes(*earliest)) continue;
    const auto end = end_of_prefix(other);
    if (end && agree_by_name(model, *end, length)) earliest = &other;
  }
  return earliest == &slice ? nullptr : earliest->output();
}

Rewrite share_mask(const Match& m) {
  const auto block = read_block(m);
  if (!block) return block.declined();
  if (!is_stored(block->key)) return decline("it has no cache");
  const ir::Model& model = m.context().model();
  for (const Term& term : block->terms) {
    const Node* node = term.value->producer();
    while (node && ir::is_any(*node, "Where|Cast|Not|Expand") && node->input(0)) node = node->input(0)->producer();
    const auto end = node && &node->graph() == &m.root().graph() ? end_of_prefix(*node) : std::nullopt;
    if (!end || !agree_by_name(model, *end, block->key.length)) continue;
    if (const Value* cut = find_equal_cut(model, *node, *end))
      return m.patch().assume(kNamesAgree).replace(node->output(), cut);
  }
  return decline("no mask is cut to the length of this cache alone");
}

}  // namespace

void add_shared_mask_rules(Rules& rules) {
  rules.push_back({.name = "attention/shared-mask",
                   .summary = "Cut the mask once for all layers whose caches have one name for their length",
                   .phase = Phase::Recognize,
                   .patterns = spelled_out_patterns(),
                   .rewrite = share_mask,
                   .domain = ir::kMicrosoftDomain});
}

}  // namespace onnxvet::passes::attention
