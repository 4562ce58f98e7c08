#include "validate/outputs/blanks.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/traits.h"

namespace onnxvet::validate {
namespace {

// A fault of one percent must stand out from the absolute tolerance.
constexpr double kSmallestSpread = 100;

using Tensors = std::vector<const ir::Tensor*>;

struct Spread {
  double low = INFINITY;
  double high = -INFINITY;
  int64_t count = 0;  // of finite elements
};

// It stops once the spread is over `enough`.
Spread spread_of(const Tensors& tensors, double enough) {
  Spread spread;
  for (const ir::Tensor* tensor : tensors) {
    for (int64_t i = 0; i < tensor->count() && !(spread.high - spread.low > enough); ++i) {
      const double value = tensor->at(i);
      if (std::isfinite(value)) spread = {std::min(spread.low, value), std::max(spread.high, value), spread.count + 1};
    }
  }
  return spread;
}

// The same again, or for each row of a batch.
bool repeats(const ir::Tensor& whole, const ir::Tensor& part) {
  const std::string_view bytes = whole.bytes().view();
  const std::string_view unit = part.bytes().view();
  for (size_t start = 0; start < bytes.size(); start += unit.size()) {
    if (bytes.substr(start, unit.size()) != unit) return false;
  }
  return true;
}

std::string why_blank(const Tensors& tensors, double absolute, bool should_move) {
  if (tensors.empty()) return "it is empty";
  if (!ir::is_numeric(tensors.front()->dtype())) return "";
  const double enough = ir::is_float(tensors.front()->dtype()) ? kSmallestSpread * absolute : 0;
  const Spread spread = spread_of(tensors, enough);
  if (spread.count == 0) return "it is not finite";
  // One number from one run cannot vary.
  if (!should_move || (spread.count == 1 && std::abs(spread.high) > enough)) return "";
  if (spread.high == spread.low) return "it is constant";
  return spread.high - spread.low <= enough ? "it varies by too little to resolve" : "";
}

// It came out the same in each run, though all the data that it depends on changed.
bool never_moved(const ir::Value& output, const Tensors& tensors, std::span<const TestCase> cases) {
  const auto is_repeated = [&](const ir::Tensor* tensor) {
    return ir::is_numeric(tensor->dtype()) && repeats(*tensor, *tensors.front());
  };
  if (cases.size() < 2 || tensors.size() != cases.size() || !std::ranges::all_of(tensors, is_repeated)) return false;
  const auto changed = [&](const ir::Value& input) {
    const std::vector<ir::Tensor>& first = cases.front().feeds.at(input.name).tensors;
    return std::ranges::any_of(cases,
                               [&](const TestCase& other) { return other.feeds.at(input.name).tensors != first; });
  };
  const auto is_unchanged_data = [&](const ir::Value& input) {
    return !changed(input) && ir::element_count(cases.front().sizes.at(input.name)) > 1;
  };
  return depends_on_input_values(output, changed) && !depends_on_input_values(output, is_unchanged_data);
}

std::vector<const ir::Value*> values_read_by(const ir::Node& node) {
  if (ir::has_trait(node, ir::Trait::ReadsShape)) return {};
  std::vector<const ir::Value*> values(node.inputs().begin(), node.inputs().end());
  for (const ir::Value* captured : node.captures()) values.push_back(captured);
  return values;
}

}  // namespace

std::vector<std::string> find_blank_outputs(const ir::Model& model, std::span<const TestCase> cases,
                                            std::span<const runtime::RunResult> results, const Tolerances& tolerances) {
  std::vector<std::string> reasons;
  for (size_t i = 0; i < model.graph->outputs().size(); ++i) {
    Tensors tensors;
    for (const runtime::RunResult& result : results) {
      for (const ir::Tensor& tensor : result.outputs.at(i).tensors) {
        if (tensor.count() > 0) tensors.push_back(&tensor);
      }
    }
    std::string why = why_blank(tensors, tolerances.outputs[i].absolute, true);
    if (!why.empty() && !depends_on_input_values(*model.graph->outputs()[i])) why = why_blank(tensors, 0, false);
    if (why.empty() && never_moved(*model.graph->outputs()[i], tensors, cases)) why = "it is constant";
    reasons.push_back(std::move(why));
  }
  return reasons;
}

const ir::Node* InputReach::unsettled_producer(const ir::Value* value) const {
  const ir::Node* node = value ? value->producer() : nullptr;
  return node && !settled_.contains(node) ? node : nullptr;
}

bool InputReach::is_known_to_reach(const ir::Value* value) const {
  if (!value) return false;
  if (value->producer()) return settled_.at(value->producer());
  const bool is_fed = value->is_input() && !value->initializer() && !value->graph().parent();
  return is_fed && (!counts_ || counts_(*value));
}

bool InputReach::gets_to(const ir::Value& value) {
  std::vector<const ir::Node*> pending;
  if (const ir::Node* node = unsettled_producer(&value)) pending.push_back(node);
  while (!pending.empty()) {
    const ir::Node* node = pending.back();
    const std::vector<const ir::Value*> operands = values_read_by(*node);
    const size_t waiting = pending.size();
    for (const ir::Value* operand : operands) {
      if (const ir::Node* producer = unsettled_producer(operand)) pending.push_back(producer);
    }
    if (pending.size() > waiting) continue;
    settled_[node] =
        std::ranges::any_of(operands, [&](const ir::Value* operand) { return is_known_to_reach(operand); });
    pending.pop_back();
  }
  return is_known_to_reach(&value);
}

bool depends_on_input_values(const ir::Value& value, const std::function<bool(const ir::Value&)>& counts) {
  return InputReach(counts).gets_to(value);
}

}  // namespace onnxvet::validate
