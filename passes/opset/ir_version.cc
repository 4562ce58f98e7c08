#include <algorithm>

#include "passes/engine/calls.h"
#include "passes/opset/convert.h"

namespace onnxvet::passes::opset {
namespace {

// Initializers that are not inputs need version 4.
constexpr int64_t kOldest = 4;

// `steps` holds the first number of each range, ascending, and the IR version that it came with.
int64_t version_for(int64_t number, std::initializer_list<std::pair<int64_t, int64_t>> steps) {
  int64_t version = kOldest;
  for (const auto& [first, ir_version] : steps) {
    if (number >= first) version = ir_version;
  }
  return version;
}

int64_t version_for(const ir::OpsetImport& import) {
  if (import.domain == "ai.onnx.ml") return version_for(import.version, {{2, 6}, {3, 8}, {4, 9}, {5, 10}});
  if (!import.domain.empty() && import.domain != "ai.onnx") return kOldest;
  return version_for(import.version,
                     {{10, 5}, {11, 6}, {12, 7}, {15, 8}, {19, 9}, {21, 10}, {23, 11}, {24, 12}, {25, 13}, {28, 14}});
}

int64_t version_for(const ir::Value& value) {
  const auto number = [](ir::DType type) { return static_cast<int64_t>(type); };
  const int64_t for_type = version_for(number(value.dtype()), {{number(ir::DType::Float8E4M3FN), 9},
                                                               {number(ir::DType::UInt4), 10},
                                                               {number(ir::DType::Float4E2M1), 11},
                                                               {number(ir::DType::Float8E8M0), 12},
                                                               {number(ir::DType::UInt2), 13},
                                                               {number(ir::DType::Float6E2M3), 14}});
  return std::max<int64_t>(for_type, value.facts.kind == ir::Kind::Optional ? 8 : kOldest);
}

int64_t version_for(const ir::Function& function) {
  if (!function.overload.empty()) return 10;
  return function.default_attributes.empty() ? 8 : 9;
}

}  // namespace

void settle_ir_version(ir::Model& model) {
  int64_t version = kOldest;
  const auto need_values = [&](std::span<ir::Value* const> values) {
    for (const ir::Value* value : values) {
      if (value) version = std::max(version, version_for(*value));
    }
  };
  for (const ir::OpsetImport& import : model.opsets) version = std::max(version, version_for(import));
  // The driver drops the others, such as those that were inlined.
  for (const ir::Function* function : called_functions(model)) version = std::max(version, version_for(*function));
  need_values(model.graph->inputs());
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    need_values(node.inputs());
    need_values(node.outputs());
  });
  model.ir_version = version;
}

}  // namespace onnxvet::passes::opset
