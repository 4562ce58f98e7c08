#pragma once

#include <vector>

#include "passes/attention/block.h"

namespace onnxvet::passes::attention {

// What becomes of a query to which the mask shows no key: a padding token in front of the text, say.
// Kernels differ on it, so it is spelled out around them.
struct BlindRows {
  bool can_occur = false;
  bool may_level = false;            // the mask swallows its scores, so that it weighs the least hidden keys alike
  bool may_vanish = false;           // all its scores are minus infinity
  bool needs_right_padding = false;  // they would occur if the padding could be anywhere
};

// What the terms of a block mean.
struct Mask {
  std::vector<Term> hiding;             // those that can hide a key, in their order
  std::vector<Term> soft;               // those of moderate size, such as a relative position bias
  bool hides_future = false;            // the result is the same if the kernel skips each query's future keys
  bool hides_only_future = false;       // and `hiding` does no more
  const Value* padded_input = nullptr;  // the graph input whose padding is hidden
  bool hides_only_padding = false;
  double lowest = 0;  // of what `hiding` adds up to
  BlindRows blind;

  bool is_needed() const { return !soft.empty() || (!hiding.empty() && !hides_only_future); }
};
Checked<Mask> read_mask(const Match& m, const Block& block);

// At or below this, a term of this type swallows the score that it is added to.
double swallowing_level(ir::DType type);

}  // namespace onnxvet::passes::attention
