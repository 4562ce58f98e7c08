#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <sstream>

#include "ir/ops/traits.h"
#include "support/text.h"
#include "target/onnx/spec.h"
#include "target/ort_cpu/spec.h"
#include "target/ort_cuda/spec.h"
#include "target/registry.h"

namespace onnxvet::target {
namespace {

std::string operators_cell(const Constraint& row) {
  std::vector<std::string> names = ir::operators_in(row.operators);
  for (std::string& name : names) name = name.substr(name.rfind('.') + 1);
  std::set<std::string> listed;
  std::erase_if(names, [&](const std::string& name) { return !listed.insert(name).second; });
  return join(names, ", ");
}

std::string line_for(const Constraint& row, const ConstraintSet& set) {
  const std::string symptom =
      row.effect == Constraint::Effect::Fails ? text("`{}`", row.symptom) : std::string(row.symptom);
  const std::string line =
      text("| `{}` | {} | {} | {} | {} |", row.id, operators_cell(row), row.cause, symptom, row.fix);
  return row.source.empty() ? line + "\n" : text("{} {} |\n", line, set.evidence_for(row, {}));
}

std::string table_of(const ConstraintSet& set, bool measured) {
  std::string table;
  for (const Constraint& row : set.rows) {
    if (row.source.empty() == measured) table += line_for(row, set);
  }
  return table;
}

std::vector<const ConstraintSet*> all_sets() {
  return {&ort_cuda_constraints(), &onnx_constraints(), &ort_cpu_constraints()};
}

// On a failure, paste the table that it prints into the page.
void expect_in_docs(const std::string& table) {
  std::stringstream page;
  page << std::ifstream(ONNXVET_TARGETS_PAGE).rdbuf();
  EXPECT_NE(page.str().find("---|\n" + table + "\n"), std::string::npos) << "docs/targets.md needs this table:\n"
                                                                         << table;
}

TEST(ConstraintTable, TheDocsListEveryRow) {
  std::string read_only;
  for (const ConstraintSet* set : all_sets()) {
    expect_in_docs(table_of(*set, true));
    read_only += table_of(*set, false);
  }
  expect_in_docs(read_only);
}

TEST(ConstraintTable, IdsAreUnique) {
  std::set<std::string_view> ids;
  for (const ConstraintSet* set : all_sets()) {
    for (const Constraint& row : set->rows) EXPECT_TRUE(ids.insert(row.id).second) << row.id;
  }
}

TEST(ConstraintTable, ARowThatWasNotMeasuredCitesItsSource) {
  for (const ConstraintSet* set : all_sets()) {
    for (const Constraint& row : set->rows) {
      const bool measured =
          row.ort.contains(set->release.value_or(kMeasuredCpuOrt)) && row.cudnn.contains(kMeasuredCudaStack.cudnn);
      EXPECT_EQ(row.source.empty(), measured) << row.id;
    }
  }
}

TEST(Stack, ComparesVersionsByNumber) {
  const Stack stack = spec_for(Target::OrtCuda, {"1.9.1", "8"}).stack;
  EXPECT_LT(stack.ort, (Version{1, 19}));
  EXPECT_EQ(to_string(stack.cudnn), "8.0");
}

TEST(Stack, RefusesWhatIsNoVersion) {
  for (const char* given : {"latest", "1.", "-1", "1.99999999999"}) {
    EXPECT_THAT([&] { spec_for(Target::OrtCuda, {given}); },
                testing::ThrowsMessage<std::exception>(testing::HasSubstr(given)));
  }
}

}  // namespace
}  // namespace onnxvet::target
