#pragma once

#include <vector>

#include "target/constraint.h"

namespace onnxvet::target {

using Rows = std::vector<Constraint>;

inline constexpr int64_t kGridLimit = 65535;  // of the second and third axis of a CUDA grid

void add_convolution_rows(Rows& rows);
void add_normalization_rows(Rows& rows);
void add_arithmetic_rows(Rows& rows);
void add_tensor_rows(Rows& rows);
void add_rank_rows(Rows& rows);
void add_quantization_rows(Rows& rows);
void add_attention_rows(Rows& rows);
void add_transformer_rows(Rows& rows);
void add_channels_last_rows(Rows& rows);
void add_resize_rows(Rows& rows);
void add_sequence_rows(Rows& rows);
void add_old_version_rows(Rows& rows);

inline Condition first_input_is_empty(const Site& site) { return is_empty(site.node.input(0)); }

}  // namespace onnxvet::target
