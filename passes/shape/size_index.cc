#include "passes/shape/size_index.h"

#include <algorithm>

#include "ir/ops/traits.h"

namespace onnxvet::passes::shape {
namespace {

// Keeps each look-up short in a graph where thousands of values share a size.
constexpr size_t kMostEntries = 24;

uint64_t key_of(const Dim& size, const ir::Graph& graph) { return ir::hash(size) ^ std::hash<const void*>()(&graph); }

bool exists(const Value& value) { return value.producer() ? value.producer()->alive() : value.is_input(); }

bool lists(const std::optional<Dims>& dims, const Dim& size) {
  return dims && std::find(dims->begin(), dims->end(), size) != dims->end();
}

void enter(Inputs& entries, const Value& value) {
  if (std::find(entries.begin(), entries.end(), &value) != entries.end()) return;
  std::erase_if(entries, [](const Value* entry) { return !exists(*entry); });
  if (entries.size() == kMostEntries) entries.pop_back();
  entries.push_back(&value);
}

}  // namespace

bool is_earlier(const Value& a, const Value& b) {
  if (&a.graph() != &b.graph()) return a.graph().contains(b.graph());
  return b.producer() && (!a.producer() || a.producer()->precedes(*b.producer()));
}

void SizeIndex::note(const Node& node) {
  for (const Value* input : node.inputs()) {
    if (!input || (!input->is_input() && !ir::has_trait(node, ir::Trait::ReadsShape))) continue;
    note_shape(*input);
    note_elements(*input);
  }
  for (const Value* output : node.outputs()) {
    if (output) note_elements(*output);
  }
}

void SizeIndex::note_shape(const Value& value) {
  if (!value.shape()) return;
  for (const Dim& size : *value.shape()) {
    if (!size.is_number()) enter(by_axis_[key_of(size, value.graph())], value);
  }
}

void SizeIndex::note_elements(const Value& value) {
  if (!value.facts.elements) return;
  for (const Dim& size : *value.facts.elements) {
    if (!size.is_number()) enter(by_element_[key_of(size, value.graph())], value);
  }
}

Inputs SizeIndex::find(const Table& table, const Dim& size, const Node& reader, bool in_elements) {
  Inputs found;
  for (const Node* place = &reader; place; place = place->graph().parent()) {
    const auto entries = table.find(key_of(size, place->graph()));
    if (entries == table.end()) continue;
    for (const Value* value : entries->second) {
      if (&value->graph() != &place->graph() || !exists(*value)) continue;
      if (value->producer() && !value->producer()->precedes(*place)) continue;
      if (value->shape() && lists(in_elements ? value->facts.elements : value->facts.shape, size))
        found.push_back(value);
    }
  }
  std::stable_sort(found.begin(), found.end(), [](const Value* a, const Value* b) { return is_earlier(*a, *b); });
  return found;
}

}  // namespace onnxvet::passes::shape
