#include "ir/ops/traits.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/versions.h"
#include "ir/schema/schema.h"

namespace onnxvet::ir {
namespace {

class Traits : public testing::Test {
 protected:
  Node& node(std::string op, std::string_view domain = {}) {
    Node& added = graph_.add_node(std::move(op), {});
    added.domain = domain;
    added.add_output("y");
    return added;
  }

 private:
  Graph graph_;
};

std::vector<Trait> all_traits() {
  std::vector<Trait> traits;
  for (int i = 0; i <= static_cast<int>(Trait::Generator); ++i) traits.push_back(static_cast<Trait>(i));
  return traits;
}

const OperatorSchema& schema_of(const std::string& op) {
  const OperatorSchema* schema = find_schema(op, kNewestOpset);
  if (!schema) throw std::logic_error("ONNX has no operator " + op);
  return *schema;
}

TEST_F(Traits, AnOperatorHasItsOwnAndNoOthers) {
  EXPECT_TRUE(has_trait(node("Squeeze"), Trait::View));
  EXPECT_TRUE(has_trait(node("Squeeze"), Trait::MovesData));
  EXPECT_FALSE(has_trait(node("Transpose"), Trait::View));
  EXPECT_FALSE(has_trait(node("Sub"), Trait::Commutative));
  EXPECT_FALSE(has_trait(node("Softmax"), Trait::Elementwise));
  EXPECT_EQ(operators_with(Trait::View), "Flatten|Reshape|Squeeze|Unsqueeze");
}

TEST_F(Traits, GoByDomainAndName) {
  EXPECT_TRUE(has_trait(node("FusedConv", kMicrosoftDomain), Trait::Convolution));
  EXPECT_FALSE(has_trait(node("FusedConv"), Trait::Convolution));
  EXPECT_FALSE(has_trait(node("com.microsoft.FusedConv"), Trait::Convolution));
  EXPECT_FALSE(has_trait(node("Gelu", kMicrosoftDomain), Trait::Elementwise));
}

TEST_F(Traits, ANamesakeInAnUnknownDomainIsOpaque) {
  for (const Trait trait : all_traits()) {
    const std::string set = operators_with(trait);
    for (const std::string& op : operators_in(set)) {
      const Node& stranger = node(op, "org.example");
      EXPECT_FALSE(has_trait(stranger, trait) || is_any(stranger, set)) << op;
      EXPECT_TRUE(is_custom(stranger));
    }
  }
}

TEST_F(Traits, TheTableNamesOnnxsOperatorsInOrder) {
  for (const Trait trait : all_traits()) {
    const std::vector<std::string> ops = operators_in(operators_with(trait));
    EXPECT_GT(ops.size(), 1);
    EXPECT_TRUE(std::ranges::is_sorted(ops));
    for (const std::string& op : ops) {
      if (op.starts_with(kMicrosoftDomain)) continue;
      EXPECT_TRUE(find_schema(op, kNewestOpset)) << op;
      EXPECT_TRUE(has_trait(node(op), trait)) << op;
    }
  }
}

TEST_F(Traits, AgreeWithOnnxsAttributes) {
  for (const auto& [trait, attribute] : {std::pair{Trait::Reduction, "noop_with_empty_axes"},
                                         {Trait::FindsExtreme, "select_last_index"},
                                         {Trait::Pool, "ceil_mode"},
                                         {Trait::Recurrent, "hidden_size"},
                                         {Trait::Generator, "seed"}}) {
    for (const std::string& op : operators_in(operators_with(trait)))
      EXPECT_TRUE(schema_of(op).attribute(attribute)) << op;
  }
}

TEST_F(Traits, ASetMatchesWholeNames) {
  constexpr std::string_view kSet = "ReduceSum|com.microsoft.Gelu|Or";
  EXPECT_TRUE(is_any(node("ReduceSum"), kSet));
  EXPECT_TRUE(is_any(node("Or"), kSet));
  EXPECT_TRUE(is_any(node("Gelu", kMicrosoftDomain), kSet));
  for (const char* op : {"Sum", "ReduceSumSquare", "Gelu", "com.microsoft.Gelu", ""})
    EXPECT_FALSE(is_any(node(op), kSet)) << op;
  EXPECT_FALSE(is_any(node("Or", kMicrosoftDomain), kSet));
  EXPECT_THAT(operators_in(kSet), testing::ElementsAre("ReduceSum", "com.microsoft.Gelu", "Or"));
}

TEST_F(Traits, TheOldWayToBroadcastIsNotElementwise) {
  Node& add = node("Add");
  EXPECT_TRUE(is_elementwise(add));
  add.set_attribute("broadcast", int64_t{1});
  EXPECT_FALSE(is_elementwise(add));
}

TEST(Operands, LieWhereOnnxHasThem) {
  const auto input = [](const std::string& op, size_t place) { return schema_of(op).inputs.at(place).name; };
  const auto output = [](const std::string& op, size_t place) { return schema_of(op).outputs.at(place).name; };
  EXPECT_EQ(input("Attention", Attention::kMask), "attn_mask");
  EXPECT_EQ(input("Attention", Attention::kPastKey), "past_key");
  EXPECT_EQ(input("Attention", Attention::kPastValue), "past_value");
  EXPECT_EQ(input("Attention", Attention::kKeyLengths), "nonpad_kv_seqlen");
  EXPECT_EQ(output("Attention", Attention::Out::kPresentValue), "present_value");
  EXPECT_EQ(output("Attention", Attention::Out::kScores), "qk_matmul_output");
  EXPECT_EQ(input("RotaryEmbedding", RotaryEmbedding::kSin), "sin_cache");
  EXPECT_EQ(input("RotaryEmbedding", RotaryEmbedding::kPositions), "position_ids");
  EXPECT_EQ(input("LSTM", Recurrent::kInitialHidden), "initial_h");
  EXPECT_EQ(input("LSTM", Recurrent::kPeepholes), "P");
  EXPECT_EQ(input("QLinearConv", QLinearConv::kOutputZeroPoint), "y_zero_point");
  EXPECT_EQ(input("BatchNormalization", BatchNormalization::kVariance), "input_var");
  EXPECT_EQ(input("Resize", Resize::kSizes), "sizes");
  EXPECT_EQ(input("Slice", Slice::kSteps), "steps");
  EXPECT_EQ(input("Pad", Pad::kAxes), "axes");
}

}  // namespace
}  // namespace onnxvet::ir
