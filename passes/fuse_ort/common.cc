#include "passes/fuse_ort/common.h"

#include "ir/ops/operands.h"
#include "passes/common/builders.h"
#include "passes/common/weights.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {

void add_rule(Rules& rules, std::string name, std::string summary, std::vector<std::string> patterns,
              std::function<Rewrite(const Match&)> rewrite) {
  rules.push_back({.name = std::move(name),
                   .summary = std::move(summary),
                   .phase = Phase::TargetFuse,
                   .patterns = std::move(patterns),
                   .rewrite = std::move(rewrite),
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
}

std::optional<std::string> why_no_kernel(const Match& m) {
  const ir::DType type = m.root().output()->dtype();
  if (type != ir::DType::Float32 && !(type == ir::DType::Float16 && m.target().on_gpu)) {
    return "the type is neither float32 nor, on a GPU, float16";
  }
  if (reads_dequantized(m.root())) return kQuantized;
  return std::nullopt;
}

Rewrite replace_by(const Match& m, const std::string& op, const Inputs& inputs, ir::Attributes attributes) {
  if (auto why = why_no_kernel(m)) return decline(*why);
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add("com.microsoft." + op, inputs, std::move(attributes)));
}

bool is_bias_of(const Value* bias, const Value& x) {
  const ir::Tensor* tensor = bias ? bias->constant() : nullptr;
  return tensor && tensor->rank() == 1 && tensor->count() > 0 && x.rank().value_or(0) > 0 &&
         x.shape()->back() == tensor->count();
}

std::optional<Biased> read_biased(const Match& m, const Value& value) {
  const Node* view = value.produced_by("Reshape");
  const Value* sum = view ? view->input(0) : &value;
  const Node* adder = sum ? sum->producer() : nullptr;
  if (!adder || !value.sole_user() || !sum->sole_user() || reads_dequantized(*adder)) return std::nullopt;
  if (adder->is("Add") && !view) {
    const size_t side = adder->constant_input(1) ? 1 : 0;
    if (!is_bias_of(adder->input(side), *adder->input(1 - side))) return std::nullopt;
    return Biased{adder->input(side), adder, nullptr};
  }
  // The CUDA provider writes a Gemm's bias to the whole output first, which takes longer than an Add.
  const Value* bias = adder->input(ir::Gemm::kAddend);
  const bool is_slow_gemm =
      adder->is("Gemm") && m.target().on_gpu && m.opset() >= 11 && adder->float_or("beta", 1) == 1;
  if (!is_slow_gemm || !is_bias_of(bias, *sum) || !is_bias_of(bias, value)) return std::nullopt;
  return Biased{bias, adder, view};
}

const Value* add_unbiased(Patch& patch, const Biased& biased) {
  const Node& adder = *biased.adder;
  if (adder.is("Add")) return adder.input(adder.input(1) == biased.bias ? 0 : 1);
  const Inputs operands{adder.input(ir::Gemm::kLeft), adder.input(ir::Gemm::kRight)};
  // The provider's own kernels for few rows serve only MatMul.
  const bool is_plain =
      adder.int_or("transA", 0) == 0 && adder.int_or("transB", 0) == 0 && adder.float_or("alpha", 1) == 1;
  const Value* product = is_plain ? patch.add("MatMul", operands) : patch.add_like(adder, operands).output();
  return biased.view ? patch.add_like(*biased.view, inputs_with(*biased.view, 0, product)).output() : product;
}

}  // namespace onnxvet::passes::fuse_ort
