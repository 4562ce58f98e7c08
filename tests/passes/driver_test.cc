#include "passes/engine/driver.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/io/io.h"
#include "onnxvet/error.h"

namespace onnxvet::passes {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

ir::Model model_of(const std::string& body) {
  return ir::parse_model(R"(<ir_version: 10, opset_import: ["": 17]>
      g (float[2] x, float[2] z) => (float[2] y) <float half = {0.5}> {)" +
                         body + "}");
}

std::vector<std::string> operators_of(const ir::Model& model) {
  std::vector<std::string> operators;
  for (const Node& node : *model.graph) operators.push_back(node.op);
  return operators;
}

// The name of what each match binds to `v`.
std::vector<std::string> matches(const std::string& pattern, const std::string& body) {
  std::vector<std::string> bound;
  const auto note = [&](const Match& match) {
    bound.push_back(match.has("v") ? match.value("v")->name : "-");
    return decline("only looking");
  };
  ir::Model model = model_of(body);
  run_rules(model, {{.name = "test/look", .patterns = {pattern}, .rewrite = note}}, {});
  return bound;
}

Rules double_negation() {
  const auto drop = [](const Match& match) -> Rewrite {
    return match.patch().replace(match.root().output(), match.value("v"));
  };
  return {{.name = "test/negations", .patterns = {"Neg(Neg(v))"}, .rewrite = drop}};
}

constexpr const char* kTwoPairs = "a = Neg(x) b = Neg(a) c = Relu(b) d = Neg(c) [last] e = Neg(d) y = Abs(e)";

TEST(Pattern, TriesBothOrdersOfCommutativeOperatorsOnly) {
  EXPECT_THAT(matches("Add|Sub(v, _)", "a = Add(x, z) y = Sub(a, x)"), ElementsAre("x", "z", "a"));
}

TEST(Pattern, ANameIsOneValue) {
  EXPECT_THAT(matches("Mul(v, Neg(v))", "a = Neg(x) b = Mul(a, x) c = Neg(z) y = Mul(b, c)"), ElementsAre("x"));
}

TEST(Pattern, NumbersOptionalNodesAndChoices) {
  EXPECT_THAT(matches("Mul(Neg?(v), 0.5)", "a = Neg(x) y = Mul(half, a)"), ElementsAre("x", "a"));
  EXPECT_THAT(matches("Mul(v, 0.25)", "y = Mul(x, half)"), ElementsAre());
  EXPECT_THAT(matches("Relu({Abs(v) | Neg(v)})", "a = Neg(x) y = Relu(a)"), ElementsAre("x"));
  EXPECT_THAT(matches("Clip(_, v?, ...)", "a = Clip(x) y = Clip(a, half, half)"), ElementsAre("-", "half"));
}

TEST(Pattern, OnlyASharedNodeMayHaveOtherReaders) {
  const std::string body = "a = Neg(x) b = Relu(a) y = Add(a, b)";
  EXPECT_THAT(matches("Relu(Neg(v))", body), ElementsAre());
  EXPECT_THAT(matches("Relu(&Neg(v))", body), ElementsAre("x"));
}

TEST(Driver, ABanCostsOnePatch) {
  ir::Model model = model_of(kTwoPairs);
  const Journal journal = run_rules(model, double_negation(), {.banned = {"test/negations@last"}});
  EXPECT_THAT(operators_of(model), ElementsAre("Relu", "Neg", "Neg", "Abs"));
  ASSERT_EQ(journal.rejected.size(), 1);
  EXPECT_EQ(journal.rejected[0].by, Declined::By::Ban);
}

TEST(Driver, KeepsNodesAndStopsWhereAsked) {
  ir::Model kept = model_of(kTwoPairs);
  run_rules(kept, double_negation(), {.settings = {.keep_nodes = {"Neg:a"}}});
  EXPECT_THAT(operators_of(kept), ElementsAre("Neg", "Neg", "Relu", "Abs"));
  ir::Model stopped = model_of(kTwoPairs);
  run_rules(stopped, double_negation(), {.stop_after = 1});
  EXPECT_THAT(operators_of(stopped), ElementsAre("Relu", "Neg", "Neg", "Abs"));
}

TEST(Driver, AnOutputThatWouldBeAnInputGetsAnIdentity) {
  ir::Model model = model_of("a = Neg(x) y = Neg(a)");
  run_rules(model, double_negation(), {});
  EXPECT_THAT(ir::print_model(model), HasSubstr("y = Identity (x)"));
}

// Replaces Abs by whatever Relu gives, wherever that is.
Rules abs_to_relu() {
  const auto reuse = [](const Match& match) -> Rewrite {
    for (const Node& node : match.root().graph()) {
      if (node.is("Relu")) return match.patch().replace(match.root().output(), node.output());
    }
    return decline("no Relu");
  };
  return {{.name = "test/reuse", .patterns = {"Abs(_)"}, .rewrite = reuse}};
}

TEST(Driver, MovesALaterValueUp) {
  ir::Model model = model_of("a = Abs(x) b = Exp(a) c = Neg(x) d = Relu(c) y = Add(b, d)");
  run_rules(model, abs_to_relu(), {});
  EXPECT_THAT(operators_of(model), ElementsAre("Neg", "Relu", "Exp", "Add"));
}

TEST(Driver, RefusesACycle) {
  ir::Model model = model_of("a = Abs(x) b = Relu(a) y = Exp(b)");
  const Journal journal = run_rules(model, abs_to_relu(), {.explain = {"*"}});
  ASSERT_EQ(journal.explained.size(), 1);
  EXPECT_THAT(journal.explained[0].reason, HasSubstr("cycle"));
}

TEST(Driver, StopsARuleThatMakesNoProgress) {
  const auto again = [](const Match& match) -> Rewrite {
    Patch patch = match.patch();
    return patch.replace(match.root().output(), patch.add("Neg", {match.value("v")}));
  };
  ir::Model model = model_of("y = Neg(x)");
  const Journal journal = run_rules(model, {{.name = "test/again", .patterns = {"Neg(v)"}, .rewrite = again}}, {});
  EXPECT_THAT(operators_of(model), ElementsAre("Neg"));
  ASSERT_EQ(journal.rejected.size(), 1);
  EXPECT_THAT(journal.rejected[0].reason, HasSubstr("keeps undoing it"));
}

TEST(Driver, FragmentsStartFromTheSameValues) {
  Rules rules = double_negation();
  rules[0].patterns = {"Neg(&Neg(v))"};
  ir::Model model = model_of("r = Relu(x) a = Neg(r) b = Neg(a) y = Add(a, b)");
  std::vector<std::string> inputs;
  const auto look = [&](const Proposal& proposal) {
    const Fragments fragments = extract_fragments(proposal);
    inputs = {fragments.before.graph->inputs().at(0)->name, fragments.after.graph->inputs().at(0)->name};
  };
  run_rules(model, rules, {.on_entry = [&](const Entry&, const Proposal* proposal) { look(*proposal); }});
  EXPECT_THAT(inputs, ElementsAre("r", "r"));
}

TEST(Selection, AnUnknownNameGetsASuggestion) {
  EXPECT_THAT([] { select_rules(double_negation(), {.disable = {"test/negation"}}, target::portable_spec()); },
              ::testing::ThrowsMessage<Error>(HasSubstr("did you mean 'test/negations'")));
  EXPECT_TRUE(select_rules(double_negation(), {.disable = {"test"}}, target::portable_spec()).empty());
}

}  // namespace
}  // namespace onnxvet::passes
