#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/constraint.h"
#include "target/executor_plan.h"
#include "target/placement.h"
#include "target/support.h"

namespace onnxvet::target {

// A fused operator that takes longer than the nodes that it stands for.
struct SlowFusion {
  std::string_view op;  // with its domain
  std::string_view reason;
  Versions ort = {};
};

// Patterns that the runtime fuses when it loads a model, but only as the exporter wrote them. A rewrite that saves a
// node of one makes the model slower.
struct LoadTimeFusions {
  bool (*include)(const ir::Node& node) = [](const ir::Node&) { return false; };
  // Whether scaling `x` is the last step of one.
  bool (*end_by_scaling)(const ir::Value& x) = [](const ir::Value&) { return false; };
};
inline constexpr const char* kFusedAtLoad = "ONNX Runtime fuses it with its neighbours, but only as it stands";

// Where a model is to run: all that onnxvet knows of one execution provider at one release.
struct Spec {
  std::string name;      // as `--target` spells it
  std::string provider;  // "CUDA": whose constraints it has
  Stack stack;
  bool portable = false;  // the result is for any runtime, and is only kept from harm on this provider
  bool on_gpu = false;    // else a GPU validates only if the user demands one
  std::vector<std::string_view> domains = {};  // whose operators a rule may add, beside ONNX's
  ConstraintTable constraints = {};
  // The provider's kernels in ONNX Runtime's tables. None for a provider that has no tables.
  std::optional<Provider> kernels = {};
  // Why the provider does not take a node, if it does not. Null for one that takes every node, or is the CPU's.
  std::optional<std::string> (*declines)(const ir::Model& model, const ir::Node& node, const Stack& stack) = nullptr;
  std::string placement_evidence = {};  // how that is known
  // Where each node of a whole model runs, and what is copied between host and GPU. Null where that is not known. The
  // model's functions must have been inlined. It works on a copy that it infers, so ask once, not for each node.
  Placement (*place)(const ir::Model& model, const Stack& stack, const PlacementSettings& settings) = nullptr;
  std::vector<SlowFusion> slow_fusions = {};
  LoadTimeFusions load_time_fusions = {};
  std::vector<ExecutorPlan> executors = {};  // the reference first

  bool has_domain(std::string_view domain) const;
  // What in the model's header keeps this release from loading it.
  std::vector<TooNew> too_new(const ir::Model& model) const;
  // For a node of the model, or of a patch for it. Its values must have their facts.
  Support support(const ir::Model& model, const ir::Node& node) const;
  // Whether the provider itself has a kernel for `op` ("com.microsoft.GroupNorm") whose first inputs have these types.
  // Undefined fits any. `opset` is that of the operator's domain.
  bool has_kernel(std::string_view op, int64_t opset, const std::vector<ir::DType>& inputs = {}) const;
  // For a node without a kernel: a sentence on the opset, type or release with which it would have one.
  std::optional<std::string> way_to_a_kernel(const ir::Model& model, const ir::Node& node) const;
  // `result` is Site::result, by default the node's own output.
  std::vector<Hazard> hazards(const ir::Model& model, const ir::Node& node, const ir::Value* result = nullptr) const;
  // Why a new node takes longer here than the nodes that it stands for, if it does.
  std::optional<std::string> why_slower(const ir::Model& model, const ir::Node& node) const;
  // The executor that is the deployment itself. Null for a portable target.
  const ExecutorPlan* deployed() const;
};

}  // namespace onnxvet::target
