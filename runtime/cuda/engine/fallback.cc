#include "runtime/cuda/engine/fallback.h"

#include "ir/ops/traits.h"
#include "ir/ops/versions.h"
#include "runtime/cuda/engine/transfer.h"
#include "support/text.h"

namespace onnxvet::cuda {
namespace {

constexpr int64_t kSomeStandardOpset = 17;

std::string input_name(size_t index) { return text("input{}", index); }

// The inputs are declared by type alone, so that one session serves every shape.
ir::Model model_of(const Call& call, int64_t ir_version, size_t serial) {
  ir::Model model;
  model.ir_version = ir_version;
  model.set_opset("", kSomeStandardOpset);
  model.set_opset(ir::written_domain(call.node()), ir::oldest_equal_opset(call.node(), call.opset()));
  ir::Graph& graph = *model.graph;
  graph.name = "fallback";
  std::vector<ir::Value*> inputs(call.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.has(i)) continue;
    support_only(call.value(i).kind == Value::Kind::Tensor, "an input that is no tensor");
    inputs[i] =
        graph.add_input(input_name(i), ir::Declaration{.kind = ir::Kind::Tensor, .dtype = call.input(i).dtype()});
  }
  ir::Node& node = graph.add_node(call.op(), inputs);
  node.domain = call.node().domain;
  node.name = call.node().name;
  node.attributes = call.node().attributes;
  // Alone in their sessions, all random nodes would draw the same numbers.
  if (ir::has_trait(node, ir::Trait::Generator) && !node.find_attribute("seed"))
    node.set_attribute("seed", static_cast<float>(serial));
  for (size_t i = 0; i < call.output_count(); ++i) graph.add_output(node.add_output(text("output{}", i)));
  return model;
}

}  // namespace

void Fallback::run(const Call& call) {
  std::unique_ptr<runtime::Session>& session = sessions_[&call.node()];
  if (!session) session = backend_.open(model_of(call, ir_version_, sessions_.size()), {});
  runtime::Feeds feeds;
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (call.has(i)) feeds[input_name(i)] = download(call.value(i));
  }
  const runtime::RunResult result = session->run(feeds);
  for (size_t i = 0; i < result.outputs.size(); ++i) call.give(i, upload(result.outputs[i]));
}

}  // namespace onnxvet::cuda
