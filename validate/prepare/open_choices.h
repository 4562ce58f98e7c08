#pragma once

#include "ir/model.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {

// It leaves something to the runtime: random numbers, or the order of a TopK's results.
bool has_open_choices(const ir::Model& model);

// Settles them in an inferred model, alike for every backend and for every rewritten form of it. A generator of normal
// or uniform numbers reads them from a table where it can. Any other gets a seed, which holds on one backend only.
void settle_open_choices(ir::Model& model);

// Seeded numbers between -1 and 1 in the shape of `like`, whose type is `dtype`.
ir::Value* add_uniform_like(Inserter& in, ir::Value* like, ir::DType dtype, int seed, int64_t opset);

// The random nodes that `settle_open_choices` could only give a seed.
std::vector<ir::Node*> random_nodes(const ir::Model& model);
void set_seed(ir::Node& node, int seed);

}  // namespace onnxvet::validate
