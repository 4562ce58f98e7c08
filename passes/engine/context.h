#pragma once

#include <memory>
#include <optional>
#include <string>
#include <typeindex>
#include <utility>
#include <vector>

#include "ir/infer/inference.h"

namespace onnxvet::target {
struct Spec;                  // target/spec.h, for the few rules that ask it
const Spec& portable_spec();  // target/registry.h
}  // namespace onnxvet::target

namespace onnxvet::passes {

class Patch;

// Computes a node whose inputs are all constant, where the passes cannot do so in-process.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  // One tensor for each output that is not omitted, or nothing if the node cannot be run.
  virtual std::optional<std::vector<ir::Tensor>> evaluate(const ir::Model& model, const ir::Node& node) = 0;
};

// A patch that is about to be applied. The graph is still as it was.
struct Proposal {
  const std::string& rule;
  const std::string& key;  // "rule@origin": names this patch in every run on the same model
  const ir::Model& model;
  const Patch& patch;
  const std::vector<const ir::Node*>& removed;  // in topological order
  bool computes;                                // see Rule::computes
  std::vector<std::string>& assumptions;        // a gate that lets it pass only on a condition adds that here
};

struct Refusal {
  std::string constraint;  // its id; empty for a patch that is right, but slower
  std::string reason;
};

// What the deployment target has to say. The defaults accept everything.
class Gate {
 public:
  virtual ~Gate() = default;
  virtual std::optional<Refusal> judge(const Proposal& /*proposal*/) { return std::nullopt; }
  // Whether `node` breaks the constraint `id`, so that a repair is called for.
  virtual bool violates(const ir::Model& /*model*/, const ir::Node& /*node*/, std::string_view /*id*/) { return false; }
};

// What rules may be tuned by.
struct Settings {
  const target::Spec* target = &target::portable_spec();
  std::optional<int64_t> opset;               // convert to this one
  std::optional<uint64_t> fold_growth_limit;  // bytes that all folding may add; by default it follows the model
  bool trust_dim_names = false;
  bool fp16 = false;                      // the model is to be converted to half precision, of either type
  std::vector<std::string> keep_nodes;    // globs over node labels: these nodes are not rewritten
  std::vector<std::string> keep_float32;  // with fp16: the nodes that make these values are not converted
  bool right_padded = false;              // each padding mask holds one or more ones, and then zeros
  ir::DType half_type = ir::DType::Float16;
  bool half_io = false;                        // with fp16: inputs and outputs are converted too
  std::vector<std::string> keep_io_type = {};  // but not these
};

// What a rule can see beside its match. It lives for one run of the driver.
class Context {
 public:
  Context(const ir::Model& model, const Settings& settings, ir::Inference& inference, Gate& gate, Evaluator* evaluator)
      : model_(model), settings_(settings), inference_(inference), gate_(gate), evaluator_(evaluator) {}

  const ir::Model& model() const { return model_; }
  int64_t opset() const { return model_.opset(); }
  const Settings& settings() const { return settings_; }
  const target::Spec& target() const { return *settings_.target; }
  ir::Inference& inference() const { return inference_; }
  Gate& gate() const { return gate_; }
  // May be null.
  Evaluator* evaluator() const { return evaluator_; }

  // A rule's own index or cache, one for each type. Nodes and values in it stay addressable, but check
  // that they are still alive.
  template <class State>
  State& state() {
    for (const auto& [type, state] : states_) {
      if (type == typeid(State)) return *static_cast<State*>(state.get());
    }
    return *static_cast<State*>(states_.emplace_back(typeid(State), std::make_shared<State>()).second.get());
  }
  void forget_states() { states_.clear(); }

 private:
  const ir::Model& model_;
  const Settings& settings_;
  ir::Inference& inference_;
  Gate& gate_;
  Evaluator* evaluator_;
  std::vector<std::pair<std::type_index, std::shared_ptr<void>>> states_;
};

}  // namespace onnxvet::passes
