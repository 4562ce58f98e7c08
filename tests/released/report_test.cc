#include <onnxvet/report.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

static_assert(count_from_zero(Rejection::By::Rule, Rejection::By::Constraint, Rejection::By::Cost,
                              Rejection::By::Execution, Rejection::By::User));
static_assert(count_from_zero(Finding::Severity::Note, Finding::Severity::Error));
static_assert(count_from_zero(Verdict::Status::Verified, Verdict::Status::Failed, Verdict::Status::NotChecked));

TEST(Released, MembersOfModelSummaryPort) {
  EXPECT_TRUE(
      come_first(member<std::string>(&ModelSummary::Port::name), member<std::string>(&ModelSummary::Port::type)));
}

TEST(Released, MembersOfModelSummary) {
  using S = ModelSummary;
  EXPECT_TRUE(come_first(
      member<std::string>(&S::path), member<uint64_t>(&S::bytes), member<uint64_t>(&S::nodes),
      member<uint64_t>(&S::parameters), member<int64_t>(&S::ir_version),
      member<std::map<std::string, int64_t>>(&S::opsets), member<std::map<std::string, uint64_t>>(&S::operators),
      member<std::vector<ModelSummary::Port>>(&S::inputs), member<std::vector<ModelSummary::Port>>(&S::outputs)));
}

TEST(Released, MembersOfSketchValue) {
  EXPECT_TRUE(come_first(member<std::string>(&SketchValue::name), member<std::string>(&SketchValue::type),
                         member<bool>(&SketchValue::constant)));
}

TEST(Released, MembersOfSketchNode) {
  using S = SketchNode;
  EXPECT_TRUE(come_first(member<std::string>(&S::op), member<std::string>(&S::name),
                         member<std::vector<SketchValue>>(&S::inputs), member<std::vector<SketchValue>>(&S::outputs)));
}

TEST(Released, MembersOfFault) {
  EXPECT_TRUE(come_first(member<std::string>(&Fault::call), member<std::string>(&Fault::status),
                         member<std::string>(&Fault::shapes)));
}

TEST(Released, MembersOfRewriteRecord) {
  using S = RewriteRecord;
  EXPECT_TRUE(come_first(member<std::string>(&S::rule), member<std::string>(&S::key),
                         member<std::vector<std::string>>(&S::nodes), member<std::optional<double>>(&S::error),
                         member<Sketch>(&S::before), member<Sketch>(&S::after)));
}

TEST(Released, MembersOfRejection) {
  using S = Rejection;
  EXPECT_TRUE(come_first(
      member<std::string>(&S::rule), member<std::string>(&S::key), member<std::vector<std::string>>(&S::nodes),
      member<Rejection::By>(&S::by), member<std::string>(&S::constraint), member<std::string>(&S::reason),
      member<std::optional<Fault>>(&S::fault), member<std::optional<double>>(&S::fused_ms),
      member<std::optional<double>>(&S::unfused_ms), member<Sketch>(&S::before), member<Sketch>(&S::after)));
}

TEST(Released, MembersOfFinding) {
  using S = Finding;
  EXPECT_TRUE(come_first(member<std::string>(&S::id), member<Finding::Severity>(&S::severity),
                         member<std::string>(&S::node), member<std::string>(&S::op), member<std::string>(&S::shapes),
                         member<std::string>(&S::cause), member<std::string>(&S::fix),
                         member<std::string>(&S::evidence), member<std::optional<Fault>>(&S::fault),
                         member<bool>(&S::repaired), member<Sketch>(&S::sketch)));
}

TEST(Released, MembersOfVerdict) {
  using S = Verdict;
  EXPECT_TRUE(come_first(member<Verdict::Status>(&S::status), member<std::string>(&S::reason),
                         member<std::string>(&S::backend), member<std::string>(&S::device), member<bool>(&S::on_gpu),
                         member<std::optional<double>>(&S::largest_error), member<std::optional<double>>(&S::tolerance),
                         member<std::vector<std::string>>(&S::test_shapes),
                         member<std::vector<std::string>>(&S::nodes_on_cpu), member<uint64_t>(&S::fragments_checked)));
}

TEST(Released, MembersOfReport) {
  using S = Report;
  EXPECT_TRUE(
      come_first(member<std::string>(&S::command), member<std::string>(&S::target), member<ModelSummary>(&S::before),
                 member<std::optional<ModelSummary>>(&S::after), member<std::vector<RewriteRecord>>(&S::rewrites),
                 member<std::vector<Rejection>>(&S::rejections), member<std::vector<Rejection>>(&S::explanations),
                 member<std::vector<Finding>>(&S::findings), member<std::vector<std::string>>(&S::notes),
                 member<Verdict>(&S::verdict), member<bool>(&S::requirement_met),
                 member<std::vector<std::pair<std::string, double>>>(&S::seconds)));
}

static_assert(std::same_as<Sketch, std::vector<SketchNode>>);

}  // namespace
}  // namespace onnxvet::released
