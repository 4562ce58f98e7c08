#include "target/ort/session/rewrites.h"

#include <algorithm>
#include <unordered_map>

#include "ir/ops/randomness.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"

namespace onnxvet::target {
namespace {

using ir::Node;
using ir::Value;

constexpr int kMostRounds = 10;
constexpr int64_t kLargestSharedConstant = 8;

bool is_single(const Value* value, double number) {
  const ir::Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->count() == 1 && tensor->uniform_value() == number;
}

Value* operand_beside_neutral(const Node& node) {
  const double neutral = ir::is_any(node, "Add|Sub") ? 0 : 1;
  for (size_t side = 0; side < (ir::has_trait(node, ir::Trait::Commutative) ? 2U : 1U); ++side) {
    Value* kept = node.input(side);
    const Value* other = node.input(1 - side);
    if (kept && kept->producer() && is_single(other, neutral) && kept->rank() >= other->rank()) return kept;
  }
  return nullptr;
}

bool expands_nothing(const Node& expand) {
  const ir::Tensor* target = expand.constant_input(1);
  const ir::Shape* shape = expand.input(0)->shape();
  if (!target || !shape || target->count() == 0 || target->count() > std::ssize(*shape)) return false;
  for (int64_t i = 0; i < target->count(); ++i) {
    if (target->int_at(i) > 1 && !((*shape)[std::ssize(*shape) - target->count() + i] == target->int_at(i)))
      return false;
  }
  return true;
}

bool slices_nothing(const Node& slice) {
  const std::optional<std::vector<ir::SliceAxis>> axes = ir::read_slice(slice);
  return axes && std::ranges::all_of(*axes, [](const ir::SliceAxis& axis) {
           return axis.start == 0 && axis.end == INT64_MAX && axis.step == 1;
         });
}

bool is_read_only_by(const Value& value, std::string_view operators) {
  return std::ranges::all_of(value.uses(), [&](const ir::Use& use) { return ir::is_any(*use.node, operators); });
}

// A Pad of zeros becomes the pads of a window that follows it.
bool joins_a_window(const Node& pad) {
  const std::optional<ir::Padding> padding = ir::read_pad(pad);
  const Node* reader = pad.output()->sole_user();
  if (!padding || padding->mode != "constant" || padding->value != 0 || padding->before.size() < 3) return false;
  const auto fits = [](const ir::Ints& pads) { return pads[0] == 0 && pads[1] == 0 && std::ranges::min(pads) >= 0; };
  return fits(padding->before) && fits(padding->after) && reader && ir::is_any(*reader, "Conv|AveragePool|MaxPool") &&
         reader->string_or("auto_pad", "NOTSET") == "NOTSET" && !reader->output(1);
}

// The input that the node's readers get in its place, or null.
Value* stand_in_for(const Node& node) {
  Value* data = node.input(0);
  if (!data || !node.output() || (node.output(1) && node.output(1)->is_used())) return nullptr;
  if (node.output()->is_output()) return node.is("Identity") && data->producer() && data->sole_user() ? data : nullptr;
  if (ir::is_any(node, "Add|Sub|Mul|Div")) return operand_beside_neutral(node);
  if (node.is("Identity") || (node.is("Dropout") && !ir::is_random(node))) return data;
  if (node.is("Cast")) {
    const bool same_type = data->dtype() != ir::DType::Undefined && data->dtype() == node.output()->dtype();
    return same_type || is_read_only_by(*node.output(), "Shape") ? data : nullptr;
  }
  if (!data->producer()) return nullptr;
  const bool idle = (node.is("Expand") && expands_nothing(node)) || (node.is("Slice") && slices_nothing(node)) ||
                    (node.is("Pad") && joins_a_window(node)) ||
                    (node.is("Not") && is_read_only_by(*node.output(), "Where"));
  return idle ? data : nullptr;
}

// Mul(Div(1, x), y) becomes Div(y, x), so the Mul reads x.
bool fuse_reciprocal(Node& node) {
  const Node* product = node.is("Div") && node.output() ? node.output()->sole_user() : nullptr;
  if (!product || !product->is("Mul") || !is_single(node.input(0), 1) || !node.input(1)) return false;
  LoadedModel::replace(node.output(), node.input(1));
  product->output()->producer()->op = "Div";
  node.graph().erase(node);
  return true;
}

bool is_shared(const Value& value) {
  const ir::Tensor* tensor = value.constant();
  if (!tensor || tensor->count() == 0 || tensor->count() > kLargestSharedConstant || value.is_output()) return false;
  const ir::DType type = tensor->dtype();
  const bool has_shared_type = type == ir::DType::Int32 || type == ir::DType::Int64 || ir::is_float(type);
  return has_shared_type &&
         std::ranges::all_of(value.uses(), [&](const ir::Use& use) { return &use.node->graph() == &value.graph(); });
}

void share_small_constants(ir::Graph& graph) {
  std::unordered_multimap<uint64_t, Value*> seen;
  for (Value* value : graph.initializers()) {
    if (!value->is_used() || !is_shared(*value)) continue;
    const auto [first, last] = seen.equal_range(value->constant()->hash());
    const auto same =
        std::find_if(first, last, [&](const auto& entry) { return *entry.second->constant() == *value->constant(); });
    if (same == last) {
      seen.emplace(value->constant()->hash(), value);
    } else {
      ir::Graph::redirect_uses(value, same->second);
    }
  }
}

bool computes_the_same(const Node& a, const Node& b) {
  const auto is_in_b = [&](const ir::Attribute& attribute) {
    const ir::Attribute* other = b.find_attribute(attribute.name);
    return other && other->value == attribute.value;
  };
  const auto both_or_neither = [](const Value* x, const Value* y) { return (x == nullptr) == (y == nullptr); };
  return a.is(b.domain, b.op) && std::ranges::equal(a.inputs(), b.inputs()) &&
         std::ranges::equal(a.outputs(), b.outputs(), both_or_neither) && a.attributes.size() == b.attributes.size() &&
         std::ranges::all_of(a.attributes, is_in_b);
}

uint64_t hash_of(const Node& node) {
  uint64_t hash = std::hash<std::string>()(node.op);
  for (const Value* input : node.inputs()) hash = (hash * 31) + std::hash<const Value*>()(input);
  return hash;
}

}  // namespace

bool drop_idle_nodes(ir::Graph& graph) {
  const size_t before = graph.size();
  for (Node *node = graph.first(), *next = nullptr; node; node = next) {
    next = node->next();
    if (Value* stand_in = stand_in_for(*node)) {
      LoadedModel::replace(node->output(), stand_in);
      graph.erase(*node);
    } else {
      fuse_reciprocal(*node);
    }
  }
  return graph.size() < before;
}

bool merge_duplicates(ir::Graph& graph) {
  share_small_constants(graph);
  const size_t before = graph.size();
  std::unordered_multimap<uint64_t, const Node*> seen;
  for (Node *node = graph.first(), *next = nullptr; node; node = next) {
    next = node->next();
    if (!node->subgraphs().empty() || ir::is_random(*node) || node->op == "DequantizeLinear") continue;
    const auto [first, last] = seen.equal_range(hash_of(*node));
    const auto same =
        std::find_if(first, last, [&](const auto& entry) { return computes_the_same(*entry.second, *node); });
    if (same == last) {
      seen.emplace(hash_of(*node), node);
    } else if (std::ranges::none_of(node->outputs(), [](const Value* value) { return value && value->is_output(); })) {
      for (Value* output : node->outputs()) {
        if (output) ir::Graph::redirect_uses(output, same->second->output(output->index()));
      }
      graph.erase(*node);
    }
  }
  return graph.size() < before;
}

void optimize_before_placement(LoadedModel& loaded) {
  bool changed = true;
  const auto everywhere = [&](bool (*rewrite)(ir::Graph&)) {
    ir::for_each_graph(loaded.graph(), [&](ir::Graph& graph) { changed |= rewrite(graph); });
  };
  for (int round = 0; changed && round < kMostRounds; ++round) {
    changed = false;
    everywhere(drop_idle_nodes);
    everywhere(merge_duplicates);
    changed |= fold_constants(loaded);
    everywhere(fuse_reshape_targets);
  }
}

}  // namespace onnxvet::target
