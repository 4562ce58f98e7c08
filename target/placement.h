#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/model.h"

namespace onnxvet::target {

// The settings of a session that move nodes. Graph optimizations are taken to be on, as they are by default.
struct PlacementSettings {
  bool had_functions = false;  // the file has local functions, although the model that is given has them inlined
  bool prefer_nhwc = false;
};

// A Memcpy node that the runtime adds.
struct HostCopy {
  enum class Direction : uint8_t { ToGpu, ToHost };
  Direction direction;
  const ir::Value* value;
  const ir::Node* reader;  // the first that needs it on the other side
  // The node that has no kernel on the GPU, and so brings this about. Null where a GPU kernel's own operand, such as a
  // Shape's output or a Reshape's target, is what lies on the host.
  const ir::Node* declined = nullptr;
  bool takes_type = true;  // false where the runtime cannot copy such elements, and so does not load the model
};

// Where a GPU provider runs each node of a model. Its nodes and values are those that are left once the runtime has
// loaded the model, and have the labels and names of the given ones.
struct Placement {
  struct OnCpu {
    // Why the provider does not take it. Empty where it could, but the node only computes with what lies on the host.
    std::string reason;
  };
  std::shared_ptr<const ir::Model> model;
  std::unordered_map<const ir::Node*, OnCpu> on_cpu;
  std::vector<HostCopy> copies;  // in the order of their readers

  // What keeps the session from being captured as a CUDA graph, beside the copies:
  std::vector<const ir::Node*> control_flow;
  struct Blocker {
    const ir::Node* node;
    std::string_view cause;
    std::string_view fix;
  };
  std::vector<Blocker> blockers;  // nodes that the session takes, but that fail or go wrong in a captured run
  bool uses_gpu = true;           // for at least one node

  // Whether a session with `enable_cuda_graph` is made. If there are `blockers`, its runs then go wrong.
  bool accepts_capture() const { return uses_gpu && copies.empty() && control_flow.empty(); }
  bool can_be_captured() const { return accepts_capture() && blockers.empty(); }
};

}  // namespace onnxvet::target
