#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxvet::ir {

// A node whose inputs cannot fit together at any size.
struct Contradiction {
  const Node* node;
  std::string cause;  // plain words, with the shapes
};

// By the name of an input and one of its axes.
using AxisRanges = std::map<std::pair<std::string, int64_t>, Bounds>;

struct InferenceOptions {
  bool trust_dim_names = false;  // input axes with equal names are equal
  AxisRanges axis_ranges = {};   // the facts need hold only for inputs within these
};

// Proves Facts for a model's values, and owns its symbols. It never throws on a malformed node.
class Inference {
 public:
  explicit Inference(const Model& model, InferenceOptions options = {});
  ~Inference();
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;

  // Infers everything afresh from the main graph's inputs, through subgraphs and function calls.
  void infer_model();
  // Infers the outputs of one node, live or in a draft, from its inputs' facts (and its subgraphs, if any).
  // Returns whether they improved; asked again with the same inputs it returns false.
  bool infer(Node& node);
  // `replacement` takes the place of the equal value `old`: keeps the best of both facts on `replacement`.
  void inherit(const Value& old, Value& replacement);
  // True, once, after symbols were found to be equal: facts anywhere in the model may now improve.
  bool take_news();

  const std::vector<Contradiction>& contradictions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Writes the facts as `value_info`, drops stale claims, and sharpens the outputs' declared shapes.
void declare_facts(Model& model);

}  // namespace onnxvet::ir
