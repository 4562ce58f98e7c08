// Facts against the real shapes of ONNX's backend test models: as they are, and with every axis dynamic.
#include <gtest/gtest.h>

#include "ir/copy.h"
#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "support/error.h"
#include "tests/ir/infer/folders.h"
#include "tests/ir/infer/real_runs.h"

namespace onnxvet::testing {
namespace {

constexpr size_t kShards = 4;

// Sequences and optionals are stored in another format, and are left out.
Observed read_tensors(const std::string& prefix, const std::vector<ir::Value*>& values) {
  Observed tensors;
  for (size_t index = 0; index < values.size(); ++index) {
    const std::string path = text("{}_{}.pb", prefix, index);
    if (values[index]->declared.value_or(ir::Declaration()).kind != ir::Kind::Tensor) continue;
    if (paths_matching(path).empty()) continue;
    tensors[values[index]->name].tensors = {ir::decode_tensor(Bytes::map_file(path)).second};
  }
  return tensors;
}

// Where ONNX Runtime cannot run the model, the stored outputs serve.
Observed observe(const ir::Model& model, const std::string& data_set) {
  Observed inputs = read_tensors(data_set + "/input", model.graph->required_inputs());
  try {
    return Observer(model).run(inputs);
  } catch (const runtime::BackendError&) {
    inputs.merge(read_tensors(data_set + "/output", model.graph->outputs()));
    return inputs;
  }
}

void make_axes_dynamic(const ir::Model& model) {
  for (ir::Value* input : model.graph->required_inputs()) {
    if (!input->declared || !input->declared->shape) continue;
    for (ir::DeclaredDim& dim : *input->declared->shape) dim = {};
  }
}

// Axes, sizes and scales come after the data.
void freeze_parameters(const ir::Model& model, const Observed& observed) {
  std::vector<ir::Value*> inputs;
  for (ir::Value* input : model.graph->inputs()) {
    const auto found = observed.find(input->name);
    if (inputs.empty() || found == observed.end() || found->second.tensors.front().rank() > 1) {
      inputs.push_back(input);
    } else {
      model.graph->set_initializer(input, found->second.tensors.front());
    }
  }
  model.graph->set_inputs(inputs);
}

size_t check_variants(const ir::Model& original, const Observed& observed) {
  size_t worked_out = 0;
  for (const bool dynamic : {false, true}) {
    for (const bool frozen : {false, true}) {
      SCOPED_TRACE(text("dynamic: {}, frozen: {}", dynamic, frozen));
      const ir::Model model = ir::copy_model(original);
      if (frozen) freeze_parameters(model, observed);
      if (dynamic) make_axes_dynamic(model);
      ir::Inference inference(model);
      inference.infer_model();
      for (const ir::Contradiction& contradiction : inference.contradictions()) {
        ADD_FAILURE() << contradiction.node->label() << " runs, but: " << contradiction.cause;
      }
      worked_out += expect_facts_hold(model, observed);
    }
  }
  return worked_out;
}

class BackendModels : public ::testing::TestWithParam<size_t> {};

TEST_P(BackendModels, FactsHold) {
  const std::vector<std::string> folders = model_folders();
  ASSERT_GE(folders.size(), kShards) << "ONNX's backend test data was not found";
  size_t worked_out = 0;
  for (size_t index = GetParam(); index < folders.size(); index += kShards) {
    ir::Model model = ir::load_model(folders[index] + "/model.onnx");
    ir::settle_old_initializers(model);
    for (const std::string& data_set : paths_matching(folders[index] + "/test_data_set_*")) {
      SCOPED_TRACE(data_set);
      worked_out += check_variants(model, observe(model, data_set));
    }
  }
  EXPECT_GT(worked_out, 4 * folders.size() / kShards);
}

INSTANTIATE_TEST_SUITE_P(Shard, BackendModels, ::testing::Range<size_t>(0, kShards));

}  // namespace
}  // namespace onnxvet::testing
