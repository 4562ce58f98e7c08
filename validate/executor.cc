#include "validate/executor.h"

#include "ir/copy.h"
#include "ir/expand/expand.h"
#include "ir/halves.h"
#include "support/text.h"
#include "validate/prepare/half_rounding.h"
#include "validate/prepare/inserter.h"
#include "validate/prepare/open_choices.h"

namespace onnxvet::validate {
namespace {

template <class Element, class Fill>
ir::Tensor short_lived(ir::DType dtype, const ir::Tensor& source, const Fill& fill) {
  // Not a Buffer, which turns to a scratch file while a model's new weights are alive.
  const auto elements = std::make_shared_for_overwrite<Element[]>(source.count());
  fill({source.bytes().data(), source.bytes().size()}, std::span(elements.get(), source.count()));
  return {dtype, source.dims(), Bytes(elements, elements.get(), source.count() * sizeof(Element))};
}

// Every input and output of a model in half precision takes one of the first two ways, so they are quick.
ir::Tensor in_float_type(const ir::Tensor& tensor, ir::DType dtype) {
  using enum ir::DType;
  if (tensor.dtype() == Float16 && dtype == Float32) return short_lived<float>(dtype, tensor, ir::widen_halves);
  if (tensor.dtype() == Float32 && dtype == Float16) return short_lived<uint16_t>(dtype, tensor, ir::narrow_to_halves);
  return ir::Tensor::from_doubles(dtype, tensor.dims(), tensor.doubles());
}

}  // namespace

std::string Executor::name() const {
  const std::string runs_it =
      options.provider.empty() ? runtime::name_of(kind) : text("ONNX Runtime's {} provider", options.provider);
  return runs_it + (options.optimize ? " with its own optimizations" : "");
}

bool Executor::multiplies_in_tf32() const {
  const auto setting = options.settings.provider_options.find("use_tf32");
  return on_gpu() && (setting == options.settings.provider_options.end() ? options.tf32 : setting->second != "0");
}

Runs Executor::run(const ir::Model& model, std::span<const TestCase> cases,
                   const runtime::Expectations& expectations) const {
  Runs runs;
  try {
    Runner runner(*this, model);
    for (const TestCase& inputs : cases) runs.results.push_back(runner.run(inputs.feeds, expectations));
  } catch (const runtime::BackendError& error) {
    runs.failure = error.failure;
  }
  return runs;
}

Runner::Runner(const Executor& executor, const ir::Model& model) : executor_(executor), model_(model) {
  // With its optimizations on, the provider is the deployment, and is left to compute as it does there.
  const bool rounds = !executor.on_gpu() && !executor.options.optimize && computes_in(model, ir::DType::Float16);
  const bool emulates = executor.emulates_bfloat16 && !executor.on_gpu() && computes_in(model, ir::DType::BFloat16);
  const bool expands = !executor.on_gpu() && !ir::gpu_only_operators(model).empty();
  if (!rounds && !emulates && !expands && !has_open_choices(model)) return;
  prepared_ = inferred_copy(model);
  settle_open_choices(*prepared_);
  if (rounds) round_every_half(*prepared_);
  if (emulates) emulate_bfloat16(*prepared_);
  if (expands) ir::expand_for_cpu(*prepared_);
  draws_numbers_ = !random_nodes(*prepared_).empty();
}

void Runner::open() {
  if (!session_) session_ = executor_.backend->open(prepared_ ? *prepared_ : model_, executor_.options);
}

runtime::RunResult Runner::run(const runtime::Feeds& given, const runtime::Expectations& expectations) {
  open();
  const runtime::Feeds feeds = feeds_in_types_of(model_, given);
  if (!draws_numbers_) return session_->run_expecting(feeds, expectations);
  // A session's generators move on with each run, so it serves only one.
  const std::unique_ptr<runtime::Session> once = std::move(session_);
  return once->run_expecting(feeds, expectations);
}

runtime::Datum converted(runtime::Datum datum, ir::DType dtype) {
  for (ir::Tensor& tensor : datum.tensors) {
    if (tensor.dtype() == dtype || !ir::is_float(tensor.dtype()) || !ir::is_float(dtype)) continue;
    tensor = in_float_type(tensor, dtype);
  }
  return datum;
}

runtime::Feeds feeds_in_types_of(const ir::Model& model, runtime::Feeds feeds) {
  for (const ir::Value* input : model.graph->inputs()) {
    const auto feed = feeds.find(input->name);
    if (feed != feeds.end() && input->declared) feed->second = converted(feed->second, input->declared->dtype);
  }
  return feeds;
}

runtime::Feeds observe(const Executor& executor, const ir::Model& model, const runtime::Feeds& feeds,
                       const std::function<bool(const ir::Value&)>& wanted) {
  ir::Model tapped = ir::copy_model(model);
  std::vector<ir::Value*> taps;
  for (const ir::Node& node : *tapped.graph) {
    for (ir::Value* value : node.outputs()) {
      if (!value || !wanted(*value)) continue;
      if (!value->is_output()) value->declared.reset();
      taps.push_back(value);
    }
  }
  if (taps.empty()) return {};
  tapped.graph->set_outputs(taps);
  runtime::RunResult result = Runner(executor, tapped).run(feeds);
  runtime::Feeds values;
  for (size_t i = 0; i < taps.size(); ++i) values[taps[i]->name] = std::move(result.outputs.at(i));
  return values;
}

bool is_inconclusive(const runtime::Failure& failure) {
  using Kind = runtime::Failure::Kind;
  return failure.kind == Kind::Unavailable || failure.kind == Kind::Unsupported || failure.kind == Kind::OutOfMemory;
}

std::string describe(const runtime::Failure& failure) {
  if (failure.node.empty()) return failure.message;
  return text("{} '{}': {}", failure.op.empty() ? "node" : failure.op, failure.node, failure.message);
}

std::optional<Fault> fault_of(const runtime::Failure& failure) {
  if (failure.call.empty() && failure.status.empty() && failure.shapes.empty()) return std::nullopt;
  return Fault{failure.call, failure.status, failure.shapes};
}

const ir::Node* find_node(const ir::Model& model, const std::string& name) {
  const ir::Node* found = nullptr;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const bool matches =
        node.name.empty() ? node.output() && node.op + ":" + node.output()->name == name : node.name == name;
    if (matches && !found) found = &node;
  });
  return found;
}

}  // namespace onnxvet::validate
