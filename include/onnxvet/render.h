#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "onnxvet/bench.h"
#include "onnxvet/doctor.h"
#include "onnxvet/onnxvet.h"
#include "onnxvet/tune.h"

// Results as text for a terminal, as JSON and as a page. Model text is escaped for each.
#pragma GCC visibility push(default)
namespace onnxvet {

// Raised when a field of the JSON goes away or changes its meaning. New fields do not raise it.
inline constexpr int kReportFormatVersion = 1;

struct TextStyle {
  size_t width = 100;
  bool colour = false;
  bool everything = false;  // else long lists are cut to fit a screen
};

std::string to_text(const Report& report, const TextStyle& style = {});
std::string to_text(const ModelSummary& model, const TextStyle& style = {});
std::string to_text(const std::vector<RuleInfo>& rules, const TextStyle& style = {});
std::string to_text(const Diagnosis& diagnosis, const TextStyle& style = {});
std::string to_text(const BenchReport& report, const TextStyle& style = {});
std::string to_text(const TuneReport& report, const TextStyle& style = {});

std::string to_json(const Report& report);
std::string to_json(const ModelSummary& model);
std::string to_json(const std::vector<RuleInfo>& rules);
std::string to_json(const Diagnosis& diagnosis);
std::string to_json(const BenchReport& report);
std::string to_json(const TuneReport& report);

// One page that needs no network. It has pictures if the options asked for `sketches`.
std::string to_html(const Report& report);
std::string to_html(const TuneReport& report);

// 0: done. 1: a finding. 3: what was asked for could not be checked here.
int exit_status(const Report& report);
int exit_status(const Diagnosis& diagnosis);
int exit_status(const BenchReport& report);

}  // namespace onnxvet
#pragma GCC visibility pop
