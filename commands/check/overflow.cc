#include "commands/check/overflow.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "commands/check/predict.h"
#include "ir/infer/inference.h"
#include "ir/ops/randomness.h"
#include "support/text.h"
#include "validate/prepare/half_rounding.h"
#include "validate/walker.h"

namespace onnxvet::commands {
namespace {

// Of an output's norm. Rounding stays far below it.
constexpr double kHarmfulError = 0.25;

bool is_spoiled(const ir::Tensor& unrounded, const ir::Tensor& rounded) {
  if (unrounded.dims() != rounded.dims()) return true;
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; ir::is_numeric(rounded.dtype()) && i < rounded.count(); ++i) {
    if (!std::isfinite(unrounded.at(i))) continue;
    if (!std::isfinite(rounded.at(i))) return true;
    error += std::pow(rounded.at(i) - unrounded.at(i), 2);
    norm += std::pow(unrounded.at(i), 2);
  }
  return error > kHarmfulError * kHarmfulError * norm;
}

bool is_spoiled(const runtime::RunResult& unrounded, const runtime::RunResult& rounded) {
  return !std::ranges::equal(unrounded.outputs, rounded.outputs, [](const runtime::Datum& a, const runtime::Datum& b) {
    return std::ranges::equal(a.tensors, b.tensors, [](const auto& x, const auto& y) { return !is_spoiled(x, y); });
  });
}

// In rising order of concern. Minus infinity is what a mask overflows to, mostly without harm.
enum class Range : uint8_t { Finite, MinusInfinity, Lost };

Range range_of(const ir::Tensor& tensor) {
  Range range = Range::Finite;
  for (int64_t i = 0; ir::is_float(tensor.dtype()) && i < tensor.count(); ++i) {
    if (std::isfinite(tensor.at(i))) continue;
    if (!(tensor.at(i) < 0)) return Range::Lost;
    range = Range::MinusInfinity;
  }
  return range;
}

// The label of the first node that makes a float16 infinity or NaN of finite inputs.
std::optional<std::string> first_to_overflow(validate::Side side, const runtime::Feeds& feeds) {
  std::set<std::string> not_finite;
  const auto is_not_finite = [&](const ir::Value* value) {
    if (!value) return false;
    return value->constant() ? range_of(*value->constant()) != Range::Finite : not_finite.contains(value->name);
  };
  std::optional<std::string> first_mask;
  for (validate::Walker walker(side, feeds); !walker.next_nodes().empty();) {
    const std::span<const ir::Node* const> nodes = walker.next_nodes();
    const runtime::Feeds values = walker.step();
    for (const ir::Node* node : nodes) {
      for (const ir::Value* output : node->outputs()) {
        const auto found = output ? values.find(output->name) : values.end();
        if (found == values.end() || found->second.tensors.empty()) continue;
        const Range range = range_of(found->second.tensors.front());
        if (range == Range::Finite) continue;
        not_finite.insert(output->name);
        if (output->dtype() != ir::DType::Float16 || std::ranges::any_of(node->inputs(), is_not_finite)) continue;
        if (range == Range::Lost) return node->label();
        if (!first_mask) first_mask = node->label();
      }
    }
  }
  return first_mask;
}

Problems search(const ir::Model& model, const validate::Baseline& baseline, const validate::Executor& cpu) {
  const ir::Model flat = inlined_copy(model);
  ir::Inference(flat).infer_model();
  // Two runs of such a model differ anyway.
  for (const ir::Node& node : *flat.graph) {
    if (ir::is_random(node)) return {};
  }
  const std::unique_ptr<runtime::Session> unrounded = cpu.backend->open(model, cpu.options);
  const std::vector<runtime::RunResult>& rounded = baseline.original_runs.front().runs.results;
  for (size_t i = 0; i < std::min(baseline.cases.size(), rounded.size()); ++i) {
    const validate::TestCase& inputs = baseline.cases[i];
    if (!is_spoiled(unrounded->run(inputs.feeds), rounded[i])) continue;
    const std::optional<std::string> label = first_to_overflow({cpu, flat}, inputs.feeds);
    for (const ir::Node& node : *flat.graph) {
      if (node.label() != label) continue;
      return {{.kind = Problem::Kind::HalfOverflow,
               .place = place_of(node),
               .cause = "Its result leaves the range of float16, which ends at 65504, and that spoils the outputs on a "
                        "GPU. The CPU provider hides it, because it keeps float32 between nodes.",
               .fix = "Keep this node and its readers in float32: optimize --fp16 does so for the float32 model. If "
                      "real inputs are smaller than the generated ones, give them with --test-data or --test-range.",
               .evidence = text("seen on this CPU with every float16 value rounded, at {}", inputs.shapes)}};
    }
  }
  return {};
}

}  // namespace

Problems find_hidden_overflow(const ir::Model& model, const validate::Baseline& baseline,
                              const validate::Executor& cpu) {
  if (baseline.cases.empty() || !validate::computes_in(model, ir::DType::Float16)) return {};
  try {
    return search(model, baseline, cpu);
  } catch (const runtime::BackendError& error) {
    return {{.kind = Problem::Kind::HalfOverflow,
             .severity = Finding::Severity::Note,
             .cause = "The model was not searched for overflows of float16: " + validate::describe(error.failure),
             .fix = "Run check on a GPU."}};
  }
}

}  // namespace onnxvet::commands
