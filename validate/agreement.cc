#include "validate/agreement.h"

#include <algorithm>

#include "support/text.h"
#include "validate/outputs/judge.h"
#include "validate/prepare/blind_queries.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendError;
using Comparisons = std::vector<OutputComparison>;

const OutputComparison* first_differing(const Comparisons& outputs) {
  const auto found =
      std::ranges::find_if(outputs, [](const OutputComparison& output) { return output.difference().has_value(); });
  return found == outputs.end() ? nullptr : &*found;
}

// One case on both sides.
class CaseComparison {
 public:
  CaseComparison(const Results& expected, const Results& actual, const Reference& reference,
                 const Tolerances& tolerances, size_t index)
      : expected_(expected.side),
        actual_(actual.side),
        reference_(reference),
        tolerances_(tolerances),
        index_(index),
        got_(actual.runs[index]) {
    compare_with(expected.runs[index]);
    if (!first_differing(outputs_)) return;
    try {
      look_closer();
    } catch (const BackendError& error) {
      obstacle_ = "; it could not be looked into: " + describe(error.failure);
    }
  }

  const Comparisons& outputs() const { return outputs_; }
  const std::optional<Divergence>& divergence() const { return divergence_; }
  std::optional<std::string> difference() const {
    const OutputComparison* differing = first_differing(outputs_);
    return differing ? *differing->difference() + obstacle_ : not_rounding_;
  }

 private:
  const runtime::Feeds& feeds() const { return reference_.cases[index_].feeds; }
  bool across_backends() const { return expected_.executor.kind != actual_.executor.kind; }

  void compare_with(const runtime::RunResult& wanted) {
    outputs_.clear();
    for (size_t i = 0; i < wanted.outputs.size(); ++i) {
      outputs_.emplace_back(*expected_.model.graph->outputs()[i], wanted.outputs[i], got_.outputs[i],
                            tolerances_.outputs[i], across_backends());
    }
  }

  void look_closer() {
    if (across_backends() && actual_.executor.kind == runtime::BackendKind::Cuda) expect_zeros_for_blind_queries();
    if (!first_differing(outputs_)) return;
    const std::string beyond_tolerance = *first_differing(outputs_)->difference();
    allow_for_noise();
    if (first_differing(outputs_)) {
      if (reference_.locates)
        divergence_ = locate_difference(expected_, actual_, feeds(), tolerances_.relative, Steps::All);
      return;
    }
    // Noise can hide a fault. But on one backend and in one precision, a single node that makes other values from the
    // very same inputs is no rounding.
    if (across_backends() || coarsest_type(actual_.model) != coarsest_type(expected_.model)) return;
    divergence_ = locate_difference(expected_, actual_, feeds(), tolerances_.relative, Steps::SingleNodes);
    if (divergence_) not_rounding_ = beyond_tolerance;
  }

  void expect_zeros_for_blind_queries() {
    const std::optional<ir::Model> zeroed = with_blind_queries_zeroed(expected_.executor, expected_.model, feeds());
    if (!zeroed) return;
    corrected_ = Runner(expected_.executor, *zeroed).run(feeds());
    compare_with(corrected_);
  }

  // More trials are run only while they can change the answer.
  void allow_for_noise() {
    std::vector<size_t> differing;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!outputs_[i].difference()) continue;
      if (tolerances_.outputs[i].is_users) return;
      differing.push_back(i);
    }
    Disturbance disturbance{actual_.executor.on_gpu(), across_backends(), coarsest_type(actual_.model)};
    if (actual_.executor.multiplies_in_tf32() && disturbance.coarsest == ir::DType::Float32)
      disturbance.coarsest = ir::DType::Float16;
    const bool may_jump = can_jump(expected_.model);
    const auto is_final = [&](size_t i) {
      return outputs_[i].difference() && !may_jump && !outputs_[i].is_near_noise();
    };
    for (int pairs = 1; pairs <= NoiseFloor::kMostPairs && first_differing(outputs_); pairs *= 2) {
      const auto noise =
          reference_.noise.measure(index_, reference_.cases[index_], reference_.runs[index_], disturbance, pairs);
      for (const size_t i : differing) outputs_[i].allow_for((*noise)[i]);
      if (std::ranges::any_of(differing, is_final)) return;
    }
  }

  Side expected_;
  Side actual_;
  const Reference& reference_;
  const Tolerances& tolerances_;
  size_t index_;
  const runtime::RunResult& got_;
  runtime::RunResult corrected_;
  Comparisons outputs_;
  std::optional<Divergence> divergence_;
  std::optional<std::string> not_rounding_;
  std::string obstacle_;
};

// What the cases add up to for one output.
struct OutputTally {
  int64_t same_top = 0;
  int64_t rows = 0;
  bool was_ever_calm = false;
};

}  // namespace

bool Agreement::has_evidence() const {
  return std::ranges::any_of(outputs, [](const OutputVerdict& output) { return output.proves_nothing.empty(); });
}

Agreement find_agreement(const Results& expected, const Results& actual, const Reference& reference,
                         const Tolerances& tolerances) {
  Agreement agreement;
  const std::vector<ir::Value*>& outputs = expected.side.model.graph->outputs();
  if (const size_t count = actual.side.model.graph->outputs().size(); count != outputs.size()) {
    return {.difference = text("there are {} outputs instead of {}", count, outputs.size())};
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    agreement.outputs.push_back({.name = outputs[i]->name,
                                 .tolerance = tolerances.outputs[i].relative,
                                 .absolute_tolerance = tolerances.outputs[i].absolute,
                                 .proves_nothing = reference.blanks[i]});
  }
  std::vector<OutputTally> tallies(outputs.size());
  for (size_t index = 0; index < actual.runs.size() && !agreement.difference; ++index) {
    const CaseComparison comparison(expected, actual, reference, tolerances, index);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const OutputComparison& output = comparison.outputs()[i];
      output.add_to(agreement.outputs[i]);
      const auto [same_top, rows] = output.top_classes();
      tallies[i] = {tallies[i].same_top + same_top, tallies[i].rows + rows,
                    tallies[i].was_ever_calm || !output.is_too_noisy()};
    }
    agreement.difference = comparison.difference();
    agreement.divergence = comparison.divergence();
    agreement.case_index = index;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    OutputVerdict& output = agreement.outputs[i];
    if (tallies[i].rows > 0)
      output.top_class_agreement = static_cast<double>(tallies[i].same_top) / static_cast<double>(tallies[i].rows);
    if (!tallies[i].was_ever_calm && output.proves_nothing.empty())
      output.proves_nothing = "rounding alone changes it beyond recognition";
  }
  return agreement;
}

}  // namespace onnxvet::validate
