#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "ir/copy.h"
#include "ir/halves.h"
#include "ir/io/io.h"
#include "onnxvet/error.h"

namespace onnxvet::ir {
namespace {

using ::testing::ElementsAre;

Model branching() {
  return parse_model(R"(
    <ir_version: 10, opset_import: ["": 17]>
    g (float[2] x, bool c) => (float[2] y) <float[2] k = {1, 2}> {
      y = If(c) <then_branch = t () => (float[2] u) { u = Add(a, k) }, else_branch = e () => (float[2] v) { v = Neg(x) }>
      a = Relu(x)
    })");
}

std::vector<std::string> names_of(const std::vector<Value*>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name);
  return names;
}

TEST(Graph, CapturedValuesAreUsesAndDecideTheOrder) {
  const Model model = branching();
  const Node& relu = *model.graph->first();
  EXPECT_EQ(relu.op, "Relu");
  EXPECT_TRUE(relu.output()->is_used());
  EXPECT_EQ(relu.output()->sole_user(), nullptr);
  EXPECT_THAT(names_of(model.graph->last()->captures()), ElementsAre("a", "k", "x"));
}

TEST(Graph, ErasingANodeReleasesWhatItsSubgraphsRead) {
  const Model model = branching();
  model.graph->erase(*model.graph->last());
  EXPECT_FALSE(model.graph->first()->output()->is_used());
}

TEST(Graph, ADraftUsesNothingUntilItIsSpliced) {
  const Model model = branching();
  const Value& a = *model.graph->first()->output();
  Graph draft(Graph::Mode::Draft);
  ValueMap map;
  copy_node(*model.graph->last(), draft, map);
  EXPECT_EQ(a.uses().size(), 1);
  model.graph->splice(draft, nullptr);
  EXPECT_EQ(a.uses().size(), 2);
}

TEST(Graph, OrderSurvivesManyInsertionsInOnePlace) {
  Graph graph;
  Node& last = graph.add_node("Last", {});
  Node* newest = &last;
  for (int i = 0; i < 5000; ++i) newest = &graph.add_node("Some", {}, i % 3 == 0 ? &last : newest);
  for (const Node& node : graph) ASSERT_TRUE(!node.next() || node.precedes(*node.next()));
}

TEST(Copy, SharesWeightsAndEncodesAlike) {
  const Model model = branching();
  const Model copy = copy_model(model);
  EXPECT_EQ(encode_model(copy), encode_model(model));
  EXPECT_EQ(copy.graph->initializers()[0]->constant()->bytes().data(),
            model.graph->initializers()[0]->constant()->bytes().data());
}

TEST(Copy, AnExtractTakesWhatItsSubgraphsCapture) {
  const Model model = branching();
  const Node* node = model.graph->last();
  const Value* output = node->output();
  const Model part = extract(model, {&node, 1}, {&output, 1});
  EXPECT_THAT(names_of(part.graph->inputs()), ElementsAre("c", "a", "x"));
  EXPECT_THAT(names_of(part.graph->initializers()), ElementsAre("k"));
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const float value = half_to_float(static_cast<uint16_t>(bits));
    ASSERT_TRUE(std::isnan(value) || float_to_half(value) == bits) << bits;
  }
}

TEST(Half, RoundsToNearestEvenAndOverflows) {
  EXPECT_EQ(half_to_float(float_to_half(2049)), 2048);
  EXPECT_EQ(half_to_float(float_to_half(2051)), 2052);
  EXPECT_EQ(half_to_float(float_to_half(65519)), 65504);
  EXPECT_EQ(half_to_float(float_to_half(65520)), INFINITY);
  EXPECT_EQ(float_to_half(0x1p-25F), 0);
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(257)), 256);
}

// Or a model would depend on the processor that converted it.
TEST(Half, ManyAtOnceGetTheBitsOfOneAtATime) {
  std::vector<float> floats;
  for (uint32_t high = 0; high < 1U << 20; ++high) {
    for (const uint32_t low : {0U, 1U, 0xFFFU}) floats.push_back(std::bit_cast<float>((high << 12) | low));
  }
  floats.push_back(1);  // beyond the last full group
  std::vector<uint16_t> halves(floats.size());
  narrow_to_halves(std::as_bytes(std::span(floats)), halves);
  for (size_t i = 0; i < floats.size(); ++i) ASSERT_EQ(halves[i], float_to_half(floats[i])) << floats[i];
}

TEST(Half, ManyAtOnceAreWidenedAsOneAtATime) {
  std::vector<uint16_t> halves;
  for (uint32_t bits = 0; bits <= 0xFFFFU; ++bits) halves.push_back(bits);
  halves.push_back(float_to_half(1));  // beyond the last full group
  std::vector<float> floats(halves.size());
  widen_halves(std::as_bytes(std::span(halves)), floats);
  for (size_t i = 0; i < halves.size(); ++i) {
    const float wanted = half_to_float(halves[i]);
    ASSERT_TRUE(std::isnan(wanted) ? std::isnan(floats[i])
                                   : std::bit_cast<uint32_t>(floats[i]) == std::bit_cast<uint32_t>(wanted))
        << halves[i];
  }
}

TEST(Tensor, ChecksItsSize) {
  EXPECT_THROW(Tensor(DType::Float32, {2}, Bytes::from_string("1234")), Error);
  EXPECT_THROW(Tensor(DType::Float32, {int64_t{1} << 62, 4}, {}), Error);
  EXPECT_THROW(Tensor::list({1}).int_at(1), Error);
  EXPECT_EQ(Tensor(DType::Int4, {3}, Bytes::from_string("12")).count(), 3);
}

TEST(Tensor, KnowsAUniformValue) {
  EXPECT_EQ(Tensor::filled(DType::Float16, {3, 2}, 0.5).uniform_value(), 0.5);
  EXPECT_EQ(Tensor::from_floats({2}, std::vector{0.0F, -0.0F}).uniform_value(), 0);
  EXPECT_EQ(Tensor::list({1, 1, 2}).uniform_value(), std::nullopt);
}

}  // namespace
}  // namespace onnxvet::ir
