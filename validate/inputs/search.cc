#include "validate/inputs/search.h"

#include <algorithm>

#include "ir/io/io.h"

namespace onnxvet::validate {
namespace {

using Scale = Recipe::Scale;
using Ties = Recipe::Ties;

// Below this size a model costs so little to run that it gets a further case.
constexpr uint64_t kSmallModelBytes = 1 << 20;
constexpr size_t kMostStarts = 4;
constexpr size_t kMostRepeats = 3;
constexpr size_t kMostSteeringAttempts = 400;
constexpr size_t kMostSteeredCases = 16;
constexpr double kBudgetForTiming = 100;

// What the user settled stays.
std::optional<Given> steered(Given given, const Given& hint, const InputPlan& plan) {
  for (const auto& [name, range] : hint.ranges) {
    if (given.feeds.contains(name) || plan.has_users_range(name)) return std::nullopt;
    given.ranges[name] = range;
  }
  for (const auto& [name, dims] : hint.shapes) {
    for (size_t i = 0; i < dims.size(); ++i) {
      if (given.from_user && dims[i] >= 0 && is_settled(given.shapes, name, i)) return std::nullopt;
    }
    ir::Ints& settled = given.shapes.try_emplace(name, dims).first->second;
    for (size_t i = 0; i < dims.size(); ++i) settled[i] = dims[i] < 0 ? settled[i] : dims[i];
  }
  return given;
}

// It sets a flag or a single whole number, such as a sample rate.
bool sets_a_switch(const Given& hint, const InputPlan& plan) {
  if (hint.ranges.size() != 1 || !hint.shapes.empty()) return false;
  const auto is_it = [&](const ir::Value* input) { return input->name == hint.ranges.begin()->first; };
  const ir::Declaration& declared = *(*std::ranges::find_if(plan.model().graph->inputs(), is_it))->declared;
  return !ir::is_float(declared.dtype) && declared.shape &&
         std::ranges::all_of(*declared.shape, [](const ir::DeclaredDim& dim) { return dim.size == 1; });
}

class Search {
 public:
  Search(const InputPlan& plan, const Run& run, Goal* goal, double budget = 1)
      : plan_(plan), run_(run), runner_(plan, run, budget), goal_(goal) {}

  FoundCases all_cases(std::span<const Recipe> extra) && {
    add_cases({}, extra);
    if (goal_ && !kept_.empty()) {
      for (const Given& switches : steer()) repeat_with(switches, extra);
      look_for_evidence();
    }
    return std::move(found_);
  }

  FoundCases one_case(Scale scale) && {
    add_first({scale}, Style::Noise, plan_.users_cases().empty() ? Given() : plan_.users_cases().front());
    return std::move(found_);
  }

 private:
  // How a case was made.
  struct Kept {
    Recipe recipe;
    Style style;
    Given given;
  };

  void add_cases(const Given& switches, std::span<const Recipe> extra) {
    if (plan_.users_cases().empty()) {
      add_generated_cases(switches, extra);
    } else {
      add_users_cases(switches);
    }
    if (goal_ && !kept_.empty() && plan_.sizer().has_past()) add_unpadded();
  }

  // A switch often picks a whole network, as in a merged decoder, which needs all sizes and styles too. The model need
  // not accept them.
  void repeat_with(const Given& switches, std::span<const Recipe> extra) {
    Search again(plan_, run_, goal_);
    again.add_cases(switches, extra);
    std::ranges::move(again.found_.cases, std::back_inserter(found_.cases));
    std::ranges::move(again.found_.results, std::back_inserter(found_.results));
  }

  void add(AcceptedCase accepted) {
    kept_.push_back({accepted.recipe, accepted.style, std::move(accepted.given)});
    found_.cases.push_back(std::move(accepted.inputs));
    found_.results.push_back(std::move(accepted.result));
  }

  bool keep(std::optional<AcceptedCase> accepted) {
    if (!accepted) return false;
    if (goal_) goal_->take(accepted->inputs);
    add(std::move(*accepted));
    return true;
  }

  std::set<Shapes> sizes_so_far() const {
    std::set<Shapes> sizes;
    for (const TestCase& inputs : found_.cases) sizes.insert(inputs.sizes);
    return sizes;
  }

  // A switch gets a value that a condition looks for, and holds it in the cases that follow: the sizes that a model
  // takes may depend on it.
  std::vector<Given> starts(const Given& given) const {
    std::vector<Given> hints = goal_ ? goal_->hints() : std::vector<Given>();
    std::erase_if(hints,
                  [&](const Given& hint) { return !sets_a_switch(hint, plan_) || !steered(given, hint, plan_); });
    Given likeliest = given;
    for (const Given& hint : hints) likeliest.ranges.insert(*hint.ranges.begin());
    std::vector<Given> all{likeliest};
    for (size_t i = 1; i < std::min(hints.size(), kMostStarts); ++i)
      all.push_back(*steered(likeliest, hints[i], plan_));
    return all;
  }

  bool add_first(const Recipe& recipe, Style style, const Given& given) {
    std::optional<RefusedCase> first_refusal;
    for (const Given& start : starts(given)) {
      runner_.start_case();
      if (keep(runner_.any_recipe(recipe, style, start))) return true;
      if (!first_refusal) first_refusal = runner_.refusal();
      if (runner_.is_hopeless()) break;
    }
    const runtime::Failure too_large{runtime::Failure::Kind::OutOfMemory,
                                     "every size that was tried needs too much memory"};
    found_.refused.push_back(first_refusal.value_or(RefusedCase{{}, too_large}));
    return false;
  }

  void add_again(const Kept& like, Style style) {
    runner_.start_case();
    keep(runner_.attempt(like.recipe, style, like.given));
  }

  // A decoder may take other kernels where its mask hides nothing.
  void add_unpadded() {
    const size_t count = std::clamp<size_t>(plan_.users_cases().size(), 1, kept_.size());
    for (size_t i = 0; i < count; ++i) {
      Kept like = kept_[i];
      const size_t settled = like.given.ranges.size();
      for (const std::string& mask : plan_.generated_masks(like.given)) like.given.ranges[mask] = {1, 1};
      if (like.given.ranges.size() > settled) add_again(like, like.style);
    }
  }

  void add_users_cases(const Given& switches) {
    for (const Given& users : plan_.users_cases()) {
      if (const std::optional<Given> given = steered(users, switches, plan_))
        add_first({}, kept_.size() % 2 == 0 ? Style::Noise : Style::Lifelike, *given);
    }
    if (kept_.size() == 1 && plan_.has_styled_inputs(kept_.front().given))
      add_again(Kept(kept_.front()), Style::Lifelike);
  }

  void add_generated_cases(const Given& switches, std::span<const Recipe> extra) {
    if (!add_first({}, Style::Noise, switches)) return;
    const Kept first = kept_.front();
    const auto or_first = [&](Style style) { return first.style == Style::Positive ? first.style : style; };
    if (!add_larger_batch(first, or_first(Style::Lifelike)) && plan_.has_styled_inputs(first.given))
      add_again(first, or_first(Style::Lifelike));
    // Axes of size 1 broadcast, and are squeezed. Where there are none to be had, other values are worth a run.
    const bool has_past = plan_.sizer().has_past();
    if (has_past || ir::encoded_size(plan_.model()) < kSmallModelBytes) {
      const Recipe single{first.recipe.scale, Ties::SingleStep, 3, 2, first.recipe.fitted};
      runner_.start_case();
      if (!keep(runner_.attempt(single, or_first(Style::Signed), first.given)))
        keep(runner_.attempt(first.recipe, or_first(Style::Signed), first.given));
    }
    if (has_past)
      add_if_new({.scale = first.recipe.scale, .batch = 2, .empty_past = true}, or_first(Style::Signed), first.given);
    for (const Recipe& recipe : extra) add_if_new(recipe, or_first(Style::Noise), first.given);
    if (goal_ && goal_->wants_extremes()) add_extremes(first);
  }

  void add_extremes(const Kept& first) {
    const auto is_generated_float = [&](const ir::Value* input) {
      return input->declared && ir::is_float(input->declared->dtype) && !plan_.has_users_range(input->name);
    };
    if (first.style != Style::Positive &&
        std::ranges::any_of(plan_.model().graph->required_inputs(), is_generated_float))
      add_again(first, Style::Large);
    Recipe longer = first.recipe;
    longer.scale = Scale::Long;
    if (plan_.sizer().has_sequence() && first.recipe.scale == Scale::Odd) add_if_new(longer, first.style, first.given);
  }

  // The model need not accept these sizes.
  void add_if_new(const Recipe& recipe, Style style, const Given& given) {
    runner_.start_case(sizes_so_far());
    keep(runner_.attempt(recipe, style, given));
  }

  // Other sizes with a batch of 2; failing that, one of the two.
  bool add_larger_batch(const Kept& first, Style style) {
    const auto attempt = [&](Scale scale, Ties ties, int64_t batch, int64_t variant, bool fitted) {
      return keep(runner_.attempt({scale, ties, batch, variant, fitted}, style, first.given));
    };
    const auto [scale, ties, fitted] = std::tuple(first.recipe.scale, first.recipe.ties, first.recipe.fitted);
    runner_.start_case(sizes_so_far());
    if (attempt(scale, ties, 2, 1, fitted)) return true;
    if (scale == Scale::Odd && attempt(Scale::Round, ties, 2, 0, fitted)) return true;
    // Of the refusals, the one that changes only the batch says the most.
    runner_.start_case(sizes_so_far());
    if (attempt(scale, ties, 2, 0, fitted)) return true;
    // Axes that must be equal may have broadcast from a batch of 1.
    if (attempt(scale, ties, 2, 0, true)) return true;
    if (runner_.refusal() && !runner_.is_hopeless()) found_.refused.push_back(*runner_.refusal());
    return attempt(scale, ties, 1, 1, fitted);
  }

  // Tries each hint on top of the first case, and on top of each case that steering found: a branch within a branch
  // needs both. A case is kept only if it reaches something new. Returns the settings of switches that did.
  std::vector<Given> steer() {
    std::vector<Given> turned;
    const size_t last_attempt = runner_.attempts() + kMostSteeringAttempts;
    std::vector<Kept> bases{kept_.front()};
    for (size_t base = 0; base < bases.size() && bases.size() <= kMostSteeredCases; ++base) {
      std::vector<Given> tried;
      while (runner_.attempts() < last_attempt) {
        const std::optional<Given> hint = next_hint(tried);
        if (!hint) break;
        const std::optional<Given> given = steered(bases[base].given, *hint, plan_);
        if (!given) continue;
        runner_.start_case();
        std::optional<AcceptedCase> accepted = runner_.any_recipe(bases[base].recipe, bases[base].style, *given);
        if (!accepted || !goal_->take(accepted->inputs)) continue;
        add(std::move(*accepted));
        bases.push_back(kept_.back());
        if (sets_a_switch(*hint, plan_) && turned.size() < kMostRepeats) turned.push_back({.ranges = given->ranges});
      }
    }
    return turned;
  }

  std::optional<Given> next_hint(std::vector<Given>& tried) const {
    for (const Given& hint : goal_->hints()) {
      if (std::ranges::none_of(tried, [&](const Given& old) { return settle_alike(old, hint); }))
        return tried.emplace_back(hint);
    }
    return std::nullopt;
  }

  // Other styles, where outputs are empty or constant. A case is kept only if it brings one to life.
  void look_for_evidence() {
    const Kept first = kept_.front();
    size_t blank = goal_->count_blank(found_);
    for (const Style style : {Style::Positive, Style::Lifelike, Style::Large, Style::Pixels}) {
      if (blank == 0 || found_.cases.front().generated.empty()) return;
      runner_.start_case();
      std::optional<AcceptedCase> accepted = runner_.attempt(first.recipe, style, first.given);
      if (!accepted) continue;
      FoundCases with_it = found_;
      with_it.cases.push_back(accepted->inputs);
      with_it.results.push_back(accepted->result);
      const size_t left = goal_->count_blank(with_it);
      if (left >= blank) continue;
      blank = left;
      keep(std::move(accepted));
    }
  }

  const InputPlan& plan_;
  const Run& run_;
  CaseRunner runner_;
  Goal* goal_;
  FoundCases found_;
  std::vector<Kept> kept_;
};

}  // namespace

FoundCases find_cases(const InputPlan& plan, const Run& run, Goal* goal, std::span<const Recipe> extra) {
  return Search(plan, run, goal).all_cases(extra);
}

FoundCases find_one_case(const InputPlan& plan, const Run& run) {
  return Search(plan, run, nullptr).one_case(Scale::Odd);
}

FoundCases find_usual_case(const InputPlan& plan, const Run& run) {
  return Search(plan, run, nullptr, kBudgetForTiming).one_case(Scale::Usual);
}

}  // namespace onnxvet::validate
