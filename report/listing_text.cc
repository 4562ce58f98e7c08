// The terminal output of `info` and `passes`.
#include <map>

#include "report/screen.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using report::Ink;
using report::Screen;

void print_ports(Screen& screen, const char* title, const std::vector<ModelSummary::Port>& ports) {
  std::vector<Screen::Row> rows;
  rows.reserve(ports.size());
  for (const ModelSummary::Port& port : ports) rows.push_back({port.name, port.type});
  screen.heading(title);
  screen.table(rows, "ll");
}

void print_operators(Screen& screen, const ModelSummary& model) {
  std::multimap<uint64_t, std::string, std::greater<>> by_count;
  for (const auto& [op, count] : model.operators) by_count.emplace(count, op);
  std::vector<Screen::Row> rows;
  rows.reserve(by_count.size());
  for (const auto& [count, op] : by_count) rows.push_back({op, std::to_string(count)});
  screen.heading("Operators");
  screen.table(rows, "lr");
}

}  // namespace

std::string to_text(const ModelSummary& model, const TextStyle& style) {
  std::vector<std::string> opsets;
  opsets.reserve(model.opsets.size());
  for (const auto& [domain, version] : model.opsets) {
    opsets.push_back(text("{} {}", domain.empty() ? "ai.onnx" : domain, version));
  }
  Screen screen(style);
  screen.paragraph(0, Ink::Bold, model.path.empty() ? "model" : model.path);
  screen.table({{"Size", size_text(model.bytes)},
                {"Nodes", std::to_string(model.nodes)},
                {"Parameters", std::to_string(model.parameters)},
                {"IR version", std::to_string(model.ir_version)},
                {"Opsets", join(opsets, ", ")}},
               "ll");
  print_ports(screen, "Inputs", model.inputs);
  print_ports(screen, "Outputs", model.outputs);
  print_operators(screen, model);
  return std::move(screen).finish();
}

std::string to_text(const std::vector<RuleInfo>& rules, const TextStyle& style) {
  std::vector<Screen::Row> rows;
  rows.reserve(rules.size());
  for (const RuleInfo& rule : rules) {
    rows.push_back({rule.name, text("{}{}{}", rule.summary, rule.ort_only ? " [ort-* targets]" : "",
                                    rule.on_by_default ? "" : " [off by default]")});
  }
  Screen screen(style);
  screen.table(rows, "ll");
  return std::move(screen).finish();
}

}  // namespace onnxvet
