#include "validate/prepare/blind_queries.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/io/io.h"
#include "validate/executors.h"

namespace onnxvet::validate {
namespace {

// The rows that the model with zeros gives for two queries and two keys, whose values are all 5. Empty if no query is
// blind.
std::vector<double> rows_for(const std::string& mask, const std::string& attributes = "") {
  const ir::Model model = ir::parse_model(R"(<ir_version: 10, opset_import: ["": 23]>
      g () => (float[1,1,2,1] y) <float[1,1,2,1] q = {1, 2}, float[1,1,2,1] v = {5, 5}, )" +
                                          mask + "> { y = Attention " + attributes + " (q, q, v, m) }");
  const Executor cpu = start_executor(runtime::BackendKind::OrtCpu, {});
  const std::optional<ir::Model> zeroed = with_blind_queries_zeroed(cpu, model, {});
  return zeroed ? Runner(cpu, *zeroed).run({}).outputs.front().tensors.front().doubles() : std::vector<double>();
}

TEST(BlindQueries, AreZeroOnlyWhereTheMaskHidesEveryKey) {
  const auto five = testing::DoubleNear(5, 1e-5);
  EXPECT_THAT(rows_for("bool[2,2] m = {0, 0, 0, 1}"), testing::ElementsAre(0, five));
  EXPECT_THAT(rows_for("float[2,2] m = {0, -inf, -inf, -inf}"), testing::ElementsAre(five, 0));
  EXPECT_THAT(rows_for("bool[2,2] m = {0, 1, 0, 1}", "<is_causal = 1>"), testing::ElementsAre(0, five));
}

// Zeros from a GPU are then a fault, since nothing changes what is expected.
TEST(BlindQueries, AreNoneWhereEachSeesAKey) {
  EXPECT_THAT(rows_for("bool[2,2] m = {0, 1, 0, 1}"), testing::IsEmpty());
  EXPECT_THAT(rows_for("float[2,2] m = {-1e9, -1e9, 0, 0}"), testing::IsEmpty());
}

}  // namespace
}  // namespace onnxvet::validate
