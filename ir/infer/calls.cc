// A call of a model-local function is inferred through its body. The body is shared, so no fact stays on it.
#include <algorithm>

#include "ir/infer/operators.h"

namespace onnxvet::ir {
namespace {

const Attribute* find_argument(const Node& call, const Function& function, const std::string& name) {
  if (const Attribute* given = call.find_attribute(name)) return given;
  const Attributes& defaults = function.default_attributes;
  const auto found = std::find_if(defaults.begin(), defaults.end(), [&](const Attribute& a) { return a.name == name; });
  return found == defaults.end() ? nullptr : &*found;
}

// While it lives, the body's nodes have the call's attributes and lack the inputs that the call omits.
class Binding {
 public:
  Binding(const Node& call, const Function& function) {
    for_each_node(*function.body, [&](Node& node) { bind_attributes(node, call, function); });
    const std::vector<Value*>& formals = function.body->inputs();
    for (size_t index = 0; index < formals.size(); ++index) {
      if (call.input(index)) {
        formals[index]->facts = call.input(index)->facts;
        continue;
      }
      for (const Use& use : formals[index]->uses()) inputs_.emplace_back(use, formals[index]);
    }
    for (const auto& [use, value] : inputs_) use.node->set_input(use.index, nullptr);
  }
  ~Binding() {
    for (auto& [node, attributes] : attributes_) node->attributes = std::move(attributes);
    for (const auto& [use, value] : inputs_) use.node->set_input(use.index, value);
  }
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

 private:
  void bind_attributes(Node& node, const Node& call, const Function& function) {
    const auto is_reference = [](const Attribute& a) { return std::holds_alternative<AttributeReference>(a.value); };
    if (std::none_of(node.attributes.begin(), node.attributes.end(), is_reference)) return;
    Attributes bound;
    for (const Attribute& attribute : node.attributes) {
      const auto* reference = std::get_if<AttributeReference>(&attribute.value);
      const Attribute* source = reference ? find_argument(call, function, reference->name) : &attribute;
      if (source) bound.push_back({attribute.name, source->value});
    }
    attributes_.emplace_back(&node, std::exchange(node.attributes, std::move(bound)));
  }

  std::vector<std::pair<Node*, Attributes>> attributes_;
  std::vector<std::pair<Use, Value*>> inputs_;
};

}  // namespace

void infer_call(Site& site, const Function& function) {
  Engine& engine = site.engine();
  if (!engine.enter(function)) return;
  Scope scope = site.scope();
  for (const OpsetImport& opset : function.opsets) {
    if (opset.domain.empty()) scope.opset = opset.version;
  }
  Graph& body = *function.body;
  forget_facts(body);
  {
    const Binding binding(site.node(), function);
    engine.infer_graph(body, scope);
  }
  for (size_t index = 0; index < body.outputs().size(); ++index) {
    if (body.outputs()[index]) site.result(index) = body.outputs()[index]->facts;
  }
  forget_facts(body);
  engine.leave();
}

}  // namespace onnxvet::ir
