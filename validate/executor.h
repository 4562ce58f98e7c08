#pragma once

#include <span>

#include "onnxvet/report.h"
#include "runtime/backends.h"
#include "validate/inputs/test_cases.h"

namespace onnxvet::validate {

// What a model gave for a list of cases.
struct Runs {
  std::vector<runtime::RunResult> results;  // up to the case that failed
  std::optional<runtime::Failure> failure;
};

// A backend, and how its sessions are set up.
struct Executor {
  runtime::BackendKind kind;
  std::shared_ptr<runtime::Backend> backend;
  runtime::SessionOptions options = {};
  bool emulates_bfloat16 = false;  // on the CPU, where it would otherwise lack the kernels

  bool on_gpu() const { return kind != runtime::BackendKind::OrtCpu; }
  // The others would ignore expectations, so none need be made for them.
  bool compares_on_device() const { return kind == runtime::BackendKind::Cuda; }
  bool multiplies_in_tf32() const;
  // "cuda", "ort-cuda with its own optimizations"
  std::string name() const;
  Runs run(const ir::Model& model, std::span<const TestCase> cases,
           const runtime::Expectations& expectations = {}) const;
};

// A model, and what runs it.
struct Side {
  const Executor& executor;
  const ir::Model& model;
};

// A model on an executor. Its random operators give the same numbers in every run, and the CPU really rounds its
// float16 values. It runs the standard expansion of an operator that only the GPU has. Throws BackendError.
class Runner {
 public:
  Runner(const Executor& executor, const ir::Model& model);
  // Opens the session now; otherwise the first run does.
  void open();
  runtime::RunResult run(const runtime::Feeds& feeds, const runtime::Expectations& expectations = {});

 private:
  const Executor& executor_;
  const ir::Model& model_;
  std::optional<ir::Model> prepared_;
  bool draws_numbers_ = false;
  std::unique_ptr<runtime::Session> session_;
};

// After a conversion to half precision, a value may have its old name and another type.
runtime::Datum converted(runtime::Datum datum, ir::DType dtype);
// Float32 feeds as a model takes them whose inputs were converted to half precision.
runtime::Feeds feeds_in_types_of(const ir::Model& model, runtime::Feeds feeds);

// The wanted outputs of the main graph's nodes, by name. Throws BackendError.
runtime::Feeds observe(const Executor& executor, const ir::Model& model, const runtime::Feeds& feeds,
                       const std::function<bool(const ir::Value&)>& wanted);

// The backend could not try: that says nothing about the model.
bool is_inconclusive(const runtime::Failure& failure);
// "Conv 'conv1': the message"
std::string describe(const runtime::Failure& failure);
// Nothing if the backend named no call, status or shapes.
std::optional<Fault> fault_of(const runtime::Failure& failure);
// The node that a backend's failure names, if any.
const ir::Node* find_node(const ir::Model& model, const std::string& name);

}  // namespace onnxvet::validate
