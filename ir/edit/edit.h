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

// Gives dynamic axes a size; a negative size leaves an axis as it is. The empty name means the only input.
void fix_input_shapes(Model& model, const std::map<std::string, Ints>& shapes);

// Makes constants of the initializers that the caller could override, and returns how many there were.
size_t freeze_initializers(Model& model);

// The input of that name, or the only required one for the empty name.
Value& find_input(const Graph& graph, const std::string& name);

}  // namespace onnxvet::ir
