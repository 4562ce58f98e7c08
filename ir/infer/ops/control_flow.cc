// Operators with subgraphs.
#include <algorithm>

#include "ir/infer/operators.h"

namespace onnxvet::ir {
namespace {

// Finding what a loop keeps takes several passes over its body, which nesting multiplies.
constexpr int kMaxSearchedLoopDepth = 3;
constexpr int kMaxRounds = 4;

Scope inner_scope(const Site& site) {
  Scope scope = site.scope();
  scope.certain = false;
  return scope;
}

Graph& subgraph(const Site& site, std::string_view attribute) {
  Graph* graph = site.node().subgraph(attribute);
  if (!graph) throw Undecided();
  return *graph;
}

Facts output_facts(const Graph& graph, size_t index) {
  return index < graph.outputs().size() && graph.outputs()[index] ? graph.outputs()[index]->facts : Facts{};
}

Facts type_only(const Facts& facts) { return {.kind = facts.kind, .dtype = facts.dtype}; }

// What is true of a value that is either of two.
Facts either(const Site& site, const Facts& a, const Facts& b) {
  Facts result = {.kind = a.kind == b.kind ? a.kind : Kind::Unknown,
                  .dtype = a.dtype == DType::Undefined ? b.dtype : a.dtype};
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return result;
  result.shape = a.shape;
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*result.shape)[axis] = site.unknown_size();
  }
  if (a.shape == b.shape && a.elements == b.elements) result.elements = a.elements;
  return result;
}

void branch(Site& site) {
  site.result() = {};
  const std::optional<int64_t> condition = site.scalar(0) ? site.scalar(0)->number() : std::nullopt;
  const Graph& when_true = subgraph(site, "then_branch");
  const Graph& when_false = subgraph(site, "else_branch");
  for (const Graph* graph : {&when_true, &when_false}) {
    Scope scope = inner_scope(site);
    scope.reporting = scope.reporting && (!condition || (*condition != 0) == (graph == &when_true));
    site.engine().infer_graph(*graph, scope);
  }
  for (size_t index = 0; index < site.output_count(); ++index) {
    site.result(index) = condition ? output_facts(*condition != 0 ? when_true : when_false, index)
                                   : either(site, output_facts(when_true, index), output_facts(when_false, index));
  }
}

// A body with values that each iteration hands to the next.
class Iteration {
 public:
  // The carried values are the body's inputs from `first_input` and its outputs from `first_output`.
  Iteration(const Site& site, Graph& body, size_t first_input, size_t first_output)
      : site_(site),
        body_(body),
        first_input_(first_input),
        first_output_(first_output),
        last_outer_serial_(site.engine().solver().last_serial()) {}

  // Guesses that the carried values keep their shapes, and gives up each size that the body changes.
  // Returns what is true of the body's inputs in every iteration.
  std::vector<Facts> settle(std::vector<Facts> inputs, size_t carried_count) {
    if (inputs.size() != body_.inputs().size()) throw Undecided();
    const std::span<Facts> carried = std::span(inputs).subspan(first_input_, carried_count);
    Scope scope = inner_scope(site_);
    const int rounds = ++scope.loop_depth <= kMaxSearchedLoopDepth ? kMaxRounds : 0;
    std::vector<Contradiction>& contradictions = site_.engine().contradictions();
    const size_t reported = contradictions.size();
    for (int round = 0;; ++round) {
      for (Facts& facts : carried) {
        facts = {.kind = facts.kind, .dtype = facts.dtype, .shape = round < rounds ? facts.shape : std::nullopt};
      }
      contradictions.resize(reported);
      forget_facts(body_);
      for (size_t index = 0; index < inputs.size(); ++index) enter(*body_.inputs()[index], inputs[index]);
      site_.engine().infer_graph(body_, scope);
      if (!widen(carried)) return inputs;
    }
  }

  // The facts with new symbols for the sizes that change from one iteration to the next.
  Facts seen_from_outside(const Facts& facts) const {
    Facts result = {.kind = facts.kind, .dtype = facts.dtype, .shape = facts.shape};
    if (!result.shape) return result;
    for (Dim& size : *result.shape) {
      if (newest_serial(size) > last_outer_serial_) size = site_.unknown_size();
    }
    return result;
  }

 private:
  static void enter(Value& input, Facts& facts) {
    const Kind declared = input.declared ? input.declared->kind : Kind::Unknown;
    if (facts.dtype == DType::Undefined && input.declared) facts.dtype = input.declared->dtype;
    input.facts = facts;
    if (declared != Kind::Unknown && declared != facts.kind) input.facts = {.kind = declared, .dtype = facts.dtype};
  }

  bool widen(std::span<Facts> carried) const {
    bool changed = false;
    for (size_t index = 0; index < carried.size(); ++index) {
      std::optional<Shape>& shape = carried[index].shape;
      const std::optional<Shape> next = output_facts(body_, first_output_ + index).shape;
      if (shape && (!next || next->size() != shape->size())) {
        shape.reset();
        changed = true;
      }
      for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
        Dim& size = (*shape)[axis];
        if (size == (*next)[axis] || newest_serial(size) > last_outer_serial_) continue;
        size = site_.unknown_size();
        changed = true;
      }
    }
    return changed;
  }

  const Site& site_;
  Graph& body_;
  size_t first_input_;
  size_t first_output_;
  uint64_t last_outer_serial_;
};

bool is_true(const Facts& facts) { return facts.elements == Dims{1}; }

// Whether only the trip count can end the loop.
bool runs_to_the_end(const Site& site, const Graph& body) {
  if (!site.has(0) || (site.has(1) && !is_true(site.facts(1))) || body.outputs().empty()) return false;
  const Value* condition = body.outputs().front();
  while (condition && condition->produced_by("Identity")) condition = condition->producer()->input(0);
  return condition && (is_true(condition->facts) || condition == body.inputs()[1]);
}

void loop(Site& site) {
  site.result() = {};
  Graph& body = subgraph(site, "body");
  if (site.input_count() < 2 && body.inputs().size() != 2) return;
  const size_t carried_count = std::max<size_t>(site.input_count(), 2) - 2;
  // ONNX Runtime gives the counter and the condition the rank that the body declares.
  const auto control = [&](size_t index, DType dtype) {
    Facts facts = {.kind = Kind::Tensor, .dtype = dtype};
    const Value* input = index < body.inputs().size() ? body.inputs()[index] : nullptr;
    if (input && input->declared && input->declared->shape && input->declared->shape->size() <= 1) {
      facts.shape = Shape(input->declared->shape->size(), 1);
    }
    return facts;
  };
  std::vector<Facts> inputs = {control(0, DType::Int64), control(1, DType::Bool)};
  for (size_t index = 0; index < carried_count; ++index) inputs.push_back(site.facts(index + 2));
  Iteration iteration(site, body, 1, 0);
  inputs = iteration.settle(std::move(inputs), carried_count + 1);

  const bool is_counted = runs_to_the_end(site, body) && site.scalar(0);
  const Dim trips = is_counted ? maximum(*site.scalar(0), 0) : site.found_size();
  for (size_t index = 0; index < site.output_count(); ++index) {
    Facts& result = site.result(index);
    const Facts produced = output_facts(body, index + 1);
    result = iteration.seen_from_outside(index < carried_count ? inputs[index + 2] : produced);
    if (index < carried_count && result.kind != produced.kind) result = {.dtype = result.dtype};
    if (index < carried_count || !result.shape) continue;
    // After no iteration, a runtime has only the declared shape to go by.
    for (Dim& size : *result.shape) {
      if (!size.is_number() && !provably_positive(trips)) size = site.unknown_size();
    }
    result.shape->insert(result.shape->begin(), trips);
  }
}

void scan(Site& site) {
  site.result() = {};
  Graph& body = subgraph(site, "body");
  const int64_t scanned_count = site.node().int_or("num_scan_inputs", 0);
  if (site.opset() < 9 || scanned_count <= 0 || static_cast<size_t>(scanned_count) > site.input_count()) return;
  const size_t carried_count = site.input_count() - static_cast<size_t>(scanned_count);
  const auto axis_of = [&](std::string_view attribute, size_t index, size_t rank) {
    const Ints axes = site.node().ints_or(attribute, {});
    return static_cast<std::ptrdiff_t>(site.axis(index < axes.size() ? axes[index] : 0, rank));
  };
  std::optional<Dim> trips;
  std::vector<Facts> inputs;
  for (size_t index = 0; index < site.input_count(); ++index) {
    Facts& facts = inputs.emplace_back(type_only(site.facts(index)));
    facts.shape = site.facts(index).shape;
    if (index < carried_count || !facts.shape) continue;
    const auto axis = facts.shape->begin() + axis_of("scan_input_axes", index - carried_count, facts.shape->size());
    trips = *axis;
    facts.shape->erase(axis);
  }
  Iteration iteration(site, body, 0, 0);
  inputs = iteration.settle(std::move(inputs), carried_count);
  for (size_t index = 0; index < site.output_count(); ++index) {
    Facts result = iteration.seen_from_outside(index < carried_count ? inputs[index] : output_facts(body, index));
    if (index >= carried_count && result.shape) {
      const std::ptrdiff_t axis = axis_of("scan_output_axes", index - carried_count, result.shape->size() + 1);
      result.shape->insert(result.shape->begin() + axis, trips ? *trips : site.unknown_size());
    }
    site.result(index) = std::move(result);
  }
}

}  // namespace

void add_control_flow(OperatorTable& table) {
  table.add("If", branch);
  table.add("Loop", loop);
  table.add("Scan", scan);
}

}  // namespace onnxvet::ir
