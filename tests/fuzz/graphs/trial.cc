#include "tests/fuzz/graphs/trial.h"

#include <algorithm>

#include "commands/optimize/target_gate.h"
#include "ir/check/checker.h"
#include "ir/copy.h"
#include "ir/expand/expand.h"
#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "passes/engine/driver.h"
#include "passes/opset/convert.h"
#include "support/error.h"
#include "target/registry.h"
#include "tests/fuzz/graphs/observation.h"
#include "validate/comparison.h"
#include "validate/tolerances.h"

namespace onnxvet::fuzz {
namespace {

OptimizeOptions choose_options(Dice& dice, int64_t opset) {
  OptimizeOptions options;
  options.target = dice.pick({Target::Onnx, Target::Onnx, Target::OrtCpu, Target::OrtCuda});
  options.fuse = dice.pick({Fuse::Faster, Fuse::Always});
  if (options.target == Target::OrtCuda && dice.one_in(3))
    options.deployment.ort_version = dice.pick({"1.7", "1.9", "1.18"});
  if (options.target == Target::OrtCuda && dice.one_in(8)) options.deployment.cudnn_version = "7.1";
  if (dice.one_in(2)) options.enable = {"*"};
  if (dice.one_in(6) && opset >= 7) options.opset = dice.between(10, 25);
  options.fp16 = dice.one_in(16);
  return options;
}

std::string as_flags(const OptimizeOptions& options) {
  std::string flags = text("--no-validate --target {}", target::spec_for(options.target).name);
  if (options.fuse == Fuse::Always) flags += " --fuse always";
  if (!options.deployment.ort_version.empty()) flags += " --ort-version " + options.deployment.ort_version;
  if (!options.deployment.cudnn_version.empty()) flags += " --cudnn-version " + options.deployment.cudnn_version;
  if (!options.enable.empty()) flags += " --enable '*'";
  if (options.opset) flags += text(" --opset {}", *options.opset);
  return options.fp16 ? flags + " --fp16" : flags;
}

std::string describe(const runtime::Feeds& inputs) {
  std::string shapes;
  for (const auto& [name, datum] : inputs) shapes += text(" {}:{}", name, list_text(datum.tensors.front().dims()));
  return shapes;
}

const passes::Rules& selected_rules(bool all, const target::Spec& target) {
  static std::map<std::pair<bool, std::string>, passes::Rules> selections;
  passes::Rules& rules = selections[{all, target.name}];
  if (rules.empty()) {
    rules =
        passes::select_rules(passes::builtin_rules(), {.enable = std::vector<std::string>(all ? 1 : 0, "*")}, target);
  }
  return rules;
}

// ONNX allows it and ONNX Runtime refuses it, which the report lists as an assumption.
bool meets_empty_attention(const ir::Model& model, const Observation& seen) {
  bool attends = false;
  ir::for_each_node(*model.graph, [&](const Node& node) {
    attends = attends || node.is("Attention") || node.op == "GroupQueryAttention";
  });
  return attends &&
         (std::ranges::any_of(seen.inputs, has_empty_tensor) || std::ranges::any_of(seen.values, has_empty_tensor));
}

// A fused attention assumes that input axes of one name have one size. Otherwise it may fail, but not give other
// values.
bool may_refuse_sizes(const ir::Model& model, const Observation& seen) {
  bool attends = false;
  ir::for_each_node(*model.graph, [&](const Node& node) { attends = attends || node.op.ends_with("Attention"); });
  std::map<std::string, int64_t> sizes;
  for (const ir::Value* input : model.graph->required_inputs()) {
    if (!attends || !input->declared || !input->declared->shape) continue;
    const ir::Ints& dims = seen.inputs.at(input->name).tensors.front().dims();
    for (size_t axis = 0; axis < std::min(dims.size(), input->declared->shape->size()); ++axis) {
      const std::string& name = (*input->declared->shape)[axis].name;
      if (!name.empty() && sizes.emplace(name, dims[axis]).first->second != dims[axis]) return true;
    }
  }
  return false;
}

bool has_contradiction(const ir::Model& model) {
  ir::Inference inference(model);
  inference.infer_model();
  return !inference.contradictions().empty();
}

// There is nothing to compare with, but the rules must not crash on such a graph, and the repairs are meant for it.
// They go first and alone, as in `check --repair`.
std::vector<std::string> rules_fired_on_broken(ir::Model& model) {
  static const target::Spec cuda = target::spec_for(Target::OrtCuda);
  static const passes::Rules repairs = passes::select_rules(passes::builtin_rules(), {.only = {"repair/*"}}, cuda);
  commands::TargetGate gate(cuda, {});
  std::vector<std::string> fired;
  for (const passes::Rules* rules : {&repairs, &selected_rules(true, cuda)}) {
    const passes::Journal journal = passes::run_rules(model, *rules, {.settings = {.target = &cuda}, .gate = &gate});
    for (const passes::Entry& entry : journal.applied) fired.push_back(entry.rule);
  }
  return fired;
}

class Trial {
 public:
  Trial(const ir::Model& original, std::vector<Observation> observations, OptimizeOptions options,
        Laboratory& laboratory)
      : original_(original),
        observations_(std::move(observations)),
        options_(std::move(options)),
        laboratory_(laboratory) {}

  void run(Outcome& outcome) {
    for (const Observation& seen : observations_) {
      const auto false_fact = find_false_fact(original_, seen);
      if (!false_fact) continue;
      outcome.fault =
          report("inference of " + false_fact->first, false_fact->second + " at" + describe(seen.inputs), original_);
      return;
    }
    ir::Model result = ir::copy_model(original_);
    passes::Journal journal;
    try {
      journal = optimize(result);
    } catch (const passes::opset::NoConversion&) {
      return;
    } catch (const Error& error) {
      outcome.fault = report("error", error.what(), original_);
      return;
    }
    for (const passes::Entry& entry : journal.applied) outcome.rules_fired.push_back(entry.rule);
    if (journal.applied.empty()) return;
    result = ir::decode_model(Bytes::from_string(ir::encode_model(result)));
    outcome.fault = judge(result) ? blame(journal) : find_leftover(result, journal);
    outcome.compared = values_compared_;
  }

 private:
  passes::Journal optimize(ir::Model& model, std::optional<size_t> stop_after = {}) const {
    const target::Spec target = target::spec_for(options_.target, options_.deployment);
    commands::TargetGate gate(target, options_);
    const passes::Settings settings{.target = &target, .opset = options_.opset, .fp16 = options_.fp16};
    const passes::Rules& rules = selected_rules(!options_.enable.empty(), target);
    return passes::run_rules(
        model, rules,
        {.settings = settings, .stop_after = stop_after, .gate = &gate, .evaluator = &laboratory_.evaluator});
  }

  ir::Model after_patches(size_t count) const {
    ir::Model model = ir::copy_model(original_);
    if (count > 0) optimize(model, count);
    return ir::decode_model(Bytes::from_string(ir::encode_model(model)));
  }

  std::optional<Fault> judge(const ir::Model& result) const {
    if (const auto flaws = ir::check_against_specification(result); !flaws.empty())
      return Fault{"invalid", flaws.front().message};
    try {
      ir::Model expanded = ir::copy_model(result);
      ir::expand_for_cpu(expanded);
      const auto session = laboratory_.backend->open(expanded, {});
      for (const Observation& seen : observations_) {
        if (meets_empty_attention(result, seen)) continue;
        try {
          if (auto fault = compare(seen, session->run(seen.inputs).outputs)) return fault;
        } catch (const runtime::BackendError&) {
          if (!may_refuse_sizes(result, seen)) throw;
        }
      }
    } catch (const runtime::BackendError& error) {
      // ONNX Runtime has no kernels for some types in old opsets.
      if (error.failure.kind == runtime::Failure::Kind::Unsupported && options_.opset) return std::nullopt;
      return Fault{"does not run", error.what()};
    }
    return std::nullopt;
  }

  // With fp16 only the types are compared: random graphs amplify rounding without bound.
  std::optional<Fault> compare(const Observation& seen, const std::vector<runtime::Datum>& outputs) const {
    const double tolerance = validate::default_tolerance(original_);
    for (size_t i = 0; i < original_.graph->outputs().size(); ++i) {
      const std::string& name = original_.graph->outputs()[i]->name;
      const runtime::Datum& expected = seen.values.at(name);
      if (expected.tensors.front().dtype() != outputs.at(i).tensors.front().dtype()) return Fault{"other type", name};
      if (options_.fp16) continue;
      const bool same_shape = expected.tensors.front().dims() == outputs[i].tensors.front().dims();
      const std::optional<std::string> difference = validate::compare(expected, outputs[i], tolerance).difference;
      if (!difference && seen.comparable) values_compared_ = true;
      if (!difference || (same_shape && !seen.comparable) ||
          !is_well_conditioned(original_, seen, *laboratory_.backend, tolerance)) {
        continue;
      }
      return Fault{same_shape ? "other values" : "other shape",
                   text("{}: {} at{}", name, *difference, describe(seen.inputs))};
    }
    return std::nullopt;
  }

  // Finds the first patch after which the model is wrong. The model just before it is the reproducer.
  Fault blame(const passes::Journal& journal) const {
    size_t good = 0;
    size_t bad = journal.applied.size();
    while (bad - good > 1) {
      const size_t middle = (good + bad) / 2;
      (judge(after_patches(middle)) ? bad : good) = middle;
    }
    const ir::Model wrong = after_patches(bad);
    const Fault fault = judge(wrong).value_or(Fault{"not repeatable", ""});
    Fault blamed =
        report(text("{} after {}", fault.kind, journal.applied[bad - 1].rule), fault.details, after_patches(good));
    blamed.details += "# became:\n" + ir::print_model(wrong);
    return blamed;
  }

  std::optional<Fault> find_leftover(const ir::Model& result, const passes::Journal& first) const {
    // Each run has a budget of its own for folding.
    if (std::ranges::count(first.rejected, "fold/constants", &passes::Declined::rule) > 0) return std::nullopt;
    ir::Model again = ir::copy_model(result);
    const passes::Journal journal = optimize(again, 1);
    // Half precision is chosen once, for the float32 model.
    if (journal.applied.empty() || options_.fp16) return std::nullopt;
    Fault fault =
        report("a second run applies " + journal.applied.front().rule, journal.applied.front().key, original_);
    fault.details += "# became:\n" + ir::print_model(result);
    return fault;
  }

  Fault report(std::string kind, const std::string& message, const ir::Model& reproducer) const {
    return {std::move(kind),
            text("# {}\n# {}\n{}", as_flags(options_), printable(message), ir::print_model(reproducer))};
  }

  const ir::Model& original_;
  std::vector<Observation> observations_;
  OptimizeOptions options_;
  Laboratory& laboratory_;
  mutable bool values_compared_ = false;
};

}  // namespace

Outcome try_sample(Sample& sample, Dice& dice, Laboratory& laboratory) {
  Outcome outcome;
  std::vector<Observation> observations = observe(sample, *laboratory.backend);
  outcome.valid = !observations.empty() && ir::check_against_specification(sample.model).empty();
  // Before opset 11 the branches of an If must agree in shape, which a branch that cannot run does not.
  outcome.valid = outcome.valid && (sample.model.opset() >= 11 || !has_contradiction(sample.model));
  laboratory.on_observed(outcome.valid);
  if (!outcome.valid) return {.rules_fired = rules_fired_on_broken(sample.model)};
  OptimizeOptions options = choose_options(dice, sample.model.opset());
  // A newer opset is checked more strictly at load, so a branch that cannot run does not survive conversion.
  if (options.opset && has_contradiction(sample.model)) options.opset.reset();
  Trial(sample.model, std::move(observations), std::move(options), laboratory).run(outcome);
  return outcome;
}

}  // namespace onnxvet::fuzz
