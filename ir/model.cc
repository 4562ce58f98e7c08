#include "ir/model.h"

namespace onnxvet::ir {
namespace {

bool same_domain(std::string_view imported, std::string_view asked) {
  return imported == asked || (asked.empty() && imported == "ai.onnx");
}

}  // namespace

int64_t Model::opset(std::string_view domain) const {
  for (const OpsetImport& import : opsets) {
    if (same_domain(import.domain, domain)) return import.version;
  }
  return 0;
}

void Model::set_opset(std::string_view domain, int64_t version) {
  bool found = false;
  for (OpsetImport& import : opsets) {
    if (!same_domain(import.domain, domain)) continue;
    import.version = version;
    found = true;
  }
  if (!found) opsets.push_back({std::string(domain), version});
}

void Functions::push_back(Function function) {
  places_.emplace(Key(function.name, function.domain, function.overload), all_.size());
  all_.push_back(std::move(function));
}

const Function* Functions::called_by(const Node& node) const {
  const auto place = places_.find(std::tie(node.op, node.domain, node.overload));
  return place == places_.end() ? nullptr : &all_[place->second];
}

void settle_old_initializers(Model& model) {
  constexpr int64_t kFirstWithPlainInitializers = 4;
  if (model.ir_version >= kFirstWithPlainInitializers) return;
  model.ir_version = kFirstWithPlainInitializers;
  for_each_graph(*model.graph, [](Graph& graph) { graph.set_inputs(graph.required_inputs()); });
}

}  // namespace onnxvet::ir
