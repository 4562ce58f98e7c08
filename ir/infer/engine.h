#pragma once

#include <map>
#include <unordered_set>

#include "ir/infer/requirements.h"
#include "ir/infer/solver.h"

namespace onnxvet::ir {

// Where a node is being inferred.
struct Scope {
  int64_t opset = 0;
  bool certain = false;    // it runs on every call of the model, so what it demands is a fact
  bool reporting = false;  // its contradictions are recorded
  int loop_depth = 0;
};

// Walks graphs and keeps their facts. Inference is its public face.
class Engine {
 public:
  Engine(const Model& model, InferenceOptions options) : model_(model), options_(std::move(options)) {}

  void infer_model();
  // One pass that assumes nothing, and lists what certain nodes demand.
  std::vector<Requirement> list_requirements();
  std::vector<InputAxis> input_axes();
  void infer_graph(const Graph& graph, const Scope& scope);
  bool infer_node(Node& node, const Scope& scope);
  // Adds to `known` what the equally true `found` says better, but none of the symbols after `last_serial`
  // where `known` has a size already. Returns whether `known` improved.
  bool merge(Facts& known, Facts found, uint64_t last_serial, bool certain);
  void require(Requirement::Relation relation, const Dim& left, const Dim& right, const Node& node);
  bool is_listing() const { return listed_.has_value(); }
  Scope scope_of(const Node& node) const;

  const Model& model() const { return model_; }
  Solver& solver() { return solver_; }
  std::vector<Contradiction>& contradictions() { return contradictions_; }

  // False for a recursive call, and once calls have cost too much. Else `leave` must follow.
  bool enter(const Function& function);
  void leave() { calls_.pop_back(); }

 private:
  void start_over();
  Facts input_facts(const Value& input);
  Dim input_symbol(const Value& input, Symbol::Source source, int64_t index, std::string name, Bounds range);
  void refresh(Value& input);
  void name_unknown_elements(Facts& facts, const Node& node);
  bool merge(std::optional<Shape>& known, std::optional<Shape>& found, uint64_t last_serial, bool certain);

  const Model& model_;
  InferenceOptions options_;
  Solver solver_;
  std::map<std::tuple<std::string, Symbol::Source, int64_t>, Dim> input_symbols_;
  std::map<std::string, Dim> symbols_by_name_;
  std::unordered_set<const Node*> dead_;
  std::vector<Contradiction> contradictions_;
  std::optional<std::vector<Requirement>> listed_;
  std::vector<const Function*> calls_;
  size_t called_nodes_ = 0;
};

// Also of nested graphs.
void forget_facts(Graph& graph);
Facts facts_of(const Tensor& tensor);

}  // namespace onnxvet::ir
