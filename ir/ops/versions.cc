#include "ir/ops/versions.h"

#include <algorithm>
#include <unordered_map>

#include "support/text.h"

namespace onnxvet::ir {
namespace {

constexpr std::string_view kNewerPrefix = "(newer) ";
constexpr std::string_view kStandardDomain = "ai.onnx";

const KnownOperator* find_known(const Node& node) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const KnownOperator*> index;
    for (const KnownOperator& known : known_operators()) index.emplace(known.op, &known);
    return index;
  }();
  const auto found = node.domain.empty() ? by_name.find(node.op) : by_name.end();
  return found == by_name.end() ? nullptr : found->second;
}

bool has_attribute(const KnownOperator& known, std::string_view name) {
  if (name.starts_with("__")) return true;  // ONNX leaves these to tools
  for (std::string_view rest = known.attributes; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word == name) return true;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return false;
}

bool has_more_than(std::span<Value* const> values, size_t count) {
  return std::ranges::any_of(values.subspan(std::min(count, values.size())), [](const Value* value) { return value; });
}

bool has_unknown_parts(const Node& node) {
  const KnownOperator* known = find_known(node);
  if (!known) return false;
  const auto is_known = [&](const std::string& name) { return has_attribute(*known, name); };
  return has_more_than(node.inputs(), known->most_inputs) || has_more_than(node.outputs(), known->most_outputs) ||
         !std::ranges::all_of(node.attributes, is_known, &Attribute::name) ||
         !std::ranges::all_of(node.subgraphs(), is_known, &Subgraph::attribute);
}

std::string_view canonical(std::string_view domain) { return domain == kStandardDomain ? "" : domain; }

bool is_newer(const OpsetImport& import) {
  if (canonical(import.domain).empty()) return import.version > kNewestOpset;
  return import.domain == "ai.onnx.ml" && import.version > kNewestMlOpset;
}

bool any_is_newer(const std::vector<OpsetImport>& imports) {
  return std::ranges::any_of(imports, [](const OpsetImport& import) { return is_newer(import); });
}

void set_apart(const Model& model, const Graph& graph, const std::vector<OpsetImport>& imports) {
  for_each_node(graph, [&](Node& node) {
    const bool in_newer_opset = std::ranges::any_of(imports, [&](const OpsetImport& import) {
      return is_newer(import) && canonical(import.domain) == node.domain;
    });
    // A file's own use of the prefix gets a second one, so that it is saved as it was.
    if (!in_newer_opset && !has_unknown_parts(node) && !ir::is_newer(node)) return;
    if (model.function_called_by(node)) return;
    node.domain = text("{}{}", kNewerPrefix, node.domain.empty() ? kStandardDomain : node.domain);
  });
}

}  // namespace

std::span<const KnownOperator> known_operators() {
  constexpr size_t kAny = KnownOperator::kAny;
  static const KnownOperator kRows[] = {
#include "ir/ops/versions.inc"
  };
  return kRows;
}

void set_newer_nodes_apart(Model& model) {
  set_apart(model, *model.graph, model.opsets);
  for (const Function& function : model.functions) {
    // A function that does not import a domain has the model's version of it.
    std::vector<OpsetImport> imports = function.opsets;
    for (const OpsetImport& outer : model.opsets) {
      const auto is_same = [&](const OpsetImport& own) { return canonical(own.domain) == canonical(outer.domain); };
      if (std::ranges::none_of(function.opsets, is_same)) imports.push_back(outer);
    }
    set_apart(model, *function.body, imports);
  }
}

bool is_newer(const Node& node) { return node.domain.starts_with(kNewerPrefix); }

std::string_view written_domain(const Node& node) {
  const std::string_view domain = node.domain;
  return is_newer(node) ? canonical(domain.substr(kNewerPrefix.size())) : domain;
}

bool is_of_known_release(const Model& model) {
  return model.ir_version <= kNewestIrVersion && !any_is_newer(model.opsets) &&
         std::ranges::none_of(model.functions, any_is_newer, &Function::opsets);
}

int64_t oldest_equal_opset(const Node& node, int64_t opset) {
  constexpr int64_t kOldestThatRuntimesTake = 7;
  const KnownOperator* known = find_known(node);
  if (!known || opset < known->versions.front()) return opset;
  const int64_t version = *(std::ranges::upper_bound(known->versions, opset) - 1);
  return std::max(version, std::min(opset, kOldestThatRuntimesTake));
}

}  // namespace onnxvet::ir
