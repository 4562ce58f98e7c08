#include "passes/opset/convert.h"

#include <algorithm>
#include <map>

#include "ir/ops/traits.h"
#include "ir/ops/versions.h"
#include "ir/schema/schema.h"
#include "passes/engine/calls.h"
#include "passes/opset/adapters.h"
#include "support/text.h"

namespace onnxvet::passes::opset {
namespace {

const Change* find_change(const std::string& op, int64_t version) {
  static const auto by_operator = [] {
    Changes changes;
    add_arithmetic_changes(changes);
    add_attention_changes(changes);
    add_axis_changes(changes);
    add_data_changes(changes);
    add_network_changes(changes);
    add_resize_changes(changes);
    std::map<std::pair<std::string, int64_t>, Change> index;
    for (const Change& change : changes) {
      for (const std::string& name : ir::operators_in(change.ops))
        index.emplace(std::pair(name, change.version), change);
    }
    return index;
  }();
  const auto found = by_operator.find({op, version});
  return found == by_operator.end() ? nullptr : &found->second;
}

void apply(Adapt adapt, Site& site) {
  for (const ir::Attribute& attribute : site.node.attributes) {
    if (!std::holds_alternative<ir::AttributeReference>(attribute.value) || site.node.is("Constant")) continue;
    refuse("its attribute '{}' comes from the function's caller", attribute.name);
  }
  adapt(site);
}

// What the newer version added must be unused, or hold its default.
void drop_additions(Site& site, const ir::OperatorSchema& newer, const ir::OperatorSchema& older) {
  Node& node = site.node;
  for (const ir::FormalAttribute& formal : newer.attributes) {
    const ir::Attribute* given = node.find_attribute(formal.name);
    if (!given || older.attribute(formal.name)) continue;
    if (formal.fallback != given->value) refuse("its attribute '{}' needs opset {}", formal.name, newer.since);
    node.remove_attribute(formal.name);
  }
  for (size_t i = 0; i < std::max(node.inputs().size(), older.inputs.size()); ++i) {
    const ir::FormalParameter* formal = older.input(i);
    if (node.input(i) && !formal) refuse("its input {} needs opset {}", i, newer.since);
    if (node.input(i) || !formal || formal->optional || (formal->variadic && i >= older.fewest_inputs)) continue;
    refuse("it needs its input '{}' before opset {}", formal->name, newer.since);
  }
  if (!older.input(node.inputs().size() - 1)) site.keep_inputs(older.inputs.size());
  for (size_t i = node.outputs().size(); i-- > 0 && !older.output(i);) {
    if (site.uses_output(i)) refuse("its output {} needs opset {}", i, newer.since);
    node.omit_output(i);
  }
}

void step_up(Site& site) {
  ++site.opset;
  const Change* change = find_change(site.node.op, site.opset);
  if (change && change->up) apply(change->up, site);
}

// Goes back to the opset that brought the node's version. If the target is older still, the adapter for that version
// undoes its changes, or the node is expanded where that version was the first.
void step_down(Site& site) {
  const ir::OperatorSchema& current = *ir::find_schema(site.node.op, site.opset);
  site.opset = std::max(current.since, site.target());
  if (site.opset == site.target()) return;
  const ir::OperatorSchema* older = ir::find_schema(site.node.op, site.opset - 1);
  if (!older) return apply(expand, site);
  const Change* change = find_change(site.node.op, site.opset);
  if (change && change->down) apply(change->down, site);
  if (site.node.alive()) drop_additions(site, current, *older);
  --site.opset;
}

// ONNX Runtime has these in the standard domain at every opset, and ONNX at none.
bool is_runtime_operator(const Node& node) {
  return ir::is_any(node, "MemcpyFromHost|MemcpyToHost|SimplifiedLayerNormalization") || node.op.ends_with("_TRT");
}

// ONNX Runtime takes these in the standard domain before ONNX adopted them, with the same meaning.
void place_early_operator(Site& site) {
  if (!ir::is_any(site.node, "LayerNormalization|MeanVarianceNormalization|ThresholdedRelu|Trilu") ||
      site.node.find_attribute("across_channels") || site.node.find_attribute("normalize_variance")) {
    refuse("opset {} has no operator {}", site.opset, site.node.op);
  }
  while (!ir::find_schema(site.node.op, site.opset)) ++site.opset;
}

// Takes a node through its operator's versions one at a time, so an adapter knows only two neighbouring versions. An
// adapter may replace the node, and the nodes that it adds are converted in their turn.
void convert_site(Site& site) {
  if (is_runtime_operator(site.node)) return;
  if (!ir::find_schema(site.node.op, site.opset)) place_early_operator(site);
  const bool goes_down = site.opset > site.target();
  while (site.node.alive() && site.opset != site.target()) {
    if (goes_down) {
      step_down(site);
    } else {
      step_up(site);
    }
  }
  if (!site.node.alive()) return;
  if (ir::find_schema(site.node.op, site.opset)->deprecated) return apply(expand, site);
  if (goes_down) fit_types(site);
}

bool is_needed(const Node& node) {
  return std::any_of(node.outputs().begin(), node.outputs().end(),
                     [](const Value* output) { return output && output->is_used(); });
}

class Converter {
 public:
  Converter(ir::Model& model, Context& context, int64_t target)
      : workspace_{model, context, target, FreshNames(model)} {}

  void convert_main(int64_t from) { convert_graph(*workspace_.model.graph, from); }

  void convert_function(ir::Function& function) {
    const auto standard = std::find_if(function.opsets.begin(), function.opsets.end(),
                                       [](const ir::OpsetImport& import) { return import.domain.empty(); });
    if (standard == function.opsets.end() || standard->version == workspace_.target) return;
    // Facts from one call would not hold for the next.
    for (Value* input : function.body->inputs()) input->facts = {};
    ir::for_each_node(*function.body, [](const Node& node) {
      for (Value* output : node.outputs()) {
        if (output) output->facts = {};
      }
    });
    workspace_.in_function = true;
    place_ = text(" in the function {}, which was not inlined", function.name);
    convert_graph(*function.body, standard->version);
    standard->version = workspace_.target;
  }

  std::vector<std::string> obstacles() const { return {obstacles_.rbegin(), obstacles_.rend()}; }

 private:
  // Backwards, so that a node which only computed what is now an attribute goes, and is no obstacle.
  void convert_graph(ir::Graph& graph, int64_t from) {
    for (Node* node = graph.last(); node;) {
      Node* previous = node->previous();
      const std::string label = node->label();
      const std::string op = node->op;
      try {
        convert_node({node, from});
      } catch (const Unconvertible& reason) {
        obstacles_.push_back(text("'{}' ({}){}: {}", label, op, place_, reason.what()));
      }
      node = previous;
    }
  }

  void convert_node(const Pending& pending) {
    Node& node = *pending.node;
    if (ir::is_newer(node) && ir::written_domain(node).empty()) refuse("its version is newer than those known");
    if (node.domain.empty() && !is_needed(node)) return node.graph().erase(node);
    Site site(workspace_, node, pending.opset);
    if (node.domain.empty()) convert_site(site);
    for (const ir::Subgraph& body : node.subgraphs()) convert_graph(*body.graph, pending.opset);
    for (auto added = site.added().rbegin(); added != site.added().rend(); ++added) convert_node(*added);
  }

  Workspace workspace_;
  std::string place_;
  std::vector<std::string> obstacles_;
};

void check_range(int64_t from, int64_t target) {
  if (target < kOldestSource || target > ir::kNewestOpset) {
    throw NoConversion(text("cannot convert to opset {}: the opsets from {} to {} are known", target, kOldestSource,
                            ir::kNewestOpset));
  }
  if (from < kOldestSource || from > ir::kNewestOpset) {
    throw NoConversion(text("cannot convert from opset {}: the opsets from {} to {} are known", from, kOldestSource,
                            ir::kNewestOpset));
  }
  if (target < from && target < kOldestGoingDown) {
    throw NoConversion(text("cannot convert down to opset {}: the oldest target is {}", target, kOldestGoingDown));
  }
}

}  // namespace

bool convert_model(ir::Model& model, Context& context, int64_t target) {
  const int64_t from = model.opset();
  if (from == target) return false;
  check_range(from == 0 ? target : from, target);
  ir::settle_old_initializers(model);
  Converter converter(model, context, target);
  converter.convert_main(from);
  // The driver drops the others, such as those that were inlined.
  const std::set<const ir::Function*> called = called_functions(model);
  for (ir::Function& function : model.functions) {
    if (called.contains(&function)) converter.convert_function(function);
  }
  model.set_opset({}, target);
  if (const size_t count = converter.obstacles().size(); count > 0) {
    throw NoConversion(text("cannot convert {} node{} from opset {} to {}: {}", count, count == 1 ? "" : "s", from,
                            target, join(converter.obstacles(), "; ")));
  }
  settle_ir_version(model);
  return true;
}

}  // namespace onnxvet::passes::opset
