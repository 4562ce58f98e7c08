#include "api/fusion_timer.h"

#include <array>

#include "support/text.h"
#include "validate/timing.h"

namespace onnxvet::api {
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

}  // namespace

FusionTimer::FusionTimer(const ir::Model& original, const OptimizeOptions& options)
    : original_(original), options_(options) {
  const BackendKind kind = options.target == Target::OrtCuda ? BackendKind::OrtCuda : BackendKind::OrtCpu;
  obstacle_ = runtime::why_unavailable(kind, options.run.ort_library);
  if (obstacle_) return;
  witness_ = validate::start_witness(kind, options.run);
  validate::Runner runner(*witness_, original);
  validate::FoundCases found = validate::InputPlan(original, options.run).find_usual([&](const runtime::Feeds& feeds) {
    return runner.run(feeds);
  });
  if (found.cases.empty()) {
    obstacle_ = validate::describe(found.refused.front().failure);
  } else {
    inputs_ = std::move(found.cases.front());
  }
}

std::optional<FusionTimer::Times> FusionTimer::time(const validate::FragmentPair& pair,
                                                    const runtime::Feeds& feeds) const {
  try {
    const auto unfused = witness_->backend->open(*pair.before, {.tf32 = true, .optimize = true});
    const auto fused = witness_->backend->open(*pair.after, {.tf32 = true, .optimize = true});
    const std::array<validate::Contender, 2> contenders{{{unfused.get(), validate::feeds_of(*pair.before, feeds)},
                                                         {fused.get(), validate::feeds_of(*pair.after, feeds)}}};
    const std::vector<double> medians = validate::time_in_turns(contenders, kRuns);
    return Times{medians[0], medians[1]};
  } catch (const runtime::BackendError&) {
    return std::nullopt;  // whether it runs at all is for validation to say
  }
}

std::vector<Blame> FusionTimer::losers(const Attempt& attempt, const Rewriter& rewriter) {
  std::vector<size_t> entries;
  std::vector<validate::FragmentPair> pairs;
  for (size_t i = 0; i < attempt.traces.size() && !obstacle_; ++i) {
    const auto& fragments = attempt.traces[i].fragments;
    if (!fragments || !rewriter.rule_of(attempt.journal.applied[i]).ort_only) continue;
    entries.push_back(i);
    pairs.push_back({&fragments->before, &fragments->after});
  }
  if (pairs.empty()) return {};
  const validate::FragmentInputs inputs(*witness_, original_, &*inputs_, pairs, options_.run.seed);
  std::vector<Blame> blames;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const std::optional<runtime::Feeds> feeds = inputs.feeds_for(pairs[i]);
    if (!feeds) continue;
    const auto [slot, is_new] =
        times_.try_emplace(signature_of(*pairs[i].before, *feeds) + signature_of(*pairs[i].after, *feeds));
    if (is_new) slot->second = time(pairs[i], *feeds);
    const std::optional<Times>& times = slot->second;
    if (!times || times->fused_ms <= kNoise * times->unfused_ms) continue;
    blames.push_back({entries[i],
                      text("it measured slower than its parts on {}", witness_->name()),
                      {},
                      times->fused_ms,
                      times->unfused_ms});
  }
  return blames;
}

}  // namespace onnxvet::api
