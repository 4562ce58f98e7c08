#pragma once

#include <optional>
#include <unordered_set>

#include "passes/half/reasons.h"

namespace onnxvet::passes::half {

// What is known, with no run, to leave the range of a half type: a constant that it cannot hold, a long sum, a
// variance, and what is made of them.
class Ranges {
 public:
  Ranges(const ir::Graph& graph, ir::DType type);

  // The nodes that must stay in float32 for it.
  const NodeReasons& reasons() const { return reasons_; }
  bool fits(const ir::Value& value) const { return magnitude_of(&value) == Magnitude::Fits; }
  // It fits but for the very low numbers of a mask, which are raised to `mask_level` as it is converted.
  bool is_mask(const ir::Value& value) const { return magnitude_of(&value) == Magnitude::Mask; }
  // Half of the lowest number, so that a score or a second mask can be added.
  double mask_level() const { return -ir::largest_finite(type_) / 2; }
  // All that comes of this use goes into a Softmax, for which one very low number is as good as another.
  bool only_feeds_softmax(const ir::Use& use) const;

 private:
  enum class Magnitude : uint8_t { Fits, Tiny, Mask, Sum, Variance, Huge };

  static Magnitude passed_on(const ir::Node& node, size_t index, Magnitude magnitude);
  static Reason reason_for(Magnitude magnitude);
  Magnitude magnitude_of(const ir::Value* value) const;
  Magnitude measure(const ir::Tensor& tensor) const;
  Magnitude made_by(const ir::Node& node);
  void find_scores(const ir::Graph& graph);
  void follow(const ir::Graph& graph);

  ir::DType type_;
  std::unordered_set<const ir::Value*> scores_;  // all their uses only feed a Softmax
  std::unordered_map<const ir::Value*, Magnitude> magnitudes_;
  NodeReasons reasons_;
};

// How many elements a reduction takes for each of its results, at most. Nothing where there is no bound.
std::optional<double> reduced_count(const ir::Node& node);

}  // namespace onnxvet::passes::half
