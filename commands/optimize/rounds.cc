#include "commands/optimize/rounds.h"

#include <algorithm>

#include "commands/common/stage.h"
#include "commands/optimize/fusion_timer.h"
#include "commands/optimize/precision/search.h"
#include "commands/optimize/records.h"
#include "commands/optimize/target_gate.h"
#include "ir/copy.h"
#include "passes/half/convert.h"
#include "support/text.h"
#include "target/registry.h"

namespace onnxvet::commands {
namespace {

// A round may ban many patches, but a bisection finds one.
constexpr int kMostRounds = 8;

bool is_transform(const passes::Entry& entry) { return entry.kind == passes::Entry::Kind::Transform; }

std::string why_cut_short() { return text("rewrites still broke the model after {} rounds", kMostRounds); }

bool converts_to_half(const Attempt& attempt) {
  return std::ranges::count(attempt.journal.applied, passes::half::kRule, &passes::Entry::rule) > 0;
}

// Rewrites, validates, and bans the patches at fault, in rounds.
class Rounds {
 public:
  Rounds(const ir::Model& original, Rewriter& rewriter, const OptimizeOptions& options, Report& report)
      : original_(original), rewriter_(rewriter), options_(options), report_(report) {}

  void drop_slower_fusions(FusionTimer& timer) {
    const Stage stage("timing fusions", report_, options_.run);
    for (int round = 0; round < kMostRounds; ++round) {
      const Attempt attempt = rewriter_.rewrite(ir::copy_model(original_));
      if (!ban(attempt, timer.losers(attempt, rewriter_))) break;
    }
    if (timer.untimed().empty()) return;
    const std::vector<std::string> keys(timer.untimed().begin(), timer.untimed().end());
    report_.notes.push_back(
        text("these fusions could not be timed, so --fuse faster judged them: {}", join(keys, ", ")));
  }

  ir::Model without_validation() {
    Attempt attempt = rewrite();
    record(attempt, bans_, {}, report_);
    if (options_.fp16) report_unmeasured(attempt);
    return std::move(attempt.model);
  }

  Optimized with_validation() {
    const validate::Validator validator(original_, options_.run, rewriter_.target(), nullptr, options_.fp16);
    FragmentAudit audit(validator, options_.run);
    Attempt result = options_.fp16 ? settle_in_half(validator, audit) : settle(validator, audit);
    const std::vector<std::optional<double>> errors = audit.errors(result);
    note_unchecked_rewrites(result, errors);
    record(result, bans_, errors, report_);
    validator.add_notes(report_.notes);
    return {std::move(result.model), validator.baseline().symptoms};
  }

 private:
  Attempt rewrite(std::optional<size_t> stop_after = {}) {
    const Stage stage("rewriting", report_, options_.run);
    return rewriter_.rewrite(ir::copy_model(original_), stop_after);
  }

  // Returns whether there was anything to ban.
  bool ban(const Attempt& attempt, const std::vector<Blame>& blames) {
    for (const Blame& blame : blames) {
      Rejection rejection = rejection_of(attempt, blame);
      if (rewriter_.ban(rejection.key)) bans_.push_back(std::move(rejection));
    }
    return !blames.empty();
  }

  Attempt settle(const validate::Validator& validator, FragmentAudit& audit, PrecisionSearch* search = nullptr) {
    for (int round = 1;; ++round) {
      if (std::optional<Attempt> result = play_round(validator, audit, search, round == kMostRounds))
        return std::move(*result);
    }
  }

  // The rewrites in float32 are validated first and on their own, so that no fault of theirs hides in the budget.
  Attempt settle_in_half(const validate::Validator& validator, FragmentAudit& audit) {
    rewriter_.stop_before(passes::Phase::Half);
    Attempt wide = settle(validator, audit);
    rewriter_.stop_before(std::nullopt);
    if (is_cut_short_) report_.verdict = {Verdict::Status::Failed, why_cut_short()};
    if (report_.verdict.status == Verdict::Status::Failed) return wide;
    PrecisionSearch search(wide.model, rewriter_.settings(), validator, options_, report_);
    rewriter_.settings() = search.settings();
    Attempt result = settle(validator, audit, &search);
    search.report_on(result.model, converts_to_half(result));
    return result;
  }

  void report_unmeasured(const Attempt& attempt) {
    rewriter_.stop_before(passes::Phase::Half);
    report_precision(rewrite().model, {rewriter_.settings()}, {.is_converted = converts_to_half(attempt)}, options_,
                     report_);
  }

  // The outputs say nothing of a rewrite where no run reached, so it is run alone. The original's runs end only after
  // the first attempt is made. Returns whether that attempt lacks fragments.
  bool watch_unreached(const Attempt& attempt, const validate::Validator& validator) {
    const Stage stage("validating", report_, options_.run);
    std::set<std::string> labels;
    for (const ir::Node* node : validator.baseline().unreached.nodes) labels.insert(node->label());
    rewriter_.watch(std::move(labels));
    for (size_t i = 0; i < attempt.traces.size(); ++i) {
      if (!attempt.traces[i].fragments && rewriter_.is_watched(attempt.journal.applied[i])) return true;
    }
    return false;
  }

  void note_unchecked_rewrites(const Attempt& attempt, const std::vector<std::optional<double>>& errors) {
    std::vector<std::string> keys;
    size_t watched = 0;
    for (size_t i = 0; i < errors.size(); ++i) {
      if (!rewriter_.is_watched(attempt.journal.applied[i])) continue;
      ++watched;
      if (!errors[i]) keys.push_back(attempt.journal.applied[i].key);
    }
    if (keys.empty()) return;
    report_.verdict.not_covered.push_back(
        {"", text("{} of the {} rewrites in these parts could not be run alone either, such as {}", keys.size(),
                  watched, keys.front())});
  }

  // Gives the attempt that stands, with its verdict in the report, or nothing if patches were banned.
  std::optional<Attempt> play_round(const validate::Validator& validator, FragmentAudit& audit, PrecisionSearch* search,
                                    bool is_last) {
    Attempt attempt = rewrite();
    if (watch_unreached(attempt, validator)) attempt = rewrite();
    auto [blames, mismatch] = examine(attempt, validator, audit);
    while (blames.empty() && mismatch && mismatch->budget && search->keep_more(*mismatch)) {
      rewriter_.settings() = search->settings();
      attempt = rewrite();
      std::tie(blames, mismatch) = examine(attempt, validator, audit);
    }
    if (blames.empty() && mismatch) blames = look_for_fault(attempt, *mismatch, validator);
    if (blames.empty()) return attempt;
    const auto by_entry = [](const Blame& a, const Blame& b) { return a.entry < b.entry; };
    const Blame& earliest = *std::min_element(blames.begin(), blames.end(), by_entry);
    const passes::Entry& entry = attempt.journal.applied[earliest.entry];
    if (is_transform(entry)) {
      // The user asked for it, so a model without it would be no answer.
      report_.verdict.reason = text("after {}, {}", entry.rule, earliest.reason);
      return attempt;
    }
    ban(attempt, blames);
    if (!is_last) return std::nullopt;
    return settle_for_prefix(attempt, earliest.entry, validator);
  }

  std::optional<double> budget_for(const Attempt& attempt) const {
    return converts_to_half(attempt) ? options_.error_budget : std::nullopt;
  }

  // The patches that are at fault by their own evidence, and the first thing that is wrong with the model.
  std::pair<std::vector<Blame>, std::optional<validate::Mismatch>> examine(const Attempt& attempt,
                                                                           const validate::Validator& validator,
                                                                           FragmentAudit& audit) {
    const Stage stage("validating", report_, options_.run);
    std::future<validate::Validation> validating =
        std::async(std::launch::async, [&] { return validator.validate(attempt.model, budget_for(attempt)); });
    std::vector<Blame> blames = audit.audit(attempt);
    const validate::Validation validation = validating.get();
    report_.verdict = validation.verdict;
    for (Blame& blame : blame_probes(attempt, validation.mismatches)) blames.push_back(std::move(blame));
    if (validation.mismatches.empty()) return {blames, std::nullopt};
    return {blames, validation.mismatches.front()};
  }

  std::vector<Blame> look_for_fault(const Attempt& attempt, const validate::Mismatch& mismatch,
                                    const validate::Validator& validator) {
    const Stage stage("validating", report_, options_.run);
    if (options_.run.progress) options_.run.progress("looking for the rewrite at fault");
    const std::optional<Blame> blame = bisect(attempt, mismatch, rewriter_, validator);
    return blame ? std::vector{*blame} : std::vector<Blame>();
  }

  Attempt settle_for_prefix(const Attempt& last, size_t length, const validate::Validator& validator) {
    Attempt attempt = rewrite(length);
    const Stage stage("validating", report_, options_.run);
    validate::Validation validation = validator.validate(attempt.model, budget_for(attempt));
    if (!validation.mismatches.empty()) {
      if (const std::optional<Blame> blame = bisect(attempt, validation.mismatches.front(), rewriter_, validator)) {
        attempt = rewriter_.rewrite(ir::copy_model(original_), blame->entry);
        validation = validator.validate(attempt.model, budget_for(attempt));
      }
    }
    report_.verdict = validation.verdict;
    const std::vector<passes::Entry>& all = last.journal.applied;
    const size_t kept = attempt.journal.applied.size();
    const std::string why = why_cut_short();
    is_cut_short_ = true;
    report_.notes.push_back(
        text("{}, so only the first {} of {} were kept; --disable the rule at fault", why, kept, all.size()));
    if (std::any_of(all.begin() + static_cast<ptrdiff_t>(kept), all.end(), is_transform)) {
      report_.verdict = {Verdict::Status::Failed, why};
    }
    return attempt;
  }

  const ir::Model& original_;
  Rewriter& rewriter_;
  const OptimizeOptions& options_;
  Report& report_;
  std::vector<Rejection> bans_;
  bool is_cut_short_ = false;
};

ir::Model rewrite_in_place(ir::Model model, Rewriter& rewriter, const OptimizeOptions& options, Report& report) {
  const Stage stage("rewriting", report, options.run);
  Attempt attempt = rewriter.rewrite(std::move(model));
  record(attempt, {}, {}, report);
  return std::move(attempt.model);
}

}  // namespace

Optimized optimize_model(ir::Model original, const passes::Rules& rules, const OptimizeOptions& given, Report& report,
                         passes::Gate* gate) {
  OptimizeOptions options = given;
  const target::Spec target = target::spec_for(options.target, options.deployment);
  std::optional<FusionTimer> timer;
  if (options.fuse == Fuse::Measured && target.deployed()) timer.emplace(original, target, options);
  if (timer && timer->obstacle()) {
    report.notes.push_back(text("the fusions could not be timed, so --fuse faster chose them: {}", *timer->obstacle()));
    timer.reset();
  }
  if (options.fuse == Fuse::Measured && !timer) options.fuse = Fuse::Faster;
  if (!options.validate) report.verdict.reason = "validation is off";

  TargetGate target_gate(target, options);
  Rewriter rewriter(rules, target, options, gate ? *gate : target_gate);
  Optimized result;
  if (options.validate || timer || options.fp16) {
    Rounds rounds(original, rewriter, options, report);
    if (timer) rounds.drop_slower_fusions(*timer);
    result = options.validate ? rounds.with_validation() : Optimized{rounds.without_validation()};
  } else {
    result.model = rewrite_in_place(std::move(original), rewriter, options, report);
  }
  report.requirement_met = validate::meets_requirement(report.verdict, options.run);
  if (report.verdict.status == Verdict::Status::Failed || !report.requirement_met) result.model.reset();
  return result;
}

}  // namespace onnxvet::commands
