#pragma once

#include "ir/graph.h"

// Patterns that ONNX Runtime fuses when it loads a model, but only as the exporter wrote them. A rewrite that
// saves a node of one makes the model slower.
namespace onnxvet::target {

// Whether scaling `x` is the last step of a spelled-out Gelu or normalization.
bool scale_completes_formula(const ir::Value& x);

// The attention of BERT as PyTorch exported it up to version 1.10. Each of these tells whether a node is part of one:
// the MatMul of query and key, the MatMul that projects to query, key or value, and the second Unsqueeze of the mask.
bool is_bert_scores(const ir::Node& product);
bool is_bert_projection(const ir::Node& product);
bool is_bert_mask(const ir::Node& unsqueeze);

inline constexpr const char* kRuntimeFuses = "ONNX Runtime fuses it with its neighbours, but only as it stands";

}  // namespace onnxvet::target
