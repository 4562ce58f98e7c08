#include "ir/infer/operators.h"

#include <algorithm>

#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

OperatorTable make_table() {
  OperatorTable table;
  for (const auto add : {add_control_flow, add_elementwise, add_generators, add_indexing, add_layout, add_linear,
                         add_reductions, add_resampling, add_reshaping, add_sequences, add_transformers, add_windows}) {
    add(table);
  }
  return table;
}

bool refers_to_a_caller(const Attribute& attribute) {
  return std::holds_alternative<AttributeReference>(attribute.value);
}

void dispatch(Site& site) {
  static const OperatorTable kTable = make_table();
  const Node& node = site.node();
  if (std::any_of(node.attributes.begin(), node.attributes.end(), refers_to_a_caller)) return;
  if (const Function* function = site.engine().model().function_called_by(node)) {
    infer_call(site, *function);
  } else if (const InferFunction infer = kTable.find(node)) {
    site.set_type(site.dtype(0));
    infer(site);
  } else if (node.subgraphs().empty()) {
    infer_from_schema(site);
  } else {
    Scope inner = site.scope();
    inner.certain = false;
    for (const Subgraph& subgraph : node.subgraphs()) site.engine().infer_graph(*subgraph.graph, inner);
  }
}

}  // namespace

void OperatorTable::add_to(Functions& functions, std::string_view ops, InferFunction infer) {
  for (const std::string& op : operators_in(ops)) functions.emplace(op, infer);
}

InferFunction OperatorTable::find(const Node& node) const {
  if (!node.domain.empty() && node.domain != kMicrosoftDomain) return nullptr;
  const Functions& functions = node.domain.empty() ? standard_ : microsoft_;
  const auto found = functions.find(node.op);
  return found == functions.end() ? nullptr : found->second;
}

void infer_operator(Site& site) {
  try {
    dispatch(site);
  } catch (const Undecided&) {
    return;
  }
}

}  // namespace onnxvet::ir
