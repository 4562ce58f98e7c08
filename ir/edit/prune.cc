#include "ir/edit/prune.h"

#include <algorithm>

namespace onnxvet::ir {

void prune(Graph& graph) {
  const auto is_used = [](const Value* value) { return value && value->is_used(); };
  for (Node* node = graph.last(); node;) {
    Node* previous = node->previous();
    if (std::ranges::none_of(node->outputs(), is_used)) graph.erase(*node);
    node = previous;
  }
  for (Value* initializer : graph.initializers()) {
    if (!initializer->is_used() && !initializer->is_input()) graph.remove_initializer(initializer);
  }
}

}  // namespace onnxvet::ir
