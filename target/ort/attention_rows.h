#pragma once

#include "ir/ops/operands.h"
#include "target/constraint.h"

namespace onnxvet::target {

// The providers check an Attention's sizes with the same code.
inline Condition attention_has_empty_operand(const Site& site) {
  return is_empty(site.node.input(ir::Attention::kQuery)) | is_empty(site.node.input(ir::Attention::kKey));
}

inline constexpr std::string_view kSkipEmptyAttention =
    "Skip the model for an empty input. Where optimize made this node, --disable recognize/attention.";

}  // namespace onnxvet::target
