#pragma once

#include <vector>

#include "target/constraint.h"

namespace onnxvet::target {

using Rows = std::vector<Constraint>;

inline constexpr int64_t kGridLimit = 65535;   // of the second and third axis of a CUDA grid
inline constexpr int64_t kMostThreads = 1024;  // of a block
inline constexpr std::string_view kInFloat = "Cast to float around the node.";

void add_convolution_rows(Rows& rows);
void add_normalization_rows(Rows& rows);
void add_arithmetic_rows(Rows& rows);
void add_tensor_rows(Rows& rows);
void add_rank_rows(Rows& rows);
void add_quantization_rows(Rows& rows);
void add_attention_rows(Rows& rows);
void add_transformer_rows(Rows& rows);
void add_channels_last_rows(Rows& rows);
void add_contrib_attention_rows(Rows& rows);
void add_packed_weight_rows(Rows& rows);
void add_activation_rows(Rows& rows);
void add_resize_rows(Rows& rows);
void add_sequence_rows(Rows& rows);
void add_old_version_rows(Rows& rows);
void add_mended_rows(Rows& rows);
// For the nodes that the runtime expands.
void add_expansion_rows(Rows& rows);

inline bool is_read(const Site& site, size_t output) {
  return site.node.output(output) && site.node.output(output)->is_used();
}
inline Condition first_input_is_empty(const Site& site) { return is_empty(site.node.input(0)); }

}  // namespace onnxvet::target
