#include "report/screen.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using report::Ink;
using report::Screen;

constexpr size_t kSlowestNodes = 5;

void print_latencies(Screen& screen, const std::vector<BenchReport::Model>& models) {
  std::vector<Screen::Row> rows;
  for (const BenchReport::Model& model : models) {
    rows.push_back({model.settings.empty() ? model.path : text("{} with {}", model.path, model.settings),
                    text("{:.3f} ms", model.median_ms)});
    const double first = models[0].median_ms;
    if (rows.size() > 1 && first > 0) rows.back().push_back(text("{:.2f} times the first's", model.median_ms / first));
  }
  screen.heading("Median latency");
  screen.table(rows, "lrl");
}

void print_slowest(Screen& screen, const BenchReport::Model& model) {
  std::vector<Screen::Row> rows;
  for (const BenchReport::Node& node :
       std::span(model.slowest).first(screen.shown(model.slowest.size(), kSlowestNodes))) {
    rows.push_back({text("{:.3f} ms", node.ms), node.op, node.node});
  }
  if (rows.empty()) return;
  screen.heading("Slowest nodes of " + model.path);
  screen.table(rows, "rll");
}

}  // namespace

std::string to_text(const BenchReport& report, const TextStyle& style) {
  Screen screen(style);
  if (!report.measured) {
    screen.paragraph(0, Ink::Yellow, "not measured:", report.reason);
    return std::move(screen).finish();
  }
  screen.paragraph(0, Ink::Bold, report.backend + ":", report.device);
  screen.paragraph(2, Ink::Dim, "inputs:", report.test_shapes);
  for (const std::string& note : report.notes) screen.paragraph(2, Ink::Yellow, "note:", note);
  print_latencies(screen, report.models);
  for (const BenchReport::Model& model : report.models) print_slowest(screen, model);
  return std::move(screen).finish();
}

}  // namespace onnxvet
