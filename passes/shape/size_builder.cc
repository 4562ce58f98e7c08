// The builder first plans, with recipes that add nothing to the patch, and then emits the cheapest. A recipe costs the
// nodes that it adds, and those that it keeps alive although the patch would have removed them: that is each such
// node's price. A list is read whole from an existing one, cut into runs for a Concat, or gathered from a pool. A
// single size is read from a list, or computed from the parts of its expression.
#include "passes/shape/size_builder.h"

#include <algorithm>

#include "ir/ops/traits.h"
#include "passes/shape/cone.h"

namespace onnxvet::passes::shape {
namespace {

using ir::DType;
using ir::Ints;

constexpr size_t kLongestList = 16;
constexpr size_t kMostReaders = 64;
constexpr int kHighestPrice = 1000;

std::optional<Ints> positions_in(const Dims& source, std::span<const Dim> sizes) {
  Ints positions;
  for (const Dim& size : sizes) {
    const auto found = std::find(source.begin(), source.end(), size);
    if (found == source.end()) return std::nullopt;
    positions.push_back(found - source.begin());
  }
  return positions;
}

const Dim* first_symbolic(std::span<const Dim> sizes) {
  const auto found = std::find_if(sizes.begin(), sizes.end(), [](const Dim& size) { return !size.is_number(); });
  return found == sizes.end() ? nullptr : &*found;
}

bool is_same_list(const Dims& a, std::span<const Dim> b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

// What is computed before this node does not depend on `node`.
const Node* first_reader(const Node* node) {
  const Node* first = nullptr;
  for (const Value* output : node->outputs()) {
    if (!output) continue;
    if (output->uses().size() > kMostReaders) return node;
    for (const ir::Use& use : output->uses()) {
      const Node* reader = node->graph().holder_of(use.node);
      if (!first || reader->precedes(*first)) first = reader;
    }
  }
  return first ? first : node;
}

}  // namespace

SizeBuilder::SizeBuilder(Context& context, Patch& patch, const Inputs& kept)
    : patch_(patch),
      root_(*patch.root()),
      place_(*first_reader(&root_)),
      index_(SizeIndex::of(context)),
      opset_(context.opset()) {
  const std::vector<const Node*> cone = cone_of(root_, kept);
  for (auto node = cone.rbegin(); node != cone.rend(); ++node) {
    index_.note(**node);
    int price = 1;
    for (const Value* input : (*node)->inputs()) {
      if (!input) continue;
      index_.note_shape(*input);
      if (input->producer()) index_.note(*input->producer());
      price = std::min(price + existing(input).cost, kHighestPrice);
    }
    prices_.emplace_back(*node, price);
  }
}

SizeBuilder::Plan SizeBuilder::operation(std::string_view op, std::vector<Plan> inputs, ir::Attributes attributes) {
  Recipe recipe = {.op = op, .attributes = std::move(attributes), .cost = 1};
  for (Plan& input : inputs) {
    if (!input) return std::nullopt;
    recipe.cost += input->cost;
    recipe.inputs.push_back(std::move(*input));
  }
  return recipe;
}

SizeBuilder::Recipe SizeBuilder::numbers(const Ints& values, Rank rank) {
  const ir::Tensor list = ir::Tensor::list(values);
  return {.constant = rank == Rank::List ? list : list.reshaped({})};
}

void SizeBuilder::offer(Plan& best, Plan candidate) {
  if (candidate && (!best || candidate->cost < best->cost)) best = std::move(candidate);
}

int SizeBuilder::price_of(const Node* node) const {
  const auto found =
      std::find_if(prices_.begin(), prices_.end(), [&](const auto& price) { return price.first == node; });
  return found == prices_.end() ? 0 : found->second;
}

Inputs SizeBuilder::holding(const Dim& size) const {
  Inputs values = index_.holding(size, place_);
  std::erase_if(values, [&](const Value* value) { return value->producer() == &root_; });
  return values;
}

// One more reader of a value inside a formula would keep the formula from being fused, here or by a runtime.
Inputs SizeBuilder::shaped_by(const Dim& size) const {
  const auto makes_room = [&](const ir::Use& use) {
    return ir::has_trait(*use.node, ir::Trait::ReadsShape) || price_of(use.node) > 0;
  };
  Inputs values = index_.shaped_by(size, place_);
  std::erase_if(values, [&](const Value* value) {
    if (value->producer() == &root_) return true;
    return !value->is_input() && value->uses().size() <= kMostReaders &&
           std::none_of(value->uses().begin(), value->uses().end(), makes_room);
  });
  return values;
}

std::vector<SizeBuilder::Source> SizeBuilder::sources_of(const Dim& size) const {
  std::vector<Source> sources;
  for (const Value* list : holding(size)) {
    if (list->dtype() == DType::Int64 && list->rank() == 1) sources.push_back({existing(list), &*list->facts.elements});
  }
  for (const Value* tensor : shaped_by(size)) {
    sources.push_back({*operation("Shape", {existing(tensor)}), tensor->shape()});
  }
  return sources;
}

// From one list or shape that has them all.
SizeBuilder::Plan SizeBuilder::plan_picking(std::span<const Dim> sizes, Rank rank) const {
  Plan best;
  for (Source& source : sources_of(*first_symbolic(sizes))) {
    const Dims& all = *source.sizes;
    const auto run = std::search(all.begin(), all.end(), sizes.begin(), sizes.end());
    if (rank == Rank::List && is_same_list(all, sizes)) {
      offer(best, std::move(source.recipe));
    } else if (rank == Rank::List && run != all.end() && source.recipe.op == "Shape" && opset_ >= 15) {
      const int64_t start = run - all.begin();
      source.recipe.attributes = {{"start", start}, {"end", start + std::ssize(sizes)}};
      offer(best, std::move(source.recipe));
    } else if (const auto positions = positions_in(all, sizes); positions && (!best || best->cost > 1)) {
      offer(best, operation("Gather", {std::move(source.recipe), numbers(*positions, rank)}));
    }
  }
  return best;
}

SizeBuilder::Plan SizeBuilder::plan_size(const Dim& size, Rank rank, int depth) const {
  if (size.is_number()) return numbers({*size.number()}, rank);
  Plan best = plan_picking({&size, 1}, rank);
  for (const Value* holder : holding(size)) {
    if (holder->dtype() != DType::Int64 || holder->rank() != 0) continue;
    offer(best, rank == Rank::Scalar ? existing(holder) : operation("Unsqueeze", {existing(holder)}));
  }
  for (const Value* tensor : rank == Rank::Scalar ? shaped_by(size) : Inputs{}) {
    if (ir::product(*tensor->shape()) == size) offer(best, operation("Size", {existing(tensor)}));
  }
  if (depth > 0 && (!best || best->cost > 1)) offer(best, plan_arithmetic(size, rank, depth - 1));
  return best;
}

// Takes one term off a sum, or one factor off a product, and plans both parts as sizes of their own.
SizeBuilder::Plan SizeBuilder::plan_arithmetic(const Dim& size, Rank rank, int depth) const {
  constexpr int64_t kFirstIntegerOpset = 7;
  if (opset_ < kFirstIntegerOpset) return std::nullopt;
  if (const ir::AtomRef* atom = ir::as_atom(size)) return plan_atom(**atom, rank, depth);
  const auto binary = [&](std::string_view op, const Dim& a, const Dim& b) -> Plan {
    Plan right = plan_size(b, rank, depth);
    return right ? operation(op, {plan_size(a, rank, depth), std::move(right)}) : std::nullopt;
  };
  const ir::Terms& terms = size.expression()->terms;
  if (terms.size() > 1) {
    const bool subtracts_first = terms.front().coefficient < 0;
    const Dim part = ir::from_term(subtracts_first ? terms.front() : terms.back());
    return subtracts_first || terms.back().coefficient < 0 ? binary("Sub", size - part, 0 - part)
                                                           : binary("Add", size - part, part);
  }
  ir::Term rest = terms.front();
  if (rest.coefficient != 1) return binary("Mul", ir::from_term({.factors = rest.factors}), rest.coefficient);
  const Dim last = ir::from_atom(rest.factors.back());
  rest.factors.pop_back();
  return binary("Mul", ir::from_term(rest), last);
}

SizeBuilder::Plan SizeBuilder::plan_atom(const ir::Atom& atom, Rank rank, int depth) const {
  using Kind = ir::Atom::Kind;
  const Dims& arguments = atom.arguments;
  std::string_view op;
  // Div rounds towards zero, and Min and Max take integers from opset 12.
  if (atom.kind == Kind::FloorDivide && ir::provably_nonnegative(arguments[0]) && ir::provably_positive(arguments[1])) {
    op = "Div";
  }
  if (atom.kind == Kind::Minimum && opset_ >= 12) op = "Min";
  if ((atom.kind == Kind::Maximum || (atom.kind == Kind::Broadcast && atom.range.low > 0)) && opset_ >= 12) op = "Max";
  if (op.empty()) return std::nullopt;
  std::vector<Plan> inputs;
  for (const Dim& argument : arguments) inputs.push_back(plan_size(argument, rank, depth));
  return operation(op, std::move(inputs));
}

// Without a Concat.
SizeBuilder::Plan SizeBuilder::plan_run(std::span<const Dim> sizes) const {
  if (!first_symbolic(sizes)) return numbers(*ir::numbers({sizes.begin(), sizes.end()}), Rank::List);
  return sizes.size() == 1 ? plan_size(sizes.front(), Rank::List, kMaxDepth) : plan_picking(sizes, Rank::List);
}

std::optional<size_t> SizeBuilder::find_piece(const std::vector<Recipe>& pieces, const Dims& sizes) {
  const auto found = std::find_if(pieces.begin(), pieces.end(), [&](const Recipe& one) { return one.piece == sizes; });
  return sizes.empty() || found == pieces.end() ? std::nullopt : std::optional<size_t>(found - pieces.begin());
}

// The cheapest way to cut the list into runs, joined by a Concat.
// `up_to[n]` is the cheapest for the first n sizes: that for some shorter prefix, and one more run.
SizeBuilder::Plan SizeBuilder::plan_pieces(std::span<const Dim> sizes) const {
  std::vector<Plan> up_to(sizes.size() + 1);
  up_to[0] = operation("Concat", {}, {{"axis", int64_t{0}}});
  for (size_t end = 1; end <= sizes.size(); ++end) {
    for (size_t start = end == sizes.size() ? 1 : 0; start < end; ++start) {
      Plan run = up_to[start] ? plan_run(sizes.subspan(start, end - start)) : std::nullopt;
      if (run) {
        run->piece.assign(sizes.begin() + static_cast<std::ptrdiff_t>(start),
                          sizes.begin() + static_cast<std::ptrdiff_t>(end));
        if (find_piece(up_to[start]->inputs, run->piece)) run->cost = 0;
      }
      if (!run || (up_to[end] && up_to[end]->cost <= up_to[start]->cost + run->cost)) continue;
      up_to[end] = up_to[start];
      up_to[end]->cost += run->cost;
      up_to[end]->inputs.push_back(std::move(*run));
    }
  }
  return up_to.back();
}

// A Gather from the Concat of whole lists takes two nodes, however the sizes are mixed.
SizeBuilder::Plan SizeBuilder::plan_shuffle(std::span<const Dim> sizes) const {
  std::vector<Plan> parts;
  Dims pool;
  const auto is_pooled = [&](const Dim& size) { return std::find(pool.begin(), pool.end(), size) != pool.end(); };
  for (const Dim& size : sizes) {
    if (size.is_number() || is_pooled(size)) continue;
    Plan best = plan_size(size, Rank::List, kMaxDepth);
    Dims held = {size};
    for (Source& source : sources_of(size)) {
      const bool is_better = !best || source.recipe.cost < best->cost ||
                             (source.recipe.cost == best->cost && source.sizes->size() > held.size());
      if (!is_better) continue;
      best = std::move(source.recipe);
      held = *source.sizes;
    }
    parts.push_back(std::move(best));
    pool.insert(pool.end(), held.begin(), held.end());
  }
  Ints constants;
  for (const Dim& size : sizes) {
    if (is_pooled(size)) continue;
    constants.push_back(*size.number());
    pool.push_back(size);
  }
  if (!constants.empty()) parts.emplace_back(numbers(constants, Rank::List));
  return operation("Gather", {operation("Concat", std::move(parts), {{"axis", int64_t{0}}}),
                              numbers(*positions_in(pool, sizes), Rank::List)});
}

SizeBuilder::Plan SizeBuilder::plan_list(std::span<const Dim> sizes) const {
  Plan best = plan_run(sizes);
  if (sizes.size() < 2 || sizes.size() > kLongestList) return best;
  if (!best || best->cost > 1) offer(best, plan_pieces(sizes));
  if (!best || best->cost > 2) offer(best, plan_shuffle(sizes));
  return best;
}

const Value* SizeBuilder::emit(const Plan& plan) {
  if (!plan) return nullptr;
  if (plan->value) return plan->value;
  if (plan->constant) return patch_.constant(*plan->constant);
  Inputs inputs;
  for (const Recipe& input : plan->inputs) {
    const size_t first = find_piece(plan->inputs, input.piece).value_or(inputs.size());
    inputs.push_back(first < inputs.size() ? inputs[first] : emit(input));
  }
  if (plan->op == "Unsqueeze") return patch_.add_with_axes(plan->op, inputs.front(), {0});
  for (const Node& node : patch_.draft()) {
    const bool is_whole_shape = plan->op == "Shape" && plan->attributes.empty() && node.attributes.empty();
    if (is_whole_shape && node.is("Shape") && node.input(0) == inputs.front()) return node.output();
  }
  return patch_.add(plan->op, inputs, plan->attributes);
}

}  // namespace onnxvet::passes::shape
