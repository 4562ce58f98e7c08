#include "api/summary.h"

#include <algorithm>

#include "ir/io/impostors.h"
#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "passes/engine/rule.h"
#include "support/error.h"

namespace onnxvet {
namespace api {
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
      ++summary.operators[node.qualified_op()];
    } else if (const auto* tensor = node.attribute<ir::Tensor>("value")) {
      summary.parameters += tensor->count();
    }
  });
}

}  // namespace

ir::Model load(const ModelSource& source) {
  if (!source.bytes) return ir::load_model(source.path);
  if (source.bytes->empty()) fail("the model's bytes are empty");
  try {
    ir::refuse_impostors(*source.bytes);
    return ir::decode_model(Bytes(nullptr, source.bytes->data(), source.bytes->size()),
                            [](const std::string& location) -> Bytes {
                              fail("its data is in the file '{}'; pass the model's path instead", location);
                            });
  } catch (const Error& error) {
    fail("cannot load the model: {}", error.what());
  }
}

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

void require_same_inputs(const ir::Model& first, const ir::Model& second) {
  const auto names_of = [](const ir::Model& model) {
    std::vector<std::string> names;
    for (const ir::Value* input : model.graph->required_inputs()) names.push_back(input->name);
    std::sort(names.begin(), names.end());
    return names;
  };
  if (names_of(first) == names_of(second)) return;
  fail("the models have different inputs: ({}) and ({})", join(names_of(first), ", "), join(names_of(second), ", "));
}

}  // namespace api

ModelSummary info(const ModelSource& model) { return api::summarize(api::load(model), model.path); }

std::vector<RuleInfo> rules() {
  std::vector<RuleInfo> infos;
  for (const passes::Rule& rule : passes::builtin_rules()) {
    infos.push_back({rule.name, rule.summary, rule.on_by_default, rule.ort_only});
  }
  return infos;
}

std::string version() { return ONNXVET_VERSION; }

}  // namespace onnxvet
