#pragma once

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
  enum class Where : uint8_t { Cuda, Cpu, Both };
  enum class Effect : uint8_t { Fails, WrongValues };

  std::string_view id;
  std::string_view operators;  // separated by spaces; a domain stands in front: "com.microsoft.FusedConv"
  Condition (*broken)(const Site&);
  std::string_view cause;
  std::string_view symptom;  // the text that a user would see
  std::string_view fix;
  Effect effect = Effect::Fails;
  Where where = Where::Cuda;
  Versions ort = {};
  Versions cudnn = {};
  std::string_view source = {};  // for a row that could not be run: where it was read
};

// Every row, for every version.
const std::vector<Constraint>& all_constraints();
bool is_constraint(std::string_view id);
// How the row is known, and to which versions it applies.
std::string evidence_for(const Constraint& constraint, const Stack& stack);

struct Hazard {
  const Constraint* constraint;
  Condition condition;  // not Never
};

// The rows that apply to one stack.
class ConstraintTable {
 public:
  explicit ConstraintTable(const Stack& stack);

  const Stack& stack() const { return stack_; }
  // `result` is Site::result, by default the node's own output.
  std::vector<Hazard> hazards(const ir::Model& model, const ir::Node& node, const ir::Value* result = nullptr) const;

 private:
  Stack stack_;
  std::unordered_map<std::string, std::vector<const Constraint*>> by_operator_;
};

}  // namespace onnxvet::target
