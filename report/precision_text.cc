#include "report/precision_text.h"

#include <cmath>

#include "support/text.h"

namespace onnxvet::report {
namespace {

constexpr size_t kReasons = 4;
constexpr size_t kNames = 2;

std::string summary(const Precision& precision) {
  std::string line = text("{} of {} in {}", precision.half_nodes,
                          counted(precision.half_nodes + precision.float32_nodes, "float node"), precision.type);
  // Rounded down, since 100% says that nothing is left.
  if (precision.half_work) line += text(", with {}% of the work", std::floor(1000 * *precision.half_work) / 10);
  if (precision.trials > 0) line += ", after " + counted(precision.trials, "trial");
  return line;
}

}  // namespace

void print_precision(Screen& screen, const Precision& precision) {
  screen.heading("Precision: " + summary(precision));
  const size_t shown = screen.shown(precision.kept.size(), kReasons);
  for (size_t i = 0; i < shown; ++i) {
    const KeptInFloat32& kept = precision.kept[i];
    screen.paragraph(2, Ink::Yellow, text("{} in float32, {}:", kept.nodes.size(), kept.reason), kept.why);
    screen.paragraph(4, Ink::Dim, "at:", screen.some_of(kept.nodes, kNames));
  }
  if (shown < precision.kept.size())
    screen.paragraph(2, Ink::Dim, text("{} more reasons: see --verbose", precision.kept.size() - shown));
  if (!precision.float32_ports.empty())
    screen.paragraph(2, Ink::Yellow, "inputs and outputs in float32:", screen.some_of(precision.float32_ports, kNames));
}

}  // namespace onnxvet::report
