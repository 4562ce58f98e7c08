#include "runtime/ort/replay.h"

#include <algorithm>

#include "runtime/ort/values.h"

namespace onnxvet::runtime::ort {
namespace {

// The provider captures after two plain runs.
constexpr int kRunsToCapture = 3;

const ir::Tensor& tensor_of(const Datum& datum) {
  if (datum.kind != ir::Kind::Tensor || !ir::is_numeric(datum.tensors.front().dtype()))
    throw BackendError({Failure::Kind::Refused, "a CUDA graph takes and gives only tensors of numbers"});
  return datum.tensors.front();
}

// Valid as an index, a mask or a length, and unlike the real values.
ir::Tensor stand_in_for(const ir::Tensor& tensor) {
  return ir::Tensor::filled(tensor.dtype(), tensor.dims(), tensor.uniform_value() == 1 ? 0 : 1);
}

}  // namespace

Owned<OrtRunOptions> run_options_for_graph(const Library& ort, int graph_id) {
  OrtRunOptions* options = nullptr;
  ort.check(ort->CreateRunOptions(&options));
  Owned<OrtRunOptions> owned(options, ort->ReleaseRunOptions);
  ort.check(ort->AddRunConfigEntry(options, "gpu_graph_id", std::to_string(graph_id).c_str()));
  return owned;
}

Replay::Replay(const Library& ort, OrtSession* session, int graph_id, const Feeds& feeds,
               std::span<const char* const> output_names, std::span<const Datum> outputs)
    : ort_(ort),
      session_(session),
      gpu_(gpu_memory_info(ort)),
      options_(run_options_for_graph(ort, graph_id)),
      binding_(make_binding(ort, session)) {
  for (const auto& [name, datum] : feeds) {
    Port& port = inputs_.emplace(name, port_like(datum)).first->second;
    port.buffer.write(stand_in_for(tensor_of(datum)).bytes());
    ort.check(ort->BindInput(binding_.get(), name.c_str(), port.value.get()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = outputs_.emplace_back(port_like(outputs[i]));
    ort.check(ort->BindOutput(binding_.get(), output_names[i], port.value.get()));
  }
  for (int i = 0; i < kRunsToCapture; ++i) run();
}

Replay::Port Replay::port_like(const Datum& datum) const {
  const ir::Tensor& tensor = tensor_of(datum);
  GpuBuffer buffer(tensor.bytes().size());
  Owned<OrtValue> value = value_at(ort_, gpu_.get(), buffer.address(), tensor);
  return {tensor.dtype(), tensor.dims(), std::move(buffer), std::move(value)};
}

bool Replay::fits(const Feeds& feeds) const {
  return std::ranges::equal(inputs_, feeds, [](const auto& input, const auto& fed) {
    const ir::Tensor& tensor = tensor_of(fed.second);
    return input.first == fed.first && input.second.dtype == tensor.dtype() && input.second.dims == tensor.dims();
  });
}

void Replay::write_inputs(const Feeds& feeds) {
  for (auto& [name, port] : inputs_) port.buffer.write(tensor_of(feeds.at(name)).bytes());
}

void Replay::run() const { ort_.check(ort_->RunWithBinding(session_, options_.get(), binding_.get())); }

std::vector<Datum> Replay::read_outputs() const {
  std::vector<Datum> outputs;
  outputs.reserve(outputs_.size());
  for (const Port& port : outputs_)
    outputs.push_back({ir::Kind::Tensor, {ir::Tensor(port.dtype, port.dims, port.buffer.read())}});
  return outputs;
}

}  // namespace onnxvet::runtime::ort
