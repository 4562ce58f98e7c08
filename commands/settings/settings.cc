#include "onnxvet/settings.h"

#include <algorithm>

#include "commands/settings/lookup.h"
#include "onnxvet/onnxvet.h"
#include "support/error.h"

namespace onnxvet {
namespace {

// The name of a pass stands for all its rules.
bool selects(const std::string& glob, const std::string& rule) {
  return glob_matches(glob, rule) || rule.starts_with(glob + "/");
}

bool any_matches(const std::vector<std::string>& globs, const std::string& name) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) { return selects(glob, name); });
}

// Whether one of the values of `option` is for the model's only input, which the others may call by its name.
bool has_bare_value(const Option& option, const std::vector<std::string>& values) {
  Request request;
  for (const std::string& value : values) option.apply(request, value);
  return request.optimize.input_shapes.contains("") || request.run.test_ranges.contains("");
}

// Disabling beats enabling, so for a flag to beat the config, the config's globs must lose the rules that it asks for.
std::vector<std::string> without_rules(const std::vector<std::string>& disabled,
                                       const std::vector<std::string>& wanted) {
  const std::vector<RuleInfo> all = rules();
  std::vector<std::string> result;
  for (const std::string& glob : disabled) {
    std::vector<std::string> names;
    for (const RuleInfo& rule : all) {
      if (selects(glob, rule.name)) names.push_back(rule.name);
    }
    if (std::erase_if(names, [&](const std::string& name) { return any_matches(wanted, name); }) == 0) names = {glob};
    result.insert(result.end(), names.begin(), names.end());
  }
  return result;
}

}  // namespace

const Option& settings::find_option(std::string_view name) {
  std::string key(name);
  std::replace(key.begin(), key.end(), '_', '-');
  std::vector<std::string> names;
  for (const Option& option : options()) {
    if (key == option.name) return option;
    if (option.kind == Option::Kind::Switch && key == text("no-{}", option.name)) {
      fail("unknown option '{}'; set '{}' to false", name, option.name);
    }
    names.emplace_back(option.name);
  }
  if (const auto meant = closest(key, names)) fail("unknown option '{}'; did you mean '{}'?", name, *meant);
  fail("unknown option '{}'", name);
}

void Settings::add(std::string_view name, const std::string& value) {
  const Option& option = settings::find_option(name);
  if (value.empty()) fail("{}: the value is empty", option.name);
  try {
    Request scratch;
    option.apply(scratch, value);
  } catch (const Error& error) {
    fail("{}: {}", option.name, error.what());
  }
  std::vector<std::string>& values = values_[option.name];
  if (!option.repeats()) values.clear();
  values.push_back(value);
}

void Settings::override_with(const Settings& stronger) {
  const OptimizeOptions asked = stronger.request(Command::Optimize).optimize;
  for (const std::vector<std::string>* wanted : {&asked.enable, &asked.only}) {
    if (wanted->empty()) continue;
    values_["disable"] = without_rules(request(Command::Optimize).optimize.disable, *wanted);
    values_.erase("skip-optimization");  // now a part of `disable`
  }
  for (const auto& [name, added] : stronger.values_) {
    const Option& option = settings::find_option(name);
    std::vector<std::string>& values = values_[name];
    if (option.kind != Option::Kind::Set || has_bare_value(option, values) || has_bare_value(option, added))
      values.clear();
    values.insert(values.end(), added.begin(), added.end());
  }
}

Settings Settings::for_tuned_model(const TuneReport& report) const {
  Settings result = *this;
  std::erase_if(result.values_, [](const auto& entry) {
    constexpr std::string_view kPrecision[] = {"fp16",         "bf16",         "half-io",
                                               "error-budget", "keep-float32", "keep-io-type"};
    return std::ranges::count(kPrecision, entry.first) > 0 ||
           !settings::find_option(entry.first).serves(Command::Optimize);
  });
  result.add("target", report.target);
  for (const Tuning::Flag& flag : report.tuning ? report.tuning->flags : std::vector<Tuning::Flag>())
    result.add(flag.name, flag.value);
  return result;
}

Request Settings::request(Command command) const {
  Request request;
  for (const auto& [name, values] : values_) {
    const Option& option = settings::find_option(name);
    if (!option.serves(command)) continue;  // one config file serves every command
    for (const std::string& value : values) option.apply(request, value);
  }
  return request;
}

OptimizeOptions Request::for_optimize() const {
  OptimizeOptions result = optimize;
  result.run = run;
  result.deployment = deployment;
  return result;
}

CheckOptions Request::for_check() const {
  CheckOptions result = check;
  result.run = run;
  result.deployment = deployment;
  return result;
}

TuneOptions Request::for_tune() const {
  TuneOptions result = tune;
  result.optimize = for_optimize();
  result.optimize.target = tune.optimize.target;
  return result;
}

BenchOptions Request::for_bench() const {
  BenchOptions result = bench;
  result.run = run;
  return result;
}

}  // namespace onnxvet
