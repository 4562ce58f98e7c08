#include "runtime/cuda/kernels/functions.cuh"
#include "runtime/cuda/kernels/recurrence.h"

namespace onnxvet::cuda {
namespace {

// One step in time. A team computes one unit of one sample in one direction.
struct Advance {
  struct Unit {
    int64_t direction, index;
    const float* projected;  // at this unit's first gate
    const float* state;      // the sample's hidden state
  };

  ONNXVET_ANYWHERE float recurrent_part(const Unit& unit, int gate, const float* state, Team team) const {
    const int64_t row = (((unit.direction * static_cast<int>(options.cell)) + gate) * size) + unit.index;
    float total = 0;
#pragma unroll 1
    for (int64_t i = team.lane; i < size; i += team.size) total += weights[(row * size) + i] * state[i];
    return team.sum(total) + (bias ? bias[row] : 0);
  }

  ONNXVET_ANYWHERE float gate_input(const Unit& unit, int gate, Team team) const {
    return unit.projected[gate * size] + recurrent_part(unit, gate, unit.state, team);
  }

  ONNXVET_ANYWHERE float activate(const Unit& unit, int which, float x) const {
    if (options.clip > 0) x = smaller(larger(x, -options.clip), options.clip);
    return evaluate(options.activations[unit.direction][which], x);
  }

  ONNXVET_ANYWHERE float gru(const Unit& unit, int64_t row, Team team) const {
    const float reset = activate(unit, 0, gate_input(unit, 1, team));
    if (resetting) return reset * unit.state[unit.index];
    const float update = activate(unit, 0, gate_input(unit, 0, team));
    const float carried = reset_state ? recurrent_part(unit, 2, reset_state + row - unit.index, team)
                                      : reset * recurrent_part(unit, 2, unit.state, team);
    return ((1 - update) * activate(unit, 1, unit.projected[2 * size] + carried)) + (update * unit.state[unit.index]);
  }

  ONNXVET_ANYWHERE float lstm(const Unit& unit, int64_t row, Team team) const {
    const auto peek = [&](int gate, float cell) {
      return peepholes ? peepholes[(((unit.direction * 3) + gate) * size) + unit.index] * cell : 0;
    };
    const float old_cell = memory[row];
    const float input = activate(unit, 0, gate_input(unit, 0, team) + peek(0, old_cell));
    const float forget = activate(unit, 0, gate_input(unit, 2, team) + peek(2, old_cell));
    const float fresh = activate(unit, 1, gate_input(unit, 3, team));
    const float cell = ((options.input_forget ? 1 - input : forget) * old_cell) + (input * fresh);
    const float output = activate(unit, 0, gate_input(unit, 1, team) + peek(1, cell));
    if (team.lane == 0) next_memory[row] = cell;
    return output * evaluate(options.activations[unit.direction][2], cell);
  }

  ONNXVET_ANYWHERE void operator()(int64_t row, Team team) const {
    const auto [direction_sample, index] = split(row, size);
    const auto [direction, sample] = split(direction_sample, batch);
    const int64_t length = lengths.data ? load<int64_t>(lengths, sample) : steps;
    if (length < 0 || length > steps) return report(fault);
    const int64_t rows = directions * batch * size;
    if (step >= length) {
      if (team.lane > 0) return;
      outputs[(step * rows) + row] = 0;
      next_hidden[row] = length > 0 ? hidden[row] : 0;
      if (memory) next_memory[row] = length > 0 ? memory[row] : 0;
      return;
    }
    const int64_t time = options.reverse || direction == 1 ? length - 1 - step : step;
    const int64_t gates = (((direction * steps) + time) * batch + sample) * static_cast<int>(options.cell) * size;
    const Unit unit{direction, index, projected + gates + index, hidden + row - index};
    const float state = options.cell == Cell::Lstm  ? lstm(unit, row, team)
                        : options.cell == Cell::Gru ? gru(unit, row, team)
                                                    : activate(unit, 0, gate_input(unit, 0, team));
    if (team.lane == 0) outputs[(time * rows) + row] = next_hidden[row] = state;
  }

  CellOptions options;
  const float* projected;
  const float* weights;
  const float* bias;
  const float* peepholes;
  View lengths;
  float* outputs;
  int64_t directions, batch, size, steps;
  Fault fault;

  int64_t step = 0;
  const float* hidden = nullptr;
  const float* memory = nullptr;
  float* next_hidden = nullptr;
  float* next_memory = nullptr;
  // A GRU that resets before it multiplies needs two passes: the first leaves the reset state of all units.
  bool resetting = false;
  const float* reset_state = nullptr;
};

}  // namespace

RecurrenceResult recur(const Recurrence& network, int64_t steps) {
  const Dims& dims = network.hidden.dims();
  RecurrenceResult result{{DType::Float32, joined({steps}, dims)}, network.hidden, network.memory};
  Advance kernel{network.options,
                 network.projected.data<float>(),
                 network.weights.data<float>(),
                 network.bias.data<float>(),
                 network.peepholes.data<float>(),
                 network.lengths.view(),
                 result.outputs.data<float>(),
                 dims[0],
                 dims[1],
                 dims[2],
                 steps,
                 device::fault()};
  const auto advance = [&](bool resetting) {
    Tensor next(DType::Float32, dims);
    kernel.resetting = resetting;
    kernel.next_hidden = next.data<float>();
    for_each_row(Place::Varying, next.count(), dims[2] / 4, kernel);
    return next;
  };
  const bool resets_first = network.options.cell == Cell::Gru && !network.options.linear_before_reset;
  for (; kernel.step < steps; ++kernel.step) {
    const Tensor next_memory = result.memory ? Tensor(DType::Float32, dims) : Tensor();
    kernel.hidden = result.hidden.data<float>();
    kernel.memory = result.memory.data<float>();
    kernel.next_memory = next_memory.data<float>();
    const Tensor reset_state = resets_first ? advance(true) : Tensor();
    kernel.reset_state = reset_state.data<float>();
    result.hidden = advance(false);
    result.memory = next_memory;
  }
  return result;
}

}  // namespace onnxvet::cuda
