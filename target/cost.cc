#include "target/cost.h"

#include <array>

#include "support/text.h"
#include "target/site_placement.h"

namespace onnxvet::target {
namespace {

struct SlowFusion {
  std::string_view op;
  Provider provider;
  Versions ort;
  std::string_view reason;
};

constexpr std::string_view kExpandedAtLoad =
    "ONNX Runtime has no kernel for GroupNormalization, and expands it into more nodes than it replaces (1.05 ms "
    "against 0.61 ms for 128 channels of 64x64 on release 1.26's CPU provider)";

// FusedConv kept cuDNN's legacy calls when Conv moved to the graph API. Before that it was reported to pay.
constexpr auto kSlowFusions = std::to_array<SlowFusion>({
    {"com.microsoft.FusedConv",
     Provider::Cuda,
     {.first = {1, 20}},
     "FusedConv is up to 1.9 times slower than its parts on ONNX Runtime 1.30's CUDA provider (ResNet-50 on an H100: "
     "3.3 ms against 1.75 ms)"},
    {"GroupNormalization", Provider::Cpu, {}, kExpandedAtLoad},
    {"GroupNormalization", Provider::Cuda, {}, kExpandedAtLoad},
});

}  // namespace

std::optional<std::string> why_slower(const Site& site) {
  const std::string op = site.node.qualified_op();
  for (const SlowFusion& row : kSlowFusions) {
    if (row.op == op && row.provider == site.stack.provider && row.ort.contains(site.stack.ort)) {
      return std::string(row.reason);
    }
  }
  if (site.stack.provider != Provider::Cuda || site.node.domain != ir::kMicrosoftDomain) return std::nullopt;
  const std::optional<std::string> reason = why_on_cpu(site);
  return reason ? std::optional("the CUDA provider would run it on the CPU: " + *reason) : std::nullopt;
}

}  // namespace onnxvet::target
