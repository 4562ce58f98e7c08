// Neighbouring parts of a Split that go through the same steps, as query and key do in a rotary embedding, take
// them together and are split afterward.
#include <algorithm>
#include <unordered_map>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/builders.h"
#include "passes/common/weights.h"
#include "passes/merge/rules.h"

namespace onnxvet::passes::merge {
namespace {

using ir::Ints;

// These keep the search short, whatever the graph.
constexpr size_t kMostSteps = 24;
constexpr size_t kMostReaders = 8;
constexpr size_t kMostParts = 8;
// The second Split copies the data once more, which one saved node does not pay for.
constexpr int64_t kLeastSaving = 2;

// Whether `operand` is the same at every position along `axis` of a result of `rank`.
bool is_uniform_along(const Value& operand, int64_t axis, int64_t rank) {
  if (!operand.rank() || *operand.rank() > rank) return false;
  const int64_t own_axis = axis - (rank - *operand.rank());
  return own_axis < 0 || ir::fixed_size(operand, own_axis) == 1;
}

// The steps that two parts have in common. Each is listed by its node for the first part.
class Twins {
 public:
  Twins(const Value& first, const Value& second, int64_t axis) : axis_(axis), rank_(first.rank().value_or(0)) {
    pair(first, second);
  }

  // Takes in the earliest step that can follow. False if there is none.
  bool grow() {
    const Node* next = nullptr;
    const Node* next_twin = nullptr;
    for (const Value* value : values_) {
      if (value->uses().size() > kMostReaders || twin_of_.at(value)->uses().size() > kMostReaders) continue;
      for (const ir::Use& use : value->uses()) {
        if (&use.node->graph() != &value->graph() || (next && !use.node->precedes(*next))) continue;
        if (const Node* twin = find_twin(*use.node, *twin_of_.at(value)))
          std::tie(next, next_twin) = std::pair(use.node, twin);
      }
    }
    if (!next) return false;
    steps_.push_back(next);
    std::ranges::copy_if(next->inputs(), std::back_inserter(shared_),
                         [&](const Value* input) { return input && !twin_of_.contains(input); });
    members_.insert(members_.end(), {next, next_twin});
    for (const Value* output : next->outputs()) pair(*output, *next_twin->output(output->index()));
    return true;
  }

  // One node for each step, less a Split for each pair of values that is still needed apart.
  int64_t saved_nodes() const {
    const auto is_rebuilt = [&](const Value* operand) {
      return operand->producer() == values_.front()->producer() || is_member(operand->producer());
    };
    if (std::ranges::any_of(shared_, is_rebuilt)) return 0;
    return std::ssize(steps_) - std::ranges::count_if(values_, [&](const Value* value) { return is_needed(*value); });
  }

  // Runs the steps on `joined`, which holds both parts.
  void rebuild(Patch& patch, int64_t opset, const Value* joined, const Ints& sizes) const {
    std::unordered_map<const Value*, const Value*> together{{values_.front(), joined}};
    for (const Node* step : steps_) {
      Inputs inputs;
      for (const Value* input : step->inputs()) inputs.push_back(together.contains(input) ? together[input] : input);
      const Node& copy = patch.add_like(*step, inputs);
      for (const Value* output : step->outputs()) together[output] = copy.output(output->index());
    }
    for (const Value* value : values_) {
      if (!is_needed(*value)) continue;
      const Node& split = add_split(patch, opset, together.at(value), axis_, sizes);
      if (value->is_used()) patch.replace(value, split.output(0));
      if (twin_of_.at(value)->is_used()) patch.replace(twin_of_.at(value), split.output(1));
    }
  }

 private:
  void pair(const Value& value, const Value& twin) {
    values_.push_back(&value);
    twin_of_[&value] = &twin;
  }

  bool is_member(const Node* node) const { return std::ranges::find(members_, node) != members_.end(); }

  bool is_needed(const Value& value) const {
    const auto is_read_outside = [&](const Value& side) {
      return side.is_output() || std::ranges::any_of(side.uses(), [&](ir::Use use) { return !is_member(use.node); });
    };
    return is_read_outside(value) || is_read_outside(*twin_of_.at(&value));
  }

  // Whether `node` treats every position along the axis alike and apart from the others.
  bool is_blind_to_axis(const Node& node) const {
    const auto keeps_rank = [&](const Value* output) { return output && output->rank() == rank_; };
    if (node.outputs().empty() || !std::ranges::all_of(node.outputs(), keeps_rank)) return false;
    const auto is_paired = [&](const Value* input) { return twin_of_.contains(input); };
    if (node.is("Clip") && (is_paired(node.input(ir::Clip::kMin)) || is_paired(node.input(ir::Clip::kMax))))
      return false;
    if (ir::is_elementwise(node)) {
      return std::ranges::all_of(node.inputs(), [&](const Value* input) {
        return !input || is_paired(input) || is_uniform_along(*input, axis_, rank_);
      });
    }
    if (node.is("Slice")) {
      const auto slices = ir::read_slice(node);
      return slices && std::ranges::none_of(*slices, [&](const ir::SliceAxis& slice) { return slice.axis == axis_; });
    }
    if (!ir::is_any(node, "Split|Concat") || ir::read_axis(node, node.is("Split") ? 0 : 1).value_or(axis_) == axis_) {
      return false;
    }
    return node.is("Split") ? !is_paired(node.input(1)) : std::ranges::all_of(node.inputs(), is_paired);
  }

  bool mirrors(const Node& node, const Node& twin) const {
    const auto same_attribute = [&](const ir::Attribute& own) {
      const ir::Attribute* other = twin.find_attribute(own.name);
      return other && other->value == own.value;
    };
    const auto same_input = [&](const Value* own, const Value* other) {
      if (twin_of_.contains(own)) return twin_of_.at(own) == other;
      return own == other ||
             (own && other && own->constant() && other->constant() && *own->constant() == *other->constant());
    };
    return twin.is(node.op) && twin.attributes.size() == node.attributes.size() &&
           std::ranges::all_of(node.attributes, same_attribute) &&
           std::ranges::equal(node.inputs(), twin.inputs(), same_input) &&
           std::ranges::equal(node.outputs(), twin.outputs(), [](const Value*, const Value* other) { return other; });
  }

  // The node among the readers of `source` that does to the second part what `node` does to the first.
  const Node* find_twin(const Node& node, const Value& source) const {
    if (is_member(&node) || !is_blind_to_axis(node) || ir::is_wrapped_by_quantization(node)) return nullptr;
    for (const ir::Use& use : source.uses()) {
      const Node& twin = *use.node;
      if (&twin == &node || &twin.graph() != &node.graph() || is_member(&twin) || !mirrors(node, twin)) continue;
      return ir::is_wrapped_by_quantization(twin) ? nullptr : &twin;
    }
    return nullptr;
  }

  int64_t axis_;
  int64_t rank_;
  Inputs values_;  // of the first part, in the order of the steps
  Inputs shared_;  // the operands that both parts read
  std::unordered_map<const Value*, const Value*> twin_of_;
  std::vector<const Node*> steps_;
  std::vector<const Node*> members_;  // the steps of both parts
};

// A step may cost more Splits than it saves nodes, and a later one win them back. So every length is priced.
std::optional<Twins> most_saving_twins(const Value& first, const Value& second, int64_t axis) {
  std::optional<Twins> best;
  Twins twins(first, second, axis);
  for (size_t count = 0; count < kMostSteps && twins.grow(); ++count) {
    if (twins.saved_nodes() >= (best ? best->saved_nodes() + 1 : kLeastSaving)) best = twins;
  }
  return best;
}

// q, k, v = Split(x); f(q), f(k)  ->  qk, v = Split(x); Split(f(qk))
Rewrite split_later(const Match& m) {
  const Node& split = m.root();
  const auto axis = ir::read_axis(split, 0);
  const auto sizes = ir::read_split_sizes(split);
  if (!axis || !sizes || sizes->size() > kMostParts || !ir::input_rank(split))
    return decline("the parts are not fixed");
  if (reads_dequantized(split)) return decline(kQuantized);
  for (size_t at = 0; at + 1 < sizes->size(); ++at) {
    const Ints both = {(*sizes)[at], (*sizes)[at + 1]};
    if (!split.output(at) || !split.output(at + 1) || std::min(both[0], both[1]) < 1) continue;
    const auto twins = most_saving_twins(*split.output(at), *split.output(at + 1), *axis);
    if (!twins) continue;
    Patch patch = m.patch();
    const Value* joined = m.value("x");
    if (sizes->size() > 2) {
      Ints coarser = *sizes;
      coarser[at] += both[1];
      coarser.erase(coarser.begin() + static_cast<std::ptrdiff_t>(at) + 1);
      const Node& parts = add_split(patch, m.opset(), joined, *axis, coarser);
      for (size_t i = 0; i < sizes->size(); ++i) {
        if (i == at || i == at + 1 || !split.output(i) || !split.output(i)->is_used()) continue;
        patch.replace(split.output(i), parts.output(i < at ? i : i - 1));
      }
      joined = parts.output(at);
    }
    twins->rebuild(patch, m.opset(), joined, both);
    return patch;
  }
  return decline("no two neighbouring parts share enough steps");
}

}  // namespace

void add_twin_rules(Rules& rules) {
  rules.push_back({.name = "merge/twin-parts",
                   .summary = "Split two parts after the steps that both go through, such as a rotary embedding",
                   .phase = Phase::Merge,
                   .patterns = {"Split(x, ...)"},
                   .rewrite = split_later,
                   .computes = true});
}

}  // namespace onnxvet::passes::merge
