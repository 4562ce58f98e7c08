#include <onnxvet/render.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

TEST(Released, MembersOfTextStyle) {
  EXPECT_TRUE(come_first(member<size_t>(&TextStyle::width), member<bool>(&TextStyle::colour),
                         member<bool>(&TextStyle::everything)));
}

static_assert(kReportFormatVersion == 1);

template <class Result>
void expect_rendered(const Result& result) {
  const std::string text = to_text(result);
  EXPECT_EQ(to_text(result, TextStyle{}), text);
  EXPECT_THAT(to_json(result), testing::HasSubstr(R"("format_version": 1)"));
}

TEST(Released, Rendering) {
  const Report report{.command = "check"};
  expect_rendered(report);
  expect_rendered(ModelSummary{});
  expect_rendered(std::vector<RuleInfo>{});
  expect_rendered(Diagnosis{});
  expect_rendered(BenchReport{});
  EXPECT_THAT(to_html(report), testing::HasSubstr("<html"));
}

TEST(Released, ExitStatus) {
  EXPECT_EQ(exit_status(Report{.command = "check"}), 0);
  EXPECT_EQ(exit_status(Report{.command = "check", .findings = {Finding{}}}), 1);
  EXPECT_EQ(exit_status(Report{.command = "optimize", .findings = {Finding{}}}), 0);
  EXPECT_EQ(exit_status(Report{.command = "optimize", .verdict = {Verdict::Status::Failed}}), 1);
  EXPECT_EQ(exit_status(Report{.command = "optimize", .requirement_met = false}), 3);
  EXPECT_EQ(exit_status(Report{.command = "compare"}), 3);
  EXPECT_EQ(exit_status(Diagnosis{}), 0);
  EXPECT_EQ(exit_status(Diagnosis{.findings = {Finding{}}}), 1);
  EXPECT_EQ(exit_status(BenchReport{.measured = true}), 0);
  EXPECT_EQ(exit_status(BenchReport{}), 3);
}

// names.toml has the keys that a run on any machine gives. These are the others, and the fixed words.
TEST(Released, JsonKeysAndWords) {
  using By = Rejection::By;
  Report report{.command = "check",
                .findings = {{.severity = Finding::Severity::Note}, {.fault = Fault{"c", "s", "x"}}}};
  for (const By by : {By::Rule, By::Constraint, By::Cost, By::Execution, By::User})
    report.rejections.push_back({.by = by});
  std::string json = to_json(Diagnosis{.libraries = {{.shadowed = {{"p", "v"}}}}});
  for (const auto status : {Verdict::Status::Verified, Verdict::Status::Failed, Verdict::Status::NotChecked}) {
    report.verdict.status = status;
    json += to_json(report);
  }
  for (const char* field : {R"("call": "c")", R"("status": "s")", R"("shapes": "x")", R"("path": "p")",
                            R"("version": "v")", R"("severity": "note")", R"("severity": "error")", R"("by": "rule")",
                            R"("by": "constraint")", R"("by": "cost")", R"("by": "execution")", R"("by": "user")",
                            R"("status": "verified")", R"("status": "failed")", R"("status": "not checked")"}) {
    EXPECT_THAT(json, testing::HasSubstr(field));
  }
}

}  // namespace
}  // namespace onnxvet::released
