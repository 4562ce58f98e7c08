#include "validate/noise/disturb.h"

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "validate/noise/inexact.h"
#include "validate/prepare/inserter.h"
#include "validate/prepare/open_choices.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {
namespace {

using ir::DType;
using ir::Trait;

constexpr double kGpuFactor = 4;
// So that zeros tie no longer.
constexpr double kHair = 1e-30;

// Relative sizes, for a value and for a tie.
struct Sizes {
  double value;
  double tie;
};

// Sums make float32 err by several units in the last place. The narrow types sum in float32, and are rounded once.
Sizes sizes_for(DType dtype, bool on_gpu) {
  if (dtype == DType::Float16) return {0x1p-10, 0x1p-7};
  if (dtype == DType::BFloat16) return {0x1p-7, 0x1p-5};
  const double unit = (dtype == DType::Float64 ? 0x1p-52 : 0x1p-23) * (on_gpu ? kGpuFactor : 1);
  return {4 * unit, 64 * unit};
}

bool rounds_its_result(const ir::Node& node) {
  if (node.is("Cast"))
    return node.input(0) && ir::size_of(node.output()->dtype()) < ir::size_of(node.input(0)->dtype());
  return node.subgraphs().empty() && !ir::has_trait(node, Trait::MovesData) &&
         !ir::has_trait(node, Trait::RoundsNothing) &&
         !ir::is_any(node, "Clip|GlobalMaxPool|Hardmax|Max|MaxPool|Min|ReduceMax|ReduceMin|Relu|TopK");
}

bool ranks(const ir::Node& node) {
  return ir::is_any(node, "ArgMax|ArgMin|Hardmax|NonMaxSuppression|TopK") || (node.is("MaxPool") && node.output(1));
}

bool has_threshold(const ir::Node& node) { return ir::is_any(node, "Greater|GreaterOrEqual|Less|LessOrEqual"); }

bool rounds_to_whole(const ir::Node& node) {
  return ir::is_any(node,
                    "Ceil|DynamicQuantizeLinear|Floor|QuantizeLinear|Round|com.microsoft.DynamicQuantizeMatMul|com."
                    "microsoft.QuantizeLinear") ||
         (node.is("Cast") && ir::is_integer(static_cast<DType>(node.int_or("to", 0))));
}

bool is_integer_kernel(const ir::Node& node) { return node.op.starts_with("QLinear"); }

class Disturber {
 public:
  Disturber(const ir::Model& model, const Disturbance& disturbance, int trial)
      : model_(inferred_copy(model)), disturbance_(disturbance), trial_(trial), inexact_(find_inexact_values(model_)) {}

  bool makes_decisions() const {
    return !random_nodes(model_).empty() || std::ranges::any_of(all_nodes(model_), [&](const ir::Node* node) {
      return !deciding_operands(*node).empty();
    });
  }

  ir::Model disturb() && {
    if (disturbance_.across_backends) {
      for (ir::Node* node : random_nodes(model_)) set_seed(*node, trial_ + 2);
    }
    std::vector<ir::Value*> rounded;
    std::ranges::copy_if(model_.graph->inputs(), std::back_inserter(rounded),
                         [&](const ir::Value* input) { return can_disturb(input); });
    for (ir::Node* node : all_nodes(model_)) {
      for (ir::Value* output : node->outputs()) {
        if (can_disturb(output) && rounds_its_result(*node)) rounded.push_back(output);
      }
      for (const size_t index : deciding_operands(*node)) widen_ties(*node, index);
    }
    for (ir::Value* value : rounded) {
      const bool is_bounded =
          value->producer() && is_bounded_function(*value->producer()) && value->dtype() == DType::Float32;
      interpose(*value, [&](Inserter& in) {
        return shaken(in, value, sizes_for(value->dtype(), disturbance_.on_gpu).value,
                      is_bounded ? kBoundedFunctionError : 0);
      });
    }
    return std::move(model_);
  }

 private:
  static bool is_float_tensor(const ir::Value* value) {
    return value && value->facts.kind == ir::Kind::Tensor && ir::is_float(value->dtype());
  }
  bool can_disturb(const ir::Value* value) const { return is_float_tensor(value) && inexact_.contains(value); }

  std::vector<size_t> deciding_operands(const ir::Node& node) const {
    // An integer kernel rounds inside, and all that can be disturbed is its input's scale.
    if (is_integer_kernel(node) && is_float_tensor(node.input(1))) return {1};
    std::vector<size_t> inexact;
    for (size_t i = 0; i < std::min<size_t>(node.inputs().size(), 2); ++i) {
      if (can_disturb(node.input(i))) inexact.push_back(i);
    }
    if (ranks(node)) return inexact;
    // Two computed operands may be equal by construction, as x and max(x) are.
    if (has_threshold(node) && inexact.size() == 1) return inexact;
    return rounds_to_whole(node) && can_disturb(node.input(0)) ? std::vector<size_t>{0} : std::vector<size_t>{};
  }

  void widen_ties(ir::Node& node, size_t index) {
    ir::Value* operand = node.input(index);
    const double size = std::max(sizes_for(operand->dtype(), disturbance_.on_gpu).tie,
                                 sizes_for(disturbance_.coarsest, disturbance_.on_gpu).tie);
    Inserter in(node.graph(), &node);
    node.set_input(index, shaken(in, operand, size, ranks(node) ? kHair : 0));
  }

  // value * (1 ± relative * r) ± absolute * r, where r is uniform between -1 and 1. Infinities stay as they are.
  ir::Value* shaken(Inserter& in, ir::Value* value, double relative, double absolute) {
    const DType dtype = value->dtype();
    const DType wide = dtype == DType::Float64 ? dtype : DType::Float32;
    const auto scalar = [&](double number) { return in.constant(ir::Tensor::scalar(wide, number)); };
    const double sign = trial_ % 2 == 0 ? 1 : -1;
    ir::Value* x = dtype == wide ? value : in.cast(value, wide);
    ir::Value* r = add_uniform_like(in, x, wide, (++count_ * 32) + (trial_ / 2), model_.opset());
    x = in.add("Mul", {x, in.add("Add", {in.add("Mul", {r, scalar(sign * relative)}), scalar(1)})});
    if (absolute > 0) x = in.add("Add", {x, in.add("Mul", {r, scalar(sign * absolute)})});
    return dtype == wide ? x : in.cast(x, dtype);
  }

  ir::Model model_;
  Disturbance disturbance_;
  int trial_;
  std::unordered_set<const ir::Value*> inexact_;
  int count_ = 0;
};

}  // namespace

bool can_jump(const ir::Model& model) { return Disturber(model, {}, 0).makes_decisions(); }

ir::Model disturbed(const ir::Model& model, const Disturbance& disturbance, int trial) {
  return Disturber(model, disturbance, trial).disturb();
}

}  // namespace onnxvet::validate
