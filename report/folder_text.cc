// A folder's report in the terminal: the whole report of each model that failed, and then a line for every model.
#include <algorithm>

#include "onnxvet/folder.h"
#include "report/screen.h"
#include "report/verdict_text.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using report::counted;
using report::Ink;
using report::Screen;

constexpr size_t kNames = 4;

// What the line leaves out.
std::string remarks(const Report& report) {
  const auto findings = std::ranges::count(report.findings, false, &Finding::minor);
  std::vector<std::string> parts;
  if (findings > 0) parts.push_back(counted(findings, "finding"));
  if (!report.verdict.not_covered.empty()) parts.push_back(text("{} not covered", report.verdict.not_covered.size()));
  if (!report.assumptions.empty()) parts.push_back(counted(report.assumptions.size(), "assumption"));
  if (!report.notes.empty()) parts.push_back(counted(report.notes.size(), "note"));
  return join(parts, ", ");
}

Screen::Row row_of(const FolderReport::Model& model) {
  if (!model.report) return {model.name, "", "", "error", ""};
  const Report& report = *model.report;
  std::string nodes = std::to_string(report.before.nodes);
  std::string size = size_text(report.before.bytes);
  if (report.after) {
    nodes += text(" -> {}", report.after->nodes);
    size += " -> " + size_text(report.after->bytes);
  }
  return {model.name, nodes, size, report::verdict_label(report.verdict), remarks(report)};
}

}  // namespace

std::string to_text(const FolderReport& report, const TextStyle& style) {
  std::string details;
  std::vector<Screen::Row> rows{{"Model", "Nodes", "Size", "Verdict", ""}};
  std::vector<std::string> unchanged;
  for (const FolderReport::Model& model : report.models) {
    rows.push_back(row_of(model));
    if (model.report && (style.everything || exit_status(*model.report) != 0))
      details += to_text(*model.report, style) + "\n";
    if (std::ranges::count(report.copied, model.name) > 0) unchanged.push_back(model.name);
  }
  Screen screen(style);
  screen.paragraph(0, Ink::Bold, report.output.empty() ? report.folder : text("{} -> {}", report.folder, report.output),
                   text("({})", counted(report.models.size(), "model")));
  screen.blank_line();
  screen.table(rows, "lrrll", true);
  screen.blank_line();
  for (const FolderReport::Model& model : report.models) {
    if (!model.report) screen.paragraph(0, Ink::Red, text("{}:", model.name), model.error);
  }
  if (!unchanged.empty()) screen.paragraph(0, Ink::Yellow, "copied unchanged:", screen.some_of(unchanged, kNames));
  if (const size_t others = report.copied.size() - unchanged.size(); others > 0)
    screen.paragraph(0, Ink::Dim, text("{} copied", counted(others, "other file")));
  if (exit_status(report) != 0) {
    screen.paragraph(0, Ink::Bold,
                     "next:", "run each model that failed on its own, with the options that its report names");
  } else if (!style.everything) {
    screen.paragraph(0, Ink::Dim, "--verbose or --report FILE.html gives each model's whole report");
  }
  return details + std::move(screen).finish();
}

}  // namespace onnxvet
