// The CUDA provider has no Fourier transforms. One of a fixed length is a product with a constant matrix.

#include <cmath>
#include <numbers>
#include <numeric>

#include "ir/ops/operands.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

using ir::Ints;

// The matrix then has 8 million elements for a real signal.
constexpr int64_t kLongest = 2048;

struct Transform {
  int64_t length;
  int64_t samples;  // of the signal: what lies beyond `length` is cut off, and what is missing is 0
  int64_t parts;    // of a sample: 1 for a real signal, 2 for a complex one
  bool onesided;
  bool inverse = false;

  int64_t bins() const { return onesided ? (length / 2) + 1 : length; }

  // What one part of one sample adds to one output. The outputs are each bin's real and imaginary part.
  double weight(int64_t output, int64_t part, int64_t sample) const {
    if (sample >= length) return 0;
    const double turns = static_cast<double>(output / 2 * sample % length) / static_cast<double>(length);
    const double angle = (inverse ? 2 : -2) * std::numbers::pi * turns;
    const double factor = output % 2 == part ? std::cos(angle) : (part == 0 ? 1 : -1) * std::sin(angle);
    return inverse ? factor / static_cast<double>(length) : factor;
  }
};

std::optional<int64_t> single_number(const Value* value) {
  const ir::Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->count() == 1 ? std::optional(tensor->int_at(0)) : std::nullopt;
}

std::optional<int64_t> size_of_axis(const Value* value, int64_t axis) {
  return value->rank() > axis ? (*value->shape())[axis].number() : std::nullopt;
}

bool is_usable(std::optional<int64_t> length) { return length > 0 && length <= kLongest; }

// STFT(signal [batch, samples, parts]) = Conv over [batch, parts, samples] with a channel for each output.
Rewrite stft_as_conv(const Match& match) {
  const Node& node = match.root();
  const Value* signal = node.input(ir::Stft::kSignal);
  const Value* window = node.input(ir::Stft::kWindow);
  const std::optional<int64_t> step = single_number(node.input(ir::Stft::kStep));
  const std::optional<int64_t> length = window ? size_of_axis(window, 0) : single_number(node.input(ir::Stft::kLength));
  const std::optional<int64_t> parts = signal->rank() == 2 ? 1 : size_of_axis(signal, 2);
  if (step.value_or(0) <= 0 || !is_usable(length) || (parts != 1 && parts != 2))
    return decline_aloud(text("its step is not fixed, or its frames are not of a fixed length up to {}", kLongest));
  const Transform transform{*length, *length, *parts, node.int_or("onesided", 1) != 0};
  const Ints dims{2 * transform.bins(), *parts, *length};
  const ir::Tensor* taper = window ? window->constant() : nullptr;
  std::vector<double> weights;
  for (int64_t output = 0; output < dims[0]; ++output) {
    for (int64_t part = 0; part < *parts; ++part) {
      for (int64_t i = 0; i < *length; ++i)
        weights.push_back(transform.weight(output, part, i) * (taper ? taper->at(i) : 1));
    }
  }
  Patch patch = match.patch();
  const Value* kernel = patch.constant(ir::Tensor::from_doubles(signal->dtype(), dims, weights));
  if (window && !taper) kernel = patch.add("Mul", {kernel, window});
  const ir::Attributes swap{{"perm", Ints{0, 2, 1}}};
  const Value* channels =
      signal->rank() == 2 ? patch.add_with_axes("Unsqueeze", signal, {1}) : patch.add("Transpose", {signal}, swap);
  const Value* frames =
      patch.add("Transpose", {patch.add("Conv", {channels, kernel}, {{"strides", Ints{*step}}})}, swap);
  return patch.replace(node.output(), patch.add("Reshape", {frames, patch.ints({0, 0, transform.bins(), 2})}));
}

std::optional<int64_t> axis_of_dft(const Node& node, int64_t opset, int64_t rank) {
  std::optional<int64_t> axis = opset < 20 ? node.int_or("axis", 1) : -2;
  if (node.input(ir::Dft::kAxis)) axis = single_number(node.input(ir::Dft::kAxis));
  if (axis && *axis < 0) *axis += rank;
  return axis >= 0 && axis < rank - 1 ? axis : std::nullopt;
}

// DFT(x [..., samples, parts]) = MatMul over the last two axes as one.
Rewrite dft_as_product(const Match& match) {
  const Node& node = match.root();
  const Value* x = node.input(0);
  const int64_t rank = x->rank().value_or(0);
  const std::optional<int64_t> axis = axis_of_dft(node, match.opset(), rank);
  const std::optional<int64_t> samples = axis ? size_of_axis(x, *axis) : std::nullopt;
  const std::optional<int64_t> parts = axis ? size_of_axis(x, rank - 1) : std::nullopt;
  const std::optional<int64_t> length =
      node.input(ir::Dft::kLength) ? single_number(node.input(ir::Dft::kLength)) : samples;
  if (!is_usable(samples) || !is_usable(length) || (parts != 1 && parts != 2))
    return decline_aloud(text("it is not of a fixed length up to {}", kLongest));
  const Transform transform{*length, *samples, *parts, node.int_or("onesided", 0) != 0, node.int_or("inverse", 0) != 0};
  if (transform.onesided && (transform.inverse || parts == 2))
    return decline_aloud("it is one-sided, and not of a real signal");
  const Ints dims{*samples * *parts, 2 * transform.bins()};
  std::vector<double> weights;
  for (int64_t row = 0; row < dims[0]; ++row) {
    for (int64_t output = 0; output < dims[1]; ++output)
      weights.push_back(transform.weight(output, row % *parts, row / *parts));
  }
  Patch patch = match.patch();
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[*axis], order[rank - 2]);
  const auto swapped = [&](const Value* value) {
    return *axis == rank - 2 ? value : patch.add("Transpose", {value}, {{"perm", order}});
  };
  const auto ending_in = [&](const Value* value, const Ints& last) {
    Ints target(rank - 2, 0);
    target.insert(target.end(), last.begin(), last.end());
    return patch.add("Reshape", {value, patch.ints(target)});
  };
  const Value* matrix = patch.constant(ir::Tensor::from_doubles(x->dtype(), dims, weights));
  const Value* product = patch.add("MatMul", {ending_in(swapped(x), {dims[0]}), matrix});
  return patch.replace(node.output(), swapped(ending_in(product, {transform.bins(), 2})));
}

}  // namespace

void add_fourier_repairs(Repairs& repairs) {
  repairs.push_back({"stft-conv",
                     "Write an STFT as a Conv, which runs on the GPU",
                     "STFT",
                     {target::kRunsOnCpu},
                     stft_as_conv,
                     true});
  repairs.push_back({"dft-matmul",
                     "Write a DFT as a MatMul, which runs on the GPU",
                     "DFT",
                     {target::kRunsOnCpu},
                     dft_as_product,
                     true});
}

}  // namespace onnxvet::passes::repair
