#include "target/ort/conv_rows.h"

#include "ir/ops/operands.h"
#include "support/text.h"
#include "target/ort/conv_geometry.h"

namespace onnxvet::target {

Condition addend_misfits(const Site& site, Condition (*misfit)(const ir::Dim& addend, const ir::Dim& output)) {
  if (!site.node.input(ir::FusedConv::kAddend)) return false;
  const ir::Shape* addend = site.shape(ir::FusedConv::kAddend);
  const std::optional<ir::Shape> output = convolved_shape(site.node);
  if (!addend || !output) return violated_if("the addend's shape, which is not known, differs from the output's");
  Condition wrong = addend->size() != output->size();
  for (size_t i = 0; !wrong.always() && i < output->size(); ++i) wrong = wrong | misfit((*addend)[i], (*output)[i]);
  if (!wrong.always()) return wrong;
  return violated(text("the addend is {}, the convolution's output {}", to_string(*addend), to_string(*output)));
}

}  // namespace onnxvet::target
