#include "commands/optimize/precision/account.h"

#include <algorithm>
#include <set>

#include "passes/half/plan.h"
#include "support/text.h"
#include "validate/inputs/cost.h"
#include "validate/noise/disturb.h"

namespace onnxvet::commands {
namespace {

using passes::half::Plan;
using passes::half::Reason;

std::optional<Reason> reason_for(const ir::Node& node, const Plan& plan, const Choice& choice) {
  const std::optional<Reason> reason = plan.why_float32(node);
  const auto found = choice.reasons.find(passes::half::keep_name(node));
  return reason == Reason::User && found != choice.reasons.end() ? found->second : reason;
}

// What the runs found comes first, since the user can change that.
std::vector<KeptInFloat32> list_kept(const ir::Model& wide, const Plan& plan, const Choice& choice) {
  std::map<Reason, std::vector<std::string>> nodes;
  ir::for_each_node(*wide.graph, [&](const ir::Node& node) {
    if (const std::optional<Reason> reason = reason_for(node, plan, choice)) nodes[*reason].push_back(node.label());
  });
  std::vector<KeptInFloat32> kept;
  for (auto& [reason, labels] : nodes) {
    const auto [id, why] = passes::half::words_for(reason);
    kept.insert(reason >= Reason::User ? kept.begin() : kept.end(),
                {std::string(id), std::string(why), std::move(labels)});
  }
  return kept;
}

std::optional<double> share_of_work(const ir::Model& wide, const Plan& plan, const Shapes& sizes) {
  const validate::NodeCosts costs = validate::predict_node_costs(wide, sizes);
  double half = 0;
  double all = 0;
  ir::for_each_node(*wide.graph, [&](const ir::Node& node) {
    if (plan.is_half(node)) half += costs.operations.at(&node);
    if (passes::half::works_in_float32(node)) all += costs.operations.at(&node);
  });
  return costs.is_complete && all > 0 ? std::optional(half / all) : std::nullopt;
}

std::vector<PrecisionStep> list_steps(const ir::Model& wide, const Plan& plan, const Choice& choice,
                                      const std::unordered_map<std::string, double>& errors) {
  std::vector<PrecisionStep> steps;
  for (const ir::Node& node : *wide.graph) {
    if (!passes::half::works_in_float32(node)) continue;
    PrecisionStep& step = steps.emplace_back(PrecisionStep{node.label(), node.op});
    if (const std::optional<Reason> reason = reason_for(node, plan, choice))
      step.reason = passes::half::words_for(*reason).id;
    if (const auto error = errors.find(passes::half::keep_name(node)); error != errors.end())
      step.error = error->second;
  }
  return steps;
}

std::vector<std::string> sorted_once(const std::vector<std::string>& names) {
  const std::set<std::string> once(names.begin(), names.end());
  return {once.begin(), once.end()};
}

void note_unknown(const char* flag, const std::vector<std::string>& given, const std::vector<std::string>& known,
                  const char* what, Report& report) {
  const std::set<std::string_view> all(known.begin(), known.end());
  for (const std::string& name : given) {
    if (all.contains(name)) continue;
    const std::optional<std::string> meant = closest(name, known);
    report.notes.push_back(
        text("{} '{}' names no {}{}", flag, name, what, meant ? text("; did you mean '{}'?", *meant) : ""));
  }
}

Precision account_for(const ir::Model& wide, const Choice& choice, double budget, const Measurements& measurements) {
  const Plan plan(wide, choice.settings);
  Precision precision{.type = std::string(ir::name_of(choice.settings.half_type)),
                      .budget = budget,
                      .trials = choice.trials,
                      .kept = list_kept(wide, plan, choice),
                      .keep_float32 = sorted_once(choice.settings.keep_float32),
                      .keep_io_type = sorted_once(choice.settings.keep_io_type)};
  ir::for_each_node(*wide.graph, [&](const ir::Node& node) {
    precision.half_nodes += plan.is_half(node) ? 1 : 0;
    precision.float32_nodes += plan.why_float32(node) ? 1 : 0;
  });
  for (const ir::Value* port : ports_of(wide)) {
    if (choice.settings.half_io && passes::half::is_float32(port) && !plan.is_half_port(*port))
      precision.float32_ports.push_back(port->name);
  }
  if (measurements.sizes) precision.half_work = share_of_work(wide, plan, *measurements.sizes);
  if (!measurements.errors.empty()) precision.steps = list_steps(wide, plan, choice, measurements.errors);
  return precision;
}

void note_unknown_names(const ir::Model& wide, const OptimizeOptions& options, Report& report) {
  std::vector<std::string> values;
  ir::for_each_node(*wide.graph, [&](const ir::Node& node) {
    for (const ir::Value* output : node.outputs()) {
      if (output) values.push_back(output->name);
    }
  });
  note_unknown("--keep-float32", options.keep_float32, values, "result of a node that is left to convert", report);
  std::vector<std::string> ports;
  for (const ir::Value* port : ports_of(wide)) ports.push_back(port->name);
  note_unknown("--keep-io-type", options.keep_io_type, ports, "input or output", report);
}

// Why generated inputs say little of the error on real ones, if they do.
std::optional<std::string> why_noise_is_no_guide(const ir::Model& wide, const Precision& precision,
                                                 const Verdict& verdict) {
  for (const OutputVerdict& output : verdict.outputs) {
    if (!output.proves_nothing.empty()) return text("output '{}' proves nothing on them", output.name);
  }
  if (precision.trials > 0) return "the model is sensitive to rounding, and what stays in float32 was chosen by them";
  if (validate::can_jump(wide))
    return "the model ranks, thresholds or draws values, so a small error can change a result";
  return std::nullopt;
}

}  // namespace

void report_precision(const ir::Model& wide, const Choice& choice, const Measurements& measurements,
                      const OptimizeOptions& options, Report& report) {
  Precision precision = account_for(wide, choice, *options.error_budget, measurements);
  if (precision.half_nodes > 0 && !measurements.is_converted) return;  // --stop-after or --reject took it away
  for (const OutputVerdict& output : report.verdict.outputs) {
    if (measurements.is_converted) precision.error = std::max(precision.error, output.l2_error);
  }
  note_unknown_names(wide, options, report);
  if (measurements.sizes && options.run.test_data.empty() && options.run.test_inputs.empty()) {
    if (const std::optional<std::string> why = why_noise_is_no_guide(wide, precision, report.verdict))
      report.notes.push_back(
          text("give real inputs with --test-data, since generated ones are a weak guide here: {}", *why));
  }
  report.precision = std::move(precision);
}

std::vector<const ir::Value*> ports_of(const ir::Model& model) {
  const std::vector<ir::Value*> inputs = model.graph->required_inputs();
  std::vector<const ir::Value*> ports(inputs.begin(), inputs.end());
  ports.insert(ports.end(), model.graph->outputs().begin(), model.graph->outputs().end());
  return ports;
}

}  // namespace onnxvet::commands
