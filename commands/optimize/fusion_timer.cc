#include "commands/optimize/fusion_timer.h"

#include <array>

#include "support/text.h"
#include "validate/timing.h"

namespace onnxvet::commands {
namespace {

using runtime::BackendKind;

constexpr int kRuns = 40;
// Two timings of one thing differ by this much.
constexpr double kNoise = 1.03;

// Equal for fragments that differ only in their names and the values of their weights.
std::string signature_of(const ir::Model& fragment, const runtime::Feeds& feeds) {
  std::string signature;
  for (const ir::Node& node : *fragment.graph) {
    signature += node.op;
    for (const ir::Attribute& attribute : node.attributes) {
      signature += attribute.name;
      if (const auto* number = std::get_if<int64_t>(&attribute.value)) signature += std::to_string(*number);
      if (const auto* numbers = std::get_if<ir::Ints>(&attribute.value)) signature += list_text(*numbers);
    }
    for (const ir::Value* input : node.inputs()) {
      const ir::Tensor* tensor = input ? input->constant() : nullptr;
      if (input && input->is_input() && !feeds.at(input->name).tensors.empty())
        tensor = &feeds.at(input->name).tensors.front();
      if (tensor) signature += text("{}{}", ir::name_of(tensor->dtype()), list_text(tensor->dims()));
    }
  }
  return signature;
}

std::optional<std::string> why_known_slower(const validate::FragmentPair& pair, const target::Spec& target) {
  for (const ir::Node& node : *pair.after->graph) {
    bool was_there = false;
    for (const ir::Node& old : *pair.before->graph) was_there = was_there || old.is(node.domain, node.op);
    if (was_there) continue;
    if (auto reason = target.why_slower(*pair.after, node)) return reason;
  }
  return std::nullopt;
}

}  // namespace

FusionTimer::FusionTimer(const ir::Model& original, const target::Spec& target, const OptimizeOptions& options)
    : original_(original), target_(target), options_(options) {
  const BackendKind kind = target.deployed()->backend;
  obstacle_ = runtime::why_unavailable(kind, options.run.ort_library);
  if (obstacle_) return;
  executor_ = validate::start_executor(kind, options.run);
  validate::Runner runner(*executor_, original);
  validate::FoundCases found = validate::find_usual_case(
      validate::InputPlan(original, options.run), [&](const runtime::Feeds& feeds) { return runner.run(feeds); });
  if (found.cases.empty()) {
    obstacle_ = validate::describe(found.refused.front().failure);
  } else {
    inputs_ = std::move(found.cases.front());
  }
}

std::optional<FusionTimer::Times> FusionTimer::time(const validate::FragmentPair& pair,
                                                    const runtime::Feeds& feeds) const {
  try {
    // Copies to and from the host would take longer than most fusions, and hide the difference.
    const runtime::SessionOptions as_deployed{
        .tf32 = true, .optimize = true, .time_copies = false, .provider = target_.deployed()->provider};
    const auto unfused = executor_->backend->open(*pair.before, as_deployed);
    const auto fused = executor_->backend->open(*pair.after, as_deployed);
    const std::array<validate::Contender, 2> contenders{{{unfused.get(), validate::feeds_of(*pair.before, feeds)},
                                                         {fused.get(), validate::feeds_of(*pair.after, feeds)}}};
    const std::vector<double> medians = validate::time_in_turns(contenders, kRuns);
    return Times{medians[0], medians[1]};
  } catch (const runtime::BackendError&) {
    return std::nullopt;  // whether it runs at all is for validation to say
  }
}

std::optional<FusionTimer::Times> FusionTimer::time_once(const validate::FragmentPair& pair,
                                                         const runtime::Feeds& feeds) {
  const auto [slot, is_new] = times_.try_emplace(signature_of(*pair.before, feeds) + signature_of(*pair.after, feeds));
  if (is_new) slot->second = time(pair, feeds);
  return slot->second;
}

std::vector<Blame> FusionTimer::losers(const Attempt& attempt, const Rewriter& rewriter) {
  std::vector<size_t> entries;
  std::vector<validate::FragmentPair> pairs;
  for (size_t i = 0; i < attempt.traces.size() && !obstacle_; ++i) {
    const auto& fragments = attempt.traces[i].fragments;
    if (!fragments) continue;
    const validate::FragmentPair pair{&fragments->before, &fragments->after};
    if (rewriter.rule_of(attempt.journal.applied[i]).domain.empty() && !why_known_slower(pair, target_)) continue;
    entries.push_back(i);
    pairs.push_back(pair);
  }
  if (pairs.empty()) return {};
  const validate::FragmentInputs inputs(*executor_, original_, &*inputs_, pairs, options_.run.seed);
  std::vector<Blame> blames;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const std::optional<runtime::Feeds> feeds = inputs.feeds_for(pairs[i]);
    const std::optional<Times> times = feeds ? time_once(pairs[i], *feeds) : std::nullopt;
    if (!times) {
      untimed_.insert(attempt.journal.applied[entries[i]].key);
      if (auto reason = why_known_slower(pairs[i], target_)) {
        blames.push_back({.entry = entries[i], .reason = std::move(*reason), .by = Rejection::By::Cost});
      }
    } else if (times->fused_ms > kNoise * times->unfused_ms) {
      blames.push_back({.entry = entries[i],
                        .reason = text("it measured slower than its parts on {}", executor_->name()),
                        .fused_ms = times->fused_ms,
                        .unfused_ms = times->unfused_ms,
                        .by = Rejection::By::Cost});
    }
  }
  return blames;
}

}  // namespace onnxvet::commands
