#include "commands/tune/forms.h"

#include <algorithm>

#include "commands/optimize/steps.h"
#include "commands/settings/lookup.h"
#include "commands/tune/workloads.h"
#include "ir/copy.h"
#include "ir/io/io.h"
#include "onnxvet/error.h"
#include "validate/inputs/cost.h"
#include "validate/inputs/test_cases.h"

namespace onnxvet::commands::tuning {
namespace {

constexpr size_t kLargestSpelledTensor = 1024;

// The encoded model, with a hash in place of each weight.
std::string fingerprint_of(const ir::Model& model) {
  return ir::encode_model(model, [](const ir::Tensor& tensor) -> std::optional<ir::ExternalData> {
    if (tensor.bytes().size() <= kLargestSpelledTensor) return std::nullopt;
    return ir::ExternalData{std::to_string(tensor.hash())};
  });
}

}  // namespace

Flags Form::findings() const {
  Flags found;
  for (const Rejection& rejection : report.rejections) {
    if (rejection.by == Rejection::By::Execution) found.push_back({"reject", rejection.key});
  }
  if (report.precision) {
    for (const std::string& value : report.precision->keep_float32) found.push_back({"keep-float32", value});
    for (const std::string& port : report.precision->keep_io_type) found.push_back({"keep-io-type", port});
  }
  std::erase_if(found, [&](const Tuning::Flag& flag) { return std::ranges::count(flags, flag) > 0; });
  return found;
}

Forms::Forms(const ir::Model& original, const OptimizeOptions& options) : original_(original), options_(options) {}

OptimizeOptions Forms::options_with(const Flags& flags) const {
  Request request{.run = options_.run, .deployment = options_.deployment, .optimize = options_};
  OptimizeOptions& options = request.optimize;
  options.fp16 = options.bf16 = options.half_io = false;
  options.error_budget.reset();
  options.keep_float32.clear();
  options.keep_io_type.clear();
  for (const auto& [name, value] : flags) settings::find_option(name).apply(request, value);
  return request.for_optimize();
}

OptimizeOptions Forms::options_for_draft(const Flags& flags) const {
  OptimizeOptions options = options_with(flags);
  options.validate = options.sketches = false;
  options.run.progress = nullptr;
  options.run.require = Require::Nothing;
  options.run.device = Device::Auto;
  options.run.backend = BackendChoice::Auto;
  return options;
}

SharedForm Forms::make(const Flags& flags, const OptimizeOptions& options) const {
  Form form{flags};
  form.model = optimize_edited({ir::copy_model(original_)}, options, form.report);
  if (form.model) form.fingerprint = fingerprint_of(*form.model);
  return std::make_shared<const Form>(std::move(form));
}

SharedForm Forms::draft(const Flags& flags) {
  std::unique_lock lock(mutex_);
  std::shared_future<SharedForm>& slot = drafts_[flags];
  if (!slot.valid())
    slot = std::async(std::launch::deferred, [this, flags] { return make(flags, options_for_draft(flags)); });
  const std::shared_future<SharedForm> form = slot;
  lock.unlock();
  return form.get();
}

SharedForm Forms::measured() const { return make({}, options_for_draft({{"fuse", "measured"}})); }

void Forms::forget_unused() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(drafts_, [](const auto& entry) {
    try {
      return entry.second.get().use_count() == 1;
    } catch (const Error&) {
      return false;
    }
  });
}

Shapes Forms::cheapest(const RunOptions& run) const {
  const validate::InputPlan plan(original_, {.test_shapes = run.test_shapes});
  std::vector<double> costs;
  for (const validate::Given& given : plan.users_cases())
    costs.push_back(validate::predict_cost(original_, plan.sizer().propose({}, given.shapes)).operations);
  return run.test_shapes[std::ranges::min_element(costs) - costs.begin()];
}

SharedForm Forms::validated(const Flags& flags, Depth depth) const {
  OptimizeOptions options = options_with(flags);
  RunOptions& run = options.run;
  // The session answers for these.
  run.require = Require::Nothing;
  run.device = depth == Depth::Quick && run.cpu_reference ? Device::Cpu : Device::Auto;
  run.backend = BackendChoice::Auto;
  if (depth == Depth::Quick) run = at_usual_sizes(std::move(run));
  if (depth == Depth::Quick && run.test_shapes.size() > 1) run.test_shapes = {cheapest(run)};
  return make(flags, options);
}

}  // namespace onnxvet::commands::tuning
