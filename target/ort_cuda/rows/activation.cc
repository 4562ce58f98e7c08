// Casts and activations.

#include <algorithm>

#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

using ir::DType;

bool is_float8(DType type) { return type == DType::Float8E4M3FN || type == DType::Float8E5M2; }

Condition casts_float8_directly(const Site& site) {
  const DType from = site.dtype();
  const auto to = static_cast<DType>(site.node.int_or("to", 0));
  if (from == DType::Undefined || from == to || !may_have_elements(site.node.input(0))) return false;
  const auto is_usual_float = [](DType type) { return type == DType::Float32 || type == DType::Float16; };
  return is_float8(from) ? !is_usual_float(to) && to != DType::BFloat16 : is_float8(to) && !is_usual_float(from);
}

// A dynamic axis is not reported: a model's last axis, which is fixed, is even in all but a few.
Condition has_odd_count_of_halves(const Site& site) {
  if (site.dtype() != DType::Float16 || !site.shape(0) || site.node.input(1)) return false;
  if (site.node.is("Gelu") && site.node.string_or("approximate", "none") != "tanh") return false;
  return std::ranges::all_of(*site.shape(0), [](const ir::Dim& size) { return size.number().value_or(0) % 2 == 1; });
}

Condition is_tanh_form_of_scalar(const Site& site) {
  return site.rank() == 0 && site.node.string_or("approximate", "none") == "tanh";
}

}  // namespace

void add_activation_rows(Rows& rows) {
  rows.push_back({"cast-float8", "Cast", casts_float8_directly,
                  "The provider casts to float8 only from float and float16, and back only to those and bfloat16",
                  "only supported for float and float16, must define saturate, or Unimplemented 'to' argument value",
                  "Cast through float."});
  rows.push_back({"gelu-odd-count", "Gelu|com.microsoft.FastGelu", has_odd_count_of_halves,
                  "The float16 kernel of the tanh form works on pairs, and leaves the last of an odd count unwritten",
                  "Wrong values", kInFloat, Constraint::Effect::WrongValues});
  rows.push_back({"gelu-scalar", "Gelu", is_tanh_form_of_scalar, "The kernel of the tanh form takes no scalar",
                  "is expected to have 1 or more dimensions", "Give the scalar an axis around the node."});
}

}  // namespace onnxvet::target
