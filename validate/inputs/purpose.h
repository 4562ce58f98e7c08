#pragma once

#include "ir/graph.h"

namespace onnxvet::validate {

// What a graph input is for, as far as its name, type and readers tell.
struct Purpose {
  enum class Kind : uint8_t {
    Data,
    Index,      // into a table of `rows` rows
    Position,   // of a token; likewise below `rows`, if that is not 0
    Count,      // a size, a number of trips or an exponent, which must stay small
    Mask,       // 0 and 1
    Length,     // of the sequences in another input
    Setting,    // a few floats beside the real data, such as a speed or a scale
    TimeStep,   // of a diffusion model
    UsesCache,  // the flag by which a merged decoder is told whether it has a past
  };
  Kind kind = Kind::Data;
  int64_t rows = 0;
};
Purpose purpose_of(const ir::Value& input);

// Whether `name` has `word` in it, in either case.
bool mentions(std::string_view name, std::string_view word);

}  // namespace onnxvet::validate
