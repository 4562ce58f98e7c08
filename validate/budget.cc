#include "validate/budget.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"
#include "validate/comparison.h"
#include "validate/outputs/judge.h"

namespace onnxvet::validate {
namespace {

// The small probabilities of a Softmax err by several times its L2 error, and harmlessly.
constexpr double kBudgetsForAnElement = 10;

struct Load {
  double share = 0;
  std::string cause;  // as it is told if the share is over 1

  void add(Load other) {
    if (other.share > share) *this = std::move(other);
  }
};

// What one output is allowed.
struct Allowance {
  double budget;
  Tolerance tolerance;
  double unresolved;  // by the original's own last kernel
};

double l2_error(const ir::Tensor& wanted, const ir::Tensor& got, double unresolved) {
  const bool is_plain = wanted.dtype() == ir::DType::Float32;
  double differences = 0;
  double squares = 0;
  for (int64_t i = 0; i < wanted.count(); ++i) {
    const double expected = is_plain ? wanted.raw<float>(i) : wanted.at(i);
    if (!std::isfinite(expected)) continue;
    const double difference = std::abs(expected - (is_plain ? got.raw<float>(i) : got.at(i))) - unresolved;
    if (difference > 0) differences += difference * difference;
    squares += expected * expected;
  }
  return differences == 0 ? 0 : std::sqrt(differences / squares);
}

Load load_of_integers(const ir::Tensor& wanted, const ir::Tensor& got, const Errors& errors,
                      const Allowance& allowance) {
  const auto differs = [](float error) { return error > 0; };
  const auto count = std::ranges::count_if(errors.elements, differs);
  if (count == 0) return {};
  const double share = static_cast<double>(count) / static_cast<double>(wanted.count());
  const int64_t first = std::ranges::find_if(errors.elements, differs) - errors.elements.begin();
  return {allowance.tolerance.is_users ? INFINITY : share / allowance.budget,
          text("{} of its {} elements differ: {}", count, wanted.count(), element_difference(wanted, got, first))};
}

Load load_of_floats(const ir::Tensor& wanted, const ir::Tensor& got, const Errors& errors, const Allowance& allowance,
                    OutputVerdict& verdict) {
  if (const auto lost = std::ranges::find(errors.elements, INFINITY); lost != errors.elements.end())
    return {INFINITY, element_difference(wanted, got, lost - errors.elements.begin())};
  const double l2 = l2_error(wanted, got, allowance.unresolved);
  verdict.l2_error = std::max(verdict.l2_error.value_or(0), l2);
  if (errors.elements.empty()) return {};
  Load load{l2 / allowance.budget, text("its relative L2 error is {:.2g} (budget {:.2g})", l2, allowance.budget)};
  const double usual = std::sqrt(total_error(errors, wanted.dtype()) / static_cast<double>(wanted.count()));
  load.add({usual / (kBudgetsForAnElement * allowance.budget),
            text("its small elements are off: their usual error is {:.2g} (budget {:.2g})", usual, allowance.budget)});
  if (allowance.tolerance.is_users && errors.largest > 0) {
    load.add({errors.largest / allowance.tolerance.relative,
              text("its largest error is {:.2g} (tolerance {:.2g})", errors.largest, allowance.tolerance.relative)});
  }
  return load;
}

Load load_of(const runtime::Datum& expected, const runtime::Datum& actual, const OutputComparison& comparison,
             const Allowance& allowance, OutputVerdict& verdict) {
  if (expected.tensors.size() != actual.tensors.size())
    return {INFINITY, text("it holds {} tensors instead of {}", actual.tensors.size(), expected.tensors.size())};
  Load load;
  for (size_t i = 0; i < expected.tensors.size(); ++i) {
    const ir::Tensor& wanted = expected.tensors[i];
    const ir::Tensor& got = actual.tensors[i];
    if (std::optional<std::string> difference = form_difference(wanted, got)) return {INFINITY, *difference};
    if (ir::is_float(wanted.dtype())) {
      load.add(load_of_floats(wanted, got, comparison.errors()[i], allowance, verdict));
    } else if (ir::is_numeric(wanted.dtype())) {
      load.add(load_of_integers(wanted, got, comparison.errors()[i], allowance));
    } else if (wanted != got) {
      return {INFINITY, "its elements differ"};
    }
  }
  return load;
}

runtime::Datum in_type_of(const runtime::Datum& expected, const runtime::Datum& actual) {
  const bool may_be_half = expected.kind == ir::Kind::Tensor && expected.tensors.front().dtype() == ir::DType::Float32;
  return may_be_half ? converted(actual, ir::DType::Float32) : actual;
}

// Logits and caches both have the batch first and the positions last but one.
bool has_positions(const ir::Tensor& tensor, const LeftPadding& padding) {
  return ir::is_float(tensor.dtype()) && tensor.rank() >= 3 && tensor.count() > 0 &&
         tensor.dims()[0] == std::ssize(padding.counts) && tensor.dims()[tensor.rank() - 2] == padding.length;
}

// Both outputs get zeros where both are finite at the padding.
void clear_padding(const LeftPadding& padding, runtime::Datum& expected, runtime::Datum& actual) {
  if (expected.kind != ir::Kind::Tensor || std::ranges::count(padding.counts, 0) == std::ssize(padding.counts)) return;
  ir::Tensor& wanted = expected.tensors.front();
  ir::Tensor& got = actual.tensors.front();
  if (!has_positions(wanted, padding) || form_difference(wanted, got)) return;
  std::vector<double> first = wanted.doubles();
  std::vector<double> second = got.doubles();
  const int64_t row_size = wanted.count() / wanted.dims()[0];
  for (int64_t i = 0; i < wanted.count(); ++i) {
    const bool is_padding = i / wanted.dims().back() % padding.length < padding.counts[i / row_size];
    if (is_padding && std::isfinite(first[i]) && std::isfinite(second[i])) first[i] = second[i] = 0;
  }
  wanted = ir::Tensor::from_doubles(wanted.dtype(), wanted.dims(), first);
  got = ir::Tensor::from_doubles(got.dtype(), got.dims(), second);
}

}  // namespace

BudgetAgreement find_agreement_within(std::span<const double> budgets, const Results& expected, const Results& actual,
                                      std::span<const std::string> blanks, const RunOptions& options,
                                      std::span<const LeftPadding> paddings) {
  const ir::Model& original = expected.side.model;
  const Tolerances coarse = tolerances_for(original, actual.side.model, options, false);
  const Tolerances fine = tolerances_for(original, original, options, false);
  BudgetAgreement result{.loads = std::vector<double>(actual.runs.size()),
                         .output_loads = std::vector<double>(budgets.size())};
  Load worst{1};
  for (size_t i = 0; i < original.graph->outputs().size(); ++i) {
    const ir::Value& output = *original.graph->outputs()[i];
    const Allowance allowance{budgets[i], coarse.outputs[i], fine.outputs[i].absolute};
    OutputVerdict& verdict = result.agreement.outputs.emplace_back(
        OutputVerdict{.name = output.name,
                      .tolerance = allowance.tolerance.is_users ? allowance.tolerance.relative : INFINITY,
                      .absolute_tolerance = allowance.tolerance.absolute,
                      .proves_nothing = blanks[i]});
    int64_t same_top = 0;
    int64_t rows = 0;
    for (size_t run = 0; run < actual.runs.size(); ++run) {
      runtime::Datum wanted = expected.runs[run].outputs[i];
      runtime::Datum got = in_type_of(wanted, actual.runs[run].outputs.at(i));
      if (run < paddings.size()) clear_padding(paddings[run], wanted, got);
      const OutputComparison comparison(output, wanted, got, allowance.tolerance, false);
      comparison.add_to(verdict);
      const auto [same, all] = comparison.top_classes();
      same_top += same;
      rows += all;
      const Load load = load_of(wanted, got, comparison, allowance, verdict);
      result.loads[run] = std::max(result.loads[run], load.share);
      result.output_loads[i] = std::max(result.output_loads[i], load.share);
      if (load.share <= worst.share) continue;
      worst = load;
      result.agreement.difference = text("output '{}': {}", output.name, load.cause);
      result.agreement.case_index = run;
    }
    if (rows > 0) verdict.top_class_agreement = static_cast<double>(same_top) / static_cast<double>(rows);
  }
  return result;
}

}  // namespace onnxvet::validate
