#include "commands/check/join.h"

#include <algorithm>

#include "commands/check/observe.h"
#include "commands/check/predict.h"
#include "commands/common/findings.h"
#include "commands/reduce/symptom.h"
#include "ir/infer/inference.h"
#include "support/text.h"
#include "target/constraint.h"

namespace onnxvet::commands {
namespace {

constexpr std::string_view kCpuFailure = "cpu-failure";

// A backend knows a node by its own name, and may put that of a function in front.
bool is_same_node(const Finding& predicted, const Finding& seen) {
  if (seen.node.empty() || predicted.node.empty()) return true;  // a crash or a refusal at load names none
  const std::string leaf = predicted.node.substr(predicted.node.rfind('/') + 1);
  return predicted.node.ends_with(seen.node) || (predicted.op == seen.op && seen.node.find(leaf) != std::string::npos);
}

// What a run shows is evidence for the Error that foretold it, or else a finding of its own.
void merge(Finding seen, std::vector<Finding>& findings) {
  const auto predicted = std::ranges::find_if(findings, [&](const Finding& earlier) {
    const bool is_from_run = earlier.id.starts_with("gpu-") || earlier.id == kCpuFailure;
    return is_error(earlier) && !is_from_run && is_same_node(earlier, seen);
  });
  if (predicted == findings.end()) return findings.push_back(std::move(seen));
  if (!predicted->fault) predicted->fault = seen.fault;
  const char* device = seen.id.starts_with("gpu-") ? "GPU" : "CPU";
  predicted->evidence +=
      text("{}reproduced on this {}: {}", predicted->evidence.empty() ? "" : "; ", device, seen.cause);
}

// Whether the node takes indices, sizes or scales straight from the caller.
bool reads_parameters_from_input(const ir::Model& model, const std::string& label) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    const bool is_integer = input->declared && ir::is_integer(input->declared->dtype);
    for (const auto& [reader, index] : input->uses()) {
      if (index > 0 && reader->label() == label && (is_integer || reader->is("Resize"))) return true;
    }
  }
  return false;
}

// Why it says nothing against the model that the reference ran none of the inputs.
std::optional<std::string> excuse_for(const Observation& observation, const ir::Model& model, Target target) {
  if (!observation.cases.empty() || observation.refused.empty()) return std::nullopt;
  const auto& [inputs, failure] = observation.refused.front();
  if (failure.kind == runtime::Failure::Kind::Crashed && target != Target::OrtCpu) {
    return "the CPU provider crashed, which says nothing of the CUDA provider";
  }
  if (!inputs.from_user && reads_parameters_from_input(model, failure.node)) {
    return "the generated values may be at fault; give real inputs with --test-data";
  }
  return std::nullopt;
}

void make_notes_of(std::string_view id, const std::string& why, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.id != id) continue;
    finding.severity = Finding::Severity::Note;
    finding.cause += text(" ({})", why);
  }
}

// A backend tells neither a node's path nor its shapes, nor what to do.
void complete(Finding& seen, const ir::Model& inferred, bool runs_at_other_sizes) {
  if (const ir::Node* node = find_suspect(inferred, seen)) {
    Finding placed = finding_at(*node, seen.id, seen.cause);
    if (seen.shapes.empty()) seen.shapes = std::move(placed.shapes);
    if (seen.sketch.empty()) seen.sketch = std::move(placed.sketch);
    seen.node = std::move(placed.node);
  }
  if (!seen.fix.empty()) return;
  seen.fix = seen.id == kCpuFailure && runs_at_other_sizes
                 ? "The model runs with other inputs. If it is meant to take these, the exporter has probably fixed a "
                   "size that is declared dynamic: export it again, with an example whose dynamic axes are all over 1."
                 : "`onnxvet reduce` cuts the model to the nodes that show this, for a bug report.";
}

void complete_all(Observation& observation, const ir::Model& model) {
  if (observation.findings.empty()) return;
  const ir::Model flat = inlined_copy(model);
  ir::Inference(flat).infer_model();
  for (Finding& seen : observation.findings) complete(seen, flat, !observation.cases.empty());
}

// The Note that foretold what a run on the GPU showed at some sizes.
Finding* note_for(const Finding& seen, std::vector<Finding>& findings) {
  const auto note = std::ranges::find_if(findings, [&](const Finding& earlier) {
    return !is_error(earlier) && earlier.node == seen.node && target::is_constraint(earlier.id);
  });
  return seen.id.starts_with("gpu-") && note != findings.end() ? &*note : nullptr;
}

// Every dynamic axis but the first gets twice its size, which keeps it a multiple of the model's strides.
Shapes doubled(Shapes sizes, const ir::Model& model) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    if (!input->declared || !input->declared->shape || !sizes.contains(input->name)) continue;
    ir::Ints& dims = sizes.at(input->name);
    for (size_t i = 1; i < std::min(dims.size(), input->declared->shape->size()); ++i) {
      if (!(*input->declared->shape)[i].is_fixed()) dims[i] *= 2;
    }
  }
  return sizes;
}

// For each axis, the largest size that was tried.
Shapes widest(const std::vector<validate::TestCase>& cases) {
  Shapes sizes = cases.front().sizes;
  for (const validate::TestCase& tried : cases) {
    for (auto& [name, dims] : sizes) {
      const ir::Ints& other = tried.sizes.at(name);
      for (size_t i = 0; i < std::min(dims.size(), other.size()); ++i) dims[i] = std::max(dims[i], other[i]);
    }
  }
  return sizes;
}

// A condition is an error only at sizes that the user gave. Where generated sizes met one, its Note gets the evidence,
// and the verdict comes from larger sizes.
void look_past_notes(Observation& observation, const ir::Model& model, CheckOptions options,
                     std::vector<Finding>& findings) {
  const auto is_foretold = [&](const Finding& seen) { return note_for(seen, findings) != nullptr; };
  if (observation.findings.empty() || !std::ranges::all_of(observation.findings, is_foretold)) return;
  if (observation.cases.empty() || observation.cases.front().from_user) return;
  options.run.test_shapes = {widest(observation.cases)};
  Observation larger = observe_model(model, options.run, options.target);
  if (!larger.findings.empty()) {
    options.run.test_shapes = {doubled(widest(observation.cases), model)};
    larger = observe_model(model, options.run, options.target);
  }
  if (!larger.findings.empty()) return;
  for (const Finding& seen : observation.findings) {
    note_for(seen, findings)->evidence += text("; reproduced on this GPU: {} ({})", seen.cause, seen.evidence);
  }
  observation = std::move(larger);
}

}  // namespace

CheckResult check_model(const ir::Model& model, CheckOptions options) {
  std::vector<Finding> findings = predict_findings(model, options);
  Observation observation = observe_model(model, options.run, options.target);
  if (!options.run.test_data.empty() || !options.run.test_inputs.empty()) {
    for (const validate::TestCase& given : observation.cases) options.run.test_shapes.push_back(given.sizes);
    findings = predict_findings(model, options);
  }
  const bool runs = !observation.cases.empty();
  if (runs) make_notes_of(kInvalidModel, "ONNX Runtime runs it all the same", findings);
  complete_all(observation, model);
  look_past_notes(observation, model, options, findings);
  for (Finding& seen : observation.findings) merge(std::move(seen), findings);
  if (const std::optional<std::string> excuse = excuse_for(observation, model, options.target)) {
    make_notes_of(kCpuFailure, *excuse, findings);
    observation.verdict = {.status = Verdict::Status::NotChecked, .reason = *excuse};
  }
  put_errors_first(findings);
  return {std::move(findings), std::move(observation.verdict), observation.requirement_met, runs};
}

}  // namespace onnxvet::commands
