#include "ir/ops/channels_last.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/kernels/window.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

float epsilon_of(const Call& call) { return call.float_or("epsilon", 1e-5F); }

// Gives the running mean and variance, and returns those of the batch.
std::pair<Tensor, Tensor> train_statistics(const Call& call, const Tensor& x) {
  const Dims axes = joined({0}, counting(2, x.rank()));
  const Tensor average = mean(x, axes);
  const Tensor variance = mean(apply(Op::Square, apply(Op::Sub, x, average)), axes);
  const float momentum = call.float_or("momentum", 0.9F);
  const auto blend = [&](const Tensor& running, const Tensor& fresh) {
    const Tensor sum = plus(scaled(widen(running), momentum), scaled(fresh.reshaped(running.dims()), 1 - momentum));
    return cast(sum, running.dtype());
  };
  call.give(1, blend(call.input(3), average));
  call.give(2, blend(call.input(4), variance));
  return {average, variance};
}

void batch_normalization(const Call& call) {
  support_only(call.opset() >= 14 || call.output_count() == 1, "the training outputs of an old opset");
  const Tensor x = widen(call.input(0));
  Dims dims = x.rank() > 1 ? along_axis(x.dim(1), 1, x.rank()) : Dims{1};
  if (!call.flag("spatial", true)) dims = part(x.dims(), 1);
  const auto parameter = [&](size_t index) { return call.input(index).reshaped(dims); };
  const auto [average, variance] =
      call.flag("training_mode") ? train_statistics(call, x) : std::pair(parameter(3), parameter(4));
  const Tensor deviation = apply(Op::Sqrt, plus(cast(variance, x.dtype()), Tensor::real(epsilon_of(call))));
  const Tensor factor = apply(Op::Div, cast(parameter(1), x.dtype()), deviation);
  call.give(cast(plus(apply(Op::Mul, apply(Op::Sub, x, average), factor), parameter(2)), call.input(0).dtype()));
}

void normalize_groups(const Call& call, int64_t groups) {
  const Tensor& x = call.input(0);
  if (x.count() == 0) return call.give(x);
  require(groups > 0 && x.dim(1) % groups == 0, "the groups do not divide the channels");
  const int64_t members = x.dim(1) / groups;
  // Before opset 21, GroupNormalization has one scale and bias for each group.
  const Dims parameter_dims = {groups, call.opset() < 21 ? 1 : members, 1};
  const Normalization how{.axis = 2,
                          .epsilon = epsilon_of(call),
                          .scale = call.input(1).reshaped(parameter_dims),
                          .bias = call.input(2).reshaped(parameter_dims)};
  call.give(normalize(x.reshaped({x.dim(0), groups, members, product(x.dims(), 2)}), how).values.reshaped(x.dims()));
}

void normalize_groups_channels_last(const Call& call) {
  using Norm = ir::OrtGroupNorm;
  const Tensor& x = call.input(Norm::kInput);
  support_only(call.flag("channels_last", true), "channels first");
  const int64_t groups = call.int_or("groups", 0);
  require(x.rank() == 4 && groups > 0 && x.dim(3) % groups == 0, "the groups do not divide the channels of an image");
  Tensor skip = call.optional(Norm::kSkip);
  if (skip && skip.rank() == 2) skip = skip.reshaped({skip.dim(0), 1, 1, skip.dim(1)});
  const Tensor sum = plus(plus(widen(x), call.optional(Norm::kAddend)), skip);
  if (call.wants(Norm::Out::kSum)) call.give(Norm::Out::kSum, cast(sum, x.dtype()));
  if (x.count() == 0) return call.give(x);
  const Tensor image = transpose(sum, ir::kToChannelsFirst);
  const Dims parameter_dims = {groups, x.dim(3) / groups, 1};
  const Normalization how{.axis = 2,
                          .epsilon = epsilon_of(call),
                          .scale = call.input(Norm::kGain).reshaped(parameter_dims),
                          .bias = call.input(Norm::kBias).reshaped(parameter_dims)};
  const Tensor grouped = image.reshaped({x.dim(0), groups, x.dim(3) / groups, x.dim(1) * x.dim(2)});
  const Tensor y = transpose(normalize(grouped, how).values.reshaped(image.dims()), ir::kToChannelsLast);
  call.give(cast(call.flag("activation") ? apply({Op::Swish, 1}, y) : y, x.dtype()));
}

void layer_normalization(const Call& call) {
  const Normalized result = normalize(
      call.input(0),
      {.axis = call.int_or("axis", -1), .epsilon = epsilon_of(call), .scale = call.input(1), .bias = call.optional(2)});
  const DType stash = call.dtype_or("stash_type", DType::Float32);
  call.give(result.values);
  call.give(1, cast(result.mean, stash));
  call.give(2, cast(result.inverse_deviation, stash));
}

void rms_normalization(const Call& call) {
  const Normalized result = normalize(
      call.input(0),
      {.axis = call.int_or("axis", -1), .epsilon = epsilon_of(call), .centered = false, .scale = call.input(1)});
  call.give(cast(result.values, call.input(1).dtype()));
  call.give(1, result.inverse_deviation);
}

template <bool kCentered>
void skip_normalization(const Call& call) {
  const DType dtype = call.input(0).dtype();
  const Tensor sum = plus(plus(widen(call.input(0)), call.input(1)), call.optional(kCentered ? 4 : 3));
  const Normalized result = normalize(sum, {.epsilon = call.float_or("epsilon", 1e-12F),
                                            .centered = kCentered,
                                            .scale = call.input(2),
                                            .bias = kCentered ? call.optional(3) : Tensor()});
  call.give(cast(result.values, dtype));
  call.give(1, result.mean);
  call.give(2, result.inverse_deviation);
  if (call.wants(3)) call.give(3, cast(sum, dtype));
}

void lp_normalization(const Call& call) {
  const Tensor x = widen(call.input(0));
  const bool euclidean = call.int_or("p", 2) == 2;
  const Tensor sums = reduce(Op::Add, apply(euclidean ? Op::Square : Op::Abs, x), {call.int_or("axis", -1)});
  const Tensor norms = euclidean ? apply(Op::Sqrt, sums) : sums;
  const Tensor divisors = where(apply(Op::Not, norms), Tensor::real(1, norms.dtype()), norms);
  call.give(cast(apply(Op::Div, x, divisors), call.input(0).dtype()));
}

void mean_variance_normalization(const Call& call) {
  support_only(call.opset() >= 9, "the attributes of opset 1");
  const Tensor x = widen(call.input(0));
  const Dims listed = call.ints_or("axes", {0, 2, 3});
  const Dims axes = listed.empty() ? counting(0, x.rank()) : listed;
  const Tensor epsilon = Tensor::real(call.float_or("epsilon", 1e-9F));
  const Tensor centered = apply(Op::Sub, x, mean(x, axes));
  const Tensor deviation = apply(Op::Sqrt, mean(apply(Op::Square, centered), axes));
  call.give(cast(apply(Op::Div, centered, plus(deviation, epsilon)), call.input(0).dtype()));
}

// The sum over neighbouring channels is a pool along that axis.
void local_response_normalization(const Call& call) {
  const Tensor x = widen(call.input(0));
  const int64_t size = call.int_or("size", 0);
  require(size > 0, "size must be positive");
  const Dims plane = {x.dim(1), product(x.dims(), 2)};
  const Window window = {plane, plane, {size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0}, {size / 2, 0}};
  const Tensor squares = apply(Op::Square, x).reshaped(joined({x.dim(0), 1}, plane));
  const Tensor sums = pool(Pooling::Sum, squares, window).values.reshaped(x.dims());
  const Tensor base =
      apply({Op::Affine, call.float_or("alpha", 1e-4F) / static_cast<float>(size), call.float_or("bias", 1)}, sums);
  const Tensor divisor = apply(Op::Pow, base, Tensor::real(call.float_or("beta", 0.75F)));
  call.give(cast(apply(Op::Div, x, divisor), call.input(0).dtype()));
}

// Before opset 13, these operators flatten the axes from `axis` on.
std::pair<Tensor, int64_t> rows_of(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = resolve_axis(call.int_or("axis", call.opset() < 13 ? 1 : -1), x.rank());
  if (call.opset() >= 13) return {x, axis};
  return {x.reshaped({product(x.dims(), 0, axis), product(x.dims(), axis)}), 1};
}

template <SoftmaxForm kForm>
void softmax_rows(const Call& call) {
  const auto [x, axis] = rows_of(call);
  call.give(softmax(x, axis, kForm).reshaped(call.input(0).dims()));
}

void hardmax(const Call& call) {
  const auto [x, axis] = rows_of(call);
  if (x.count() == 0) return call.give(call.input(0));
  const Tensor positions = iota(along_axis(x.dim(axis), axis, x.rank()));
  const Tensor is_first_maximum = apply(Op::Equal, arg_extreme(Op::Max, x, axis, false), positions);
  call.give(cast(is_first_maximum, x.dtype()).reshaped(call.input(0).dims()));
}

// Each row of the bias serves a run of neighbouring rows, or else the bias as a whole repeats.
void bias_softmax(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& bias = call.input(1);
  if (x.count() == 0) return call.give(x);
  const int64_t length = product(x.dims(), resolve_axis(call.int_or("axis", 1), x.rank()));
  require(bias.count() > 0 && bias.count() % length == 0 && x.count() % bias.count() == 0,
          "the bias does not fit the input");
  const int64_t rows = bias.count() / length;
  const int64_t repeats = x.count() / bias.count();
  const Tensor sums = call.flag("is_inner_broadcast")
                          ? plus(x.reshaped({rows, repeats, length}), bias.reshaped({rows, 1, length}))
                          : plus(x.reshaped({repeats, rows, length}), bias.reshaped({rows, length}));
  call.give(softmax(sums, -1).reshaped(x.dims()));
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization, "the training outputs before opset 14"},
      {"GroupNormalization", [](const Call& call) { normalize_groups(call, call.int_or("num_groups", 0)); }},
      {"Hardmax", hardmax},
      {"InstanceNormalization", [](const Call& call) { normalize_groups(call, call.input(0).dim(1)); }},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", softmax_rows<SoftmaxForm::Logarithm>},
      {"LpNormalization", lp_normalization},
      {"LRN", local_response_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization, "before opset 9"},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization},
      {"Softmax", softmax_rows<SoftmaxForm::Plain>},
      {"com.microsoft.BiasSoftmax", bias_softmax},
      {"com.microsoft.GroupNorm", normalize_groups_channels_last, "channels first"},
      {"com.microsoft.SkipGroupNorm", normalize_groups_channels_last, "channels first"},
      {"com.microsoft.SkipLayerNormalization", skip_normalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization<false>},
  };
}

}  // namespace onnxvet::cuda
