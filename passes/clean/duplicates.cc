// Nodes that compute the same, and initializers that hold the same.
#include <algorithm>
#include <unordered_map>

#include "ir/ops/quantization.h"
#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"
#include "passes/clean/rules.h"

namespace onnxvet::passes::clean {
namespace {

// Keeps the work linear where many different things hash alike.
constexpr size_t kMostCandidates = 8;
// Larger constants are told apart by identity, so that no weight is read. Equal ones become one in the end.
constexpr int64_t kMostComparedElements = 256;

uint64_t mix(uint64_t seed, uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15;
  return seed ^ (seed >> 32);
}

uint64_t hash_of(const void* address) { return std::hash<const void*>()(address); }
uint64_t hash_of(std::string_view word) { return std::hash<std::string_view>()(word); }

const ir::Tensor* small_constant(const Value* value) {
  const ir::Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->count() <= kMostComparedElements ? tensor : nullptr;
}

bool same_value(const Value* a, const Value* b) {
  return a == b || (small_constant(a) && small_constant(b) && *a->constant() == *b->constant());
}

bool commutes(const Node& node) { return node.inputs().size() == 2 && ir::is_any(node, "Add|Mul|And|Or|Xor|Equal"); }

uint64_t hash_of(const ir::AttributeValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return *number;
  if (const auto* number = std::get_if<float>(&value)) return std::hash<float>()(*number);
  if (const auto* word = std::get_if<std::string>(&value)) return hash_of(std::string_view(*word));
  if (const auto* tensor = std::get_if<ir::Tensor>(&value)) return tensor->hash();
  uint64_t hash = 0;
  if (const auto* list = std::get_if<ir::Ints>(&value)) {
    for (const int64_t number : *list) hash = mix(hash + 1, number);
  }
  return hash;
}

// Sums, where the order does not matter.
uint64_t hash_of(const Node& node) {
  uint64_t hash = mix(hash_of(std::string_view(node.op)), hash_of(&node.graph()));
  const bool is_ordered = !commutes(node);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const ir::Tensor* constant = small_constant(node.input(i));
    hash += mix(constant ? constant->hash() : hash_of(node.input(i)), is_ordered ? mix(i, 1) : 0);
  }
  for (const ir::Attribute& attribute : node.attributes) {
    hash += mix(hash_of(std::string_view(attribute.name)), hash_of(attribute.value));
  }
  return hash;
}

bool computes_the_same(const Node& a, const Node& b) {
  if (!a.is(b.domain, b.op) || &a.graph() != &b.graph() || a.attributes.size() != b.attributes.size()) return false;
  const bool same_attributes = std::all_of(a.attributes.begin(), a.attributes.end(), [&](const ir::Attribute& own) {
    const ir::Attribute* other = b.find_attribute(own.name);
    return other && other->value == own.value;
  });
  const bool same_outputs = std::equal(a.outputs().begin(), a.outputs().end(), b.outputs().begin(), b.outputs().end(),
                                       [](const Value* x, const Value* y) { return !x == !y; });
  if (!same_attributes || !same_outputs) return false;
  return std::equal(a.inputs().begin(), a.inputs().end(), b.inputs().begin(), b.inputs().end(), same_value) ||
         (commutes(a) &&
          std::equal(a.inputs().begin(), a.inputs().end(), b.inputs().rbegin(), b.inputs().rend(), same_value));
}

// The nodes seen so far. One whose inputs change is seen again, and then entered under its new hash.
struct NodeIndex {
  std::unordered_map<uint64_t, std::vector<const Node*>> by_hash;
};

// f(x), f(x)  ->  one f(x). Nodes are visited in order, so equal inputs have merged before their readers are compared.
Rewrite merge_equal_nodes(const Match& match) {
  const Node& node = match.root();
  if (!node.subgraphs().empty()) return decline("subgraphs are not compared");
  if (!ir::is_deterministic(node)) return decline("it is random or custom");
  if (ir::is_quantized(node)) return decline("quantization is left whole");
  if (ir::is_any(node, "Identity|Constant")) return decline("it computes nothing");

  auto& candidates = match.context().state<NodeIndex>().by_hash[hash_of(node)];
  std::erase_if(candidates, [&](const Node* other) { return other == &node || !other->alive(); });
  const auto equal = std::find_if(candidates.begin(), candidates.end(), [&](const Node* other) {
    return computes_the_same(node, *other) && !ir::is_quantized(*other);
  });
  const Node* twin = equal == candidates.end() ? nullptr : *equal;
  if (twin && twin->precedes(node)) return match.patch().replace(node, *twin);
  if (candidates.size() == kMostCandidates) candidates.pop_back();
  candidates.push_back(&node);
  return twin ? Rewrite(match.patch().replace(*twin, node)) : decline("no other node computes the same");
}

// Hashing touches the file, so it is done once for each initializer.
struct ContentHashes {
  std::unordered_map<const Value*, uint64_t> of;
};

Rewrite merge_equal_initializers(const ir::Graph& graph, Context& context) {
  auto& hashes = context.state<ContentHashes>().of;
  std::unordered_map<uint64_t, std::vector<const Value*>> distinct;
  Patch patch(context, graph);
  for (const Value* value : graph.initializers()) {
    if (value->is_input() || value->is_output() || !value->is_used()) continue;
    const auto [entry, is_new] = hashes.try_emplace(value);
    if (is_new) entry->second = value->initializer()->hash();
    auto& candidates = distinct[entry->second];
    const auto equal = std::find_if(candidates.begin(), candidates.end(),
                                    [&](const Value* other) { return *other->initializer() == *value->initializer(); });
    if (equal != candidates.end()) {
      patch.replace(value, *equal);
    } else if (candidates.size() < kMostCandidates) {
      candidates.push_back(value);
    }
  }
  if (patch.replacements().empty()) return decline("no two initializers are equal");
  return patch;
}

}  // namespace

void add_duplicate_rules(Rules& rules) {
  rules.push_back({.name = "clean/common-subexpression",
                   .summary = "Computes once what two nodes compute alike",
                   .patterns = {"*(...)"},
                   .rewrite = merge_equal_nodes});
  // Late, because a weight with two readers cannot absorb a neighbour without being copied.
  rules.push_back({.name = "clean/equal-initializers",
                   .summary = "Stores equal initializers once",
                   .phase = Phase::Merge,
                   .rewrite_graph = merge_equal_initializers});
}

}  // namespace onnxvet::passes::clean
