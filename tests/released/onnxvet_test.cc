#include <onnxvet/onnxvet.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

TEST(Released, MembersOfRuleInfo) {
  using S = RuleInfo;
  EXPECT_TRUE(come_first(member<std::string>(&S::name), member<std::string>(&S::summary),
                         member<bool>(&S::on_by_default), member<bool>(&S::ort_only)));
}

TEST(Released, Commands) {
  const ModelSource model{ONNXVET_EXAMPLE};
  const RunOptions on_cpu{Device::Cpu};
  std::string bytes;
  const std::vector<Report> reports{
      optimize(model, "/dev/null", OptimizeOptions{.validate = false}),
      optimize_to_bytes(model, bytes, OptimizeOptions{.validate = false}),
      check(model, CheckOptions{.run = on_cpu}),
      compare(model, ModelSource{"", bytes}, on_cpu),
      reduce(model, "/dev/null", CheckOptions{.run = on_cpu}),
  };
  std::vector<std::string> commands;
  commands.reserve(reports.size());
  for (const Report& report : reports) commands.push_back(report.command);
  EXPECT_EQ(commands, (std::vector<std::string>{"optimize", "optimize", "check", "compare", "reduce"}));

  const ModelSummary summary = info(model);
  const std::vector<RuleInfo> all_rules = rules();
  const std::string release = version();
  EXPECT_GT(summary.nodes, 0);
  EXPECT_FALSE(all_rules.empty());
  EXPECT_FALSE(release.empty());
}

TEST(Released, CommandsNeedNoOptionsAndThrowError) {
  const ModelSource missing{"missing.onnx"};
  std::string bytes;
  EXPECT_THROW(optimize(missing, "/dev/null"), Error);
  EXPECT_THROW(optimize_to_bytes(missing, bytes), Error);
  EXPECT_THROW(check(missing), Error);
  EXPECT_THROW(compare(missing, missing), Error);
  EXPECT_THROW(reduce(missing, "/dev/null"), Error);
  EXPECT_THROW(info(missing), Error);
}

}  // namespace
}  // namespace onnxvet::released
