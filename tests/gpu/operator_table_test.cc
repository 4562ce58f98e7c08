#include <gtest/gtest.h>

#include "ir/ops/versions.h"
#include "runtime/cuda/ops/registry.h"
#include "runtime/cuda/probe/probe.h"
#include "support/bytes.h"
#include "support/file.h"
#include "support/text.h"

namespace onnxvet::cuda {
namespace {

constexpr const char* kPage = ONNXVET_SOURCE "/docs/operators.md";
constexpr std::string_view kMarker =
    "<!-- From here on, written by: ONNXVET_UPDATE_DOCS=1 gpu_tests --gtest_filter='Docs.*' -->\n";

std::string operator_tables() {
  std::string kernels = text(
      "\n## Operators with a kernel\n\nIn every version up to opset {}. Those in bold are probed.\n\n"
      "| Family | Operators |\n|---|---|\n",
      ir::kNewestOpset);
  std::string gaps = "\n## Cases that these leave to the CPU\n\n| Operator | Case |\n|---|---|\n";
  for (const Family& family : families()) {
    std::vector<std::string> names;
    for (const Operator& entry : family.operators) {
      names.push_back(is_probed(entry.name) ? text("**{}**", entry.name) : std::string(entry.name));
      if (!entry.on_cpu.empty()) gaps += text("| {} | {} |\n", entry.name, entry.on_cpu);
    }
    kernels += text("| {} | {} |\n", family.title, join(names, ", "));
  }
  return kernels + gaps;
}

TEST(Docs, ListTheOperatorsOfTheRegistry) {
  if (!file_exists(kPage)) GTEST_SKIP() << "the sources are not here";
  const std::string page(Bytes::map_file(kPage).view());
  const size_t marker = page.find(kMarker);
  ASSERT_NE(marker, std::string::npos);
  const std::string wanted = page.substr(0, marker + kMarker.size()) + operator_tables();
  if (std::getenv("ONNXVET_UPDATE_DOCS")) write_file(kPage, wanted);
  EXPECT_EQ(Bytes::map_file(kPage).view(), wanted);
}

}  // namespace
}  // namespace onnxvet::cuda
