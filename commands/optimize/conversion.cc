#include "commands/optimize/conversion.h"

#include "commands/check/predict.h"
#include "commands/common/hazards.h"
#include "commands/common/loading.h"
#include "commands/optimize/precision/options.h"
#include "ir/infer/inference.h"
#include "support/error.h"
#include "target/ort/releases.h"

namespace onnxvet::commands {

ConversionCheck::ConversionCheck(const ir::Model& original, const target::Spec& target, const OptimizeOptions& options)
    : target_(target) {
  if (!options.constraints || (!options.opset && !options.fp16)) return;
  flags_ = options.opset ? text("--opset {}", *options.opset) : "";
  if (options.fp16) flags_ += text("{}{}", options.opset ? " " : "", precision_flag(options));
  const ir::Model flat = inlined_copy(original);
  ir::Inference(flat).infer_model();
  original_loads_ = find_load_errors(flat, target).empty();
  ir::for_each_node(*flat.graph,
                    [&](const ir::Node& node) { support_[node.label()] = target.support(flat, node).kind; });
}

Problems ConversionCheck::judge(const ir::Model& result) const {
  if (flags_.empty()) return {};
  Problems notes;
  // A portable model in an opset that no release loads is meant for another runtime.
  const bool for_another_runtime = target_.portable && result.opset() > target::known_releases().back().opset;
  for (Problem& error : find_load_errors(result, target_)) {
    if (original_loads_ && !for_another_runtime) {
      fail(
          "nothing was written, because the result of {} would not load, and the original does. {}{} {} "
          "(--no-constraints writes it all the same)",
          flags_, error.place.op.empty() ? "" : text("At {}: ", printable(error.place.path)), error.cause, error.fix);
    }
    if (for_another_runtime) error.severity = Finding::Severity::Note;
    notes.push_back(std::move(error));
  }
  for (Problem& note : find_nodes_without_kernel(result, target_)) {
    const auto before = support_.find(note.place.origin);
    if (before != support_.end() && before->second != target::Support::Kind::Kernel) continue;
    note.cause = text("After {}: {}", flags_, note.cause);
    notes.push_back(std::move(note));
  }
  return notes;
}

}  // namespace onnxvet::commands
