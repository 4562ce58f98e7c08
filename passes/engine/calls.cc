#include "passes/engine/calls.h"

#include <vector>

namespace onnxvet::passes {

std::set<const ir::Function*> called_functions(const ir::Model& model) {
  std::set<const ir::Function*> called;
  std::vector<const ir::Graph*> callers = {model.graph.get()};
  while (!callers.empty()) {
    const ir::Graph* caller = callers.back();
    callers.pop_back();
    ir::for_each_node(*caller, [&](const ir::Node& node) {
      const ir::Function* function = model.function_called_by(node);
      if (function && called.insert(function).second) callers.push_back(function->body.get());
    });
  }
  return called;
}

}  // namespace onnxvet::passes
