#include "ir/ops/versions.h"

#include <gtest/gtest.h>
#include <onnx/defs/schema.h>

#include <map>
#include <set>

#include "ir/check/checker.h"
#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "ir/ops/traits.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

// As versions.inc spells it.
std::string row_of(const KnownOperator& known) {
  const auto count = [](size_t most) { return most >= KnownOperator::kAny ? "kAny" : std::to_string(most); };
  std::vector<std::string> versions;
  versions.reserve(known.versions.size());
  for (const int64_t version : known.versions) versions.push_back(std::to_string(version));
  return text(R"({{"{}", {{{}}}, {}, {}, "{}"}},)", known.op, join(versions, ", "), count(known.most_inputs),
              count(known.most_outputs), known.attributes);
}

std::string row_of(const std::vector<onnx::OpSchema>& history) {
  KnownOperator known{.op = history.front().Name()};
  std::set<std::string> names;
  for (const onnx::OpSchema& schema : history) {
    known.versions.push_back(schema.SinceVersion());
    known.most_inputs = std::max<size_t>(known.most_inputs, schema.max_input());
    known.most_outputs = std::max<size_t>(known.most_outputs, schema.max_output());
    for (const auto& [name, attribute] : schema.attributes()) names.insert(name);
  }
  std::ranges::sort(known.versions);
  const std::string attributes = join(std::vector(names.begin(), names.end()), " ");
  known.attributes = attributes;
  return row_of(known);
}

TEST(Versions, EachInTheOnnxLibraryWasReviewed) {
  std::map<std::string, std::vector<onnx::OpSchema>> histories;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (schema.domain().empty()) histories[schema.Name()].push_back(schema);
  }
  std::set<std::string> reviewed;
  for (const KnownOperator& known : known_operators()) reviewed.insert(row_of(known));
  for (const auto& [op, history] : histories) {
    const std::string row = row_of(history);
    EXPECT_TRUE(reviewed.contains(row)) << "review " << op << ", and then put this in ir/ops/versions.inc:\n" << row;
  }
  EXPECT_EQ(reviewed.size(), histories.size());
}

TEST(Versions, TheNewestAreThoseOfTheOnnxLibrary) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  EXPECT_EQ(ranges.at("").second, kNewestOpset);
  EXPECT_EQ(ranges.at("ai.onnx.ml").second, kNewestMlOpset);
  EXPECT_EQ(onnx::IR_VERSION, kNewestIrVersion);
  EXPECT_NE(bits_of(static_cast<DType>(onnx::TensorProto::DataType_MAX)), 0) << "ONNX has a new element type";
}

Model model_of(std::string_view imports, std::string_view nodes) {
  return parse_model(
      text("<ir_version: 14, opset_import: [{}]> g (float[2] x) => (float[2] y) {{ {} }}", imports, nodes));
}

TEST(Versions, ANewerNodeIsCustomUntilItIsSaved) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("": 30)", "y = Relu(x)"},
      {R"("ai.onnx": 30)", "y = Relu(x)"},
      {R"("": 17)", "y = Relu<ceiling = 6.0>(x)"},
      {R"("": 17)", "y = Relu(x, x)"},
      {R"("": 17)", "y, more = Relu(x)"},
      {R"("": 17, "ai.onnx.ml": 6)", "y = ai.onnx.ml.Binarizer(x)"},
  };
  for (const auto& [imports, nodes] : cases) {
    SCOPED_TRACE(nodes);
    const Model model = model_of(imports, nodes);
    const Node& node = *model.graph->first();
    EXPECT_TRUE(is_newer(node) && is_custom(node) && !node.is("Relu") && !has_trait(node, Trait::Elementwise));
    Inference(model).infer_model();
    EXPECT_FALSE(node.output()->shape());
    EXPECT_EQ(encode_model(model).find("newer"), std::string::npos);
    EXPECT_EQ(decode_model(Bytes::from_string(encode_model(model))).graph->first()->domain, node.domain);
  }
}

TEST(Versions, AKnownNodeStays) {
  for (const char* nodes : {"y = Relu(x)", R"(y = Relu<__note = "a">(x))", R"(y = Relu(x, ""))"}) {
    EXPECT_TRUE(model_of(R"("": 29, "ai.onnx.ml": 6)", nodes).graph->first()->is("Relu")) << nodes;
  }
}

TEST(Versions, AFunctionHasItsOwnOpset) {
  const Model model = parse_model(R"(<ir_version: 14, opset_import: ["": 29, "local": 1]>
    g (float[2] x) => (float[2] y) { a = Relu(x)  y = local.F(a) }
    <domain: "local", opset_import: ["": 30]> F (a) => (b) { b = Relu(a) })");
  EXPECT_FALSE(is_newer(*model.graph->first()));
  EXPECT_TRUE(is_newer(*model.functions.begin()->body->first()));
}

TEST(Versions, OnlyAModelOfAKnownReleaseCanBeInvalid) {
  EXPECT_TRUE(check_against_specification(model_of(R"("": 30)", "y = Tomorrow(x)")).empty());
  EXPECT_FALSE(check_against_specification(model_of(R"("": 29)", "y = Tomorrow(x)")).empty());
  EXPECT_FALSE(check_against_specification(model_of(R"("": 29)", "y = Relu<ceiling = 6.0>(x)")).empty());
}

TEST(Versions, TheOldestEqualOpsetIsThatOfTheNodesVersion) {
  const auto oldest = [](const char* nodes, int64_t opset) {
    return oldest_equal_opset(*model_of(R"("": 29)", nodes).graph->first(), opset);
  };
  EXPECT_EQ(oldest("y = Relu(x)", 29), 14);
  EXPECT_EQ(oldest("y = Relu(x)", 12), 7);
  EXPECT_EQ(oldest("y = Gemm(x, x)", 29), 29);
  EXPECT_EQ(oldest("y = LayerNormalization(x, x)", 12), 12);
}

}  // namespace
}  // namespace onnxvet::ir
