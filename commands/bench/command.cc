#include <algorithm>
#include <utility>

#include "commands/common/models.h"
#include "commands/common/session_file.h"
#include "onnxvet/bench.h"
#include "support/error.h"
#include "validate/executors.h"
#include "validate/inputs/search.h"
#include "validate/timing.h"

namespace onnxvet {
namespace {

using runtime::BackendKind;

constexpr size_t kSlowestNodes = 10;

BackendKind choose_backend(const RunOptions& options) {
  if (options.backend == BackendChoice::OrtCuda) return BackendKind::OrtCuda;
  if (options.backend == BackendChoice::Cuda) return BackendKind::Cuda;
  if (options.backend == BackendChoice::OrtCpu || options.device == Device::Cpu) return BackendKind::OrtCpu;
  if (!runtime::why_unavailable(BackendKind::OrtCuda, options.ort_library)) return BackendKind::OrtCuda;
  const bool on_gpu = validate::demands_gpu(options) || !runtime::why_unavailable(BackendKind::Cuda);
  return on_gpu ? BackendKind::Cuda : BackendKind::OrtCpu;
}

std::vector<BenchReport::Node> slowest_nodes(const ir::Model& model, runtime::Timing timing) {
  auto& times = timing.node_ms;
  std::stable_sort(times.begin(), times.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  times.resize(std::min(times.size(), kSlowestNodes));
  std::vector<BenchReport::Node> nodes;
  for (const auto& [name, milliseconds] : times) {
    const ir::Node* node = validate::find_node(model, name);
    nodes.push_back({name, node ? node->op : "", milliseconds});
  }
  return nodes;
}

// Those beside the model, if they are for this backend. Their first shapes serve if the user gives none.
SessionSettings settings_for(const ModelSource& source, BackendKind kind, BenchOptions& options, BenchReport& report) {
  const std::optional<commands::SessionFile> file = commands::read_session_file(source, report.notes);
  if (!file) return {};
  const bool takes_tuned_values = options.run.test_ranges.empty();
  commands::use_tuned_inputs(*file, options.run);
  if (takes_tuned_values) {
    for (const std::string& mask : file->full_masks) options.run.test_ranges[mask] = {1, 1};
  }
  if (kind != (file->for_gpu ? BackendKind::OrtCuda : BackendKind::OrtCpu)) {
    report.notes.push_back(
        text("{} is not applied: it is for --backend {}", file->path, file->for_gpu ? "ort-cuda" : "ort-cpu"));
    return {};
  }
  report.models.back().settings = file->path;
  // The settings rest on ONNX Runtime's default, and the other models must not be held back beside them.
  if (file->for_gpu && !std::exchange(options.tf32, true))
    report.notes.emplace_back("all models may multiply in TF32, as the tuned one does");
  return file->settings;
}

void measure(BenchReport& report, const std::vector<ir::Model>& models, const std::vector<SessionSettings>& settings,
             BackendKind kind, const BenchOptions& options) {
  const validate::InputPlan plan(models.front(), options.run);
  const validate::Executor executor = validate::start_executor(kind, options.run);
  report.device = executor.backend->device();
  std::vector<std::unique_ptr<runtime::Session>> sessions;
  sessions.reserve(models.size());
  for (size_t i = 0; i < models.size(); ++i) {
    sessions.push_back(
        executor.backend->open(models[i], {.tf32 = options.tf32, .optimize = true, .settings = settings[i]}));
  }
  const validate::FoundCases found =
      validate::find_usual_case(plan, [&](const runtime::Feeds& feeds) { return sessions.front()->run(feeds); });
  if (found.cases.empty()) throw runtime::BackendError(found.refused.front().failure);
  const validate::TestCase& inputs = found.cases.front();
  report.test_shapes = inputs.shapes;

  std::vector<validate::Contender> contenders;
  contenders.reserve(sessions.size());
  for (size_t i = 0; i < models.size(); ++i)
    contenders.push_back({sessions[i].get(), validate::feeds_in_types_of(models[i], inputs.feeds)});
  const std::vector<double> medians = validate::time_in_turns(contenders, options.runs);
  for (size_t i = 0; i < models.size(); ++i) {
    report.models[i].median_ms = medians[i];
    report.models[i].slowest = slowest_nodes(models[i], sessions[i]->time(contenders[i].feeds, 1, true));
  }
  report.measured = true;
}

}  // namespace

BenchReport bench(const std::vector<ModelSource>& models, const BenchOptions& given) {
  BenchOptions options = given;
  if (models.empty()) fail("there is no model to time");
  if (options.runs < 1) fail("the number of runs must be at least 1");
  const BackendKind kind = choose_backend(options.run);
  BenchReport report{.backend = runtime::name_of(kind)};
  std::vector<ir::Model> loaded;
  std::vector<SessionSettings> settings;
  for (const ModelSource& source : models) {
    loaded.push_back(commands::load(source));
    commands::require_same_inputs(loaded.front(), loaded.back());
    report.models.push_back({source.path});
    settings.push_back(settings_for(source, kind, options, report));
  }
  report.reason = runtime::why_unavailable(kind, options.run.ort_library).value_or("");
  try {
    if (report.reason.empty()) measure(report, loaded, settings, kind, options);
  } catch (const runtime::BackendError& error) {
    report.reason = validate::describe(error.failure);
  }
  return report;
}

}  // namespace onnxvet
