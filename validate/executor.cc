#include "validate/executor.h"

#include "ir/copy.h"
#include "ir/ops/randomness.h"
#include "support/text.h"

namespace onnxvet::validate {
namespace {

void for_each_random_node(const ir::Model& model, const std::function<void(ir::Node&)>& visit) {
  const auto filter = [&](ir::Node& node) {
    if (ir::is_random(node)) visit(node);
  };
  ir::for_each_node(*model.graph, filter);
  for (const ir::Function& function : model.functions) ir::for_each_node(*function.body, filter);
}

// All get the same seed: rewriting changes the nodes' names and their order.
std::optional<ir::Model> with_seeds(const ir::Model& model) {
  bool has_random = false;
  for_each_random_node(model, [&](const ir::Node&) { has_random = true; });
  if (!has_random) return std::nullopt;
  ir::Model seeded = ir::copy_model(model);
  for_each_random_node(seeded, [](ir::Node& node) {
    if (node.find_attribute("seed")) return;
    node.set_attribute("seed", node.is("Dropout") ? ir::AttributeValue(int64_t{1}) : ir::AttributeValue(1.0F));
  });
  return seeded;
}

}  // namespace

std::string Executor::name() const {
  const std::string runs_it =
      options.provider.empty() ? runtime::name_of(kind) : text("ONNX Runtime's {} provider", options.provider);
  return runs_it + (options.optimize ? " with its own optimizations" : "");
}

Runs Executor::run(const ir::Model& model, std::span<const TestCase> cases,
                   std::span<const runtime::Expectations> expectations) const {
  Runs runs;
  try {
    Runner runner(*this, model);
    for (size_t i = 0; i < cases.size(); ++i) {
      runs.results.push_back(
          runner.run(cases[i].feeds, expectations.empty() ? runtime::Expectations() : expectations[i]));
    }
  } catch (const runtime::BackendError& error) {
    runs.failure = error.failure;
  }
  return runs;
}

Runner::Runner(const Executor& executor, const ir::Model& model)
    : executor_(executor), model_(model), seeded_(with_seeds(model)) {}

void Runner::open() {
  if (!session_) session_ = executor_.backend->open(seeded_ ? *seeded_ : model_, executor_.options);
}

runtime::RunResult Runner::run(const runtime::Feeds& feeds, const runtime::Expectations& expectations) {
  open();
  if (!seeded_) return session_->run_expecting(feeds, expectations);
  // A session's generators move on with each run, so it serves only one.
  const std::unique_ptr<runtime::Session> once = std::move(session_);
  return once->run_expecting(feeds, expectations);
}

bool draws_random_numbers(const ir::Model& model, const ir::Node& node) {
  bool found = ir::is_random(node);
  const auto visit = [&](const ir::Graph& graph) {
    for (const ir::Node& inner : graph) found = found || draws_random_numbers(model, inner);
  };
  for (const ir::Subgraph& body : node.subgraphs()) visit(*body.graph);
  if (const ir::Function* function = model.function_called_by(node)) visit(*function->body);
  return found;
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
