#pragma once

#include <optional>
#include <string>

#include "runtime/backend.h"

// Compares values inside a model. Its outputs are judged more closely: see outputs/.
namespace onnxvet::validate {

// The error of an element is |expected - actual| / (|expected| + the typical magnitude in the expected tensor).
// Anything but floats must be equal. So must infinities, and the places of NaNs.
struct Comparison {
  double error = 0;  // the largest that is finite
  bool has_evidence = false;
  std::optional<std::string> difference;  // in plain words

  // Keeps the first difference.
  void add(const Comparison& other);
};

Comparison compare(const runtime::Datum& expected, const runtime::Datum& actual, double tolerance);

// Lets a backend make that comparison on its device, where the datum is one tensor of numbers.
void expect(runtime::Expectations& expectations, size_t output, const runtime::Datum& expected, double tolerance);
// Like `compare`, for an output that the backend may have compared already.
Comparison compare_output(const runtime::Datum& expected, const runtime::RunResult& actual, size_t output,
                          double tolerance);

// It has an element that is finite. Agreeing on NaNs or on nothing proves nothing.
bool has_evidence(const runtime::Datum& datum);

// The mean magnitude of the elements other than 0, leaving out the huge ones that stand for "masked".
double typical_magnitude(const ir::Tensor& tensor);

// "element [0,3] is 1 instead of 2"
std::string element_difference(const ir::Tensor& expected, const ir::Tensor& actual, int64_t index);
// How the two differ in type or shape, if they do.
std::optional<std::string> form_difference(const ir::Tensor& expected, const ir::Tensor& actual);

}  // namespace onnxvet::validate
