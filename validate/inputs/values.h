#pragma once

#include <optional>

#include "ir/graph.h"
#include "onnxvet/options.h"

// What generated inputs hold.
namespace onnxvet::validate {

// Uniform in `range`, whose ends both count for integers. The same seed and name give the same values everywhere.
ir::Tensor random_tensor(ir::DType dtype, const ir::Ints& dims, Range range, uint64_t seed, std::string_view name);

// What a graph input is for, as far as its name, type and readers tell.
struct Purpose {
  enum class Kind : uint8_t {
    Data,
    Index,    // into a table of `rows` rows
    Mask,     // 0 and 1
    Length,   // of the sequences in another input
    Setting,  // a few floats beside the real data, such as a speed or a scale
  };
  Kind kind = Kind::Data;
  int64_t rows = 0;
};
Purpose purpose_of(const ir::Value& input);

enum class Signs : uint8_t { Mixed, Positive };

struct Draw {
  uint64_t seed = 0;
  Signs signs = Signs::Mixed;
  int64_t sequence_length = 1;
};
ir::Tensor draw_input(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw);

// Whether `name` has `word` in it, in either case.
bool mentions(std::string_view name, std::string_view word);

}  // namespace onnxvet::validate
