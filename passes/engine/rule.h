#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "passes/engine/context.h"
#include "passes/engine/patch.h"
#include "support/text.h"

// The interface for writing rules. It is not stable between releases.
namespace onnxvet::passes {

// What a pattern bound.
class Match {
 public:
  struct Binding {
    std::string_view name;
    const Value* value;
  };
  Match(Context& context, const Node& root, const std::vector<Binding>& bindings)
      : context_(context), root_(root), bindings_(bindings) {}

  Context& context() const { return context_; }
  int64_t opset() const { return context_.opset(); }
  const target::Spec& target() const { return context_.target(); }
  const Node& root() const { return root_; }
  // Null where the name lies in an optional part that did not match.
  const Value* value(std::string_view name) const;
  bool has(std::string_view name) const { return value(name) != nullptr; }
  // The node bound by `name:Op(...)`, and the tensor bound by `#name`.
  const Node& node(std::string_view name) const { return *value(name)->producer(); }
  const ir::Tensor& tensor(std::string_view name) const { return *value(name)->constant(); }
  Patch patch() const { return {context_, root_}; }

 private:
  Context& context_;
  const Node& root_;
  const std::vector<Binding>& bindings_;
};

// A rule's answer: a patch, or why there is none.
class Rewrite {
 public:
  // Takes the patch over, so that `return patch.replace(a, b);` works.
  Rewrite(Patch& patch) : patch_(std::move(patch)) {}   // NOLINT(google-explicit-constructor)
  Rewrite(Patch&& patch) : patch_(std::move(patch)) {}  // NOLINT(google-explicit-constructor)
  Rewrite(std::string reason, bool notable) : reason_(std::move(reason)), notable_(notable) {}

  Patch* patch() { return patch_ ? &*patch_ : nullptr; }
  const std::string& reason() const { return reason_; }
  bool notable() const { return notable_; }

 private:
  std::optional<Patch> patch_;
  std::string reason_;
  bool notable_ = false;
};

// The reason shows under `--explain`.
inline Rewrite decline(std::string reason) { return {std::move(reason), false}; }
// For a rewrite that users would expect and miss: the reason shows in every report.
inline Rewrite decline_aloud(std::string reason) { return {std::move(reason), true}; }

// Phases run in this order, each to a fixed point. The node and graph rules of earlier phases stay active.
enum class Phase : uint8_t {
  Inline,
  Convert,
  Simplify,
  Repair,
  Recognize,
  Fuse,
  Merge,
  TargetFuse,
  Streams,
  Half,
  Weights,
  Branches
};

// Patterns are text:
//
//   Relu(sum:Add(conv:Conv(x, #w, ...), z))
//
//   x, _             any value. A name that appears twice is the same value; `_` binds nothing
//   #w               a constant
//   0.5              a constant with one element of this value (to the precision of its type; any rank)
//   Op(a, b)         the first output of a node with just these inputs; `...` allows more, `b?` an omitted one
//   name:Op(..)      also binds that output. Later in the pattern, `name` refers to it
//   Add|Sub(a, b)    either operator; `*(...)` is any; `com.microsoft.Gelu(x)` has a domain
//   Cast?(x)         x, with or without the node around it (x is the node's first input)
//   {a | Neg(a)}     either sub-pattern
//   &Shape(x)        a node that may have other readers or lie in an outer graph; so may all beneath it
//
// Without `&`, an inner node's outputs must be read only within the match, and be no graph outputs.
// Both orders of a commutative operator are tried, and each match is offered until the rule gives a patch.
struct Rule {
  std::string name;     // "pass/rule", public
  std::string summary;  // one line
  Phase phase = Phase::Simplify;
  std::vector<std::string> patterns = {};
  std::function<Rewrite(const Match&)> rewrite = {};
  // In place of patterns: offered each graph, subgraphs too, before each sweep over its nodes.
  std::function<Rewrite(const ir::Graph&, Context&)> rewrite_graph = {};
  // In place of patterns: edits the whole model as one transaction, once, at the start of its phase.
  // Returns whether it changed anything, or throws Error.
  std::function<bool(ir::Model&, Context&)> transform = {};
  bool computes = false;         // changes floating-point arithmetic, so validation runs its fragments
  std::string_view domain = {};  // of the operators that it adds, if not ONNX's: only targets that have it use the rule
  bool on_by_default = true;
  std::string_view assumes = {};  // for a transform: what Patch::assume is for a patch
};

// At one node, rules are tried in this order.
using Rules = std::vector<Rule>;

// Every built-in rule.
const Rules& builtin_rules();

}  // namespace onnxvet::passes
