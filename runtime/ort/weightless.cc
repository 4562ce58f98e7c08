#include "runtime/ort/weightless.h"

#include <algorithm>
#include <unordered_set>

#include "ir/copy.h"
#include "ir/io/external_data.h"
#include "ir/io/io.h"
#include "support/text.h"

namespace onnxvet::runtime::ort {
namespace {

// Shapes, axes and scales are smaller, and stay where ONNX Runtime's shape inference can read them.
constexpr size_t kSmallestWeight = 2048;
constexpr size_t kSmallestIntegerWeight = 1 << 20;  // the sizes of a Split may be many

bool is_weight(const ir::Value& value, const ir::Tensor* tensor) {
  if (!tensor || tensor->dtype() > ir::DType::Float4E2M1 || value.is_output()) return false;
  return tensor->bytes().size() >= (ir::is_integer_list(*tensor) ? kSmallestIntegerWeight : kSmallestWeight);
}

// So that a failure can name any node.
void name_nodes(const ir::Graph& graph) {
  ir::for_each_node(graph, [](ir::Node& node) {
    if (node.name.empty() && node.output()) node.name = node.op + ":" + node.output()->name;
  });
}

// Only initializers of the main graph can be handed over, so Constant nodes and those of subgraphs move there.
void hoist_weights(ir::Graph& main) {
  size_t count = 0;
  const auto hoist = [&](ir::Value* value, const ir::Tensor& tensor) {
    ir::Graph::redirect_uses(value, main.add_initializer(text("onnxvet.weight.{}", count++), tensor));
  };
  ir::for_each_node(main, [&](ir::Node& node) {
    if (!node.is("Constant") || !node.output() || !is_weight(*node.output(), node.output()->constant())) return;
    hoist(node.output(), *node.output()->constant());
    node.graph().erase(node);
  });
  ir::for_each_graph(main, [&](ir::Graph& graph) {
    if (&graph == &main) return;
    for (ir::Value* value : graph.initializers()) {
      if (!is_weight(*value, value->constant())) continue;
      hoist(value, *value->constant());
      graph.remove_initializer(value);
    }
  });
}

ir::Declaration declaration_of(const ir::Tensor& tensor) {
  ir::Declaration declaration{ir::Kind::Tensor, tensor.dtype(), std::vector<ir::DeclaredDim>()};
  for (const int64_t size : tensor.dims()) declaration.shape->push_back({size});
  return declaration;
}

}  // namespace

Weightless::Weightless(const ir::Model& model, WeightsAs how) : model_(ir::copy_model(model)) {
  ir::Graph& main = *model_.graph;
  ir::settle_old_initializers(model_);
  name_nodes(main);
  hoist_weights(main);
  std::vector<ir::Value*> inputs = main.inputs();
  for (ir::Value* value : main.initializers()) {
    if (!is_weight(*value, value->initializer())) continue;
    if (!value->is_used() && !value->is_input()) {
      main.remove_initializer(value);
      continue;
    }
    weights_.emplace(value->name, *value->initializer());
    if (how == WeightsAs::ExternalData) continue;
    if (!value->is_input()) {
      value->declared = declaration_of(*value->initializer());
      inputs.push_back(value);
    }
    main.remove_initializer(value);
  }
  main.set_inputs(std::move(inputs));
}

std::string Weightless::encode(int64_t newest_ir_version) {
  model_.ir_version = std::min(model_.ir_version, newest_ir_version);
  std::unordered_set<const ir::Tensor*> external;
  for (const ir::Value* value : model_.graph->initializers()) {
    if (weights_.contains(value->name)) external.insert(value->initializer());
  }
  return ir::encode_model(model_, [&](const ir::Tensor& tensor) -> std::optional<ir::ExternalData> {
    if (!external.contains(&tensor)) return std::nullopt;
    return ir::ExternalData{"weights", 0, tensor.bytes().size()};
  });
}

}  // namespace onnxvet::runtime::ort
