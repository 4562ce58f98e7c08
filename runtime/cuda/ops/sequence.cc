#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

using Tensors = std::vector<Tensor>;

void sequence_at(const Call& call) {
  const Tensors& items = call.value(0).as_sequence();
  call.give(items[resolve_axis(call.input(1).only_int(), std::ssize(items))]);
}

void sequence_insert(const Call& call) {
  Tensors items = call.value(0).as_sequence();
  int64_t position = call.has(2) ? call.input(2).only_int() : std::ssize(items);
  if (position != std::ssize(items)) position = resolve_axis(position, std::ssize(items));
  items.insert(items.begin() + position, call.input(1));
  call.give(std::move(items));
}

void sequence_erase(const Call& call) {
  Tensors items = call.value(0).as_sequence();
  items.erase(items.begin() + resolve_axis(call.has(1) ? call.input(1).only_int() : -1, std::ssize(items)));
  call.give(std::move(items));
}

void split_to_sequence(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.int_or("axis", 0);
  const bool is_list = call.has(1) && call.input(1).rank() > 0;
  Dims sizes = is_list ? call.input(1).ints() : Dims();
  if (!is_list) {
    const int64_t size = call.has(1) ? call.input(1).only_int() : 1;
    require(size > 0, "the size of a part must be positive");
    for (int64_t left = x.dim(axis); left > 0; left -= size) sizes.push_back(std::min(size, left));
  }
  const bool keeps_axis = call.has(1) || call.flag("keepdims", true);
  Tensors items;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    items.push_back(keeps_axis ? slice(x, axis, start, size) : gather(x, Tensor::integer(start), axis));
    start += size;
  }
  require(start == x.dim(axis), "the sizes do not fit the axis");
  call.give(std::move(items));
}

void concat_from_sequence(const Call& call) {
  const Tensors& items = call.value(0).as_sequence();
  const int64_t axis = call.int_or("axis", 0);
  call.give(call.flag("new_axis") ? stack(items, axis) : concat(items, axis));
}

bool has_element(const Call& call) { return call.has(0) && call.value(0).kind != Value::Kind::None; }

void optional_has_element(const Call& call) { call.give(Tensor::integer(has_element(call) ? 1 : 0, DType::Bool)); }

void optional_get_element(const Call& call) {
  require(has_element(call), "the optional is empty");
  call.give(call.value(0));
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Optional", [](const Call& call) { call.give(call.has(0) ? call.value(0) : Value::none()); }},
      {"OptionalGetElement", optional_get_element},
      {"OptionalHasElement", optional_has_element},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", [](const Call& call) { call.give(call.inputs()); }},
      {"SequenceEmpty", [](const Call& call) { call.give(Tensors()); }},
      {"SequenceErase", sequence_erase},
      {"SequenceInsert", sequence_insert},
      {"SequenceLength", [](const Call& call) { call.give(Tensor::integer(std::ssize(call.value(0).as_sequence()))); }},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace onnxvet::cuda
