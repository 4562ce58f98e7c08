#include "target/guard.h"

#include <optional>

#include "ir/ops/traits.h"

namespace onnxvet::target {
namespace {

std::optional<ir::Dim> sole_element(const ir::Value* value) {
  if (!value || !value->facts.elements || value->facts.elements->size() != 1) return std::nullopt;
  return value->facts.elements->front();
}

bool is_literal_zero(const ir::Value* value) {
  const std::optional<ir::Dim> element = sole_element(value);
  return element && *element == 0;
}

// A size that is not 0 whenever `test` comes out as `outcome`.
std::optional<ir::Dim> size_proven_positive(const ir::Value* test, bool outcome) {
  while (test && test->dtype() == ir::DType::Bool && test->producer()) {
    const ir::Node& node = *test->producer();
    if (ir::is_any(node, "Equal|Greater|Less")) {
      if (outcome == node.is("Equal")) return std::nullopt;
      if (is_literal_zero(node.input(1))) return sole_element(node.input(0));
      return is_literal_zero(node.input(0)) ? sole_element(node.input(1)) : std::nullopt;
    }
    if (node.is("Not")) {
      outcome = !outcome;
    } else if (!ir::is_any(node, "Cast|Identity|Squeeze|Reshape")) {
      return std::nullopt;
    }
    test = node.input(0);
  }
  return outcome ? sole_element(test) : std::nullopt;
}

}  // namespace

bool is_guarded_against(const ir::Node& node, const Condition& condition) {
  if (condition.truth() >= Condition::Truth::If) return false;
  for (const ir::Node* inner = &node; const ir::Node* holder = inner->graph().parent(); inner = holder) {
    if (!holder->is("If")) continue;
    const bool in_then_branch = holder->subgraph("then_branch") == &inner->graph();
    const std::optional<ir::Dim> size = size_proven_positive(holder->input(0), in_then_branch);
    if (size && condition.means_zero(*size)) return true;
  }
  return false;
}

}  // namespace onnxvet::target
