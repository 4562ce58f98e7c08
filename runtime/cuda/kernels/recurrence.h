#pragma once

#include "runtime/cuda/kernels/elementwise.h"

namespace onnxvet::cuda {

// The numbers count the gates.
enum class Cell : uint8_t { Rnn = 1, Gru = 3, Lstm = 4 };

struct CellOptions {
  Cell cell = Cell::Rnn;
  bool reverse = false;  // of a single direction; the second of two always runs backward
  bool linear_before_reset = false;
  bool input_forget = false;
  float clip = 0;
  Activation activations[2][3];  // by direction
};

// All but `lengths` are float, laid out as ONNX's inputs are with time first.
struct Recurrence {
  CellOptions options;
  Tensor projected;  // [directions, time * batch, gates * hidden]: the input times W, plus W's bias
  Tensor weights;    // R
  Tensor bias;       // R's; this and the next two may be absent
  Tensor peepholes;
  Tensor lengths;
  Tensor hidden;  // the initial states
  Tensor memory;
};

struct RecurrenceResult {
  Tensor outputs, hidden, memory;
};
RecurrenceResult recur(const Recurrence& network, int64_t steps);

}  // namespace onnxvet::cuda
