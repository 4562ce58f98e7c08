#pragma once

#include <unordered_set>

#include "passes/engine/context.h"
#include "passes/half/operators.h"
#include "passes/half/range.h"

namespace onnxvet::passes::half {

// The form in which a float32 value is wanted.
enum class Wish : uint8_t { Float32, Half, Either };

// A place among the outputs of a graph.
struct Exit {
  ir::Graph* graph;
  size_t index;
};

// Which nodes, inputs and outputs of a model, whose facts are inferred, are to be in half precision.
class Plan {
 public:
  // The model must outlive it.
  Plan(const ir::Model& model, const Settings& settings);

  bool is_half(const ir::Node& node) const { return half_nodes_.contains(&node); }
  // Nothing for a node that turns half, or has nothing to do with float32.
  std::optional<Reason> why_float32(const ir::Node& node) const;
  // An input or output of the model.
  bool is_half_port(const ir::Value& value) const { return half_ports_.contains(&value); }
  bool is_produced_in_half(const ir::Value& value) const;

  Wish wish(const ir::Use& use) const;
  Wish wish(const Exit& exit) const;
  std::span<const Exit> exits_of(const ir::Value& value) const;
  const Ranges& ranges() const { return ranges_; }

 private:
  void choose_nodes(const Settings& settings);
  void choose_ports(const Settings& settings);
  void spare_roundings();
  void spare_casts();
  void choose_branch_results();
  void choose_sources();
  void take_back(const ir::Node& node);

  const ir::Model& model_;
  Forms forms_;
  Ranges ranges_;
  std::vector<ir::Node*> nodes_;  // in order, with those of subgraphs
  std::unordered_map<const ir::Value*, std::vector<Exit>> exits_;
  std::unordered_set<const ir::Node*> half_nodes_;
  std::unordered_set<const ir::Value*> half_ports_;
  std::unordered_set<const ir::Value*> float32_branch_results_;  // outputs of an If that has others in half
  NodeReasons reasons_;
};

}  // namespace onnxvet::passes::half
