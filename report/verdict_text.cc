#include "report/verdict_text.h"

#include <algorithm>

#include "report/words.h"
#include "support/text.h"

namespace onnxvet::report {
namespace {

constexpr size_t kNames = 3;
constexpr size_t kOutputs = 4;

std::string verdict_details(const Verdict& verdict, const std::optional<Precision>& precision) {
  std::vector<std::string> parts;
  if (!verdict.backend.empty()) parts.push_back("backend " + verdict.backend);
  if (!verdict.device.empty()) parts.push_back(verdict.device);
  const bool by_budget = precision && precision->error;
  if (by_budget) parts.push_back(text("L2 error {:.2g} (budget {:.2g})", *precision->error, precision->budget));
  if (verdict.largest_error && (verdict.tolerance || !by_budget)) {
    parts.push_back(text("largest error {:.2g}", *verdict.largest_error));
    const std::string noise = verdict.noise_floor ? text(", noise floor {:.2g}", *verdict.noise_floor) : "";
    if (verdict.tolerance) parts.back() += text(" (tolerance {:.2g}{})", *verdict.tolerance, noise);
  }
  if (verdict.fragments_checked > 0) parts.push_back(counted(verdict.fragments_checked, "rewrite") + " also run alone");
  return join(parts, "; ");
}

std::string output_details(const OutputVerdict& output) {
  if (!output.proves_nothing.empty() && output.largest_error == 0)
    return output.proves_nothing + ", which proves nothing";
  std::vector<std::string> parts{text("error {:.2g}", output.largest_error)};
  if (output.noise_floor) parts.push_back(text("noise floor {:.2g}", *output.noise_floor));
  if (output.l2_error) parts.push_back(text("L2 {:.2g}", *output.l2_error));
  if (output.cosine) parts.push_back(text("cosine {:.6f}", *output.cosine));
  if (output.top_class_agreement) parts.push_back(text("top class {:.4g}%", 100 * *output.top_class_agreement));
  if (!output.proves_nothing.empty()) parts.push_back(output.proves_nothing + ", which proves nothing");
  return join(parts, ", ");
}

// Where they do not all fit, the first output stays, and then those with the largest errors.
void print_outputs(Screen& screen, std::vector<OutputVerdict> outputs) {
  const size_t shown = screen.shown(outputs.size(), kOutputs);
  if (shown < outputs.size()) {
    std::ranges::stable_sort(outputs.begin() + 1, outputs.end(), std::greater(), &OutputVerdict::largest_error);
  }
  for (size_t i = 0; i < shown; ++i)
    screen.paragraph(2, Ink::Dim, text("output {}:", outputs[i].name), output_details(outputs[i]));
  if (shown < outputs.size())
    screen.paragraph(2, Ink::Dim, text("{} more outputs: see --verbose", outputs.size() - shown));
}

void print_gaps(Screen& screen, const std::vector<Gap>& gaps) {
  const size_t shown = screen.shown(gaps.size(), kNames);
  for (size_t i = 0; i < shown; ++i) screen.paragraph(2, Ink::Yellow, "not covered:", gaps[i].what);
  if (shown < gaps.size())
    screen.paragraph(2, Ink::Dim, text("{} more are not covered: see --verbose", gaps.size() - shown));
}

}  // namespace

std::string verdict_label(const Verdict& verdict) {
  const bool cpu_only = verdict.status == Verdict::Status::Verified && !verdict.on_gpu;
  return text("{}{}", word(verdict.status), cpu_only ? ", CPU only" : "");
}

void print_verdict(Screen& screen, const Report& report) {
  const Verdict& verdict = report.verdict;
  const std::string label = verdict_label(verdict);
  std::string first = verdict_details(verdict, report.precision);
  std::string second = verdict.reason;
  if (first.empty() || (verdict.status == Verdict::Status::NotChecked && !second.empty())) std::swap(first, second);
  screen.blank_line();
  screen.paragraph(0, ink(verdict.status), label + (first.empty() ? "" : ":"), first);
  if (!second.empty()) screen.paragraph(2, Ink::Plain, "", second);
  std::vector<std::string> shapes = verdict.test_shapes;
  shapes.erase(std::unique(shapes.begin(), shapes.end()), shapes.end());  // runs that differ only in their values
  const size_t runs = screen.shown(shapes.size(), kNames);
  for (size_t i = 0; i < runs; ++i) screen.paragraph(2, Ink::Dim, "inputs:", shapes[i]);
  if (runs < shapes.size()) screen.paragraph(2, Ink::Dim, text("{} more inputs: see --verbose", shapes.size() - runs));
  print_outputs(screen, verdict.outputs);
  print_gaps(screen, verdict.not_covered);
  if (!verdict.nodes_on_cpu.empty()) {
    screen.paragraph(2, Ink::Dim, "ran on the CPU:", screen.some_of(verdict.nodes_on_cpu, kNames));
  }
  if ((report.command == "optimize" || report.command == "tune") && !report.after)
    screen.paragraph(2, Ink::Plain, "", "Nothing was written.");
}

}  // namespace onnxvet::report
