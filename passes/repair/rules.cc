#include "passes/repair/rules.h"

#include <algorithm>
#include <numeric>

#include "ir/ops/traits.h"
#include "passes/repair/repair.h"
#include "target/spec.h"

namespace onnxvet::passes {
namespace {

Rewrite only_if_on_gpu(Rewrite rewrite, const Context& context) {
  if (!rewrite.patch()) return rewrite;
  for (const Node& node : rewrite.patch()->draft()) {
    const target::Support support = context.target().support(context.model(), node);
    if (support.kind != target::Support::Kind::Kernel)
      return decline("its equal form has no kernel either: " + support.reason);
  }
  return rewrite;
}

Rule rule_for(const repair::Repair& repair) {
  std::vector<std::string> patterns;
  for (const std::string& op : ir::operators_in(repair.operators)) patterns.push_back(op + "(_, ...)");
  const auto rewrite = [constraints = repair.constraints, fix = repair.rewrite](const Match& match) {
    Context& context = match.context();
    for (const std::string& id : constraints) {
      if (!context.gate().violates(context.model(), match.root(), id)) continue;
      return id == target::kRunsOnCpu ? only_if_on_gpu(fix(match), context) : fix(match);
    }
    return decline("the target takes it as it is");
  };
  return {.name = "repair/" + repair.name,
          .summary = repair.summary,
          .phase = Phase::Repair,
          .patterns = std::move(patterns),
          .rewrite = rewrite,
          .computes = repair.computes};
}

}  // namespace

std::optional<ir::Ints> repair::fixed_sizes(const Value* value) {
  std::optional<ir::Ints> sizes = value && value->shape() ? ir::numbers(*value->shape()) : std::nullopt;
  return sizes && ir::element_count(*sizes).value_or(0) > 0 ? sizes : std::nullopt;
}

bool repair::is_always_empty(const Value* value) {
  return value && value->shape() && std::ranges::count(*value->shape(), ir::Dim(0)) > 0;
}

const Value* repair::add_sizes(Patch& patch, const Value* value, int64_t first, int64_t end) {
  const ir::Shape& shape = *value->shape();
  if (const std::optional<ir::Ints> sizes = ir::numbers({shape.begin() + first, shape.begin() + end})) {
    return patch.ints(*sizes);
  }
  const Value* all = patch.add("Shape", {value});
  if (first == 0 && end == std::ssize(shape)) return all;
  ir::Ints axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return patch.add("Gather", {all, patch.ints(axes)});
}

void add_repair_rules(Rules& rules) {
  repair::Repairs repairs;
  add_convolution_repairs(repairs);
  add_normalization_repairs(repairs);
  add_attention_repairs(repairs);
  add_arithmetic_repairs(repairs);
  add_layout_repairs(repairs);
  add_rank_repairs(repairs);
  add_indexing_repairs(repairs);
  add_quantization_repairs(repairs);
  add_type_repairs(repairs);
  add_fourier_repairs(repairs);
  add_placement_repairs(repairs);
  for (const repair::Repair& repair : repairs) rules.push_back(rule_for(repair));
  rules.push_back(repair::ir_version_repair());
}

}  // namespace onnxvet::passes
