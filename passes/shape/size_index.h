#pragma once

#include <unordered_map>
#include <vector>

#include "passes/engine/rule.h"

namespace onnxvet::passes::shape {

using ir::Dim;
using Dims = std::vector<Dim>;

// Where in a model each symbolic size can be read. It fills as the rules are offered nodes.
class SizeIndex {
 public:
  static SizeIndex& of(Context& context) { return context.state<SizeIndex>(); }

  // Enters the node's outputs, the graph inputs that it reads, and a tensor whose shape it reads.
  void note(const Node& node);
  void note_shape(const Value& value);

  // Both give only values that are computed before `reader`, the earliest first.
  // Small integer tensors that have `size` among their elements.
  Inputs holding(const Dim& size, const Node& reader) const { return find(by_element_, size, reader, true); }
  // Entered tensors that have `size` in their shape.
  Inputs shaped_by(const Dim& size, const Node& reader) const { return find(by_axis_, size, reader, false); }

 private:
  using Table = std::unordered_map<uint64_t, Inputs>;
  void note_elements(const Value& value);
  static Inputs find(const Table& table, const Dim& size, const Node& reader, bool in_elements);

  Table by_element_;
  Table by_axis_;
};

// Both are visible from one node. A graph input comes before all that is computed.
bool is_earlier(const Value& a, const Value& b);

}  // namespace onnxvet::passes::shape
