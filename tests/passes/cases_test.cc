#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "ir/check/checker.h"
#include "ir/copy.h"
#include "ir/expand/expand.h"
#include "ir/io/io.h"
#include "onnxvet/error.h"
#include "runtime/backends.h"
#include "tests/passes/case_file.h"

namespace onnxvet::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

runtime::Backend& reference() {
  static const auto backend = runtime::load_backend(runtime::BackendKind::OrtCpu);
  return *backend;
}

class ReferenceEvaluator : public passes::Evaluator {
 public:
  std::optional<std::vector<ir::Tensor>> evaluate(const ir::Model& model, const ir::Node& node) override {
    std::vector<const ir::Value*> outputs(node.outputs().begin(), node.outputs().end());
    std::erase(outputs, nullptr);
    const ir::Node* only = &node;
    std::vector<ir::Tensor> tensors;
    try {
      for (const runtime::Datum& datum :
           reference().open(ir::extract(model, {&only, 1}, outputs), {})->run({}).outputs) {
        if (datum.kind != ir::Kind::Tensor) return std::nullopt;
        tensors.push_back(datum.tensors.front());
      }
    } catch (const runtime::BackendError&) {
      return std::nullopt;
    }
    return tensors;
  }
};

// Says that the nodes of a case's own model break the constraints that it names. What a rule makes breaks none.
class CaseGate : public passes::Gate {
 public:
  CaseGate(const ir::Model& model, std::vector<std::string> violated) : violated_(std::move(violated)) {
    ir::for_each_node(*model.graph, [&](const ir::Node& node) { given_.insert(&node); });
  }

  bool violates(const ir::Model& /*model*/, const ir::Node& node, std::string_view id) override {
    return given_.contains(&node) && std::ranges::count(violated_, id) > 0;
  }

 private:
  std::vector<std::string> violated_;
  std::set<const ir::Node*> given_;
};

void expect_close(const ir::Tensor& expected, const ir::Tensor& actual, bool half) {
  ASSERT_EQ(expected.dtype(), actual.dtype());
  ASSERT_EQ(expected.dims(), actual.dims());
  if (!ir::is_float(expected.dtype())) {
    EXPECT_TRUE(expected == actual) << "an output has other values";
    return;
  }
  std::vector<double> sizes;
  for (const double value : expected.doubles()) {
    if (value != 0 && std::abs(value) < 1e4) sizes.push_back(std::abs(value));
  }
  std::sort(sizes.begin(), sizes.end());
  const double typical = sizes.empty() ? 0 : sizes[sizes.size() / 2];
  const double tolerance = half || ir::size_of(expected.dtype()) == 2 ? 1e-2 : 1e-4;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double a = expected.at(i);
    const double b = actual.at(i);
    const bool close = std::isfinite(a) && std::abs(a - b) <= tolerance * (std::abs(a) + typical);
    ASSERT_TRUE(close || a == b || (std::isnan(a) && std::isnan(b))) << "element " << i << " is " << b << ", not " << a;
  }
}

std::string without_spaces(std::string words) {
  std::erase(words, ' ');
  return words;
}

std::vector<std::string> rules_applied(const passes::Journal& journal) {
  std::vector<std::string> names;
  names.reserve(journal.applied.size());
  for (const passes::Entry& entry : journal.applied) names.push_back(entry.rule);
  return names;
}

class CaseTest : public ::testing::Test {
 public:
  explicit CaseTest(RuleCase rule_case) : case_(std::move(rule_case)) {}

  void TestBody() override {
    ir::Model model = case_.model();
    if (case_.directives.contains("fails")) {
      EXPECT_THAT([&] { run(model); }, ::testing::ThrowsMessage<Error>(HasSubstr(case_.last("fails"))));
      return;
    }
    const passes::Journal journal = run(model, case_.words("violates"));
    ir::Model result = ir::decode_model(Bytes::from_string(ir::encode_model(model)));
    const std::string printed = ir::print_model(result);
    SCOPED_TRACE("the result:\n" + printed);
    expect_journal(journal);
    expect_graph(result, printed);
    if (ir::check_against_specification(case_.model()).empty()) {
      for (const ir::Flaw& flaw : ir::check_against_specification(result)) ADD_FAILURE() << flaw.message;
    }
    if (case_.last("runs") != "no") expect_same_values(result);
    EXPECT_THAT(rules_applied(run(result)), IsEmpty()) << "a second run changed the result";
  }

 private:
  passes::Journal run(ir::Model& model, std::vector<std::string> violated = {}) {
    CaseGate gate(model, std::move(violated));
    return passes::run_rules(model, case_.rules(),
                             {.settings = case_.settings(), .explain = {"*"}, .gate = &gate, .evaluator = &evaluator_});
  }

  void expect_journal(const passes::Journal& journal) const {
    const auto expects = [&](const char* key) { return case_.directives.contains(key); };
    ASSERT_TRUE(expects("ops") || expects("fires") || expects("declines") || expects("unchanged") ||
                expects("contains"))
        << "the case expects nothing";
    const std::vector<std::string> applied = rules_applied(journal);
    if (expects("unchanged")) {
      EXPECT_THAT(applied, IsEmpty());
    }
    for (const std::string& rule : case_.words("fires")) EXPECT_THAT(applied, Contains(rule));
    for (const std::string& line : case_.all("declines")) {
      const size_t colon = line.find(": ");
      ASSERT_NE(colon, std::string::npos) << "`declines` needs a rule and a reason";
      const std::string rule = line.substr(0, colon);
      std::vector<std::string> reasons;
      for (const passes::Declined& declined : journal.explained) {
        if (declined.rule == rule) reasons.push_back(declined.reason);
      }
      EXPECT_THAT(applied, Not(Contains(rule)));
      EXPECT_THAT(reasons, Contains(HasSubstr(line.substr(colon + 2))));
    }
  }

  void expect_graph(const ir::Model& result, const std::string& printed) const {
    for (const std::string& part : case_.all("contains"))
      EXPECT_THAT(without_spaces(printed), HasSubstr(without_spaces(part)));
    if (!case_.directives.contains("ops")) return;
    std::vector<std::string> actual;
    ir::for_each_node(*result.graph, [&](const ir::Node& node) {
      if (!node.is("Constant")) actual.push_back(node.op);
    });
    std::vector<std::string> expected = case_.words("ops");
    std::erase(expected, "none");
    std::sort(actual.begin(), actual.end());
    std::sort(expected.begin(), expected.end());
    EXPECT_EQ(actual, expected);
  }

  void expect_same_values(const ir::Model& result) const {
    ir::Model original = case_.model();
    const auto before = reference().open(original, {});
    ir::Model expanded = ir::copy_model(result);
    ir::expand_for_cpu(expanded);
    const auto after = reference().open(expanded, {});
    for (const runtime::Feeds& feeds : case_.feeds(original)) {
      const auto expected = before->run(feeds).outputs;
      const auto actual = after->run(feeds).outputs;
      ASSERT_EQ(expected.size(), actual.size());
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_EQ(original.graph->outputs()[i]->name, result.graph->outputs()[i]->name);
        ASSERT_EQ(expected[i].tensors.size(), actual[i].tensors.size());
        for (size_t j = 0; j < expected[i].tensors.size(); ++j) {
          expect_close(expected[i].tensors[j], actual[i].tensors[j], case_.settings().fp16);
        }
      }
    }
  }

  RuleCase case_;
  ReferenceEvaluator evaluator_;
};

TEST(Cases, EachRepairFiresInOneAndDeclinesInAnother) {
  std::set<std::string> firing;
  std::set<std::string> declining;
  for (const RuleCase& one : read_cases(case_folder())) {
    for (const std::string& rule : one.words("fires")) firing.insert(rule);
    for (const std::string& line : one.all("declines")) declining.insert(line.substr(0, line.find(": ")));
  }
  for (const passes::Rule& rule : passes::builtin_rules()) {
    // A repair of the whole model has no node to decline. Its cases are in tests/e2e/test_releases.py.
    if (rule.phase != passes::Phase::Repair || rule.transform) continue;
    EXPECT_TRUE(firing.contains(rule.name)) << "no case says `fires: " << rule.name << "`";
    EXPECT_TRUE(declining.contains(rule.name)) << "no case says `declines: " << rule.name << ": ...`";
  }
}

std::string as_identifier(std::string name) {
  std::replace_if(name.begin(), name.end(), [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

const bool kRegistered = [] {
  for (const RuleCase& one : read_cases(case_folder())) {
    ::testing::RegisterTest(as_identifier(one.file).c_str(), as_identifier(one.name).c_str(), nullptr, nullptr,
                            one.path.c_str(), one.line, [one]() -> ::testing::Test* { return new CaseTest(one); });
  }
  return true;
}();

}  // namespace
}  // namespace onnxvet::testing
