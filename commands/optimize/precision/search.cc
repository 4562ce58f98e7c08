#include "commands/optimize/precision/search.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "commands/common/stage.h"
#include "commands/optimize/precision/attribution.h"
#include "commands/optimize/precision/out_of_range.h"
#include "ir/copy.h"
#include "ir/io/io.h"
#include "passes/half/convert.h"
#include "validate/drift.h"
#include "validate/inputs/cost.h"

namespace onnxvet::commands {
namespace {

using passes::half::Plan;
using passes::half::Reason;

// The share of the budget that each round aims at. A choice fits the inputs that it was made on better than others.
constexpr std::array kAims{0.75, 0.6, 0.4};

// Work is counted as in validate::Cost, and not by the clock, so that every machine makes the same choice.
constexpr double kWorkOfCases = 4e10;     // for one trial, unless a single case takes more
constexpr double kWorkOfTrials = 3e11;    // for one round
constexpr double kWorkForEachNode = 3e6;  // to convert it and to open a session
constexpr double kWorkForEachByte = 20;
constexpr int kFewestTrials = 20;
constexpr int kMostTrials = 120;

// A node costs its share of the work and of the weights, and a little in itself. An input or output is the last to
// stay.
constexpr double kCostOfAllNodes = 0.1;
constexpr double kCostOfPort = 10;

double weight_bytes(const ir::Node& node) {
  double bytes = 0;
  for (const ir::Value* input : node.inputs()) {
    if (input && input->constant()) bytes += static_cast<double>(input->constant()->bytes().size());
  }
  return bytes;
}

}  // namespace

PrecisionSearch::PrecisionSearch(const ir::Model& wide, passes::Settings settings, const validate::Validator& validator,
                                 const OptimizeOptions& options, Report& report)
    : wide_(wide), validator_(validator), options_(options), report_(report), choice_{std::move(settings)} {
  const Stage stage("measuring ranges", report, options.run);
  for (const validate::TestCase& inputs : validator.baseline().cases)
    case_costs_.push_back(validate::predict_cost(wide, inputs.sizes).operations);
  try {
    if (!case_costs_.empty() && choice_.settings.half_type == ir::DType::Float16) keep_what_is_out_of_range();
  } catch (const runtime::BackendError& error) {
    report.notes.push_back("the ranges of the values could not be measured for --fp16: " +
                           validate::describe(error.failure));
  }
}

void PrecisionSearch::report_on(const ir::Model& result, bool is_converted) const {
  Measurements measurements{.is_converted = is_converted};
  if (!case_costs_.empty()) {
    const validate::TestCase& inputs = validator_.baseline().cases[cases_by_cost().front()];
    measurements.sizes = inputs.sizes;
    validate::Executor executor = validator_.executors().all.front();
    executor.emulates_bfloat16 = true;
    try {
      if (options_.sketches) measurements.errors = validate::measure_drift(executor, wide_, result, inputs.feeds);
    } catch (const runtime::BackendError& error) {
      report_.notes.push_back("the error along the model could not be measured: " + validate::describe(error.failure));
    }
  }
  report_precision(wide_, choice_, measurements, options_, report_);
}

void PrecisionSearch::keep_what_is_out_of_range() {
  std::vector<validate::TestCase> cases;
  for (const size_t index : affordable(cases_by_cost())) cases.push_back(validator_.baseline().cases[index]);
  const auto extremes = validate::find_extremes({validator_.executors().all.front(), wide_}, cases);
  const OutOfRange found = find_out_of_range(wide_, Plan(wide_, choice_.settings), extremes);
  for (const std::string& name : found.nodes) keep({name, false}, Reason::Range);
  for (const std::string& name : found.ports) keep({name, true}, Reason::Range);
}

bool PrecisionSearch::keep_more(const validate::Mismatch& mismatch) {
  const Stage stage("choosing what stays in float32", report_, options_.run);
  if (rounds_ > kAims.size()) return false;
  if (rounds_ == kAims.size()) {
    keep_everything();
    return true;
  }
  const double aim = kAims[rounds_];
  const std::vector<size_t> cases = affordable(cases_over(aim, mismatch));
  const std::vector<Unit> units = list_units(validator_.baseline().cases[cases.front()]);
  Attribution attribution{.aim = aim, .trials = affordable_trials(cases) >> rounds_};
  attribution.load_with = [&](const std::vector<bool>& half) {
    return try_conversion(units, half, mismatch.executor, cases);
  };
  for (const Unit& unit : units) attribution.costs.push_back(unit.cost);
  const double load = attribution.load_with(std::vector(units.size(), true));
  if (load <= aim) return false;
  ++rounds_;

  std::vector<Stretch> stretches{{0, units.size(), load}};
  if (const size_t nodes = std::ranges::count(units, false, &Unit::is_port); nodes > 0 && nodes < units.size()) {
    std::vector<bool> ports(nodes, false);
    ports.resize(units.size(), true);
    stretches = {{0, nodes, load}, {nodes, units.size(), attribution.load_with(ports)}};
  }
  const std::optional<std::vector<Stretch>> kept = choose_float32(attribution, std::move(stretches));
  if (!kept) keep_everything();
  for (const Stretch& stretch : kept.value_or(std::vector<Stretch>())) {
    for (size_t i = stretch.begin; i < stretch.end; ++i)
      keep(units[i], std::isinf(stretch.load) ? Reason::Failure : Reason::Budget);
  }
  return true;
}

void PrecisionSearch::keep_everything() {
  rounds_ = kAims.size() + 1;
  const Plan plan(wide_, choice_.settings);
  ir::for_each_node(*wide_.graph, [&](const ir::Node& node) {
    const bool could_turn = plan.is_half(node) || plan.why_float32(node) == Reason::FewerCasts;
    if (could_turn) keep({passes::half::keep_name(node), false}, Reason::Budget);
  });
  for (const ir::Value* port : ports_of(wide_)) {
    if (plan.is_half_port(*port)) keep({port->name, true}, Reason::Budget);
  }
}

std::vector<size_t> PrecisionSearch::cases_by_cost() const {
  std::vector<size_t> cases(case_costs_.size());
  std::iota(cases.begin(), cases.end(), 0);
  std::ranges::stable_sort(cases, {}, [&](size_t index) { return case_costs_[index]; });
  return cases;
}

// Those over the budget come first.
std::vector<size_t> PrecisionSearch::cases_over(double aim, const validate::Mismatch& mismatch) const {
  if (mismatch.loads.empty()) return {mismatch.case_index};
  std::vector<size_t> cases = cases_by_cost();
  std::erase_if(cases, [&](size_t index) { return index >= mismatch.loads.size() || mismatch.loads[index] <= aim; });
  std::ranges::stable_partition(cases, [&](size_t index) { return mismatch.loads[index] > 1; });
  return cases;
}

// The first of these cases, and more while a trial stays quick.
std::vector<size_t> PrecisionSearch::affordable(std::vector<size_t> cases) const {
  size_t count = 1;
  for (double work = case_costs_[cases.front()]; count < cases.size(); ++count) {
    work += case_costs_[cases[count]];
    if (work > kWorkOfCases) break;
  }
  cases.resize(count);
  return cases;
}

int PrecisionSearch::affordable_trials(std::span<const size_t> cases) const {
  double work = kWorkForEachByte * static_cast<double>(ir::encoded_size(wide_));
  ir::for_each_node(*wide_.graph, [&](const ir::Node&) { work += kWorkForEachNode; });
  for (const size_t index : cases) work += case_costs_[index];
  return static_cast<int>(std::clamp<double>(kWorkOfTrials / work, kFewestTrials, kMostTrials));
}

// The nodes in their order, and then the ports. A node that rounds nothing follows its neighbours.
std::vector<PrecisionSearch::Unit> PrecisionSearch::list_units(const validate::TestCase& inputs) const {
  const Plan plan(wide_, choice_.settings);
  std::vector<const ir::Node*> nodes;
  ir::for_each_node(*wide_.graph, [&](const ir::Node& node) {
    if (plan.is_half(node) && !passes::half::is_exact(node) && !passes::half::is_source(node) && !node.is("If"))
      nodes.push_back(&node);
  });
  const std::unordered_map<const ir::Node*, double> work = validate::predict_node_costs(wide_, inputs.sizes).operations;
  double all_work = 1;
  double all_bytes = 1;
  for (const ir::Node* node : nodes) {
    all_work += work.at(node);
    all_bytes += weight_bytes(*node);
  }
  std::vector<Unit> units;
  for (const ir::Node* node : nodes) {
    const double share = ((work.at(node) / all_work) + (weight_bytes(*node) / all_bytes)) / 2;
    units.push_back(
        {passes::half::keep_name(*node), false, share + (kCostOfAllNodes / static_cast<double>(nodes.size()))});
  }
  for (const ir::Value* port : ports_of(wide_)) {
    if (plan.is_half_port(*port)) units.push_back({port->name, true, kCostOfPort});
  }
  return units;
}

double PrecisionSearch::try_conversion(std::span<const Unit> units, const std::vector<bool>& half, size_t executor,
                                       std::span<const size_t> cases) {
  passes::Settings settings = choice_.settings;
  for (size_t i = 0; i < units.size(); ++i) {
    if (!half[i]) (units[i].is_port ? settings.keep_io_type : settings.keep_float32).push_back(units[i].name);
  }
  ir::Model model = ir::copy_model(wide_);
  passes::half::convert(model, settings);
  ++choice_.trials;
  return validator_.load_of(model, *options_.error_budget, executor, cases);
}

void PrecisionSearch::keep(const Unit& unit, Reason reason) {
  if (unit.is_port) return choice_.settings.keep_io_type.push_back(unit.name);
  if (choice_.reasons.emplace(unit.name, reason).second) choice_.settings.keep_float32.push_back(unit.name);
}

}  // namespace onnxvet::commands
