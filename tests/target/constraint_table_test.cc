#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <sstream>

#include "support/text.h"
#include "target/constraint.h"

namespace onnxvet::target {
namespace {

std::string operators_cell(const Constraint& row) {
  std::vector<std::string> names = split(row.operators, ' ');
  for (std::string& name : names) name = name.substr(name.rfind('.') + 1);
  std::set<std::string> listed;
  std::erase_if(names, [&](const std::string& name) { return !listed.insert(name).second; });
  return join(names, ", ");
}

std::string line_for(const Constraint& row) {
  const std::string symptom =
      row.effect == Constraint::Effect::Fails ? text("`{}`", row.symptom) : std::string(row.symptom);
  const std::string line =
      text("| `{}` | {} | {} | {} | {} |", row.id, operators_cell(row), row.cause, symptom, row.fix);
  return row.source.empty() ? line + "\n" : text("{} {} |\n", line, evidence_for(row, {}));
}

std::string table_of(bool (*belongs)(const Constraint&)) {
  std::string table;
  for (const Constraint& row : all_constraints()) {
    if (belongs(row)) table += line_for(row);
  }
  return table;
}

// On a failure, paste the table that it prints into the page.
void expect_in_docs(const std::string& table) {
  std::stringstream page;
  page << std::ifstream(ONNXVET_TARGETS_PAGE).rdbuf();
  EXPECT_NE(page.str().find("---|\n" + table + "\n"), std::string::npos) << "docs/targets.md needs this table:\n"
                                                                         << table;
}

TEST(ConstraintTable, TheDocsListEveryRow) {
  using Where = Constraint::Where;
  expect_in_docs(table_of([](const Constraint& row) { return row.source.empty() && row.where == Where::Cuda; }));
  expect_in_docs(table_of([](const Constraint& row) { return row.where == Where::Both; }));
  expect_in_docs(table_of([](const Constraint& row) { return row.source.empty() && row.where == Where::Cpu; }));
  expect_in_docs(table_of([](const Constraint& row) { return !row.source.empty(); }));
}

TEST(ConstraintTable, IdsAreUnique) {
  std::set<std::string_view> ids;
  for (const Constraint& row : all_constraints()) EXPECT_TRUE(ids.insert(row.id).second) << row.id;
}

TEST(ConstraintTable, ARowThatWasNotMeasuredCitesItsSource) {
  for (const Constraint& row : all_constraints()) {
    const Version release = row.where == Constraint::Where::Cpu ? kMeasuredCpuOrt : kMeasuredOrt;
    const bool measured = row.ort.contains(release) && row.cudnn.contains(kMeasuredCudnn);
    EXPECT_EQ(row.source.empty(), measured) << row.id;
  }
}

TEST(Stack, ComparesVersionsByNumber) {
  const Stack stack = stack_for(Target::OrtCuda, {"1.9.1", "8"});
  EXPECT_LT(stack.ort, (Version{1, 19}));
  EXPECT_EQ(to_string(stack.cudnn), "8.0");
}

TEST(Stack, RefusesWhatIsNoVersion) {
  for (const char* given : {"latest", "1.", "-1", "1.99999999999"}) {
    EXPECT_THAT([&] { stack_for(Target::OrtCuda, {given}); },
                testing::ThrowsMessage<std::exception>(testing::HasSubstr(given)));
  }
}

}  // namespace
}  // namespace onnxvet::target
