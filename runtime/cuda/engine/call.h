#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/cuda/engine/value.h"

namespace onnxvet::ir {
class Node;
}

namespace onnxvet::cuda {

class Executor;
struct Step;

// One execution of a node, as an operator's code sees it.
class Call {
 public:
  Call(Executor& executor, const Step& step) : executor_(executor), step_(step) {}

  // It has the operator and attributes, and no edges.
  const ir::Node& node() const;
  const std::string& op() const;
  int64_t opset() const;
  bool tf32() const;

  size_t input_count() const;
  bool has(size_t index) const { return value(index).kind != Value::Kind::Unset; }
  const Value& value(size_t index) const;
  const Tensor& input(size_t index) const { return value(index).as_tensor(); }
  // Absent where the input is omitted.
  Tensor optional(size_t index) const { return has(index) ? input(index) : Tensor(); }
  std::vector<Tensor> inputs() const;

  bool has_attribute(std::string_view name) const;
  int64_t int_or(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name, bool fallback = false) const { return int_or(name, fallback ? 1 : 0) != 0; }
  float float_or(std::string_view name, float fallback) const;
  std::string string_or(std::string_view name, std::string_view fallback) const;
  Dims ints_or(std::string_view name, Dims fallback = {}) const;
  std::vector<float> floats(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  DType dtype_or(std::string_view name, DType fallback) const;
  // For what newer opsets moved from an attribute to an input. Empty where both are absent.
  Dims ints_from(std::string_view name, size_t index) const { return has(index) ? input(index).ints() : ints_or(name); }

  size_t output_count() const;
  bool wants(size_t index) const;
  void give(Value result) const { give(0, std::move(result)); }
  // Ignores an output that nothing reads.
  void give(size_t index, Value result) const;

  std::vector<Value> run_body(std::string_view attribute, std::vector<Value> arguments) const;
  // What stacking a body's output zero times gives, by its declaration.
  Tensor empty_stack(std::string_view attribute, size_t output) const;

 private:
  Executor& executor_;
  const Step& step_;
};

}  // namespace onnxvet::cuda
