#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/model.h"

// The versions of ONNX's operators that this program was reviewed against, and what becomes of newer ones.
//
// Loading moves a newer node into a domain of its own, and saving moves it back. In between it is a custom operator to
// all code, so no rule, inference, conversion or kernel can take it for the operator that it knows by that name.
namespace onnxvet::ir {

// A newer ONNX library does not move these.
inline constexpr int64_t kNewestIrVersion = 14;
inline constexpr int64_t kNewestOpset = 29;
inline constexpr int64_t kNewestMlOpset = 5;

// What all versions of a standard operator have, taken together.
struct KnownOperator {
  static constexpr size_t kAny = INT32_MAX;

  std::string_view op;
  Ints versions;  // ascending
  size_t most_inputs;
  size_t most_outputs;
  std::string_view attributes;  // with a space between them
};
std::span<const KnownOperator> known_operators();

// A node is newer if its opset is, since any operator may have changed there. It is also if it has an attribute, input
// or output that no known version has, since ONNX adds versions to old opsets too.
void set_newer_nodes_apart(Model& model);
bool is_newer(const Node& node);
// The node's domain in the file.
std::string_view written_domain(const Node& node);

// The IR version and each opset of ONNX's own domains are known.
bool is_of_known_release(const Model& model);

// The oldest opset from 7 on in which the node means what it does in `opset`. A runtime that lacks `opset` may have it.
int64_t oldest_equal_opset(const Node& node, int64_t opset);

}  // namespace onnxvet::ir
