#include <algorithm>

#include "report/screen.h"
#include "report/session_code.h"
#include "report/words.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using report::Ink;
using report::Screen;
using Outcome = Tuning::Choice::Outcome;

constexpr size_t kLostChoices = 8;
constexpr size_t kWidestShapes = 56;

std::string milliseconds(double ms) { return text("{:.3f} ms", ms); }

// A decoder has dozens of inputs. The verdict shows more of them.
std::string first_shapes(const Tuning::Workload& workload) {
  const std::string all = (workload.new_sizes ? "new sizes near " : "") + workload.shapes;
  const size_t end = all.rfind(' ', kWidestShapes);
  return all.size() <= kWidestShapes || end == std::string::npos ? all : all.substr(0, end) + " ...";
}

void print_times(Screen& screen, const Tuning& tuning) {
  std::vector<Screen::Row> rows = {{"", "", "before", "after", ""}};
  for (const Tuning::Workload& workload : tuning.workloads) {
    const std::optional<double>& before = workload.before_ms;
    rows.push_back({text("#{}", rows.size()), first_shapes(workload), before ? milliseconds(*before) : "fails",
                    milliseconds(workload.after_ms),
                    before ? text("{:.2f} times as fast", *before / workload.after_ms) : ""});
  }
  screen.paragraph(0, Ink::Bold, "Tuned on", tuning.device);
  screen.table(rows, "llrrl", true);
}

// A row for each timed choice, with its change in time at each workload. Then the reasons.
void print_choices(Screen& screen, const char* title, std::span<const Tuning::Choice> choices, size_t workloads) {
  if (choices.empty()) return;
  screen.heading(title);
  std::vector<Screen::Row> rows = {{""}};
  for (size_t i = 1; i <= workloads; ++i) rows.front().push_back(text("time of #{}", i));
  for (const Tuning::Choice& choice : choices) {
    if (choice.after_ms.empty()) continue;
    Screen::Row& row = rows.emplace_back(Screen::Row{choice.name});
    for (size_t i = 0; i < workloads; ++i)
      row.push_back(text("{:+.0f}%", 100 * ((choice.after_ms[i] / choice.before_ms[i]) - 1)));
    if (choice.outcome != Outcome::Kept) row.push_back(text("{} {}", report::word(choice.outcome), choice.reason));
  }
  if (rows.size() > 1) screen.table(rows, "l" + std::string(workloads, 'r') + "l", true);
  for (const Tuning::Choice& choice : choices) {
    if (!choice.after_ms.empty()) continue;
    const bool is_fault = choice.outcome == Outcome::Wrong || choice.outcome == Outcome::Failed;
    screen.paragraph(2, is_fault ? Ink::Yellow : Ink::Plain, choice.name,
                     text("({}: {})", report::word(choice.outcome), choice.reason));
  }
}

void print_search(Screen& screen, const Tuning& tuning) {
  std::vector<Tuning::Choice> choices = tuning.choices;
  // What was kept, then what went wrong, and last what made no difference.
  const auto rank = [](const Tuning::Choice& choice) {
    constexpr int kRanks[] = {0, 4, 3, 1, 1, 2};
    return kRanks[static_cast<size_t>(choice.outcome)];
  };
  std::ranges::stable_sort(choices, {}, rank);
  const size_t kept = std::ranges::count(choices, Outcome::Kept, &Tuning::Choice::outcome);
  const size_t lost = choices.size() - kept;
  const size_t shown = screen.shown(lost, kLostChoices);
  if (kept == 0) screen.heading("Nothing was faster than the original");
  print_choices(screen, "Kept", std::span(choices).first(kept), tuning.workloads.size());
  print_choices(screen, "Passed over", std::span(choices).subspan(kept, shown), tuning.workloads.size());
  if (shown < lost) screen.paragraph(2, Ink::Dim, text("{} more: see --verbose", lost - shown));
  if (tuning.reached_time_limit) screen.paragraph(2, Ink::Yellow, "The search stopped at its time limit.");
}

void print_code(Screen& screen, const char* title, std::string_view code) {
  std::vector<Screen::Row> lines;
  for (const std::string& line : split(code.substr(0, code.size() - 1), '\n')) lines.push_back({line});
  screen.heading(title);
  screen.table(lines, "l");
}

}  // namespace

std::string to_text(const TuneReport& report, const TextStyle& style) {
  std::string rewriting = to_text(static_cast<const Report&>(report), style);
  if (!report.tuning) return rewriting;
  const Tuning& tuning = *report.tuning;
  Screen screen(style);
  print_times(screen, tuning);
  print_search(screen, tuning);
  if (report.after) {
    screen.blank_line();
    screen.paragraph(
        0, Ink::Plain, "",
        text("The session's settings are in {}. In Python, onnxvet.session() applies them.", tuning.settings_path));
    print_code(screen, "Python, without onnxvet", report::python_for(*report.after, tuning));
    print_code(screen, "C++", report::cpp_for(report.after->path, tuning));
  }
  return rewriting + "\n" + std::move(screen).finish();
}

}  // namespace onnxvet
