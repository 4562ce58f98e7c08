#include "ir/infer/engine.h"

#include <algorithm>

#include "ir/edit/input_names.h"
#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

constexpr int kMaxPasses = 5;
constexpr size_t kMaxCallDepth = 32;
constexpr size_t kMaxCalledNodes = 1'000'000;
// Lists up to this length may well be sizes, so their unknown elements get symbols.
constexpr int64_t kMaxNamedElements = 8;

// How many elements a tensor has, if it may be a list of sizes.
std::optional<int64_t> size_list_length(const Facts& facts) {
  if (facts.kind != Kind::Tensor || (facts.dtype != DType::Int64 && facts.dtype != DType::Int32)) return std::nullopt;
  if (!facts.shape || facts.shape->size() > 1) return std::nullopt;
  const std::optional<int64_t> count = product(*facts.shape).number();
  return count && *count <= kMaxNamedElements ? count : std::nullopt;
}

bool has_only_numbers(const std::optional<Shape>& dims) {
  return dims && std::all_of(dims->begin(), dims->end(), [](const Dim& dim) { return dim.is_number(); });
}

bool has_elements(const Tensor& tensor) { return tracks_elements(tensor.dtype()) && tensor.count() <= kMaxElements; }

// The nodes that no graph output depends on. A runtime need not run them.
std::unordered_set<const Node*> find_dead_nodes(const Graph& graph) {
  std::unordered_set<const Node*> dead;
  const auto is_needed = [&](const Value* value) {
    return value && (value->is_output() || std::any_of(value->uses().begin(), value->uses().end(), [&](const Use& use) {
                       return dead.empty() || !dead.contains(graph.holder_of(use.node));
                     }));
  };
  for (const Node* node = graph.last(); node; node = node->previous()) {
    if (std::none_of(node->outputs().begin(), node->outputs().end(), is_needed)) dead.insert(node);
  }
  return dead;
}

}  // namespace

Facts facts_of(const Tensor& tensor) {
  Facts facts = {.kind = Kind::Tensor, .dtype = tensor.dtype(), .shape = to_dims(tensor.dims())};
  if (!has_elements(tensor)) return facts;
  const Ints values = tensor.ints();
  const bool wrapped =
      is_unsigned(tensor.dtype()) && std::any_of(values.begin(), values.end(), [](int64_t value) { return value < 0; });
  if (!wrapped) facts.elements = to_dims(values);
  return facts;
}

void forget_facts(Graph& graph) {
  for_each_graph(graph, [](Graph& part) {
    for (Value* input : part.inputs()) input->facts = {};
    for (const Node& node : part) {
      for (Value* output : node.outputs()) {
        if (output) output->facts = {};
      }
    }
  });
}

Dim Engine::input_symbol(const Value& input, Symbol::Source source, int64_t index, std::string name, Bounds range) {
  const std::tuple key = {input.name, source, index};
  if (const auto found = input_symbols_.find(key); found != input_symbols_.end()) return found->second;
  const auto namesake = symbols_by_name_.find(name);
  if (namesake != symbols_by_name_.end() && options_.trust_dim_names && source == Symbol::Source::InputAxis) {
    return input_symbols_.emplace(key, namesake->second).first->second;
  }
  if (name.empty()) name = text("{}.dim{}", input.name, index);
  if (symbols_by_name_.contains(name)) name = input.name + "." + name;
  while (symbols_by_name_.contains(name)) name += text(".{}", index);
  const Dim symbol = solver_.add_symbol({.source = source, .name = name, .origin = input.name, .index = index}, range);
  symbols_by_name_.emplace(name, symbol);
  return input_symbols_.emplace(key, symbol).first->second;
}

Facts Engine::input_facts(const Value& input) {
  if (!input.declared) return {};
  Facts facts = {.kind = input.declared->kind, .dtype = input.declared->dtype};
  if (facts.kind != Kind::Tensor || !input.declared->shape) return facts;
  Shape& shape = facts.shape.emplace();
  for (const DeclaredDim& dim : *input.declared->shape) {
    const auto axis = static_cast<int64_t>(shape.size());
    const auto given = options_.axis_ranges.find({input.name, axis});
    const Bounds range = given == options_.axis_ranges.end() ? kAnySize : given->second;
    shape.push_back(dim.is_fixed()
                        ? Dim(*dim.size)
                        : input_symbol(input, Symbol::Source::InputAxis, axis, axis_name(input, axis), range));
  }
  if (const std::optional<int64_t> count = size_list_length(facts)) {
    facts.elements.emplace();
    for (int64_t index = 0; index < *count; ++index) {
      facts.elements->push_back(input_symbol(input, Symbol::Source::InputElement, index,
                                             text("{}[{}]", input.name, index), range_of(facts.dtype)));
    }
  }
  return facts;
}

std::vector<InputAxis> Engine::input_axes() {
  std::vector<InputAxis> axes;
  for (const Value* input : model_.graph->inputs()) {
    const Shape shape = input_facts(*input).shape.value_or(Shape{});
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].is_number()) continue;
      axes.push_back({input->name, static_cast<int64_t>(axis), shape[axis], solver_.resolve(shape[axis])});
    }
  }
  return axes;
}

// What the solver knows stays: it is true of every input that the model accepted when it was learnt.
void Engine::start_over() {
  forget_facts(*model_.graph);
  for_each_graph(*model_.graph, [](Graph& graph) {
    for (Value* initializer : graph.initializers()) {
      if (const Tensor* tensor = initializer->constant()) initializer->facts = facts_of(*tensor);
    }
  });
  for (Value* input : model_.graph->inputs()) input->facts = input_facts(*input);
  dead_ = find_dead_nodes(*model_.graph);
}

// What a late node demands can tell more about an early value, so passes repeat while the solver learns something.
void Engine::infer_model() {
  start_over();
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    contradictions_.clear();
    called_nodes_ = 0;
    for (Value* input : model_.graph->inputs()) solver_.resolve(input->facts);
    infer_graph(*model_.graph, {.opset = model_.opset(), .certain = true, .reporting = true});
    if (!solver_.take_news()) break;
  }
  called_nodes_ = 0;
}

std::vector<Requirement> Engine::list_requirements() {
  start_over();
  listed_.emplace();
  infer_graph(*model_.graph, {.opset = model_.opset(), .certain = true});
  return *std::exchange(listed_, std::nullopt);
}

void Engine::require(Requirement::Relation relation, const Dim& left, const Dim& right, const Node& node) {
  using Relation = Requirement::Relation;
  if (listed_) {
    listed_->push_back({relation, left, right, node.label()});
  } else if (relation == Relation::Equal) {
    solver_.assume_equal(left, right);
  } else if (relation == Relation::AtMost) {
    solver_.assume_at_most(left, right);
  } else if (relation == Relation::Broadcasts) {
    solver_.assume_broadcast(left, right);
  }
}

void Engine::infer_graph(const Graph& graph, const Scope& scope) {
  for (Node& node : graph) {
    Scope own = scope;
    own.certain = scope.certain && !dead_.contains(&node);
    infer_node(node, own);
  }
  for (Value* output : graph.outputs()) {
    if (output) refresh(*output);
  }
}

Scope Engine::scope_of(const Node& node) const {
  const bool is_used = std::any_of(node.outputs().begin(), node.outputs().end(),
                                   [](const Value* output) { return output && output->is_used(); });
  return {.opset = model_.opset(), .certain = is_used && &node.graph() == model_.graph.get() && !dead_.contains(&node)};
}

void Engine::refresh(Value& input) {
  Facts& facts = input.facts;
  const Tensor* tensor = input.constant();
  if (!tensor) {
    solver_.resolve(facts);
  } else if (facts.dtype != tensor->dtype() || !has_only_numbers(facts.shape) ||
             (has_elements(*tensor) && !has_only_numbers(facts.elements))) {
    facts = facts_of(*tensor);
  }
}

void Engine::name_unknown_elements(Facts& facts, const Node& node) {
  const std::optional<int64_t> count = facts.elements ? std::nullopt : size_list_length(facts);
  if (!count) return;
  facts.elements.emplace();
  for (int64_t index = 0; index < *count; ++index) {
    facts.elements->push_back(
        solver_.add_symbol({.source = Symbol::Source::Element, .origin = node.label()}, range_of(facts.dtype)));
  }
}

bool Engine::infer_node(Node& node, const Scope& scope) {
  for (Value* input : node.inputs()) {
    if (input) refresh(*input);
  }
  const uint64_t last_serial = solver_.last_serial();
  Site site(*this, node, scope);
  infer_operator(site);
  bool improved = false;
  for (size_t index = 0; index < node.outputs().size(); ++index) {
    Value* output = node.output(index);
    if (!output) continue;
    Facts& found = site.result(index);
    // A runtime, too, takes the types that it cannot derive from the file.
    if (found.dtype == DType::Undefined && output->declared) {
      if (found.kind == Kind::Unknown) found.kind = output->declared->kind;
      found.dtype = output->declared->dtype;
    }
    if (!output->facts.elements) name_unknown_elements(found, node);
    improved = merge(output->facts, std::move(found), last_serial, scope.certain) || improved;
  }
  return improved;
}

// Two true descriptions of one size are equal, which the solver is told if the node always runs. The simpler one stays.
// A symbol after `last_serial` was made up just now for "unknown", and would only displace what is known.
bool Engine::merge(std::optional<Shape>& known, std::optional<Shape>& found, uint64_t last_serial, bool certain) {
  if (!found) return false;
  if (!known || known->size() != found->size()) {
    known = std::move(found);
    return true;
  }
  bool improved = false;
  for (size_t index = 0; index < found->size(); ++index) {
    Dim& old = (*known)[index];
    const Dim& other = (*found)[index];
    if (old == other || newest_serial(other) > last_serial) continue;
    // The two differ only on a path that cannot run. The newer word counts there.
    const bool conflicts = provably_different(old, other);
    if (certain && !conflicts && !listed_) solver_.assume_equal(old, other);
    if (!conflicts && !is_simpler(other, old)) continue;
    old = other;
    improved = true;
  }
  return improved;
}

bool Engine::merge(Facts& known, Facts found, uint64_t last_serial, bool certain) {
  solver_.resolve(found);
  if (known.kind == Kind::Unknown && known.dtype == DType::Undefined) {
    known = std::move(found);
    return known.kind != Kind::Unknown || known.dtype != DType::Undefined;
  }
  const auto before = std::pair(known.shape, known.elements);
  solver_.resolve(known);
  bool improved = before.first != known.shape || before.second != known.elements;
  if (found.kind != Kind::Unknown) improved = std::exchange(known.kind, found.kind) != found.kind || improved;
  if (found.dtype != DType::Undefined) improved = std::exchange(known.dtype, found.dtype) != found.dtype || improved;
  improved = merge(known.shape, found.shape, last_serial, certain) || improved;
  improved = merge(known.elements, found.elements, last_serial, certain) || improved;
  if (!found.members) return improved;
  if (!known.members || known.members->size() != found.members->size()) {
    known.members = std::move(found.members);
    return true;
  }
  std::vector<Facts> members = *known.members;
  for (size_t index = 0; index < members.size(); ++index) {
    improved = merge(members[index], (*found.members)[index], last_serial, certain) || improved;
  }
  known.members = std::make_shared<std::vector<Facts>>(std::move(members));
  return improved;
}

bool Engine::enter(const Function& function) {
  if (calls_.size() >= kMaxCallDepth || called_nodes_ > kMaxCalledNodes) return false;
  if (std::find(calls_.begin(), calls_.end(), &function) != calls_.end()) return false;
  called_nodes_ += function.body->size() + 1;
  calls_.push_back(&function);
  dead_.merge(find_dead_nodes(*function.body));
  return true;
}

}  // namespace onnxvet::ir
