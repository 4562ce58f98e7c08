#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_chain_rules(Rules& rules);

namespace chain {
void add_view_rules(Rules& rules);
void add_transpose_rules(Rules& rules);
void add_slice_rules(Rules& rules);
void add_concat_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_expansion_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_reduce_rules(Rules& rules);
void add_region_rules(Rules& rules);
void add_split_rules(Rules& rules);
void add_pad_rules(Rules& rules);
void add_scatter_rules(Rules& rules);
}  // namespace chain

}  // namespace onnxvet::passes
