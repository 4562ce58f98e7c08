// docs/reports.md describes this format.
#include "report/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "onnxvet/folder.h"
#include "report/next_step.h"
#include "report/rejections.h"
#include "report/session_code.h"
#include "report/words.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using Json = nlohmann::ordered_json;

// JSON holds only Unicode, so bytes that are not UTF-8 become \xNN. ASCII controls have escapes of JSON's own.
std::string unicode(std::string_view bytes) {
  std::string result;
  size_t start = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (static_cast<unsigned char>(bytes[i]) >= ' ') continue;
    result.append(printable(bytes.substr(start, i - start))).push_back(bytes[i]);
    start = i + 1;
  }
  return result + printable(bytes.substr(start));
}

// An infinite error must not read as null, which means "not measured".
Json json(double number) { return std::isfinite(number) ? Json(number) : Json(text("{}", number)); }
Json json(const std::string& bytes) { return unicode(bytes); }
Json json(uint64_t number) { return number; }
Json json(int64_t number) { return number; }
Json json(bool value) { return value; }
Json json(const char* word) { return word; }
Json json(const ModelSummary::Port& port);
Json json(const ModelSummary& model);
Json json(const SketchValue& value);
Json json(const SketchNode& node);
Json json(const Fault& fault);
Json json(const RewriteRecord& rewrite);
Json json(const Rejection& rejection);
Json json(const Finding& finding);
Json json(const OutputVerdict& output);
Json json(const Gap& gap);
Json json(const Assumption& assumption);
Json json(const KeptInFloat32& kept);
Json json(const PrecisionStep& step);
Json json(const Precision& precision);
Json json(const Verdict& verdict);
Json json(const FolderReport::Model& model);
Json json(const Report& report);
Json json(const RuleInfo& rule);
Json json(const LibraryFile& file);
Json json(const LibraryChoice& library);
Json json(const Trial& trial);
Json json(const BenchReport::Node& node);
Json json(const BenchReport::Model& model);
Json json(const Tuning::Workload& workload);
Json json(const Tuning::Choice& choice);
Json json(const Tuning::Flag& flag);
Json json(const Json& made) { return made; }

template <class T>
Json json(const std::optional<T>& value) {
  return value ? json(*value) : Json();
}

template <class T>
Json json(const std::vector<T>& items) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(json(item));
  return array;
}

template <class T>
Json json(const std::map<std::string, T>& items) {
  Json object = Json::object();
  for (const auto& [key, item] : items) object[unicode(key)] = json(item);
  return object;
}

class Object {
 public:
  template <class T>
  Object& add(const char* key, const T& value) {
    fields_[key] = json(value);
    return *this;
  }
  Json done() { return std::move(fields_); }

 private:
  Json fields_ = Json::object();
};

Object document(const std::string& command) {
  return Object()
      .add("format_version", int64_t{kReportFormatVersion})
      .add("onnxvet_version", version())
      .add("command", command);
}

// ASCII only, so that no name can steer the terminal that shows it.
std::string dump(Object& object) { return object.done().dump(2, ' ', true) + "\n"; }

Json json(const ModelSummary::Port& port) { return Object().add("name", port.name).add("type", port.type).done(); }

Json json(const ModelSummary& model) {
  return Object()
      .add("path", model.path)
      .add("bytes", model.bytes)
      .add("nodes", model.nodes)
      .add("parameters", model.parameters)
      .add("ir_version", model.ir_version)
      .add("opsets", model.opsets)
      .add("operators", model.operators)
      .add("inputs", model.inputs)
      .add("outputs", model.outputs)
      .done();
}

Json json(const SketchValue& value) {
  return Object().add("name", value.name).add("type", value.type).add("constant", value.constant).done();
}

Json json(const SketchNode& node) {
  return Object()
      .add("op", node.op)
      .add("name", node.name)
      .add("inputs", node.inputs)
      .add("outputs", node.outputs)
      .done();
}

Json json(const Fault& fault) {
  return Object().add("call", fault.call).add("status", fault.status).add("shapes", fault.shapes).done();
}

Json json(const RewriteRecord& rewrite) {
  return Object()
      .add("rule", rewrite.rule)
      .add("key", rewrite.key)
      .add("nodes", rewrite.nodes)
      .add("error", rewrite.error)
      .add("before", rewrite.before)
      .add("after", rewrite.after)
      .done();
}

Json json(const Rejection& rejection) {
  return Object()
      .add("rule", rejection.rule)
      .add("key", rejection.key)
      .add("nodes", rejection.nodes)
      .add("by", report::word(rejection.by))
      .add("constraint", rejection.constraint)
      .add("reason", rejection.reason)
      .add("fault", rejection.fault)
      .add("fused_ms", rejection.fused_ms)
      .add("unfused_ms", rejection.unfused_ms)
      .add("before", rejection.before)
      .add("after", rejection.after)
      .add("would_break", report::would_break(rejection))
      .add("minor", rejection.minor)
      .done();
}

Json json(const Finding& finding) {
  return Object()
      .add("id", finding.id)
      .add("severity", report::word(finding.severity))
      .add("node", finding.node)
      .add("op", finding.op)
      .add("shapes", finding.shapes)
      .add("cause", finding.cause)
      .add("fix", finding.fix)
      .add("evidence", finding.evidence)
      .add("fault", finding.fault)
      .add("repaired", finding.repaired)
      .add("sketch", finding.sketch)
      .add("short_shapes", finding.short_shapes)
      .add("minor", finding.minor)
      .done();
}

Json json(const OutputVerdict& output) {
  return Object()
      .add("name", output.name)
      .add("largest_error", output.largest_error)
      .add("tolerance", output.tolerance)
      .add("absolute_tolerance", output.absolute_tolerance)
      .add("l2_error", output.l2_error)
      .add("cosine", output.cosine)
      .add("top_class_agreement", output.top_class_agreement)
      .add("noise_floor", output.noise_floor)
      .add("proves_nothing", output.proves_nothing)
      .done();
}

Json json(const Gap& gap) { return Object().add("node", gap.node).add("what", gap.what).done(); }

Json json(const Assumption& assumption) {
  return Object()
      .add("condition", assumption.condition)
      .add("rules", assumption.rules)
      .add("nodes", assumption.nodes)
      .done();
}

Json json(const KeptInFloat32& kept) {
  return Object().add("reason", kept.reason).add("why", kept.why).add("nodes", kept.nodes).done();
}

Json json(const PrecisionStep& step) {
  return Object().add("node", step.node).add("op", step.op).add("reason", step.reason).add("error", step.error).done();
}

Json json(const Precision& precision) {
  return Object()
      .add("type", precision.type)
      .add("budget", precision.budget)
      .add("error", precision.error)
      .add("half_nodes", precision.half_nodes)
      .add("float32_nodes", precision.float32_nodes)
      .add("half_work", precision.half_work)
      .add("trials", precision.trials)
      .add("kept", precision.kept)
      .add("keep_float32", precision.keep_float32)
      .add("keep_io_type", precision.keep_io_type)
      .add("float32_ports", precision.float32_ports)
      .add("steps", precision.steps)
      .done();
}

Json json(const Verdict& verdict) {
  return Object()
      .add("status", report::word(verdict.status))
      .add("reason", verdict.reason)
      .add("backend", verdict.backend)
      .add("device", verdict.device)
      .add("on_gpu", verdict.on_gpu)
      .add("largest_error", verdict.largest_error)
      .add("tolerance", verdict.tolerance)
      .add("test_shapes", verdict.test_shapes)
      .add("nodes_on_cpu", verdict.nodes_on_cpu)
      .add("fragments_checked", verdict.fragments_checked)
      .add("noise_floor", verdict.noise_floor)
      .add("outputs", verdict.outputs)
      .add("not_covered", verdict.not_covered)
      .done();
}

Json json(const RuleInfo& rule) {
  return Object()
      .add("name", rule.name)
      .add("summary", rule.summary)
      .add("on_by_default", rule.on_by_default)
      .add("ort_only", rule.ort_only)
      .done();
}

Json json(const LibraryFile& file) { return Object().add("path", file.path).add("version", file.version).done(); }

Json json(const LibraryChoice& library) {
  return Object()
      .add("name", library.name)
      .add("user", library.user)
      .add("loaded", library.loaded)
      .add("built_against", library.built_against)
      .add("shadowed", library.shadowed)
      .done();
}

Json json(const Trial& trial) {
  return Object()
      .add("backend", trial.backend)
      .add("status", report::word(trial.status))
      .add("detail", trial.detail)
      .done();
}

Json json(const BenchReport::Node& node) {
  return Object().add("node", node.node).add("op", node.op).add("ms", node.ms).done();
}

Json json(const BenchReport::Model& model) {
  return Object()
      .add("path", model.path)
      .add("median_ms", model.median_ms)
      .add("settings", model.settings)
      .add("slowest", model.slowest)
      .done();
}

Object report_document(const Report& report) {
  std::map<std::string, double> seconds;
  for (const auto& [stage, time] : report.seconds) seconds[stage] += time;
  return std::move(document(report.command)
                       .add("target", report.target)
                       .add("ort_version", report.ort_version)
                       .add("cuda_graph", report.cuda_graph)
                       .add("exit_status", int64_t{exit_status(report)})
                       .add("verdict", report.verdict)
                       .add("requirement_met", report.requirement_met)
                       .add("before", report.before)
                       .add("after", report.after)
                       .add("findings", report.findings)
                       .add("rejections", report.rejections)
                       .add("explanations", report.explanations)
                       .add("assumptions", report.assumptions)
                       .add("precision", report.precision)
                       .add("notes", report.notes)
                       .add("next_step", report::next_step(report))
                       .add("rewrites", report.rewrites)
                       .add("seconds", seconds));
}

Json json(const Report& report) { return report_document(report).done(); }

Json json(const FolderReport::Model& model) {
  return Object().add("name", model.name).add("error", model.error).add("report", model.report).done();
}

Object folder_document(const FolderReport& report) {
  return std::move(document(report.command)
                       .add("exit_status", int64_t{exit_status(report)})
                       .add("folder", report.folder)
                       .add("output", report.output)
                       .add("models", report.models)
                       .add("copied", report.copied));
}

Json json(const Tuning::Workload& workload) {
  return Object()
      .add("shapes", workload.shapes)
      .add("sizes", workload.sizes)
      .add("new_sizes", workload.new_sizes)
      .add("before_ms", workload.before_ms)
      .add("after_ms", workload.after_ms)
      .done();
}

Json json(const Tuning::Choice& choice) {
  return Object()
      .add("name", choice.name)
      .add("outcome", report::word(choice.outcome))
      .add("reason", choice.reason)
      .add("before_ms", choice.before_ms)
      .add("after_ms", choice.after_ms)
      .done();
}

Json json(const Tuning::Flag& flag) { return Object().add("name", flag.name).add("value", flag.value).done(); }

Json tuning_of(const TuneReport& report) {
  if (!report.tuning) return {};
  const Tuning& tuning = *report.tuning;
  return Object()
      .add("provider", tuning.provider)
      .add("device", tuning.device)
      .add("settings_path", tuning.settings_path)
      .add("provider_options", tuning.settings.provider_options)
      .add("session_config", tuning.settings.session_config)
      .add("graph_optimization_level", tuning.settings.graph_optimization_level)
      .add("workloads", tuning.workloads)
      .add("choices", tuning.choices)
      .add("flags", tuning.flags)
      .add("varying_shapes", tuning.varying_shapes)
      .add("reached_time_limit", tuning.reached_time_limit)
      .add("python", report.after ? report::python_for(*report.after, tuning) : "")
      .add("cpp", report.after ? report::cpp_for(report.after->path, tuning) : "")
      .done();
}

}  // namespace

std::string report::compact_json(const FolderReport& report) {
  return folder_document(report).done().dump(-1, ' ', true);
}

std::string to_json(const FolderReport& report) {
  Object object = folder_document(report);
  return dump(object);
}

std::string report::compact_json(const TuneReport& report) {
  return report_document(report).add("tuning", tuning_of(report)).done().dump(-1, ' ', true);
}

std::string to_json(const TuneReport& report) { return dump(report_document(report).add("tuning", tuning_of(report))); }

std::string report::compact_json(const Report& report) { return report_document(report).done().dump(-1, ' ', true); }

std::string to_json(const Report& report) {
  Object object = report_document(report);
  return dump(object);
}

std::string to_json(const ModelSummary& model) { return dump(document("info").add("model", model)); }

std::string to_json(const std::vector<RuleInfo>& rules) { return dump(document("passes").add("rules", rules)); }

std::string to_json(const Diagnosis& diagnosis) {
  return dump(document("doctor")
                  .add("exit_status", int64_t{exit_status(diagnosis)})
                  .add("gpus", diagnosis.gpus)
                  .add("libraries", diagnosis.libraries)
                  .add("trials", diagnosis.trials)
                  .add("findings", diagnosis.findings));
}

std::string to_json(const BenchReport& report) {
  return dump(document("bench")
                  .add("exit_status", int64_t{exit_status(report)})
                  .add("measured", report.measured)
                  .add("reason", report.reason)
                  .add("backend", report.backend)
                  .add("device", report.device)
                  .add("test_shapes", report.test_shapes)
                  .add("notes", report.notes)
                  .add("models", report.models));
}

}  // namespace onnxvet
