#include "runtime/cuda/kernels/formula.h"
#include "runtime/cuda/kernels/functions.cuh"

namespace onnxvet::cuda {
namespace {

struct Operand {
  View values;
  Indexer index;
};

struct Instruction {
  Activation function;
  bool swapped;
  Operand operand;
};

template <class T>
struct Interpreter {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    T value = load<T>(first.values, first.index(position));
#pragma unroll 1
    for (int i = 0; i < length; ++i) {
      const Instruction& step = program[i];
      const Operand& operand = step.operand;
      const T other = operand.values.data ? load<T>(operand.values, operand.index(position)) : T(step.function.alpha);
      const T a = step.swapped ? other : value;
      const T b = step.swapped ? value : other;
      if constexpr (std::is_integral_v<T>) {
        value = evaluate_integer(step.function.op, a, b, is_uint64);
      } else {
        value = evaluate(step.function, a, b);
      }
    }
    store(result, position, value);
  }

  View result;
  Operand first;
  int length;
  bool is_uint64;
  Instruction program[std::is_same_v<T, float> ? Formula::kMaxLinks : 1];
};

Operand bind(const Tensor& x, const Tensor& result) {
  if (!x) return {};
  return {x.view(result.place()), Indexer::broadcasting(x.dims(), result.dims())};
}

}  // namespace

void Formula::compute(const Tensor& into) const {
  with_compute_type(arithmetic, [&](auto zero) {
    Interpreter<decltype(zero)> kernel{into.view(into.place()), bind(first, into), 0, arithmetic == DType::UInt64};
    for (const Link& link : links) {
      kernel.program[kernel.length++] = {link.function, link.swapped, bind(link.operand, into)};
    }
    for_each(into.place(), into.count(), kernel);
  });
}

}  // namespace onnxvet::cuda
