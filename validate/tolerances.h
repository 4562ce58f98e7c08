#pragma once

#include <map>
#include <optional>

#include "ir/model.h"
#include "onnxvet/options.h"

namespace onnxvet::validate {

// What the elements of one output are held to.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  bool is_users = false;  // then no noise floor widens it
};

struct Tolerances {
  double relative = 0;  // unless an output has its own
  std::vector<Tolerance> outputs;
};

// The user's tolerances, or else those for the types in the two models. A GPU sums in another order for each
// algorithm, and gets more room in float32.
Tolerances tolerances_for(const ir::Model& first, const ir::Model& second, const RunOptions& options, bool on_gpu);

// TF32 has the digits of float16. A tolerance that the user set stays.
void allow_for_tf32(Tolerances& tolerances);

// The coarsest float type that the model computes in; float32 if there is none.
ir::DType coarsest_type(const ir::Model& model);
// The relative error that rounding to that type can explain.
double default_tolerance(const ir::Model& model);

// Its kernels work in absolute terms, and so are far off, relatively, near 0.
bool is_bounded_function(const ir::Node& node);
// How far off they are, in float32.
inline constexpr double kBoundedFunctionError = 2.5e-7;

}  // namespace onnxvet::validate
