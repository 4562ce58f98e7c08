// The terminal report. Unless everything is asked for, like items are grouped and long lists cut to fit a screen.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "report/assumptions_text.h"
#include "report/next_step.h"
#include "report/precision_text.h"
#include "report/rejections.h"
#include "report/screen.h"
#include "report/verdict_text.h"
#include "report/words.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using report::counted;
using report::Ink;
using report::Screen;
using Rows = std::vector<Screen::Row>;

constexpr size_t kOperatorRows = 8;
constexpr size_t kRuleRows = 10;
constexpr size_t kRejectionGroups = 5;
constexpr ptrdiff_t kErrorGroups = 3;
constexpr size_t kNoteGroups = 4;
constexpr size_t kNames = 3;
// It only moves a constant from a node to the initializers, and Constant nodes are not counted.
constexpr std::string_view kBookkeeping = "fold/constant-node";

// Items with equal keys, in the order of each key's first item.
template <class T>
std::vector<std::vector<const T*>> grouped(const std::vector<T>& items, std::string (*key)(const T&)) {
  std::vector<std::vector<const T*>> groups;
  std::map<std::string, size_t> positions;
  for (const T& item : items) {
    const auto [position, is_new] = positions.emplace(key(item), groups.size());
    if (is_new) groups.emplace_back();
    groups[position->second].push_back(&item);
  }
  return groups;
}

std::string path_or(const ModelSummary& model, const char* otherwise) {
  return model.path.empty() ? otherwise : model.path;
}

void print_title(Screen& screen, const Report& report) {
  std::string title = path_or(report.before, "model");
  if (report.after) title += (report.command == "compare" ? " against " : " -> ") + path_or(*report.after, "result");
  const std::string release = report.ort_version.empty() ? "" : ", ONNX Runtime " + report.ort_version;
  screen.paragraph(0, Ink::Bold, title, report.target.empty() ? "" : text("(target {}{})", report.target, release));
}

Rows operator_rows(const Screen& screen, const Report& report, const ModelSummary& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op, count] : report.before.operators) counts[op].first = static_cast<int64_t>(count);
  for (const auto& [op, count] : after.operators) counts[op].second = static_cast<int64_t>(count);
  std::multimap<int64_t, Screen::Row> by_change;
  size_t changed = 0;
  for (const auto& [op, count] : counts) {
    by_change.emplace(-std::abs(count.first - count.second),
                      Screen::Row{op, std::to_string(count.first), std::to_string(count.second)});
    if (count.first != count.second) ++changed;
  }
  const bool compared = report.command == "compare";
  Rows rows = {{"", compared ? "first" : "before", compared ? "second" : "after"},
               {"Size", size_text(report.before.bytes), size_text(after.bytes)},
               {"Nodes", std::to_string(report.before.nodes), std::to_string(after.nodes)}};
  size_t left = screen.shown(counts.size(), kOperatorRows);
  const size_t hidden = counts.size() - left;
  for (auto row = by_change.begin(); left > 0; --left, ++row) {
    rows.push_back(row->second);
    rows.back()[0].insert(0, "  ");
  }
  if (hidden > 0) rows.push_back({text("  {} more{}", hidden, changed <= kOperatorRows ? ", unchanged" : ""), "", ""});
  return rows;
}

Rows rule_rows(const Screen& screen, const Report& report) {
  std::multimap<size_t, std::string, std::greater<>> by_count;
  size_t total = 0;
  for (const auto& group : grouped<RewriteRecord>(report.rewrites, [](const RewriteRecord& r) { return r.rule; })) {
    if (group[0]->rule == kBookkeeping) continue;
    by_count.emplace(group.size(), group[0]->rule);
    total += group.size();
  }
  if (total == 0) return {};
  Rows rows = {{std::to_string(total), total == 1 ? "rewrite" : "rewrites"}};
  const size_t shown = screen.shown(by_count.size(), kRuleRows);
  size_t hidden = 0;
  for (const auto& [count, rule] : by_count) {
    if (rows.size() <= shown) {
      rows.push_back({std::to_string(count), rule});
    } else {
      hidden += count;
    }
  }
  if (hidden > 0) rows.push_back({std::to_string(hidden), text("by {} more rules", by_count.size() - shown)});
  return rows;
}

void print_changes(Screen& screen, const Report& report) {
  if (!report.after) return;
  constexpr size_t kWidthOfBoth = 96;
  Rows rows = operator_rows(screen, report, *report.after);
  const Rows rules = rule_rows(screen, report);
  screen.blank_line();
  if (screen.width() < kWidthOfBoth && !rules.empty()) {
    screen.table(rows, "lrr", true);
    screen.blank_line();
    screen.table(rules, "rl", true);
    return;
  }
  rows.resize(std::max(rows.size(), rules.size()), Screen::Row(3));
  for (size_t i = 0; i < rules.size(); ++i) rows[i].insert(rows[i].end(), {"  ", rules[i][0], rules[i][1]});
  screen.table(rows, "lrrlrl", true);
}

void print_fault(Screen& screen, const std::optional<Fault>& fault) {
  if (!fault) return;
  std::vector<std::string> parts = {fault->call, fault->status, fault->shapes};
  std::erase(parts, "");
  if (!parts.empty()) screen.paragraph(4, Ink::Plain, "", join(parts, ": "));
}

// What execution rejected is news each time, so it is never grouped.
std::string rejection_kind(const Rejection& r) {
  if (r.by == Rejection::By::Execution) return r.key + r.reason;
  const bool by_reason = r.constraint.empty() && r.by != Rejection::By::Cost;
  return text("{} {} {}", r.rule, report::word(r.by), by_reason ? r.reason : r.constraint);
}

void print_rejection(Screen& screen, const std::vector<const Rejection*>& group) {
  const Rejection& first = *group[0];
  std::string where = first.nodes.empty() ? "" : "at " + screen.some_of(first.nodes, kNames);
  if (group.size() > 1) where += text(", and {} more like it", group.size() - 1);
  const Ink ink = first.by == Rejection::By::Execution ? Ink::Red
                  : report::would_break(first)         ? Ink::Yellow
                                                       : Ink::Plain;
  screen.paragraph(2, ink, first.rule, where);
  std::string why = first.reason;
  if (first.fused_ms && first.unfused_ms)
    why += text(" ({:.3g} ms against {:.3g} ms)", *first.fused_ms, *first.unfused_ms);
  screen.paragraph(4, Ink::Dim, text("{}:", first.constraint.empty() ? report::word(first.by) : first.constraint), why);
  print_fault(screen, first.fault);
  if (first.by == Rejection::By::Cost) screen.paragraph(4, Ink::Dim, "--fuse always keeps it");
}

template <class T, class Predicate>
std::vector<T> those(const std::vector<T>& items, Predicate is_wanted) {
  std::vector<T> wanted;
  std::ranges::copy_if(items, std::back_inserter(wanted), is_wanted);
  return wanted;
}

void print_rejection_list(Screen& screen, const char* title, const std::vector<Rejection>& rejections,
                          bool everything) {
  if (rejections.empty()) return;
  screen.heading(text("{}: {}", title, counted(rejections.size(), "rewrite")));
  if (everything) {
    for (const Rejection& rejection : rejections) print_rejection(screen, {&rejection});
    return;
  }
  auto groups = grouped(rejections, rejection_kind);
  std::stable_partition(groups.begin(), groups.end(),
                        [](const auto& g) { return g[0]->by == Rejection::By::Execution; });
  const size_t shown = screen.shown(groups.size(), kRejectionGroups);
  for (size_t i = 0; i < shown; ++i) print_rejection(screen, groups[i]);
  if (shown < groups.size()) screen.paragraph(2, Ink::Dim, text("{} more kinds: see --verbose", groups.size() - shown));
}

bool is_slower(const Rejection& r) { return r.by == Rejection::By::Cost; }

void print_rejections(Screen& screen, const Report& report, bool everything) {
  const auto is_routine = [&](const Rejection& r) { return !everything && (is_slower(r) || report::lacks_kernel(r)); };
  const auto is_listed = [&](const Rejection& r) { return !report::would_break(r) && !is_routine(r); };
  print_rejection_list(screen, "Rejected", those(report.rejections, report::would_break), everything);
  print_rejection_list(screen, "Not made", those(report.rejections, is_listed), everything);
  const std::vector<Rejection> routine = those(report.rejections, is_routine);
  if (routine.empty()) return;
  const auto slower = static_cast<size_t>(std::ranges::count_if(routine, is_slower));
  const char* why = slower == routine.size() ? "would be slower"
                    : slower == 0            ? "would need an operator that is missing"
                                             : "would be slower or need an operator that is missing";
  screen.blank_line();
  screen.paragraph(0, Ink::Dim,
                   text("{} {} on this target: see --verbose", counted(routine.size(), "other rewrite"), why));
}

void print_explanations(Screen& screen, const Report& report, bool everything) {
  if (report.explanations.empty()) return;
  screen.heading("Declined");
  const std::vector<Rejection> close =
      those(report.explanations, [&](const Rejection& r) { return everything || !r.minor; });
  if (close.empty()) screen.paragraph(2, Ink::Dim, "No rule came close: --verbose lists all that looked.");
  // A rule that matched more nodes came nearer. Those that look at every node come last, and often say the same.
  auto groups = grouped<Rejection>(close, [](const Rejection& r) { return join(r.nodes, "\n") + "\n" + r.reason; });
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group[0]->nodes.size(); });
  for (const auto& group : groups) {
    std::vector<std::string> rules;
    for (const Rejection* one : group) rules.push_back(one->rule);
    screen.paragraph(2, Ink::Yellow, screen.some_of(rules, kNames),
                     text("at {}: {}", screen.some_of(group[0]->nodes, kNames), group[0]->reason));
  }
}

void print_finding(Screen& screen, const std::vector<const Finding*>& group) {
  const Finding& first = *group[0];
  std::string where = first.node.empty() ? "" : "at " + first.node;
  if (!first.op.empty()) where += text(" ({})", first.op);
  screen.paragraph(2, report::ink(first),
                   text("{} {}", first.repaired ? "repaired" : report::word(first.severity), first.id), where);
  if (!first.cause.empty()) screen.paragraph(4, Ink::Plain, "", first.cause);
  if (!first.shapes.empty())
    screen.paragraph(4, Ink::Dim, "shapes:", first.short_shapes.empty() ? first.shapes : first.short_shapes);
  print_fault(screen, first.fault);
  if (!first.fix.empty()) screen.paragraph(4, Ink::Dim, "fix:", first.fix);
  if (first.severity == Finding::Severity::Error && !first.evidence.empty()) {
    screen.paragraph(4, Ink::Dim, "evidence:", first.evidence);
  }
  std::vector<std::string> others;
  for (size_t i = 1; i < group.size(); ++i) others.push_back(group[i]->node);
  if (!others.empty()) screen.paragraph(4, Ink::Dim, "also at:", screen.some_of(others, kNames));
}

// Notes with one id are alike enough; errors only if all that is said of them is the same.
std::string finding_kind(const Finding& f) {
  if (f.severity == Finding::Severity::Note) return text("{} {}", f.id, f.repaired);
  return text("{} {} {} {}", f.id, f.repaired, f.cause, f.shapes);
}

std::string coarse_finding_kind(const Finding& f) {
  return text("{} {} {}", f.id, f.repaired, report::word(f.severity));
}

void print_finding_list(Screen& screen, const std::vector<Finding>& findings, bool everything) {
  if (findings.empty()) return;
  screen.heading("Findings");
  if (everything) {
    for (const Finding& finding : findings) print_finding(screen, {&finding});
    return;
  }
  auto groups = grouped(findings, finding_kind);
  const auto is_error = [](const auto& g) { return g[0]->severity == Finding::Severity::Error; };
  if (std::ranges::count_if(groups, is_error) > kErrorGroups) groups = grouped(findings, coarse_finding_kind);
  const auto notes = std::stable_partition(groups.begin(), groups.end(), is_error);
  const size_t shown = (notes - groups.begin()) + screen.shown(groups.end() - notes, kNoteGroups);
  for (size_t i = 0; i < shown; ++i) print_finding(screen, groups[i]);
  if (shown < groups.size()) screen.paragraph(2, Ink::Dim, text("{} more kinds: see --verbose", groups.size() - shown));
}

void print_findings(Screen& screen, const Report& report, bool everything) {
  const std::vector<Finding> shown = those(report.findings, [&](const Finding& f) { return everything || !f.minor; });
  print_finding_list(screen, shown, everything);
  if (report.command == "check" && shown.empty()) screen.heading("No findings");
  if (const size_t minor = report.findings.size() - shown.size(); minor > 0)
    screen.paragraph(2, Ink::Dim,
                     text("{} on old releases or on empty or huge inputs: see --verbose", counted(minor, "note")));
}

void print_notes(Screen& screen, const Report& report) {
  if (report.notes.empty()) return;
  screen.blank_line();
  const size_t shown = screen.shown(report.notes.size(), kNoteGroups);
  for (size_t i = 0; i < shown; ++i) screen.paragraph(0, Ink::Yellow, "note:", report.notes[i]);
  if (shown < report.notes.size()) {
    screen.paragraph(0, Ink::Dim, text("{} more notes: see --verbose", report.notes.size() - shown));
  }
}

}  // namespace

std::string to_text(const Report& report, const TextStyle& style) {
  Screen screen(style);
  print_title(screen, report);
  print_changes(screen, report);
  print_rejections(screen, report, style.everything);
  print_explanations(screen, report, style.everything);
  print_findings(screen, report, style.everything);
  if (report.precision) report::print_precision(screen, *report.precision);
  report::print_assumptions(screen, report.assumptions);
  if (report.cuda_graph.value_or(false) && report.verdict.status != Verdict::Status::Failed) {
    screen.paragraph(0, Ink::Dim,
                     "Nothing is copied to or from the host, and a CUDA graph can be captured at fixed sizes.");
  }
  print_notes(screen, report);
  report::print_verdict(screen, report);
  if (const std::string next = report::next_step(report); !next.empty()) screen.paragraph(0, Ink::Bold, "next:", next);
  return std::move(screen).finish();
}

}  // namespace onnxvet
