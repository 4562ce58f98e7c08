#include "ir/io/call_graph.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "ir/io/limits.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

class CallGraph {
 public:
  struct Extent {
    uint64_t nodes = 0;  // that calls add
    int depth = 0;
  };

  explicit CallGraph(const Model& model) {
    for (const Function& function : model.functions) {
      if (!callees_.emplace(Key(function.domain, function.name, function.overload), Callee{&function}).second) {
        fail("the function '{}' is defined twice", function.name);
      }
    }
    for (auto& [key, callee] : callees_) measure(callee, 0);
  }

  Extent measure_calls(const Graph& graph, int depth) {
    Extent total;
    for_each_node(graph, [&](const Node& node) {
      const auto found = callees_.find(Key(node.domain, node.op, node.overload));
      if (found == callees_.end()) return;
      const Extent extent = measure(found->second, depth + 1);
      total = {total.nodes + extent.nodes, std::max(total.depth, extent.depth)};
      if (total.nodes > kMaxInlinedNodes)
        fail("its functions expand to more than the limit of {} nodes", kMaxInlinedNodes);
    });
    return total;
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  struct Callee {
    const Function* function;
    bool entered = false;
    std::optional<Extent> extent = {};
  };

  Extent measure(Callee& callee, int depth) {
    const auto require_shallow = [](int calls) {
      if (calls > kMaxCallDepth) fail("its function calls are nested deeper than the limit of {}", kMaxCallDepth);
    };
    if (callee.extent) return *callee.extent;
    if (std::exchange(callee.entered, true)) fail("the function '{}' is recursive", callee.function->name);
    require_shallow(depth);
    Extent extent = measure_calls(*callee.function->body, depth);
    for_each_node(*callee.function->body, [&](const Node&) { ++extent.nodes; });
    require_shallow(++extent.depth);
    callee.extent = extent;
    return extent;
  }

  std::map<Key, Callee> callees_;
};

}  // namespace

void check_call_graph(const Model& model) {
  if (!model.functions.empty()) CallGraph(model).measure_calls(*model.graph, 0);
}

}  // namespace onnxvet::ir
