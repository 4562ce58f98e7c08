#pragma once

#include <map>
#include <span>
#include <string>

#include "ir/model.h"

// Edits to a model's interface that the user asks for. Each throws Error on a name or shape that does not fit.
namespace onnxvet::ir {

// Keeps what computes `outputs` from `inputs`; both name values of the main graph. No outputs means the model's
// own. The model's inputs that are still needed follow the named ones, and the others go.
void cut_model(Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs);

// Gives axes a size, also those that have another; a negative size leaves an axis as it is. Names are as for
// find_inputs.
void fix_input_shapes(Model& model, const std::map<std::string, Ints>& shapes);

// Gives the dynamic input axes of each name a size. Names are as for find_axes.
void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes);

// Makes constants of the initializers that the caller could override, and returns how many there were.
size_t freeze_initializers(Model& model);

}  // namespace onnxvet::ir
