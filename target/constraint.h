#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/model.h"
#include "target/condition.h"
#include "target/stack.h"

namespace onnxvet::target {

// A node under judgement. It may be malformed, and may lie in a patch that is not applied yet.
struct Site {
  const ir::Node& node;
  const Stack& stack;
  int64_t opset;
  // The value whose readers read the node's first output: in a patch, the one that it replaces.
  const ir::Value* result;

  // Null where the value is omitted or its rank is unknown.
  const ir::Shape* shape(size_t input) const { return node.input(input) ? node.input(input)->shape() : nullptr; }
  const ir::Shape* output_shape() const { return node.output() ? node.output()->shape() : nullptr; }
  // -1 where it is not known.
  int64_t rank(size_t input = 0) const { return shape(input) ? static_cast<int64_t>(shape(input)->size()) : -1; }
  ir::DType dtype(size_t input = 0) const {
    return node.input(input) ? node.input(input)->dtype() : ir::DType::Undefined;
  }
};

// One thing that a deployment does not take. Its id is public, and kept forever.
struct Constraint {
  enum class Effect : uint8_t { Fails, WrongValues };

  std::string_view id;
  std::string operators;  // a set: "Conv|com.microsoft.FusedConv"
  Condition (*broken)(const Site&);
  std::string_view cause;
  std::string_view symptom;  // the text that a user would see
  std::string_view fix;
  Effect effect = Effect::Fails;
  Versions ort = {};
  Versions cudnn = {};
  std::string_view source = {};             // for a row that could not be run: where it was read
  std::optional<Version> measured_on = {};  // for a row that was run, but not on its set's release
};

// The rows of one provider, or of ONNX itself, for every release.
struct ConstraintSet {
  std::vector<Constraint> rows;
  std::string method;  // "measured on ONNX Runtime 1.32": how the rows are known that do not say so themselves
  // The release that `method` speaks of. None for what holds in every release.
  std::optional<Version> release = {};
  bool on_gpu = false;

  // How the row is known, and to which versions it applies.
  std::string evidence_for(const Constraint& row, const Stack& stack) const;
};

// Which nodes a set of rows is about.
enum class Scope : uint8_t {
  Provider,     // those that the target's own provider runs
  CpuFallback,  // those that it leaves to the CPU provider
  Expanded,     // those that the runtime replaces by the nodes that define them
  Everywhere,
};

struct Hazard {
  const Constraint* constraint;
  const ConstraintSet* set;
  Scope scope;
  Condition condition = {};  // not Never
};

// The rows that apply to one stack, by operator.
class ConstraintTable {
 public:
  // `set` must outlive the table.
  void add(const ConstraintSet& set, Scope scope, const Stack& stack);

  bool has_rows_for(const ir::Node& node) const { return by_operator_.contains(node.qualified_op()); }
  // `placed` is where the node runs. With Everywhere, only the rows of that scope count.
  std::vector<Hazard> hazards(const Site& site, Scope placed) const;

 private:
  std::unordered_map<std::string, std::vector<Hazard>> by_operator_;
};

}  // namespace onnxvet::target
