#include "runtime/cuda/ops/activation.h"

#include <array>
#include <cctype>
#include <cfloat>

namespace onnxvet::cuda {
namespace {

struct Named {
  std::string_view name;
  Activation defaults;
  int parameters = 0;
};

constexpr std::array<Named, 15> kActivations = {{
    {"", {Op::Identity}},
    {"relu", {Op::Relu}},
    {"tanh", {Op::Tanh}},
    {"sigmoid", {Op::Sigmoid}},
    {"softsign", {Op::Softsign}},
    {"softplus", {Op::Softplus}},
    {"hardswish", {Op::HardSwish}},
    {"leakyrelu", {Op::LeakyRelu, 0.01F}, 1},
    {"thresholdedrelu", {Op::ThresholdedRelu, 1}, 1},
    {"elu", {Op::Elu, 1}, 1},
    {"celu", {Op::Celu, 1}, 1},
    {"affine", {Op::Affine, 1, 0}, 2},
    {"scaledtanh", {Op::ScaledTanh, 1, 1}, 2},
    {"hardsigmoid", {Op::HardSigmoid, 0.2F, 0.5F}, 2},
    {"clip", {Op::Clip, -FLT_MAX, FLT_MAX}, 2},
}};

void take(std::span<const float>& from, float& into) {
  if (from.empty()) return;
  into = from.front();
  from = from.subspan(1);
}

}  // namespace

Activation take_activation(std::string_view name, std::span<const float>& alphas, std::span<const float>& betas) {
  for (const Named& known : kActivations) {
    if (!std::ranges::equal(name, known.name, [](unsigned char a, char b) { return std::tolower(a) == b; })) continue;
    Activation activation = known.defaults;
    if (known.parameters > 0) take(alphas, activation.alpha);
    if (known.parameters > 1) take(betas, activation.beta);
    return activation;
  }
  throw_unsupported("this activation");
}

}  // namespace onnxvet::cuda
