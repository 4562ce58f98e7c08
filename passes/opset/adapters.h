#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "passes/opset/site.h"

namespace onnxvet::passes::opset {

using Adapt = void (*)(Site&);

// A version of some operators that differs from the one before by more than its types, or than an attribute whose
// default is the old behaviour. Null where that direction needs no edit.
struct Change {
  std::string ops;  // a set: "Cast|CastLike"
  int64_t version;
  Adapt up;    // takes a node from the version before to this one
  Adapt down;  // and back
};
using Changes = std::vector<Change>;

void add_arithmetic_changes(Changes& changes);
void add_attention_changes(Changes& changes);
void add_axis_changes(Changes& changes);
void add_data_changes(Changes& changes);
void add_network_changes(Changes& changes);
void add_resize_changes(Changes& changes);

// Replaces a node by other operators, with our own formula or ONNX's. Refuses if there is neither.
void expand(Site& site);
// From opset 25 only an Attention with packed heads may state their number.
void drop_needless_head_counts(Site& site);
// Makes the node's types fit `site.opset`, by other operators or by casts around it. Refuses if nothing is exact.
void fit_types(Site& site);

// Clip as Max and Min.
void expand_clip(Site& site);
// These keep the precision near 0, which is what the operators are for.
void expand_expm1(Site& site);
void expand_log1p(Site& site);
// Moves the list attribute `name`, if it is there, to an input.
void list_to_input(Site& site, std::string_view name, size_t index);

}  // namespace onnxvet::passes::opset
