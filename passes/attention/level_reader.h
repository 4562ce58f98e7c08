#pragma once

#include "passes/attention/levels.h"
#include "passes/attention/place.h"
#include "passes/engine/patch.h"

namespace onnxvet::passes::attention {

// Works out the Levels of the terms of one block, by running the nodes that make them on sets of numbers.
// It takes a padding mask to hold 0 and 1, and what a product of activations gives to be of moderate size.
class LevelReader {
 public:
  struct Lengths {
    ir::Dim queries;
    ir::Dim keys;
    bool keys_are_stored = false;
  };
  enum class Masks : uint8_t { Any, Full };  // a full one holds only ones
  LevelReader(const ir::Model& model, Lengths lengths, Masks masks = Masks::Any)
      : model_(model), lengths_(std::move(lengths)), masks_(masks) {}

  // `value` broadcasts to the scores.
  Levels read(const Value* value) { return follow(value, {{.axis = -2}, {.axis = -1}}); }
  // The graph input whose zeros are the padding, if one was met.
  const Value* padded_input() const { return padded_input_; }
  // The graph inputs that were taken for full.
  const Inputs& full_masks() const { return full_masks_; }
  // False if `Future` rests on the names of axes, beyond those of the lengths of caches.
  bool future_is_proven() const { return future_is_proven_; }

 private:
  Levels follow(const Value* value, Place place);
  Levels follow(const Node& node, const Place& place);
  Levels compute(const Node& node, const Place& place);
  Levels input(const Value& value, const Place& place);
  Levels row_maximum(const Node& node, const Place& place);
  Levels any_input(const Node& node);
  // Nothing unless the diagonal is the one that parts the future from the rest.
  std::optional<Levels> by_time(const std::optional<Diagonal>& diagonal, const Value& value, const Place& place);

  const ir::Model& model_;
  Lengths lengths_;
  Masks masks_;
  Inputs full_masks_;
  const Value* padded_input_ = nullptr;
  bool future_is_proven_ = true;
  int budget_ = 512;
};

}  // namespace onnxvet::passes::attention
