#include "validate/target/cost.h"

#include <array>

#include "support/text.h"
#include "validate/target/placement.h"

namespace onnxvet::validate {
namespace {

struct SlowFusion {
  std::string_view op;
  Versions ort;
  std::string_view reason;
};

// FusedConv kept cuDNN's legacy calls when Conv moved to the graph API. Before that it was reported to pay.
constexpr auto kSlowOnCuda = std::to_array<SlowFusion>({
    {"com.microsoft.FusedConv",
     {.first = {1, 20}},
     "FusedConv is up to 1.9 times slower than its parts on ONNX Runtime 1.30's CUDA provider (ResNet-50 on an H100: "
     "3.3 ms against 1.75 ms)"},
});

}  // namespace

std::optional<std::string> why_slower(const Site& site) {
  if (site.stack.provider != Provider::Cuda || site.node.domain != ir::kMicrosoftDomain) return std::nullopt;
  if (const std::optional<std::string> reason = why_on_cpu(site)) {
    return text("the CUDA provider would run it on the CPU: {}", *reason);
  }
  for (const SlowFusion& row : kSlowOnCuda) {
    if (row.op == qualified_operator(site.node) && row.ort.contains(site.stack.ort)) return std::string(row.reason);
  }
  return std::nullopt;
}

}  // namespace onnxvet::validate
