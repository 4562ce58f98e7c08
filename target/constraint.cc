#include "target/constraint.h"

#include <algorithm>

#include "support/text.h"
#include "target/guard.h"
#include "target/ort_cuda/rows/rows.h"
#include "target/site_placement.h"

namespace onnxvet::target {
namespace {

bool applies(const Constraint& row, const Stack& stack) {
  if (!row.ort.contains(stack.ort) || !row.cudnn.contains(stack.cudnn)) return false;
  // The CUDA provider hands some nodes to the CPU provider, so it needs that one's rows too.
  return stack.provider == Provider::Cuda || row.where != Constraint::Where::Cuda;
}

}  // namespace

const std::vector<Constraint>& all_constraints() {
  static const std::vector<Constraint> rows = [] {
    std::vector<Constraint> all;
    add_convolution_rows(all);
    add_normalization_rows(all);
    add_arithmetic_rows(all);
    add_tensor_rows(all);
    add_rank_rows(all);
    add_quantization_rows(all);
    add_attention_rows(all);
    add_resize_rows(all);
    add_sequence_rows(all);
    add_old_version_rows(all);
    return all;
  }();
  return rows;
}

bool is_constraint(std::string_view id) {
  return std::ranges::any_of(all_constraints(), [&](const Constraint& row) { return row.id == id; });
}

std::string evidence_for(const Constraint& constraint, const Stack& stack) {
  if (constraint.where == Constraint::Where::Both) {
    return text("ONNX's specification; measured on the CPU provider of ONNX Runtime {}", to_string(kMeasuredCpuOrt));
  }
  if (constraint.source.empty()) {
    const bool on_cpu = constraint.where == Constraint::Where::Cpu;
    const Version release = on_cpu ? kMeasuredCpuOrt : kMeasuredOrt;
    std::string measured = "measured on ONNX Runtime " + to_string(release);
    if (!on_cpu) measured += " with cuDNN " + to_string(kMeasuredCudnn);
    return stack.ort == release ? measured : text("{}; not run on {}", measured, to_string(stack.ort));
  }
  std::vector<std::string> versions;
  if (const std::string ort = to_string(constraint.ort); !ort.empty()) versions.push_back("ONNX Runtime " + ort);
  if (const std::string cudnn = to_string(constraint.cudnn); !cudnn.empty()) versions.push_back("cuDNN " + cudnn);
  return text("{}; not run, read in {}", join(versions, ", "), constraint.source);
}

ConstraintTable::ConstraintTable(const Stack& stack) : stack_(stack) {
  for (const Constraint& row : all_constraints()) {
    if (!applies(row, stack)) continue;
    for (const std::string& op : split(row.operators, ' ')) by_operator_[op].push_back(&row);
  }
}

std::vector<Hazard> ConstraintTable::hazards(const ir::Model& model, const ir::Node& node,
                                             const ir::Value* result) const {
  const auto rows = by_operator_.find(node.qualified_op());
  if (rows == by_operator_.end()) return {};
  const Site site{node, stack_, model.opset(), result ? result : node.output()};
  const bool on_gpu = stack_.provider == Provider::Cuda && !why_on_cpu(site);
  const auto elsewhere = on_gpu ? Constraint::Where::Cpu : Constraint::Where::Cuda;
  std::vector<Hazard> found;
  for (const Constraint* row : rows->second) {
    if (row->where == elsewhere) continue;
    Condition broken = row->broken(site);
    if (!broken.never() && !is_guarded_against(node, broken)) found.push_back({row, std::move(broken)});
  }
  return found;
}

}  // namespace onnxvet::target
