#include "report/assumptions_text.h"

namespace onnxvet::report {

void print_assumptions(Screen& screen, const std::vector<Assumption>& assumptions) {
  constexpr size_t kRules = 3;
  constexpr size_t kNodes = 2;
  if (assumptions.empty()) return;
  screen.heading("Assumed");
  for (const Assumption& assumption : assumptions) {
    screen.paragraph(2, Ink::Plain, "", assumption.condition);
    const std::string where = assumption.nodes.empty() ? "" : " at " + screen.some_of(assumption.nodes, kNodes);
    screen.paragraph(4, Ink::Dim, "by:", screen.some_of(assumption.rules, kRules) + where);
  }
}

}  // namespace onnxvet::report
