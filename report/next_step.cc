#include "report/next_step.h"

#include <algorithm>

#include "onnxvet/render.h"

namespace onnxvet::report {
namespace {

constexpr int kNotCheckedHere = 3;

std::string after_no_check(const Verdict& verdict) {
  if (verdict.status == Verdict::Status::NotChecked && !verdict.test_shapes.empty())
    return "give real inputs with --test-data, or their sizes and ranges with --dim and --test-range";
  return "`onnxvet doctor` shows which GPU and libraries can be used here; a model with its own operators needs "
         "--custom-ops";
}

std::string after_check(const Report& report) {
  const bool tried_repair = report.after || std::ranges::any_of(report.findings, &Finding::repaired);
  return std::string(tried_repair ? "follow each fix above" : "follow each fix above, or let --repair OUT try") +
         "; `onnxvet reduce MODEL OUT` cuts the failure out for a bug report";
}

}  // namespace

std::string next_step(const Report& report) {
  const int status = exit_status(report);
  if (status == 0) return "";
  if (status == kNotCheckedHere) return after_no_check(report.verdict);
  if (report.command == "check") return after_check(report);
  if (report.command == "reduce") return "give the inputs on which it fails, with --test-data or --test-shape";
  if (report.command == "compare" && report.findings.size() == 1 && !report.findings.front().fix.empty())
    return "follow the fix above";
  if (report.command == "compare")
    return "look at the first step that differs; if the difference is meant, allow it with --tolerance or --atol";
  return "`onnxvet check IN` tells whether the model itself is at fault; if not, leave out the conversion that is "
         "named, or --disable the rule";
}

}  // namespace onnxvet::report
