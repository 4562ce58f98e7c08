#include <onnxvet/bench.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

TEST(Released, MembersOfBenchOptions) {
  EXPECT_TRUE(come_first(member<int>(&BenchOptions::runs), member<bool>(&BenchOptions::tf32),
                         member<RunOptions>(&BenchOptions::run)));
}

TEST(Released, MembersOfBenchReportNode) {
  EXPECT_TRUE(come_first(member<std::string>(&BenchReport::Node::node), member<std::string>(&BenchReport::Node::op),
                         member<double>(&BenchReport::Node::ms)));
}

TEST(Released, MembersOfBenchReportModel) {
  EXPECT_TRUE(come_first(member<std::string>(&BenchReport::Model::path), member<double>(&BenchReport::Model::median_ms),
                         member<std::vector<BenchReport::Node>>(&BenchReport::Model::slowest)));
}

TEST(Released, MembersOfBenchReport) {
  using S = BenchReport;
  EXPECT_TRUE(come_first(member<bool>(&S::measured), member<std::string>(&S::reason), member<std::string>(&S::backend),
                         member<std::string>(&S::device), member<std::string>(&S::test_shapes),
                         member<std::vector<BenchReport::Model>>(&S::models)));
}

TEST(Released, Bench) {
  const std::vector<ModelSource> models{{ONNXVET_EXAMPLE}};
  const BenchReport report = bench(models, BenchOptions{1, false, RunOptions{Device::Cpu}});
  EXPECT_TRUE(report.measured) << report.reason;
  EXPECT_ANY_THROW(bench({}));
}

}  // namespace
}  // namespace onnxvet::released
