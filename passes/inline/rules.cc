#include "passes/inline/rules.h"

#include <algorithm>
#include <unordered_map>

#include "ir/copy.h"
#include "ir/ops/versions.h"
#include "ir/schema/schema.h"

namespace onnxvet::passes {
namespace {

using ir::Attribute;
using ir::Function;

// Functions that each call the next twice would otherwise fill the memory.
constexpr uint64_t kMostInlinedNodes = 1'000'000;

// How many nodes a call becomes once every call within it is inlined too.
class ExpandedSizes {
 public:
  // The loader has refused recursive and deeply nested calls.
  uint64_t of(const ir::Model& model, const ir::Graph& body) {
    if (const auto known = sizes_.find(&body); known != sizes_.end()) return known->second;
    uint64_t size = 0;
    ir::for_each_node(body, [&](const Node& node) {
      const Function* callee = model.function_called_by(node);
      size = std::min(size + 1 + (callee ? of(model, *callee->body) : 0), 2 * kMostInlinedNodes);
    });
    return sizes_[&body] = size;
  }

 private:
  std::unordered_map<const ir::Graph*, uint64_t> sizes_;
};

const Attribute* argument_named(const std::string& name, const Node& call, const Function& function) {
  if (const Attribute* given = call.find_attribute(name)) return given;
  for (const Attribute& fallback : function.default_attributes) {
    if (fallback.name == name) return &fallback;
  }
  return nullptr;
}

// A reference that has neither an argument nor a default leaves the attribute out.
void resolve_attributes(Node& node, const Node& call, const Function& function) {
  ir::Attributes resolved;
  for (Attribute& attribute : node.attributes) {
    const auto* reference = std::get_if<ir::AttributeReference>(&attribute.value);
    if (!reference) {
      resolved.push_back(std::move(attribute));
    } else if (const Attribute* argument = argument_named(reference->name, call, function)) {
      resolved.push_back({attribute.name, argument->value});
    }
  }
  node.attributes = std::move(resolved);
}

// Gives a copied node, and its outputs, names that tell which call they came from.
void place_under(Node& node, const std::string& path) {
  node.origins = {std::make_shared<const std::string>(path + node.label())};
  if (!node.name.empty()) node.name = path + node.name;
  for (Value* output : node.outputs()) {
    if (!output) continue;
    output->name = path + output->name;
    output->facts = {};  // those of the body are not about this call
  }
}

bool is_current(const ir::OperatorSchema& schema, const std::string& op, int64_t opset) {
  const ir::OperatorSchema* current = ir::find_schema(op, opset);
  return current && current->since == schema.since;
}

// An operator that means something else under the model's imports than under the function's.
std::optional<std::string> conflicting_import(const ir::Model& model, const Function& function) {
  std::optional<std::string> conflict;
  ir::for_each_node(*function.body, [&](const Node& node) {
    for (const ir::OpsetImport& opset : function.opsets) {
      if (opset.domain != ir::written_domain(node) || opset.version == model.opset(opset.domain)) continue;
      if (model.function_called_by(node)) continue;
      const auto* schema = node.domain.empty() ? ir::find_schema(node.op, opset.version) : nullptr;
      if (!schema || !is_current(*schema, node.op, model.opset())) conflict = node.op;
    }
  });
  return conflict;
}

Rewrite inline_call(const Match& match) {
  const Node& call = match.root();
  const ir::Model& model = match.context().model();
  const Function* function = model.function_called_by(call);
  if (!function) return decline("it calls no local function");
  const ir::Graph& body = *function->body;
  if (call.inputs().size() > body.inputs().size() || call.outputs().size() > body.outputs().size()) {
    return decline_aloud("the call has more inputs or outputs than the function");
  }
  if (!call.subgraphs().empty()) return decline_aloud("the call passes a graph");
  if (const auto op = conflicting_import(model, *function)) {
    return decline_aloud(text("the function imports another version of {} than the model", *op));
  }
  if (match.context().state<ExpandedSizes>().of(model, body) > kMostInlinedNodes) {
    return decline_aloud(text("the call would become more than {} nodes", kMostInlinedNodes));
  }

  Patch patch = match.patch();
  ir::ValueMap map;
  for (size_t i = 0; i < body.inputs().size(); ++i) map[body.inputs()[i]] = call.input(i);
  ir::copy_body(body, patch.draft(), map);
  const std::string path = text("{}/{}/", call.label(), function->name);
  ir::for_each_node(patch.draft(), [&](Node& node) {
    resolve_attributes(node, call, *function);
    place_under(node, path);
  });
  patch.infer_draft();
  for (size_t i = 0; i < call.outputs().size(); ++i) {
    if (!call.output(i) || !call.output(i)->is_used()) continue;
    const Value* result = map[body.outputs()[i]];
    if (!result) return decline_aloud("the function returns an argument that the call omits");
    patch.replace(call.output(i), result);
  }
  if (patch.replacements().empty()) patch.remove(call);
  return patch;
}

bool import_function_opsets(ir::Model& model, Context& /*context*/) {
  bool changed = false;
  for (const Function& function : model.functions) {
    for (const ir::OpsetImport& opset : function.opsets) {
      if (model.opset(opset.domain) != 0) continue;
      model.set_opset(opset.domain, opset.version);
      changed = true;
    }
  }
  return changed;
}

}  // namespace

void add_inline_rules(Rules& rules) {
  rules.push_back({.name = "inline/opset-imports",
                   .summary = "Imports the opsets that only local functions import, so that they can be inlined",
                   .phase = Phase::Inline,
                   .transform = import_function_opsets});
  rules.push_back({.name = "inline/function",
                   .summary = "Replaces the call of a local function by its body",
                   .phase = Phase::Inline,
                   .patterns = {"*(...)"},
                   .rewrite = inline_call});
}

}  // namespace onnxvet::passes
