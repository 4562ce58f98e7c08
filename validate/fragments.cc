#include "validate/fragments.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "ir/copy.h"
#include "ir/symbolic/symbols.h"
#include "support/text.h"
#include "validate/comparison.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {
namespace {

using runtime::Datum;
using runtime::Feeds;

constexpr int64_t kUnknownSize = 3;
constexpr int64_t kMostInventedElements = 1 << 24;
constexpr size_t kMostPairsInBatch = 256;
constexpr size_t kMostInputBytesInBatch = 32 << 20;

bool fits(const Datum& datum, const ir::Facts& facts) {
  if (datum.kind != ir::Kind::Tensor) return datum.kind == facts.kind;
  const ir::Tensor& tensor = datum.tensors.front();
  if (tensor.dtype() != facts.dtype) return false;
  if (!facts.shape) return true;
  return std::equal(facts.shape->begin(), facts.shape->end(), tensor.dims().begin(), tensor.dims().end(),
                    [](const ir::Dim& dim, int64_t size) { return dim.number().value_or(size) == size; });
}

struct Job {
  FragmentPair pair;
  Feeds feeds;
  FragmentOutcome* outcome;
};

// Fragments side by side in one model, each with its own prefix on every name.
class Batch {
 public:
  void add(const ir::Model& fragment, const Feeds& feeds) {
    model_.ir_version = std::max(model_.ir_version, fragment.ir_version);
    model_.graph->name = "fragments";
    for (const auto& [domain, version] : fragment.opsets) model_.set_opset(domain, version);
    const std::string prefix = text("{}/", count_++);
    ir::Graph& graph = *model_.graph;
    ir::ValueMap map;
    for (const ir::Value* input : fragment.graph->inputs()) {
      map[input] = graph.add_input(input->name, input->declared);
      feeds_[prefix + input->name] = feeds.at(input->name);
    }
    ir::Node* const previous = graph.last();
    ir::copy_body(*fragment.graph, graph, map);
    for (const auto& [original, copy] : map) copy->name.insert(0, prefix);
    for (ir::Node* node = previous ? previous->next() : graph.first(); node; node = node->next()) node->name.clear();
    for (const ir::Value* output : fragment.graph->outputs()) add_output(map.at(output));
  }

  Runs run(const Executor& executor, const runtime::Expectations& expectations) && {
    return executor.run(model_, std::array{TestCase{std::move(feeds_)}}, expectations);
  }

 private:
  void add_output(ir::Value* value) {
    ir::Graph& graph = *model_.graph;
    if (!value->producer() || value->is_output()) {
      value = graph.add_node("Identity", std::array{value}).add_output(text("output/{}", graph.outputs().size()));
    }
    value->declared.reset();
    graph.add_output(value);
  }

  ir::Model model_;
  Feeds feeds_;
  size_t count_ = 0;
};

class Checker {
 public:
  Checker(const Executor& executor, std::optional<double> tolerance) : executor_(executor), tolerance_(tolerance) {}

  // Halves a batch that fails, until the pair at fault is alone.
  void check(std::span<const Job> jobs) const {
    const Runs before = run(jobs, &FragmentPair::before);
    const Runs after = before.failure
                           ? before
                           : run(jobs, &FragmentPair::after, expectations_for(jobs, before.results.front().outputs));
    if (!after.failure) {
      compare_all(jobs, before.results.front().outputs, after.results.front());
    } else if (after.failure->kind == runtime::Failure::Kind::Unavailable) {
      return;
    } else if (jobs.size() > 1) {
      check(jobs.first(jobs.size() / 2));
      check(jobs.subspan(jobs.size() / 2));
    } else if (!before.failure && after.failure->kind != runtime::Failure::Kind::OutOfMemory) {
      const std::string op = after.failure->op.empty() ? "" : after.failure->op + ": ";
      *jobs.front().outcome = {
          {}, text("run alone, it fails on {}: {}{}", executor_.name(), op, after.failure->message), after.failure};
    }
  }

 private:
  Runs run(std::span<const Job> jobs, const ir::Model* FragmentPair::* side,
           const runtime::Expectations& expectations = {}) const {
    Batch batch;
    for (const Job& job : jobs) batch.add(*(job.pair.*side), job.feeds);
    return std::move(batch).run(executor_, expectations);
  }

  double tolerance_for(const Job& job) const {
    return std::max(tolerance_.value_or(0),
                    tolerances_for(*job.pair.before, *job.pair.after, {}, executor_.on_gpu()).relative);
  }

  runtime::Expectations expectations_for(std::span<const Job> jobs, const std::vector<Datum>& before) const {
    runtime::Expectations expectations;
    if (!executor_.compares_on_device()) return expectations;
    size_t next = 0;
    for (const Job& job : jobs) {
      const double tolerance = tolerance_for(job);
      const size_t end = next + job.pair.before->graph->outputs().size();
      for (; next < end; ++next) expect(expectations, next, before[next], tolerance);
    }
    return expectations;
  }

  void compare_all(std::span<const Job> jobs, const std::vector<Datum>& before, const runtime::RunResult& after) const {
    size_t next = 0;
    for (const Job& job : jobs) {
      const double tolerance = tolerance_for(job);
      Comparison all;
      for (const ir::Value* output : job.pair.before->graph->outputs()) {
        Comparison one = compare_output(before[next], after, next, tolerance);
        ++next;
        if (one.difference) one.difference = text("run alone, it changes '{}': {}", output->name, *one.difference);
        all.add(one);
      }
      if (all.has_evidence) job.outcome->error = all.error;
      job.outcome->fault = all.difference;
    }
  }

  const Executor& executor_;
  std::optional<double> tolerance_;
};

bool can_run_alone(const FragmentPair& pair) {
  return pair.before->functions.empty() && pair.after->functions.empty() && !pair.before->graph->outputs().empty() &&
         pair.before->graph->outputs().size() == pair.after->graph->outputs().size();
}

size_t bytes_of(const Feeds& feeds) {
  size_t bytes = 0;
  for (const auto& [name, datum] : feeds) {
    for (const ir::Tensor& tensor : datum.tensors) bytes += tensor.bytes().size();
  }
  return bytes;
}

}  // namespace

FragmentInputs::FragmentInputs(const Executor& executor, const ir::Model& original, const TestCase* inputs,
                               std::span<const FragmentPair> pairs, uint64_t seed)
    : seed_(seed) {
  for (const ir::Value* input : original.graph->inputs()) {
    if (input->initializer()) known_[input->name] = {ir::Kind::Tensor, {*input->initializer()}};
  }
  if (!inputs) return;
  sizes_ = inputs->sizes;
  for (const auto& [name, datum] : inputs->feeds) known_[name] = datum;
  std::unordered_set<std::string> wanted;
  for (const FragmentPair& pair : pairs) {
    for (const ir::Model* side : {pair.before, pair.after}) {
      for (const ir::Value* input : side->graph->inputs()) wanted.insert(input->name);
    }
  }
  try {
    known_.merge(observe(executor, original, inputs->feeds,
                         [&](const ir::Value& value) { return wanted.contains(value.name); }));
  } catch (const runtime::BackendError&) {  // NOLINT(bugprone-empty-catch): seeded values will do
  }
}

std::optional<Feeds> FragmentInputs::feeds_for(const FragmentPair& pair) const {
  Feeds feeds;
  bool invented = false;
  for (const ir::Model* side : {pair.before, pair.after}) {
    for (const ir::Value* input : side->graph->inputs()) {
      if (feeds.contains(input->name)) continue;
      std::optional<Datum> datum = known(*input);
      if (!datum) {
        datum = invent(*input);
        invented = true;
      }
      // What only the new side reads is related to the rest in a way that invented values are not.
      if (side == pair.after && invented && !input->facts.elements) return std::nullopt;
      if (!datum) return std::nullopt;
      feeds[input->name] = std::move(*datum);
    }
  }
  return feeds;
}

std::optional<Datum> FragmentInputs::known(const ir::Value& input) const {
  const auto found = known_.find(input.name);
  return found != known_.end() && fits(found->second, input.facts) ? std::optional(found->second) : std::nullopt;
}

std::optional<Datum> FragmentInputs::invent(const ir::Value& input) const {
  const ir::Facts& facts = input.facts;
  const std::optional<ir::Ints> dims = facts.shape ? evaluate(*facts.shape) : std::nullopt;
  if (!dims || ir::element_count(*dims).value_or(INT64_MAX) > kMostInventedElements) return std::nullopt;
  if (facts.elements) {
    const std::optional<ir::Ints> elements = evaluate(*facts.elements);
    if (!elements || std::ssize(*elements) != ir::element_count(*dims)) return std::nullopt;
    return Datum{ir::Kind::Tensor, {ir::Tensor::from_ints(facts.dtype, *dims, *elements)}};
  }
  // An invented shape or index could break what the rule had proven about it.
  if (!ir::is_float(facts.dtype) && facts.dtype != ir::DType::Bool) return std::nullopt;
  const Range range{ir::is_float(facts.dtype) ? -1.0 : 0.0, 1};
  return Datum{ir::Kind::Tensor, {random_tensor(facts.dtype, *dims, range, seed_, input.name)}};
}

std::optional<ir::Ints> FragmentInputs::evaluate(const std::vector<ir::Dim>& dims) const {
  const auto value_of = [&](const ir::Symbol& symbol) -> std::optional<int64_t> {
    const auto shape = symbol.is_input_axis() ? sizes_.find(symbol.origin) : sizes_.end();
    return shape != sizes_.end() && symbol.index < std::ssize(shape->second) ? shape->second[symbol.index]
                                                                             : kUnknownSize;
  };
  ir::Ints numbers;
  for (const ir::Dim& dim : dims) {
    const std::optional<int64_t> number = ir::evaluate(dim, value_of);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<FragmentOutcome> check_fragments(const Executor& executor, std::span<const FragmentPair> pairs,
                                             const FragmentInputs& inputs, std::optional<double> tolerance) {
  std::vector<FragmentOutcome> outcomes(pairs.size());
  const Checker checker(executor, tolerance);
  std::vector<Job> batch;
  size_t batch_bytes = 0;
  for (size_t i = 0; i < pairs.size(); ++i) {
    std::optional<Feeds> feeds = can_run_alone(pairs[i]) ? inputs.feeds_for(pairs[i]) : std::nullopt;
    if (!feeds) continue;
    const bool full = batch.size() == kMostPairsInBatch || batch_bytes > kMostInputBytesInBatch;
    if (!batch.empty() && (full || batch.back().pair.before->opset() != pairs[i].before->opset())) {
      checker.check(std::exchange(batch, {}));
      batch_bytes = 0;
    }
    batch_bytes += bytes_of(*feeds);
    batch.push_back({pairs[i], std::move(*feeds), &outcomes[i]});
  }
  if (!batch.empty()) checker.check(batch);
  return outcomes;
}

Feeds feeds_of(const ir::Model& model, const Feeds& all) {
  Feeds feeds;
  for (const ir::Value* input : model.graph->inputs()) feeds[input->name] = all.at(input->name);
  return feeds;
}

}  // namespace onnxvet::validate
