#include "tests/ir/infer/real_runs.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "ir/copy.h"
#include "ir/symbolic/symbols.h"
#include "runtime/backends.h"
#include "support/text.h"

namespace onnxvet::testing {
namespace {

struct Claim {
  ir::Dim dim;
  int64_t actual;
  std::string about;
};

void collect(const ir::Facts& facts, const ir::Tensor& tensor, const std::string& name, std::vector<Claim>& claims) {
  const std::string about = name + ": " + to_string(facts) + " is " + list_text(tensor.dims());
  if (facts.dtype != ir::DType::Undefined) {
    EXPECT_EQ(facts.dtype, tensor.dtype()) << about;
  }
  if (!facts.shape) return;
  ASSERT_EQ(facts.shape->size(), tensor.dims().size()) << about;
  for (size_t axis = 0; axis < facts.shape->size(); ++axis) {
    claims.push_back({(*facts.shape)[axis], tensor.dims()[axis], about});
  }
  if (!facts.elements) return;
  ASSERT_EQ(std::ssize(*facts.elements), tensor.count()) << about;
  for (int64_t index = 0; index < tensor.count(); ++index) {
    claims.push_back({(*facts.elements)[index], tensor.int_at(index), "an element of " + about});
  }
}

void collect(const ir::Value& value, const runtime::Datum& datum, std::vector<Claim>& claims) {
  const ir::Facts& facts = value.facts;
  if (datum.kind == ir::Kind::Tensor) {
    EXPECT_NE(facts.kind, ir::Kind::Sequence) << value.name;
    if (facts.kind == ir::Kind::Tensor) collect(facts, datum.tensors.front(), value.name, claims);
    return;
  }
  EXPECT_NE(facts.kind, ir::Kind::Tensor) << value.name;
  if (!facts.members) return;
  ASSERT_EQ(facts.members->size(), datum.tensors.size()) << value.name;
  for (size_t index = 0; index < datum.tensors.size(); ++index) {
    collect((*facts.members)[index], datum.tensors[index], value.name, claims);
  }
}

}  // namespace

Observer::Observer(const ir::Model& model) {
  static const auto backend = runtime::load_backend(runtime::BackendKind::OrtCpu);
  const ir::Model exposed = ir::copy_model(model);
  for (const ir::Node& node : *exposed.graph) {
    for (ir::Value* output : node.outputs()) {
      if (!output || output->is_output()) continue;
      output->declared.reset();
      exposed.graph->add_output(output);
    }
  }
  for (const ir::Value* output : exposed.graph->outputs()) names_.push_back(output->name);
  session_ = backend->open(exposed, {});
}

Observed Observer::run(const runtime::Feeds& feeds) const {
  Observed observed = feeds;
  const std::vector<runtime::Datum> outputs = session_->run(feeds).outputs;
  for (size_t index = 0; index < outputs.size(); ++index) observed[names_[index]] = outputs[index];
  return observed;
}

size_t expect_facts_hold(const ir::Model& inferred, const Observed& observed) {
  std::vector<Claim> claims;
  const auto look_at = [&](const ir::Value* value) {
    if (value && observed.contains(value->name)) collect(*value, observed.at(value->name), claims);
  };
  for (const ir::Value* input : inferred.graph->inputs()) look_at(input);
  const size_t given = claims.size();
  for (const ir::Node& node : *inferred.graph) {
    for (const ir::Value* output : node.outputs()) look_at(output);
  }

  // A symbol is whatever it first stands for.
  std::map<uint64_t, int64_t> values;
  const auto value_of = [&](const ir::Symbol& symbol) {
    return values.contains(symbol.serial) ? std::optional(values.at(symbol.serial)) : std::nullopt;
  };
  size_t worked_out = 0;
  for (size_t index = 0; index < claims.size(); ++index) {
    const ir::Symbol* symbol = ir::as_symbol(claims[index].dim);
    const bool is_named = symbol && values.emplace(symbol->serial, claims[index].actual).second;
    if (!is_named && index >= given) ++worked_out;
  }
  for (const Claim& claim : claims) {
    const std::string about = to_string(claim.dim) + " in " + claim.about;
    EXPECT_GE(claim.actual, ir::bounds(claim.dim).low) << about;
    EXPECT_LE(claim.actual, ir::bounds(claim.dim).high) << about;
    const std::vector<const ir::Symbol*> symbols = ir::symbols_of(claim.dim);
    if (std::all_of(symbols.begin(), symbols.end(), [&](const ir::Symbol* symbol) { return value_of(*symbol); }) &&
        !ir::is_opaque(claim.dim)) {
      EXPECT_EQ(ir::evaluate(claim.dim, value_of), claim.actual) << about;
    }
  }
  return worked_out;
}

}  // namespace onnxvet::testing
