#include "commands/common/problem.h"

#include <algorithm>

#include "report/short_shapes.h"
#include "report/sketch.h"
#include "support/text.h"
#include "target/support.h"

namespace onnxvet::commands {
namespace {

using validate::Symptom;

// "loop/body/gather"
std::string path_of(const ir::Node& node) {
  std::string path = node.label();
  for (const ir::Node* inner = &node; const ir::Node* holder = inner->graph().parent(); inner = holder) {
    for (const ir::Subgraph& subgraph : holder->subgraphs()) {
      if (subgraph.graph.get() == &inner->graph()) path = text("{}/{}/{}", holder->label(), subgraph.attribute, path);
    }
  }
  return path;
}

std::string types_of(const ir::Node& node, std::string (*spell)(const ir::Facts&)) {
  const auto list = [&](std::span<ir::Value* const> values) {
    std::vector<std::string> types;
    for (const ir::Value* value : values) types.push_back(value ? spell(value->facts) : "\"\"");
    return join(types, ", ");
  };
  return text("{} -> {}", list(node.inputs()), list(node.outputs()));
}

std::string id_of(const Symptom& symptom) {
  if (symptom.kind == Symptom::Kind::ProbeFails) return "gpu-probe";
  if (symptom.kind == Symptom::Kind::Differs) return symptom.on_gpu ? "gpu-differs" : "cpu-differs";
  return symptom.on_gpu ? "gpu-failure" : "cpu-failure";
}

std::string run_text(const Symptom& symptom) {
  return text("run on {} with {}", symptom.executor_name, symptom.inputs.shapes);
}

std::string evidence_of(const Problem& problem) {
  if (problem.kind == Problem::Kind::Seen) return run_text(problem.symptoms.front());
  std::vector<std::string> parts;
  if (!problem.evidence.empty()) parts.push_back(problem.evidence);
  for (const Symptom& symptom : problem.symptoms) {
    parts.push_back(text("reproduced on this {}: {}", symptom.on_gpu ? "GPU" : "CPU", describe(symptom)));
    if (!problem.is_error()) parts.back() += text(" ({})", run_text(symptom));  // it shows only at some sizes
  }
  return join(parts, "; ");
}

std::optional<Fault> first_fault(const Problem& problem) {
  for (const Symptom& symptom : problem.symptoms) {
    if (std::optional<Fault> fault = validate::fault_of(symptom.failure)) return fault;
  }
  return std::nullopt;
}

}  // namespace

Place place_of(const ir::Node& node) {
  return {node.label(),
          path_of(node),
          node.op,
          types_of(node, ir::to_string),
          report::sketch_of(node),
          types_of(node, report::short_text)};
}

bool Problem::prevents_loading() const {
  return kind == Kind::IrVersionTooNew || kind == Kind::OpsetTooNew || kind == Kind::NoKernel;
}

std::string Problem::id() const {
  switch (kind) {
    case Kind::InvalidModel:
      return "invalid-model";
    case Kind::ShapeContradiction:
      return "shape-contradiction";
    case Kind::FixedDynamicAxis:
      return "fixed-dynamic-axis";
    case Kind::Hazard:
      return std::string(hazard->constraint->id);
    case Kind::IrVersionTooNew:
      return target::kIrVersionTooNew;
    case Kind::OpsetTooNew:
      return target::kOpsetTooNew;
    case Kind::NoKernel:
      return target::kNoKernel;
    case Kind::CannotBeCopied:
      return "cannot-be-copied";
    case Kind::TensorTooLarge:
      return "tensor-too-large";
    case Kind::HalfOverflow:
      return "float16-overflow";
    case Kind::RunsOnCpu:
      return target::kRunsOnCpu;
    case Kind::Expanded:
      return "expanded-at-load";
    case Kind::HostCopy:
      return "host-copy";
    case Kind::NoCudaGraph:
      return "no-cuda-graph";
    case Kind::DynamicConvolution:
      return "dynamic-convolution";
    case Kind::Seen:
      break;
  }
  return id_of(symptoms.front());
}

void Problem::excuse_as_note(std::string why) {
  severity = Finding::Severity::Note;
  excuse = std::move(why);
}

const ir::Node* node_named_by(const Symptom& symptom, const ir::Model& model) {
  std::vector<const ir::Node*> found;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const bool has_name = !symptom.node().empty() && (node.label() == symptom.node() || node.name == symptom.node());
    if (has_name && node.op == symptom.op()) found.push_back(&node);
  });
  return found.size() == 1 ? found.front() : nullptr;
}

const ir::Node* node_at(const Place& place, const ir::Model& model) {
  const ir::Node* found = nullptr;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (!found && node.op == place.op && node.label() == place.origin && path_of(node) == place.path) found = &node;
  });
  return found;
}

Problem problem_seen(Symptom symptom, const ir::Node* node) {
  Problem problem{.kind = Problem::Kind::Seen,
                  .place = {symptom.node(), symptom.node(), symptom.op()},
                  .cause = describe(symptom),
                  .fix = "`onnxvet reduce` cuts the model to the nodes that show this, for a bug report."};
  problem.is_located = node != nullptr;
  if (node) problem.place = place_of(*node);
  if (symptom.divergence) problem.place.shapes = problem.place.short_shapes = symptom.divergence->shapes;
  problem.symptoms.push_back(std::move(symptom));
  return problem;
}

bool has_error(const Problems& problems) { return std::ranges::any_of(problems, &Problem::is_error); }

void append(Problems& problems, Problems more) { std::ranges::move(more, std::back_inserter(problems)); }

void put_errors_first(Problems& problems) { std::ranges::stable_partition(problems, &Problem::is_error); }

std::vector<Finding> to_findings(const Problems& problems, bool with_sketches) {
  std::vector<Finding> findings;
  findings.reserve(problems.size());
  for (const Problem& problem : problems) {
    findings.push_back(
        {.id = problem.id(),
         .severity = problem.severity,
         .node = problem.place.path,
         .op = problem.place.op,
         .shapes = problem.place.shapes,
         .cause = problem.excuse.empty() ? problem.cause : text("{} ({})", problem.cause, problem.excuse),
         .fix = problem.fix,
         .evidence = evidence_of(problem),
         .fault = first_fault(problem),
         .repaired = problem.repaired,
         .sketch = with_sketches ? problem.place.sketch : Sketch(),
         .short_shapes = problem.place.short_shapes,
         .minor = problem.minor && !problem.is_error() && problem.symptoms.empty()});
  }
  return findings;
}

}  // namespace onnxvet::commands
