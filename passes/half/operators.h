#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "passes/half/reasons.h"

// What each operator means for a change of precision.
namespace onnxvet::passes::half {

inline bool is_float32(const ir::Value* value) {
  return value && value->facts.kind == ir::Kind::Tensor && value->dtype() == ir::DType::Float32;
}

// The operators of one opset, in one half type.
struct Forms {
  int64_t opset;
  ir::DType type;

  // For a node that works in float32: why it has no form in `type`, if it has none.
  std::optional<Reason> why_none(const ir::Node& node) const;
  // For a node that has one: whether this input or output changes with it.
  bool input_turns(const ir::Node& node, size_t index) const;
  bool output_turns(const ir::Node& node, size_t index) const;
};

// It reads float32 elements or makes them, and is no constant.
bool works_in_float32(const ir::Node& node);
// Its results do not depend on the float type of what it reads.
bool reads_any_type(const ir::Node& node);
// An attribute sets the type of its result.
bool is_source(const ir::Node& node);
// It rounds nothing, not even weights, so it may as well work in the type that its data come in.
bool is_exact(const ir::Node& node);

// What a value is made from: its producer's inputs, and the results of that node's subgraphs.
std::vector<const ir::Value*> sources_of(const ir::Value& value);
// The name by which --keep-float32 knows a node: that of its first output.
const std::string& keep_name(const ir::Node& node);

}  // namespace onnxvet::passes::half
