#include "report/summary.h"

#include "ir/io/io.h"
#include "ir/ops/versions.h"
#include "support/text.h"

namespace onnxvet::report {
namespace {

std::string dim_text(const ir::DeclaredDim& dim) {
  if (dim.is_fixed()) return std::to_string(*dim.size);
  return dim.name.empty() ? "?" : dim.name;
}

std::string type_text(const std::optional<ir::Declaration>& declared) {
  if (!declared || declared->kind == ir::Kind::Unknown) return "?";
  if (declared->kind == ir::Kind::Other) return "non-tensor";
  const std::string element(declared->dtype == ir::DType::Undefined ? "?" : ir::name_of(declared->dtype));
  if (declared->kind == ir::Kind::Sequence) return text("seq({})", element);
  if (declared->kind == ir::Kind::Optional) return text("optional({})", element);
  if (!declared->shape) return element + "[...]";
  std::vector<std::string> dims;
  for (const ir::DeclaredDim& dim : *declared->shape) dims.push_back(dim_text(dim));
  return text("{}[{}]", element, join(dims, ","));
}

void count_contents(ir::Graph& graph, ModelSummary& summary) {
  ir::for_each_graph(graph, [&](const ir::Graph& nested) {
    for (const ir::Value* value : nested.initializers()) summary.parameters += value->initializer()->count();
  });
  ir::for_each_node(graph, [&](const ir::Node& node) {
    if (!node.is("Constant")) {
      ++summary.nodes;
      const std::string_view domain = ir::written_domain(node);
      ++summary.operators[domain.empty() ? node.op : text("{}.{}", domain, node.op)];
    } else if (const auto* tensor = node.attribute<ir::Tensor>("value")) {
      summary.parameters += tensor->count();
    }
  });
}

}  // namespace

ModelSummary summarize(const ir::Model& model, const std::string& path) {
  ModelSummary summary{.path = path, .bytes = ir::encoded_size(model), .ir_version = model.ir_version};
  for (const auto& [domain, version] : model.opsets) summary.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  count_contents(*model.graph, summary);
  for (const ir::Function& function : model.functions) count_contents(*function.body, summary);
  for (const ir::Value* input : model.graph->required_inputs()) {
    summary.inputs.push_back({input->name, type_text(input->declared)});
  }
  for (const ir::Value* output : model.graph->outputs()) {
    summary.outputs.push_back({output->name, type_text(output->declared)});
  }
  return summary;
}

}  // namespace onnxvet::report
