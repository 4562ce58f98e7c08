#pragma once

#include <optional>
#include <string>

#include "passes/engine/rule.h"

namespace onnxvet::passes::fuse_ort {

void add_product_rules(Rules& rules);
void add_activation_rules(Rules& rules);
void add_patch_rules(Rules& rules);
void add_gated_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_centered_stream_rules(Rules& rules);
void add_carried_bias_rules(Rules& rules);
void add_picked_token_rules(Rules& rules);

void add_rule(Rules& rules, std::string name, std::string summary, std::vector<std::string> patterns,
              std::function<Rewrite(const Match&)> rewrite);

// Why the root's type has no fused kernel on the target, if it has none.
std::optional<std::string> why_no_kernel(const Match& m);
// Replaces the root's output by that of one of ONNX Runtime's operators.
Rewrite replace_by(const Match& m, const std::string& op, const Inputs& inputs, ir::Attributes attributes = {});

// Whether it is a constant vector along the last axis of `x`.
bool is_bias_of(const Value* bias, const Value& x);

// A value that only its one reader needs with its bias.
struct Biased {
  const Value* bias;
  const Node* adder;  // an Add, or a Gemm
  const Node* view;   // a Reshape behind the Gemm, or null
};
std::optional<Biased> read_biased(const Match& m, const Value& value);
const Value* add_unbiased(Patch& patch, const Biased& biased);

}  // namespace onnxvet::passes::fuse_ort
