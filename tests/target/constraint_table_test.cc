#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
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

bool is_current(const Constraint& row) { return row.source.empty() && !row.measured_on; }

std::string line_for(const Constraint& row, const ConstraintSet& set) {
  const std::string symptom = row.effect == Constraint::Effect::Fails ? text("`{}`", split(row.symptom, '|').front())
                                                                      : std::string(row.symptom);
  const std::string line =
      text("| `{}` | {} | {} | {} | {} |", row.id, operators_cell(row), row.cause, symptom, row.fix);
  return is_current(row) ? line + "\n" : text("{} {} |\n", line, set.evidence_for(row, {}));
}

std::string table_of(const ConstraintSet& set, bool measured) {
  std::string table;
  for (const Constraint& row : set.rows) {
    if (is_current(row) == measured) table += line_for(row, set);
  }
  return table;
}

std::vector<const ConstraintSet*> all_sets() {
  return {&ort_cuda_constraints(), &ort_cuda_expansion_constraints(), &onnx_constraints(), &ort_cpu_constraints()};
}

// Holds the rows of the table under `heading` to `table`. With ONNXVET_UPDATE_DOCS set, it writes them there.
void expect_in_docs(const std::string& heading, const std::string& table) {
  std::stringstream content;
  content << std::ifstream(ONNXVET_TARGETS_PAGE).rdbuf();
  std::string page = content.str();
  const size_t section = page.find("# " + heading + "\n");
  ASSERT_NE(section, std::string::npos) << heading;
  const size_t first = page.find("---|\n", section) + 5;
  const size_t length = page.find("\n\n", first - 1) + 1 - first;
  if (std::getenv("ONNXVET_UPDATE_DOCS")) {
    std::ofstream(ONNXVET_TARGETS_PAGE) << page.replace(first, length, table);
  } else {
    EXPECT_EQ(page.substr(first, length), table) << "Run this test with ONNXVET_UPDATE_DOCS=1";
  }
}

TEST(ConstraintTable, TheDocsListEveryRow) {
  expect_in_docs("The CUDA provider",
                 table_of(ort_cuda_constraints(), true) + table_of(ort_cuda_expansion_constraints(), true));
  expect_in_docs("Both providers", table_of(onnx_constraints(), true));
  expect_in_docs("The CPU provider", table_of(ort_cpu_constraints(), true));
  std::string mended;
  for (const ConstraintSet* set : all_sets()) mended += table_of(*set, false);
  expect_in_docs("Older releases", mended);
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
      EXPECT_EQ(is_current(row), measured) << row.id;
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
