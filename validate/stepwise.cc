#include "validate/stepwise.h"

#include <algorithm>
#include <unordered_set>

#include "ir/copy.h"
#include "support/text.h"

namespace onnxvet::validate {
namespace {

using runtime::Datum;
using runtime::Feeds;

std::unordered_set<std::string> computed_names(const ir::Graph& graph) {
  std::unordered_set<std::string> names;
  for (const ir::Node& node : graph) {
    for (const ir::Value* value : node.outputs()) {
      if (value && !node.is("Constant")) names.insert(value->name);
    }
  }
  return names;
}

// After a conversion to half precision, a value may have its old name and another type.
Datum converted(Datum datum, ir::DType dtype) {
  for (ir::Tensor& tensor : datum.tensors) {
    if (tensor.dtype() == dtype || !ir::is_float(tensor.dtype()) || !ir::is_float(dtype)) continue;
    tensor = ir::Tensor::from_doubles(dtype, tensor.dims(), tensor.doubles());
  }
  return datum;
}

// The second model, taken apart at the values that the first one has too.
struct Steps {
  ir::Model model;
  Feeds feeds;
};

// The readers of `value` get `datum` instead, through a new input.
void force(ir::Value& value, const Datum& datum, Steps& steps) {
  if (datum.kind != ir::Kind::Tensor || value.uses().empty()) return;
  const ir::Tensor& tensor = datum.tensors.front();
  std::vector<ir::DeclaredDim> shape(tensor.dims().size());
  // ONNX's inference takes a list of sizes whose length is unknown for an empty one.
  if (shape.size() == 1 && ir::is_integer(tensor.dtype())) shape[0].size = tensor.count();
  const ir::Declaration declared{ir::Kind::Tensor, tensor.dtype(), std::move(shape)};
  ir::Value* input = steps.model.graph->add_input("onnxvet.given." + value.name, declared);
  ir::Graph::redirect_uses(&value, input);
  steps.feeds[input->name] = datum;
}

Steps take_apart(const ir::Model& model, const Feeds& feeds, Feeds& known) {
  Steps steps{ir::copy_model(model), feeds};
  std::vector<ir::Value*> outputs;
  for (const ir::Node& node : *steps.model.graph) {
    for (ir::Value* value : node.outputs()) {
      const auto found = value ? known.find(value->name) : known.end();
      if (found == known.end()) continue;
      found->second = converted(std::move(found->second), value->dtype());
      if (!value->is_output()) value->declared.reset();
      force(*value, found->second, steps);
      outputs.push_back(value);
    }
  }
  for (ir::Value* output : steps.model.graph->outputs()) {
    if (!output->producer() && known.contains(output->name)) outputs.push_back(output);
  }
  steps.model.graph->set_outputs(std::move(outputs));
  return steps;
}

// ONNX leaves these to the implementation, so two backends need not agree.
bool is_unspecified(const ir::Model& model, const ir::Value& value) {
  const ir::Node* node = value.producer();
  if (!node) return false;
  if (node->is("TopK")) return value.index() == 1 || node->int_or("sorted", 1) == 0;
  return (node->is("MaxPool") && value.index() == 1) || draws_random_numbers(model, *node);
}

// Rounding to a coarser type turns near ties into ties.
bool is_rank(const ir::Value& value) {
  const ir::Node* node = value.producer();
  return node && (node->is("ArgMax") || node->is("ArgMin") || (node->is("TopK") && value.index() == 1));
}

// A quotient that lies on a half may be rounded either way.
bool is_rounded_apart(const ir::Value& value, const Datum& expected, const Datum& actual) {
  const ir::Node* node = value.producer();
  if (!node || !(node->op.ends_with("QuantizeLinear") || node->op.starts_with("QLinear"))) return false;
  const ir::Tensor& a = expected.tensors.front();
  const ir::Tensor& b = actual.tensors.front();
  if (!ir::is_integer(a.dtype()) || a.dtype() != b.dtype() || a.dims() != b.dims()) return false;
  constexpr int64_t kOneIn = 100;
  int64_t apart = 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    const int64_t distance = std::abs(a.int_at(i) - b.int_at(i));
    if (distance > 1) return false;
    apart += distance;
  }
  return apart <= 1 + (a.count() / kOneIn);
}

// With no trip to go by, each runtime gives the shape that its own inference finds.
bool is_empty_stack(const ir::Value& value, const Datum& expected, const Datum& actual) {
  if (!value.produced_by("Loop") && !value.produced_by("Scan")) return false;
  const ir::Tensor& a = expected.tensors.front();
  const ir::Tensor& b = actual.tensors.front();
  const auto has_no_rows = [](const ir::Tensor& tensor) { return !tensor.dims().empty() && tensor.dims()[0] == 0; };
  return a.dtype() == b.dtype() && has_no_rows(a) && has_no_rows(b);
}

// Our kernel gives zeros for a query that may see no key, as ONNX does. Older releases of ONNX Runtime do not.
bool differs_in_blind_queries(const ir::Value& value, const Datum& expected, const Datum& ours, double tolerance) {
  const ir::Node* node = value.produced_by("Attention");
  if (!node || value.index() != 0 || (!node->input(3) && !node->input(6))) return false;
  const ir::Tensor& a = expected.tensors.front();
  const ir::Tensor& b = ours.tensors.front();
  if (a.dims() != b.dims() || a.dims().empty()) return false;
  std::vector<double> wanted = a.doubles();
  const std::vector<double> got = b.doubles();
  const auto width = static_cast<size_t>(a.dims().back());
  for (size_t row = 0; row < got.size(); row += width) {
    const bool is_blind = std::ranges::all_of(std::span(got).subspan(row, width), [](double x) { return x == 0; });
    if (is_blind) std::ranges::fill(std::span(wanted).subspan(row, width), 0);
  }
  const Datum patched{.tensors = {ir::Tensor::from_doubles(a.dtype(), a.dims(), wanted)}};
  return !compare(patched, ours, tolerance).difference;
}

bool is_backends_choice(const ir::Value& value, const Datum& expected, const Datum& actual, const Executor& executor,
                        double tolerance) {
  if (expected.kind != ir::Kind::Tensor || actual.kind != ir::Kind::Tensor) return false;
  return is_rounded_apart(value, expected, actual) || is_empty_stack(value, expected, actual) ||
         (executor.kind == runtime::BackendKind::Cuda && differs_in_blind_queries(value, expected, actual, tolerance));
}

std::string input_shapes(const ir::Node& node, const Feeds& feeds) {
  std::vector<std::string> shapes;
  for (const ir::Value* input : node.inputs()) {
    if (!input) continue;
    const auto fed = feeds.find(input->name);
    const ir::Tensor* tensor = input->initializer() ? input->initializer() : input->constant();
    if (fed != feeds.end() && fed->second.kind == ir::Kind::Tensor) tensor = &fed->second.tensors.front();
    shapes.push_back(tensor ? text("{}{}", ir::name_of(tensor->dtype()), list_text(tensor->dims())) : "?");
  }
  return join(shapes, ", ");
}

Divergence divergence_at(const ir::Value& value, const Feeds& feeds, std::string how) {
  Divergence divergence{.value = value.name, .how = std::move(how)};
  if (const ir::Node* node = value.producer()) {
    divergence.node = node->label();
    divergence.op = node->op;
    divergence.shapes = input_shapes(*node, feeds);
  }
  return divergence;
}

}  // namespace

StepwiseResult compare_stepwise(Side expected, Side actual, const Feeds& feeds, double tolerance) {
  const std::unordered_set<std::string> shared = computed_names(*actual.model.graph);
  Feeds known = observe(expected.executor, expected.model, feeds,
                        [&](const ir::Value& value) { return value.is_output() || shared.contains(value.name); });
  for (const ir::Value* output : expected.model.graph->outputs()) {
    if (output->initializer()) known[output->name] = {ir::Kind::Tensor, {*output->initializer()}};
    if (feeds.contains(output->name)) known[output->name] = feeds.at(output->name);
  }
  const Steps steps = take_apart(actual.model, feeds, known);
  runtime::Expectations expectations;
  for (size_t i = 0; actual.executor.compares_on_device() && i < steps.model.graph->outputs().size(); ++i) {
    expect(expectations, i, known.at(steps.model.graph->outputs()[i]->name), tolerance);
  }
  const runtime::RunResult run = Runner(actual.executor, steps.model).run(steps.feeds, expectations);

  const bool across_backends = expected.executor.kind != actual.executor.kind;
  const bool is_coarser = default_tolerance(actual.model) > default_tolerance(expected.model);
  StepwiseResult result;
  for (size_t i = 0; i < run.outputs.size() && !result.first; ++i) {
    const ir::Value& value = *steps.model.graph->outputs()[i];
    if (across_backends && is_unspecified(steps.model, value)) continue;
    if (is_coarser && is_rank(value)) continue;
    const Datum& wanted = known.at(value.name);
    const Comparison comparison = compare_output(wanted, run, i, tolerance);
    if (comparison.difference && across_backends &&
        is_backends_choice(value, wanted, run.outputs[i], actual.executor, tolerance))
      continue;
    result.error = std::max(result.error, comparison.error);
    if (comparison.difference) result.first = divergence_at(value, steps.feeds, *comparison.difference);
  }
  return result;
}

}  // namespace onnxvet::validate
