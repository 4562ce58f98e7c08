#include "validate/noise/inexact.h"

#include <algorithm>

#include "ir/ops/traits.h"

namespace onnxvet::validate {
namespace {

// Smaller constants are scales, axes and the like.
constexpr int64_t kSmallestWeight = 17;

class Finder {
 public:
  std::unordered_set<const ir::Value*> find(const ir::Graph& graph) && {
    visit(graph);
    return std::move(inexact_);
  }

 private:
  static bool may_be_float(const ir::Value& value) {
    return ir::is_float(value.dtype()) || value.dtype() == ir::DType::Undefined;
  }

  bool brings_errors(const ir::Value* value) const {
    const ir::Tensor* tensor = value ? (value->initializer() ? value->initializer() : value->constant()) : nullptr;
    return inexact_.contains(value) || (tensor && tensor->count() >= kSmallestWeight);
  }

  bool computes_inexactly(const ir::Node& node) const {
    if (ir::is_any(node, "Ceil|Floor|Round|Sign")) return false;
    const auto is_inexact = [&](const ir::Value* value) { return brings_errors(value); };
    if (node.is("DequantizeLinear") || std::ranges::any_of(node.inputs(), is_inexact)) return true;
    return std::ranges::any_of(node.subgraphs(), [&](const ir::Subgraph& body) {
      return std::ranges::any_of(body.graph->outputs(), is_inexact);
    });
  }

  void visit(const ir::Graph& graph) {
    for (const ir::Value* input : graph.inputs()) {
      if (may_be_float(*input)) inexact_.insert(input);
    }
    for (const ir::Node& node : graph) {
      for (const ir::Subgraph& body : node.subgraphs()) visit(*body.graph);
      if (!computes_inexactly(node)) continue;
      for (const ir::Value* output : node.outputs()) {
        if (output && may_be_float(*output)) inexact_.insert(output);
      }
    }
  }

  std::unordered_set<const ir::Value*> inexact_;
};

}  // namespace

std::unordered_set<const ir::Value*> find_inexact_values(const ir::Model& model) { return Finder().find(*model.graph); }

}  // namespace onnxvet::validate
