#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::passes::fold {

// One node to compute. Its inputs are constants or omitted, and its first input is there.
class Call {
 public:
  Call(const ir::Node& node, uint64_t room) : node_(node), room_(room) {}

  const ir::Node& node() const { return node_; }
  const ir::Tensor& data() const { return *node_.constant_input(0); }
  // Null where it is omitted.
  const ir::Tensor* input(size_t index) const { return node_.constant_input(index); }
  // Nothing where it is omitted or holds no integers.
  std::optional<ir::Ints> ints(size_t index) const;

  // A kernel whose output may be larger than its inputs asks this before it computes.
  bool has_room(ir::DType dtype, const ir::Ints& dims);
  bool lacked_room() const { return lacked_room_; }

 private:
  const ir::Node& node_;
  uint64_t room_;
  bool lacked_room_ = false;
};

// Empty where the kernel does not cover the case, or the node is malformed.
using Outputs = std::vector<ir::Tensor>;
using Kernel = Outputs (*)(Call&);
using Kernels = std::unordered_map<std::string_view, Kernel>;

void add_view_kernels(Kernels& kernels);
void add_indexing_kernels(Kernels& kernels);
void add_elementwise_kernels(Kernels& kernels);
void add_accumulating_kernels(Kernels& kernels);

// Why the node is left in the graph even if its inputs are constant. Null if there is no reason.
const char* why_not_run(const ir::Node& node);
// The size of the outputs, if it is known without running the node.
std::optional<uint64_t> expected_bytes(const ir::Node& node);
// Runs the node's kernel, if it has one.
Outputs compute(Call& call);

// UINT64_MAX where it overflows or a size is negative.
uint64_t byte_count(ir::DType dtype, const ir::Ints& dims);

}  // namespace onnxvet::passes::fold
