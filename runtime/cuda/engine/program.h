#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "ir/model.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {

// Where a value is kept during a run. Each value of each subgraph and of each function call has its own.
using Slot = uint32_t;
inline constexpr Slot kOmitted = 0;

struct Step;

struct Block {
  std::string attribute;  // of a subgraph
  std::vector<Slot> inputs;
  std::vector<const Step*> steps;
  std::vector<Slot> outputs;
  std::vector<ir::Declaration> declared_outputs;
};

struct Step {
  ir::Node node;  // with no edges, and with references to a function's attributes resolved
  int32_t index = 0;
  int64_t opset = 0;
  const Operator* implementation = nullptr;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<Slot> dying;  // nothing reads these after this step
  std::vector<Block> bodies;
};

// A model with its functions expanded and its lifetimes known. It does not refer to the model.
struct Program {
  using ConstantMaker = std::function<Tensor(const ir::Tensor&)>;
  Program(const ir::Model& model, const ConstantMaker& make_constant);

  struct Input {
    std::string name;
    ir::Declaration declared;
    Tensor preset;  // its initializer
  };

  int64_t ir_version;
  std::vector<Input> inputs;
  Block main;
  std::deque<Step> steps;
  std::vector<Tensor> constants;  // by slot; absent for any other value
  std::vector<uint32_t> reads;    // by slot; a read from a subgraph counts as many
};

}  // namespace onnxvet::cuda
