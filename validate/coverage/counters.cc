#include "validate/coverage/counters.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "ir/copy.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/symbols.h"
#include "validate/noise/inexact.h"
#include "validate/outputs/blanks.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

using ir::DType;
using ir::Node;
using ir::Value;
using Kind = Counter::Kind;

constexpr std::string_view kFinders = "Compress|NonMaxSuppression|NonZero|Unique";

// Some counts, and the counter of each.
struct Counts {
  std::vector<Value*> pieces;
  std::vector<size_t> layout;

  void add(Value* piece, const std::vector<size_t>& counters) {
    if (counters.empty()) return;
    pieces.push_back(piece);
    layout.insert(layout.end(), counters.begin(), counters.end());
  }
};

Value* filled(Inserter& in, size_t count, double value) {
  return in.constant(ir::Tensor::filled(DType::Float32, {static_cast<int64_t>(count)}, value));
}

void add_counts_output(ir::Graph& graph, const std::vector<Value*>& pieces, size_t count) {
  Value* output = Inserter(graph).add("Concat", pieces, {{"axis", int64_t{0}}});
  output->declared = {ir::Kind::Tensor, DType::Float32, std::vector<ir::DeclaredDim>{{static_cast<int64_t>(count)}}};
  graph.add_output(output);
}

// A node may leave out its last outputs.
Value* add_last_output(Node& node, size_t index) {
  while (node.outputs().size() < index) node.add_omitted_output();
  return node.add_output(fresh_name());
}

bool depends_on_findings(const ir::Shape& shape) {
  return std::ranges::any_of(shape, [](const ir::Dim& dim) {
    return std::ranges::any_of(ir::symbols_of(dim), [](const ir::Symbol* symbol) {
      return symbol->source == ir::Symbol::Source::Data || symbol->source == ir::Symbol::Source::Untracked;
    });
  });
}

bool holds_floats(const Value& input) { return ir::is_float(input.dtype()); }

// It is no flag and no single whole number.
bool holds_data(const Value& input) {
  return holds_floats(input) || !input.shape() ||
         std::ranges::any_of(*input.shape(), [](const ir::Dim& size) { return size != 1; });
}

class Instrumenter {
 public:
  explicit Instrumenter(const ir::Model& model) : made_{ir::copy_model(model)}, inexact_(find_inexact_values(model)) {
    const std::vector<Node*> originals = all_nodes(model);
    const std::vector<Node*> copies = all_nodes(made_.model);
    for (size_t i = 0; i < copies.size(); ++i) originals_[copies[i]] = originals[i];
    finds_things_ = std::ranges::any_of(originals, [](const Node* node) { return ir::is_any(*node, kFinders); });
  }

  CountingModel instrument() && {
    const Counts counts = count_in(*made_.model.graph);
    if (!counts.layout.empty()) add_counts_output(*made_.model.graph, counts.pieces, counts.layout.size());
    made_.layout = counts.layout;
    return std::move(made_);
  }

 private:
  size_t add_counter(Kind kind, const Node& node, size_t index) {
    made_.counters.push_back({kind, originals_.at(&node), index});
    return made_.counters.size() - 1;
  }

  Counts count_in(ir::Graph& graph) {
    std::vector<Node*> nodes;
    for (Node& node : graph) nodes.push_back(&node);
    Counts counts;
    std::map<std::string, size_t> by_shape;
    for (Node* node : nodes) {
      count_elements(*node, by_shape, counts);
      if (const ir::Function* function = made_.model.function_called_by(*node)) {
        count_call(*node, *function, counts);
      } else if (node->is("If") && node->subgraphs().size() == 2) {
        count_branches(*node, counts);
      } else if (node->subgraph("body") && (node->is("Loop") || (node->is("Scan") && made_.model.opset() >= 9))) {
        count_trips(*node, counts);
      } else if (node->is("Where") && node->inputs().size() == 3) {
        count_choices(*node, counts);
      }
    }
    return counts;
  }

  // Those within it, and one for the subgraph itself.
  Counts count_subgraph(const Node& holder, size_t index) {
    ir::Graph& graph = *holder.subgraphs()[index].graph;
    const size_t counter = add_counter(Kind::Subgraph, holder, index);
    Counts counts = count_in(graph);
    Inserter in(graph);
    counts.add(filled(in, 1, 1), {counter});
    return counts;
  }

  // Each branch gives its own counts, and zeros for the other's.
  void count_branches(Node& node, Counts& counts) {
    const std::array<Counts, 2> branches{count_subgraph(node, 0), count_subgraph(node, 1)};
    std::vector<size_t> layout = branches[0].layout;
    layout.insert(layout.end(), branches[1].layout.begin(), branches[1].layout.end());
    const size_t place = node.subgraphs()[0].graph->outputs().size();
    for (size_t i = 0; i < 2; ++i) {
      ir::Graph& graph = *node.subgraphs()[i].graph;
      Inserter in(graph);
      std::vector<Value*> pieces = branches[i].pieces;
      pieces.insert(i == 0 ? pieces.end() : pieces.begin(), filled(in, branches[1 - i].layout.size(), 0));
      add_counts_output(graph, pieces, layout.size());
    }
    counts.add(add_last_output(node, place), layout);
  }

  // The body's counts are stacked by trip, and summed.
  void count_trips(Node& node, Counts& counts) {
    const Counts inner = count_subgraph(node, 0);
    ir::Graph& body = *node.subgraph("body");
    const auto count = static_cast<int64_t>(inner.layout.size());
    const size_t place = body.outputs().size() - (node.is("Loop") ? 1 : 0);
    add_counts_output(body, inner.pieces, inner.layout.size());
    for (const char* name : {"scan_output_axes", "scan_output_directions"}) {
      if (!node.find_attribute(name)) continue;
      ir::Ints values = node.ints_or(name, {});
      values.push_back(0);
      node.set_attribute(name, values);
    }
    Inserter in(node.graph());
    Value* rows = in.add("Reshape", {add_last_output(node, place), in.constant(ir::Tensor::list({-1, count}))});
    rows = in.add("Concat", {rows, in.constant(ir::Tensor::filled(DType::Float32, {1, count}, 0))},
                  {{"axis", int64_t{0}}});
    const ir::Attribute drop{"keepdims", int64_t{0}};
    counts.add(made_.model.opset() >= 13 ? in.add("ReduceSum", {rows, in.constant(ir::Tensor::list({0}))}, {drop})
                                         : in.add("ReduceSum", {rows}, {drop, {"axes", ir::Ints{0}}}),
               inner.layout);
  }

  void count_call(Node& node, const ir::Function& function, Counts& counts) {
    if (!functions_.contains(&function)) {
      const Counts inner = count_in(*function.body);
      if (!inner.layout.empty()) add_counts_output(*function.body, inner.pieces, inner.layout.size());
      functions_[&function] = inner.layout;
    }
    const std::vector<size_t>& layout = functions_.at(&function);
    if (!layout.empty()) counts.add(add_last_output(node, function.body->outputs().size() - 1), layout);
  }

  static Value* as_list(Inserter& in, Value* number) {
    return in.add("Reshape", {number, in.constant(ir::Tensor::list({1}))});
  }

  // Most other sides are fills and guards that no input need reach, such as the wrap of a negative ArgMax.
  bool is_worth_reaching(const Value* operand, const Value& condition) {
    if (!operand) return false;
    if (operand->producer() && inexact_.contains(operand)) return true;
    const bool is_switched = any_input_.gets_to(condition) && !data_input_.gets_to(condition);
    return is_switched || (operand->producer() && any_input_.gets_to(*operand) && !float_input_.gets_to(condition));
  }

  // What guards against NaN lets its operand pass.
  void count_choices(Node& node, Counts& counts) {
    Value* condition = node.input(ir::Where::kCondition);
    if (!condition || condition->produced_by("IsNaN")) return;
    const Node& original = *originals_.at(&node);
    for (const size_t index : {ir::Where::kIfTrue, ir::Where::kIfFalse}) {
      if (!is_worth_reaching(original.input(index), *original.input(ir::Where::kCondition))) continue;
      Inserter in(node.graph());
      Value* chosen = in.cast(index == ir::Where::kIfTrue ? condition : in.add("Not", {condition}), DType::Float32);
      counts.add(as_list(in, in.add("ReduceSum", {chosen}, {{"keepdims", int64_t{0}}})),
                 {add_counter(Kind::Operand, node, index)});
    }
  }

  // Values of one shape share a counter.
  void count_elements(const Node& node, std::map<std::string, size_t>& by_shape, Counts& counts) {
    const Value* original = originals_.at(&node)->output();
    if (!finds_things_ || !inexact_.contains(original) || !original->shape() ||
        !depends_on_findings(*original->shape()))
      return;
    const auto [known, is_new] = by_shape.try_emplace(to_string(*original->shape()));
    if (is_new) {
      known->second = add_counter(Kind::Elements, node, 0);
      Inserter in(node.graph());
      counts.add(as_list(in, in.cast(in.add("Size", {node.output()}), DType::Float32)), {known->second});
    }
    made_.counters[known->second].values.push_back(original);
  }

  CountingModel made_;
  std::unordered_set<const Value*> inexact_;
  InputReach any_input_;
  InputReach data_input_{holds_data};
  InputReach float_input_{holds_floats};
  std::unordered_map<const Node*, const Node*> originals_;
  std::unordered_map<const ir::Function*, std::vector<size_t>> functions_;
  bool finds_things_ = false;
};

}  // namespace

bool may_need_counters(const ir::Model& model) {
  return std::ranges::any_of(all_nodes(model), [](const Node* node) {
    return ir::is_any(*node, "If|Loop|Scan|Where") || ir::is_any(*node, kFinders);
  });
}

CountingModel with_counters(const ir::Model& model) { return Instrumenter(model).instrument(); }

}  // namespace onnxvet::validate
