#include "commands/common/loading.h"

#include <algorithm>

#include "support/text.h"
#include "target/ort/releases.h"

namespace onnxvet::commands {
namespace {

using target::TooNew;

// "ONNX Runtime 1.23 or later", or nothing.
std::optional<std::string> first_release_with(const TooNew& number) {
  for (const target::Release& release : target::known_releases()) {
    const int64_t opset = number.domain.empty() ? release.opset : release.ml_opset;
    if ((number.kind == TooNew::Kind::IrVersion ? release.ir_version : opset) >= number.found)
      return text("ONNX Runtime {} or later", to_string(release.version));
  }
  return std::nullopt;
}

Problem problem_for(const TooNew& number, const target::Spec& target) {
  const bool is_opset = number.kind == TooNew::Kind::Opset;
  const std::string what = is_opset ? number.domain + (number.domain.empty() ? "opset" : " opset") : "IR version";
  std::string fix = "Lower the IR version, which --repair does if the model holds no newer element type";
  if (is_opset && number.domain.empty()) fix = text("Convert the model (optimize --opset {})", number.highest);
  if (is_opset && !number.domain.empty()) fix = text("Export the model for {} {}", what, number.highest);
  if (const std::optional<std::string> release = first_release_with(number)) fix += ", or use " + *release;
  return {.kind = is_opset ? Problem::Kind::OpsetTooNew : Problem::Kind::IrVersionTooNew,
          .place = {number.domain, number.domain, ""},
          .cause = text("ONNX Runtime {} does not load it: the model has {} {}, and the release takes up to {}.",
                        to_string(target.stack.ort), what, number.found, number.highest),
          .fix = fix + ".",
          .evidence = text("measured on ONNX Runtime {}", to_string(target::release_for(target.stack.ort).version))};
}

}  // namespace

Problems find_load_errors(const ir::Model& model, const target::Spec& target) {
  Problems problems;
  for (const TooNew& number : target.too_new(model)) problems.push_back(problem_for(number, target));
  // The tables cannot show that a later release still lacks a kernel.
  if (target.stack.ort > target::newest_release()) return problems;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const target::Support support = target.support(model, node);
    if (support.kind != target::Support::Kind::Missing) return;
    problems.push_back(
        {.kind = Problem::Kind::NoKernel,
         .place = place_of(node),
         .cause = text("ONNX Runtime {} does not load it with the {} provider: {}.", to_string(target.stack.ort),
                       target.provider, support.reason),
         .fix = target.way_to_a_kernel(model, node).value_or("Export the model without this operator or type."),
         .evidence = target.placement_evidence});
  });
  return problems;
}

}  // namespace onnxvet::commands
