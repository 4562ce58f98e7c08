#include "validate/prepare/inserter.h"

#include <atomic>

#include "ir/copy.h"
#include "ir/infer/inference.h"
#include "support/text.h"

namespace onnxvet::validate {
namespace {

constexpr std::string_view kPrefix = "onnxvet.added.";

}  // namespace

ir::Value* Inserter::add(std::string op, const std::vector<ir::Value*>& inputs, ir::Attributes attributes) {
  ir::Node& node = graph_.add_node(std::move(op), inputs, before_);
  node.attributes = std::move(attributes);
  return node.add_output(fresh_name());
}

std::string fresh_name() {
  static std::atomic<uint64_t> count = 0;
  return text("{}{}", kPrefix, count++);
}

bool was_inserted(const ir::Node& node) { return node.output() && node.output()->name.starts_with(kPrefix); }

void interpose(ir::Value& value, const std::function<ir::Value*(Inserter&)>& build) {
  ir::Graph& graph = value.graph();
  const std::vector<ir::Use> readers = value.uses();
  Inserter inserter(graph, value.producer() ? value.producer()->next() : graph.first());
  ir::Value* replacement = build(inserter);
  replacement->facts = value.facts;
  for (const auto& [node, index] : readers) node->set_input(index, replacement);
  for (size_t i = 0; value.is_output() && i < graph.outputs().size(); ++i) {
    if (graph.outputs()[i] != &value) continue;
    replacement->declared = value.declared;
    graph.set_output(i, replacement);
  }
}

std::vector<ir::Node*> all_nodes(const ir::Model& model) {
  std::vector<ir::Node*> nodes;
  const auto add = [&](ir::Node& node) { nodes.push_back(&node); };
  ir::for_each_node(*model.graph, add);
  for (const ir::Function& function : model.functions) ir::for_each_node(*function.body, add);
  return nodes;
}

ir::Model inferred_copy(const ir::Model& model) {
  ir::Model copy = ir::copy_model(model);
  ir::settle_old_initializers(copy);
  ir::Inference(copy).infer_model();
  return copy;
}

}  // namespace onnxvet::validate
