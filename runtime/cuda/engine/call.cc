#include "runtime/cuda/engine/call.h"

#include "runtime/cuda/engine/executor.h"

namespace onnxvet::cuda {
namespace {

template <class T>
T attribute_or_empty(const ir::Node& node, std::string_view name) {
  const T* found = node.attribute<T>(name);
  return found ? *found : T();
}

const Block& body_of(const Step& step, std::string_view attribute) {
  const auto found = std::ranges::find(step.bodies, attribute, &Block::attribute);
  require(found != step.bodies.end(), "a subgraph is missing");
  return *found;
}

}  // namespace

const ir::Node& Call::node() const { return step_.node; }

const std::string& Call::op() const { return node().op; }

int64_t Call::opset() const { return step_.opset; }

bool Call::tf32() const { return executor_.options().tf32; }

size_t Call::input_count() const { return step_.inputs.size(); }

const Value& Call::value(size_t index) const {
  return executor_.value(index < input_count() ? step_.inputs[index] : kOmitted);
}

std::vector<Tensor> Call::inputs() const {
  std::vector<Tensor> tensors;
  tensors.reserve(input_count());
  for (size_t index = 0; index < input_count(); ++index) tensors.push_back(input(index));
  return tensors;
}

bool Call::has_attribute(std::string_view name) const { return node().find_attribute(name) != nullptr; }

int64_t Call::int_or(std::string_view name, int64_t fallback) const { return node().int_or(name, fallback); }

float Call::float_or(std::string_view name, float fallback) const { return node().float_or(name, fallback); }

std::string Call::string_or(std::string_view name, std::string_view fallback) const {
  return node().string_or(name, fallback);
}

Dims Call::ints_or(std::string_view name, Dims fallback) const { return node().ints_or(name, std::move(fallback)); }

std::vector<float> Call::floats(std::string_view name) const {
  return attribute_or_empty<std::vector<float>>(node(), name);
}

std::vector<std::string> Call::strings(std::string_view name) const {
  return attribute_or_empty<std::vector<std::string>>(node(), name);
}

DType Call::dtype_or(std::string_view name, DType fallback) const {
  const auto stated = static_cast<DType>(int_or(name, 0));
  return stated == DType::Undefined ? fallback : stated;
}

size_t Call::output_count() const { return step_.outputs.size(); }

bool Call::wants(size_t index) const { return index < output_count() && executor_.is_read(step_.outputs[index]); }

void Call::give(size_t index, Value result) const {
  if (wants(index)) executor_.assign(step_.outputs[index], std::move(result));
}

std::vector<Value> Call::run_body(std::string_view attribute, std::vector<Value> arguments) const {
  std::vector<Value> results = executor_.run_block(body_of(step_, attribute), std::move(arguments));
  device::enter_step(step_.index);
  return results;
}

Tensor Call::empty_stack(std::string_view attribute, size_t output) const {
  const Block& body = body_of(step_, attribute);
  require(output < body.outputs.size(), "the body has too few outputs");
  const ir::Declaration& declared = body.declared_outputs[output];
  Dims dims = {0};
  if (declared.shape) {
    for (const ir::DeclaredDim& dim : *declared.shape) dims.push_back(std::max<int64_t>(dim.size.value_or(0), 0));
  }
  return {declared.dtype == DType::Undefined ? DType::Float32 : declared.dtype, dims};
}

}  // namespace onnxvet::cuda
