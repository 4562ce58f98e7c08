#include "commands/tune/workloads.h"

#include <algorithm>

#include "support/error.h"
#include "validate/coverage/goal.h"
#include "validate/inputs/decoders.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::commands::tuning {
namespace {

// A first run can take a second.
constexpr int kMostFirstRuns = 5;

bool looks_like_cache(const ir::Value& input) {
  const auto is_named = [&](std::string_view word) { return validate::mentions(input.name, word); };
  return std::ranges::any_of(std::array{"past", "cache", "kv"}, is_named) ||
         std::ranges::any_of(input.uses(), [](const ir::Use& use) { return use.node && use.node->is("Concat"); });
}

// The length of the one dynamic axis along which an output is longer than this input, and else of its shape.
std::optional<int64_t> length_that_grows(const ir::Value& input, const ir::Ints& dims, const runtime::RunResult& run) {
  if (!input.declared || !input.declared->shape || !looks_like_cache(input)) return std::nullopt;
  for (const runtime::Datum& output : run.outputs) {
    if (output.kind != ir::Kind::Tensor || output.tensors.front().dtype() != input.declared->dtype) continue;
    const ir::Ints& grown = output.tensors.front().dims();
    if (grown.size() != dims.size() || grown == dims) continue;
    const auto [own, other] = std::ranges::mismatch(dims, grown);
    const bool is_dynamic = !(*input.declared->shape)[own - dims.begin()].is_fixed();
    if (is_dynamic && *own < *other && std::equal(own + 1, dims.end(), other + 1)) return *own;
  }
  return std::nullopt;
}

// An axis of -1 is open.
bool fits(const Shapes& given, const Shapes& sizes) {
  return std::ranges::all_of(given, [&](const auto& entry) {
    const auto found = sizes.find(entry.first);
    return found == sizes.end() ||
           std::ranges::equal(entry.second, found->second, [](int64_t a, int64_t b) { return a < 0 || a == b; });
  });
}

bool has_subgraph(const ir::Model& model) {
  return std::ranges::any_of(validate::all_nodes(model),
                             [](const ir::Node* node) { return !node->subgraphs().empty(); });
}

// Such as both sides of each Where.
bool reach_everything(std::span<const validate::TestCase> cases, validate::Side reference) {
  validate::Coverage coverage(reference);
  try {
    coverage.take_until_complete(cases);
  } catch (const runtime::BackendError&) {
    return false;
  }
  return coverage.is_complete();
}

RunOptions without_padding(const validate::InputPlan& plan, RunOptions options) {
  for (const std::string& mask : plan.generated_masks({})) options.test_ranges[mask] = {1, 1};
  return options;
}

}  // namespace

RunOptions at_usual_sizes(RunOptions options) {
  for (auto& [name, range] : options.dims) range.least = range.largest = range.usual;
  return options;
}

Workloads::Workloads(validate::Side reference, const RunOptions& options, bool varying_shapes)
    : plan_(reference.model, options) {
  validate::Runner runner(reference.executor, reference.model);
  const validate::Run run = [&](const runtime::Feeds& feeds) { return runner.run(feeds); };
  found_ = plan_.users_cases().empty() ? validate::find_usual_case(plan_, run) : validate::find_cases(plan_, run);
  // The ends of a --dim are checked, and not timed.
  std::optional<validate::InputPlan> usual;
  if (!options.dims.empty()) usual.emplace(reference.model, at_usual_sizes(options));
  for (size_t i = 0; i < cases().size(); ++i) {
    const auto asks_for_it = [&](const validate::Given& given) { return fits(given.shapes, cases()[i].sizes); };
    const bool is_usual = i == 0 || !usual || std::ranges::any_of(usual->users_cases(), asks_for_it);
    if (seen_.insert(cases()[i].sizes).second && is_usual) workloads_.push_back({i});
  }
  add_growing_cache(options, run);
  add_other_branches(reference, options);
  validate::give_own_caches(found_, plan_, run);
  if (!varying_shapes || !growing_cache_.empty()) return;
  for (Workload& workload : workloads_) {
    std::optional<NewSizes> sizes = NewSizes::near(plan_, cases()[workload.case_index], options.dims, run);
    if (!sizes) fail("--varying-shapes: the model takes no other sizes near {}", cases()[workload.case_index].shapes);
    add_changing(workload, std::move(*sizes));
  }
}

// A session's settings act on the kernels of every branch. So the cases of a validation are checked too, and not timed.
void Workloads::add_other_branches(validate::Side reference, const RunOptions& options) {
  if (cases().empty() || (!has_subgraph(reference.model) && reach_everything(cases(), reference))) return;
  validate::CoverageGoal goal(reference, nullptr, options);
  const validate::Run run = [&](const runtime::Feeds& feeds) { return goal.run(feeds); };
  const validate::FoundCases steered = validate::find_cases(plan_, run, &goal);
  std::set<const ir::Graph*> timed;
  try {
    for (const Workload& workload : workloads_) {
      run(cases()[workload.case_index].feeds);
      goal.take(cases()[workload.case_index]);
      timed.merge(goal.own().subgraphs_of_last_run());
    }
    has_untimed_branch_ = timed != goal.reached_subgraphs();
    gaps_ = goal.own().unreached({}).gaps;
  } catch (const runtime::BackendError& error) {
    gaps_ = {{"", "the session's branches could not be counted: " + validate::describe(error.failure)}};
  }
  for (size_t i = 0; i < steered.cases.size(); ++i) {
    // An output that a repeated case leaves as it was would look constant.
    if (std::ranges::count(cases(), steered.cases[i].feeds, &validate::TestCase::feeds) > 0) continue;
    seen_.insert(steered.cases[i].sizes);
    found_.cases.push_back(steered.cases[i]);
    found_.results.push_back(steered.results[i]);
  }
}

void Workloads::add_changing(Workload& workload, NewSizes sizes) {
  seen_.insert(sizes.sample().sizes);
  found_.cases.push_back(sizes.sample());
  found_.results.push_back(sizes.sample_result());
  workload.new_sizes = std::move(sizes);
}

// A kernel that is built for each length is the fastest at any one length, and useless for a cache. So lengths that
// keep changing are a workload too.
void Workloads::add_growing_cache(const RunOptions& options, const validate::Run& run) {
  int64_t longest = -1;
  size_t longest_workload = 0;
  for (size_t i = 0; i < workloads_.size(); ++i) {
    for (const ir::Value* input : plan_.model().graph->required_inputs()) {
      const size_t index = workloads_[i].case_index;
      const auto length = length_that_grows(*input, cases()[index].sizes.at(input->name), results()[index]);
      if (!length || *length <= longest) continue;
      std::tie(longest, longest_workload, growing_cache_) = std::tie(*length, i, input->name);
    }
  }
  if (growing_cache_.empty()) return;
  const validate::InputPlan& plan = unpadded_plan_.emplace(plan_.model(), without_padding(plan_, options));
  for (Workload& workload : workloads_) time_unpadded(workload, run);
  const validate::TestCase& like = cases()[workloads_[longest_workload].case_index];
  if (std::optional<NewSizes> sizes = NewSizes::of_cache(plan, like, longest, run))
    add_changing(workloads_.emplace_back(Workload{cases().size()}), std::move(*sizes));
}

// A decoder mostly gets texts without padding, for which a faster kernel exists. The padded case is still checked.
void Workloads::time_unpadded(Workload& workload, const validate::Run& run) {
  validate::TestCase inputs = cases()[workload.case_index];
  std::vector<std::string> masks = plan_.generated_masks({});
  std::erase_if(masks, [&](const std::string& name) { return std::erase(inputs.generated, name) == 0; });
  if (masks.empty()) return;
  for (const std::string& name : masks) {
    for (ir::Tensor& mask : inputs.feeds.at(name).tensors) mask = ir::Tensor::filled(mask.dtype(), mask.dims(), 1);
  }
  try {
    found_.results.push_back(run(inputs.feeds));
  } catch (const runtime::BackendError&) {
    return;
  }
  workload.case_index = cases().size();
  found_.cases.push_back(std::move(inputs));
  full_masks_.insert(masks.begin(), masks.end());
}

std::vector<Tuning::Workload> Workloads::describe() const {
  std::vector<Tuning::Workload> described;
  described.reserve(workloads_.size());
  for (const Workload& workload : workloads_) {
    const validate::TestCase& inputs = cases()[workload.case_index];
    described.push_back({.shapes = inputs.shapes, .sizes = inputs.sizes, .new_sizes = workload.new_sizes.has_value()});
  }
  return described;
}

void Workloads::time(std::span<Timed> field, Effort effort) {
  for (Timed& timed : field) timed.laps.resize(workloads_.size());
  for (size_t i = 0; i < workloads_.size(); ++i) {
    Workload& workload = workloads_[i];
    int turns = effort.turns;
    if (workload.new_sizes) {
      const auto next_feeds = [&] { return workload.new_sizes->next(seen_).feeds; };
      turns = time_first_runs(field, i, next_feeds, std::min(turns, kMostFirstRuns));
      ran_out_of_sizes_ = ran_out_of_sizes_ || turns > 0;
    }
    if (turns > 0) time_steady(field, i, workload.case_index, turns, effort.turn_ms);
  }
}

}  // namespace onnxvet::commands::tuning
