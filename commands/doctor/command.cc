#include <algorithm>
#include <cmath>

#include "commands/doctor/survey.h"
#include "ir/io/io.h"
#include "onnxvet/doctor.h"
#include "runtime/backends.h"
#include "support/text.h"

namespace onnxvet {
namespace {

// The sums of 2x2 windows, plus one. They are small whole numbers, so every algorithm must give them closely.
constexpr std::string_view kConvolution = R"(
  <ir_version: 8, opset_import: ["" : 13]>
  trial (float[1,1,3,3] x) => (float[1,1,2,2] y) <float[1,1,2,2] w = {1, 1, 1, 1}, float[1] b = {1}> {
    y = Conv (x, w, b)
  })";
constexpr float kInput[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
constexpr double kOutput[] = {13, 17, 25, 29};

bool is_right(const runtime::RunResult& result) {
  if (result.outputs.size() != 1 || result.outputs[0].tensors.size() != 1) return false;
  const std::vector<double> values = result.outputs[0].tensors[0].doubles();
  return std::equal(values.begin(), values.end(), std::begin(kOutput), std::end(kOutput),
                    [](double a, double b) { return std::abs(a - b) < 1e-3; });
}

Trial convolve(runtime::BackendKind kind, const RunOptions& options) {
  using enum Verdict::Status;
  const std::string name = runtime::name_of(kind);
  if (const auto why = runtime::why_unavailable(kind, options.ort_library)) return {name, NotChecked, *why};
  try {
    const auto backend = runtime::start_backend(kind, {options.ort_library, options.timeout_seconds});
    const runtime::Feeds feeds = {{"x", {.tensors = {ir::Tensor::from_floats({1, 1, 3, 3}, kInput)}}}};
    const runtime::RunResult result = backend->open(ir::parse_model(kConvolution), {.cpu_fallback = false})->run(feeds);
    if (!is_right(result)) return {name, Failed, text("wrong numbers on {}", backend->device())};
    return {name, Verified, backend->device()};
  } catch (const runtime::BackendError& error) {
    return {name, Failed, error.what()};
  }
}

}  // namespace

Diagnosis doctor(const RunOptions& options) {
  using enum runtime::BackendKind;
  if (options.progress) options.progress("asking the libraries for their versions");
  Diagnosis diagnosis = commands::survey_environment(options);
  for (const runtime::BackendKind kind : {OrtCpu, Cuda, OrtCuda}) {
    if (options.progress) options.progress("running a convolution on " + runtime::name_of(kind));
    diagnosis.trials.push_back(convolve(kind, options));
  }
  return diagnosis;
}

}  // namespace onnxvet
