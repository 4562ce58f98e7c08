#include "runtime/ort/profile.h"

#include <nlohmann/json.hpp>

#include "runtime/median.h"
#include "support/text.h"

namespace onnxvet::runtime::ort {
namespace {

constexpr std::string_view kKernelSuffix = "_kernel_time";

bool needs_escaping(const std::string& name) {
  return name.find_first_of("\"\\") != std::string::npos || printable(name) != name;
}

}  // namespace

ProfileReader::ProfileReader(const ir::Graph& profiled) {
  ir::for_each_node(profiled, [&](ir::Node& node) {
    if (!needs_escaping(node.name)) return;
    const std::string plain = text("onnxvet.node.{}", renamed_.size());
    renamed_.emplace(plain, Renamed{&node, std::exchange(node.name, plain)});
  });
}

ProfileReader::~ProfileReader() {
  for (auto& [plain, renamed] : renamed_) renamed.node->name = std::move(renamed.own_name);
}

// The trace is an array with one event on each line. Each is parsed alone, because a node that the runtime made
// itself may be named after any value, and must not cost the others.
std::vector<std::pair<std::string, double>> ProfileReader::node_times(std::string_view trace) const {
  std::map<std::string, std::vector<double>> samples;
  for (std::string& line : split(trace, '\n')) {
    if (line.ends_with(',')) line.pop_back();
    const auto event = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    std::string node = event.is_object() ? event.value("name", "") : "";
    if (!node.ends_with(kKernelSuffix)) continue;
    node.resize(node.size() - kKernelSuffix.size());
    if (const auto found = renamed_.find(node); found != renamed_.end()) node = found->second.own_name;
    const double microseconds = event.value("dur", 0.0);
    samples[node].push_back(microseconds / 1000);
  }
  std::vector<std::pair<std::string, double>> times;
  times.reserve(samples.size());
  for (auto& [node, milliseconds] : samples) times.emplace_back(node, median(std::move(milliseconds)));
  return times;
}

}  // namespace onnxvet::runtime::ort
