#pragma once

#include <string>
#include <vector>

struct OrtSessionOptions;

// Libraries of operators. Like ONNX Runtime itself, they are for the whole process.
namespace onnxvet::runtime::ort {

class Library;

// Before the first session.
void use_custom_ops(std::vector<std::string> libraries);
// Throws BackendError (Unavailable).
void add_custom_ops(const Library& ort, OrtSessionOptions* options);

}  // namespace onnxvet::runtime::ort
