#include "api/evaluator.h"
#include "api/summary.h"
#include "ir/edit/edit.h"
#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "passes/engine/driver.h"

namespace onnxvet {
namespace {

passes::Dialect dialect_of(Target target) {
  if (target == Target::Onnx) return passes::Dialect::Standard;
  return target == Target::OrtCuda ? passes::Dialect::OrtCuda : passes::Dialect::OrtCpu;
}

std::vector<std::string> labels(const std::vector<ir::Origin>& origins) {
  std::vector<std::string> names;
  for (const ir::Origin& origin : origins) names.push_back(*origin);
  return names;
}

ir::Model rewrite(const ModelSource& source, const OptimizeOptions& options, Report& report) {
  const passes::Dialect dialect = dialect_of(options.target);
  const passes::Rules rules =
      passes::select_rules(passes::builtin_rules(), {options.only, options.enable, options.disable}, dialect);
  ir::Model model = api::load(source);
  report.command = "optimize";
  report.before = api::summarize(model, source.path);
  if (!options.inputs.empty() || !options.outputs.empty()) ir::cut_model(model, options.inputs, options.outputs);
  ir::fix_input_shapes(model, options.input_shapes);
  if (options.freeze_initializers) ir::freeze_initializers(model);

  api::WorkerEvaluator evaluator({options.run.ort_library});
  passes::DriverOptions driver{.settings = {.dialect = dialect, .opset = options.opset},
                               .banned = {options.reject.begin(), options.reject.end()},
                               .keep_nodes = options.keep_nodes,
                               .explain = options.explain,
                               .stop_after = options.stop_after,
                               .evaluator = &evaluator};
  driver.settings.trust_dim_names = options.trust_dim_names;
  driver.settings.fp16 = options.fp16;
  if (options.fold_limit) driver.settings.fold_growth_limit = *options.fold_limit;
  const passes::Journal journal = passes::run_rules(model, rules, driver);
  for (const auto& entry : journal.applied) report.rewrites.push_back({entry.rule, entry.key, labels(entry.origins)});
  for (const auto& entry : journal.rejected) {
    report.rejections.push_back({entry.rule, entry.key, labels(entry.origins), {}, entry.id, entry.reason});
  }
  for (const auto& entry : journal.explained) {
    report.explanations.push_back({entry.rule, entry.key, labels(entry.origins), {}, entry.id, entry.reason});
  }
  report.verdict.reason = "validation is off";
  return model;
}

}  // namespace

Report optimize(const ModelSource& model, const std::string& output_path, const OptimizeOptions& options) {
  Report report;
  const ir::Model result = rewrite(model, options, report);
  report.after = api::summarize(result, output_path);
  report.after->bytes = ir::save_model(result, output_path, {.external_data = options.external_data});
  return report;
}

Report optimize_to_bytes(const ModelSource& model, std::string& output, const OptimizeOptions& options) {
  Report report;
  const ir::Model result = rewrite(model, options, report);
  report.after = api::summarize(result);
  output = ir::encode_model(result);
  return report;
}

}  // namespace onnxvet
