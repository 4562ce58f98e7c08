#pragma once

#include <optional>

#include "ir/graph.h"
#include "onnxvet/options.h"
#include "validate/inputs/purpose.h"

// What generated inputs hold.
namespace onnxvet::validate {

// Uniform in `range`, whose ends both count for integers. The same seed and name give the same values everywhere.
ir::Tensor random_tensor(ir::DType dtype, const ir::Ints& dims, Range range, uint64_t seed, std::string_view name);

// Which of the values that an input may have are drawn.
enum class Style : uint8_t {
  Noise,     // floats of either sign, integers up to a few hundred, masks with holes
  Lifelike,  // images with strokes on a plain ground, integers and positions in the thousands, masks padded on the
             // right
  Signed,    // like Noise, with integers of either sign, and masks padded on the left
  // For a model that refuses those, or shows nothing with them:
  Plain,     // like Noise, with integers that are 0 or 1
  Positive,  // logarithms and roots want them
  Large,     // floats up to 16
  Pixels,    // floats from 0 to 255
};

struct Draw {
  uint64_t seed = 0;
  Style style = Style::Plain;
  int64_t sequence_length = 1;
  int64_t past_length = 0;
  bool right_padded = false;  // masks are, whatever the style
  bool has_empty_input = false;
};
ir::Tensor draw_input(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw);

}  // namespace onnxvet::validate
