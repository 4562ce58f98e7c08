// The cases of cases/, whose README describes the format.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <random>

#include "ir/infer/requirements.h"
#include "ir/io/io.h"
#include "support/file.h"
#include "support/text.h"
#include "tests/ir/infer/folders.h"
#include "tests/ir/infer/real_runs.h"

namespace onnxvet::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kRuns = 300;

struct FactCase {
  std::string name;
  int line = 0;
  std::string source;
  std::string opset = "18";
  std::vector<std::string> facts;
  std::vector<std::string> contradictions;
  std::vector<std::string> axes;
  bool runs = true;
  int64_t smallest = 0;
};

std::vector<FactCase> read_cases(const std::string& path) {
  std::vector<FactCase> cases;
  int number = 0;
  for (const std::string& line : split(Bytes::map_file(path).view(), '\n')) {
    ++number;
    if (line.starts_with("=== ")) cases.push_back({.name = line.substr(4), .line = number});
    if (cases.empty() || line.starts_with("=== ") || line.starts_with('#')) continue;
    const std::string key = line.substr(0, line.find(": "));
    const std::string rest = line.substr(std::min(line.size(), key.size() + 2));
    FactCase& current = cases.back();
    if (key == "opset") {
      current.opset = rest;
    } else if (key == "facts" || key == "axes") {
      for (const std::string& word : split(rest, ' ')) (key == "facts" ? current.facts : current.axes).push_back(word);
    } else if (key == "contradiction") {
      current.contradictions.push_back(rest);
    } else if (key == "smallest") {
      current.smallest = std::stoll(rest);
    } else if (key == "runs") {
      current.runs = rest != "no";
    } else {
      current.source += line + "\n";
    }
  }
  return cases;
}

// "float[n,?]" or "int64[2]{n,3}". A size that does not follow from the inputs' sizes shows as "?".
std::string describe(const ir::Facts& facts) {
  const auto list = [](const std::vector<ir::Dim>& dims) {
    std::vector<std::string> parts;
    for (const ir::Dim& dim : dims) {
      const auto symbols = ir::symbols_of(dim);
      const bool is_known = std::all_of(symbols.begin(), symbols.end(), std::mem_fn(&ir::Symbol::is_input_axis));
      parts.push_back(is_known ? to_string(dim) : "?");
    }
    return join(parts, ",");
  };
  std::string result = to_string(ir::Facts{.kind = facts.kind, .dtype = facts.dtype});
  if (facts.shape) result += "[" + list(*facts.shape) + "]";
  return facts.elements ? result + "{" + list(*facts.elements) + "}" : result;
}

// Small sizes, often 0 or 1. Axes of one name mostly agree, so that enough runs succeed.
runtime::Feeds random_feeds(const ir::Model& model, int64_t smallest, std::mt19937& random) {
  constexpr int64_t kSizes[] = {0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 6, 8, 11};
  std::map<std::string, int64_t> sizes;
  runtime::Feeds feeds;
  for (const ir::Value* input : model.graph->required_inputs()) {
    const ir::Declaration declared = input->declared.value_or(ir::Declaration());
    ir::Ints dims;
    for (const ir::DeclaredDim& dim : declared.shape.value_or(std::vector<ir::DeclaredDim>())) {
      const int64_t size = std::max(kSizes[random() % std::size(kSizes)], smallest);
      const int64_t shared = sizes.try_emplace(dim.name, size).first->second;
      dims.push_back(dim.size.value_or(random() % 4 == 0 ? size : shared));
    }
    ir::Ints values(static_cast<size_t>(ir::element_count(dims).value_or(0)));
    const bool is_bool = declared.dtype == ir::DType::Bool;
    for (int64_t& value : values) value = static_cast<int64_t>(random() % (is_bool ? 2 : 7)) - (is_bool ? 0 : 2);
    feeds[input->name].tensors = {ir::Tensor::from_ints(declared.dtype, dims, values)};
  }
  return feeds;
}

class FactTest : public ::testing::Test {
 public:
  explicit FactTest(FactCase fact_case) : case_(std::move(fact_case)) {}

  void TestBody() override {
    const ir::Model model = ir::parse_model(text(
        R"(<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1, "local": 1]> {})", case_.opset, case_.source));
    ASSERT_FALSE(case_.facts.empty() && case_.contradictions.empty() && case_.axes.empty());
    expect_axes(model);
    ir::Inference inference(model);
    inference.infer_model();
    expect_facts(model);
    ASSERT_EQ(inference.contradictions().size(), case_.contradictions.size());
    for (size_t index = 0; index < case_.contradictions.size(); ++index) {
      EXPECT_THAT(inference.contradictions()[index].cause, HasSubstr(case_.contradictions[index]));
    }
    for (ir::Node& node : *model.graph) EXPECT_FALSE(inference.infer(node)) << node.label() << " is not settled";
    if (case_.runs && case_.contradictions.empty()) expect_sound(model);
  }

 private:
  void expect_facts(const ir::Model& model) const {
    std::vector<std::string> all;
    ir::for_each_node(*model.graph, [&](const ir::Node& node) {
      for (const ir::Value* output : node.outputs()) {
        if (output) all.push_back(output->name + "=" + describe(output->facts));
      }
    });
    for (const std::string& fact : case_.facts) {
      const std::string name = fact.substr(0, fact.find('=') + 1);
      const auto found = std::find_if(all.begin(), all.end(), [&](const auto& one) { return one.starts_with(name); });
      EXPECT_EQ(found == all.end() ? "no such value" : *found, fact);
    }
  }

  void expect_axes(const ir::Model& model) const {
    std::vector<std::string> all;
    for (const ir::InputAxis& axis : ir::find_size_requirements(model).axes) {
      const std::string name = to_string(axis.symbol);
      const ir::Bounds range = ir::bounds(axis.size);
      all.push_back(name + "=" + to_string(axis.size));
      all.push_back(text("{}>={}", name, range.low));
      all.push_back(text("{}<={}", name, range.high));
    }
    EXPECT_THAT(all, ::testing::IsSupersetOf(case_.axes));
  }

  void expect_sound(const ir::Model& model) const {
    const Observer observer(model);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): cases must repeat
    int successes = 0;
    for (int run = 0; run < kRuns && !HasFailure(); ++run) {
      try {
        const Observed observed = observer.run(random_feeds(model, case_.smallest, random));
        ++successes;
        expect_facts_hold(model, observed);
      } catch (const runtime::BackendError&) {
        continue;
      }
    }
    EXPECT_GT(successes, 0) << "the model ran at no size";
  }

  FactCase case_;
};

std::string as_identifier(std::string name) {
  std::replace_if(name.begin(), name.end(), [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): an unreadable case file should stop the program
const bool kRegistered = [] {
  for (const std::string& path : case_files()) {
    const std::string suite = "infer_" + split(name_in_folder(path), '.').front();
    for (const FactCase& one : read_cases(path)) {
      ::testing::RegisterTest(suite.c_str(), as_identifier(one.name).c_str(), nullptr, nullptr, path.c_str(), one.line,
                              [one]() -> ::testing::Test* { return new FactTest(one); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace onnxvet::testing
