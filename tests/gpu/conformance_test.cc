#include <onnx/onnx_pb.h>
// It needs the macros of the one above.
#include <onnx/onnx-data.pb.h>

#include <cmath>
#include <map>

#include "ir/io/io.h"
#include "support/text.h"
#include "tests/gpu/fixture.h"

// ONNX's backend node tests, from the folder that ONNXVET_NODE_TESTS names, with the CPU fallback off.
namespace onnxvet::cuda {
namespace {

using runtime::Datum;

constexpr int kLeastPasses = 1000;

ir::Tensor tensor_of(const onnx::TensorProto& proto) {
  return ir::decode_tensor(Bytes::from_string(proto.SerializeAsString())).second;
}

Datum sequence_of(const onnx::SequenceProto& proto) {
  Datum datum{.kind = ir::Kind::Sequence};
  for (const onnx::TensorProto& item : proto.tensor_values()) datum.tensors.push_back(tensor_of(item));
  return datum;
}

Datum read_datum(const std::string& path, const ir::Value& value) {
  const Bytes bytes = Bytes::map_file(path);
  if (value.declared->kind == ir::Kind::Tensor) return {.tensors = {ir::decode_tensor(bytes).second}};
  if (onnx::SequenceProto proto; value.declared->kind == ir::Kind::Sequence) {
    EXPECT_TRUE(proto.ParseFromString(std::string(bytes.view())));
    return sequence_of(proto);
  }
  onnx::OptionalProto proto;
  EXPECT_TRUE(proto.ParseFromString(std::string(bytes.view())));
  if (proto.has_sequence_value()) return sequence_of(proto.sequence_value());
  Datum datum{.kind = ir::Kind::Optional};
  if (proto.has_tensor_value()) datum.tensors.push_back(tensor_of(proto.tensor_value()));
  return datum;
}

// With the tolerances of ONNX's own runner.
std::optional<std::string> mismatch(const ir::Tensor& expected, const ir::Tensor& actual) {
  if (expected.dtype() != actual.dtype() || expected.dims() != actual.dims()) {
    return text("{}{} is not {}{}", ir::name_of(actual.dtype()), list_text(actual.dims()),
                ir::name_of(expected.dtype()), list_text(expected.dims()));
  }
  if (!ir::is_float(expected.dtype())) return expected == actual ? std::nullopt : std::optional("the values differ");
  const double relative = expected.dtype() == ir::DType::BFloat16 ? 0x1p-6 : 1e-3;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double wanted = expected.at(i);
    const double got = actual.at(i);
    const bool is_close = std::isfinite(wanted) ? std::abs(got - wanted) <= 1e-7 + (relative * std::abs(wanted))
                                                : got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!is_close) return text("element {} is {}, not {}", i, got, wanted);
  }
  return std::nullopt;
}

std::optional<std::string> run_case(const std::string& folder) {
  const ir::Model model = ir::load_model(folder + "/model.onnx");
  const auto file = [&](std::string_view role, size_t i) {
    return text("{}/test_data_set_0/{}_{}.pb", folder, role, i);
  };
  const auto session = gpu().open(model, {.cpu_fallback = false});
  runtime::Feeds feeds;
  for (const ir::Value* input : model.graph->required_inputs()) {
    Datum datum = read_datum(file("input", feeds.size()), *input);
    feeds[input->name] = std::move(datum);
  }
  const std::vector<Datum> outputs = session->run(feeds).outputs;
  for (size_t i = 0; i < model.graph->outputs().size(); ++i) {
    const Datum expected = read_datum(file("output", i), *model.graph->outputs()[i]);
    if (expected.tensors.size() != outputs.at(i).tensors.size()) return text("output {} has another length", i);
    for (size_t item = 0; item < expected.tensors.size(); ++item) {
      if (auto why = mismatch(expected.tensors[item], outputs[i].tensors[item])) return text("output {}: {}", i, *why);
    }
  }
  return std::nullopt;
}

// The tests whose stored outputs we do not give, each with the first element that differs.
std::optional<std::string> known_difference(const std::string& folder) {
  const std::string name = folder.substr(folder.rfind('/') + 1);
  // These round each step to float16, and then ONNX's own reference evaluator gives 0 too.
  if (name.starts_with("test_logsoftmax_small_log_probability_float16") &&
      (name.ends_with("_expanded") || name.ends_with("_expanded_ver18")))
    return "output 0: element 0 is 0, not -9.077787399291992e-05";
  // Two units in the last place of a float16, at the end of some 50 nodes.
  if (name == "test_attention_4d_causal_fp16_expanded")
    return "output 0: element 12 is 0.468994140625, not 0.469482421875";
  // The reference counts what a window reaches beyond the padding. ONNX Runtime does not, and we give its value.
  if (name == "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True")
    return "output 0: element 8 is 0.10582701861858368, not 0.08466159552335739";
  return std::nullopt;
}

using Conformance = GpuTest;

TEST_F(Conformance, NodeTestsPassOrAreRefusedByName) {
  const std::vector<std::string> folders = paths_in("ONNXVET_NODE_TESTS");
  if (folders.empty()) GTEST_SKIP() << "set ONNXVET_NODE_TESTS to onnx/backend/test/data/node";
  int passed = 0;
  int wrong = 0;
  std::map<std::string, int> refused;
  for (const std::string& folder : folders) {
    try {
      const std::optional<std::string> why = run_case(folder);
      EXPECT_EQ(why, known_difference(folder)) << folder;
      ++(why ? wrong : passed);
    } catch (const runtime::BackendError& error) {
      const runtime::Failure& failure = error.failure;
      const bool is_named = failure.kind == runtime::Failure::Kind::Unsupported && !failure.op.empty();
      EXPECT_TRUE(is_named) << folder << ": " << failure.node << ": " << failure.message;
      ++(is_named ? refused[failure.op] : wrong);
    }
  }
  std::printf("%d of %zu passed, %d wrong. Refused:", passed, folders.size(), wrong);
  for (const auto& [op, count] : refused) std::printf(" %s %d,", op.c_str(), count);
  std::puts("");
  EXPECT_GE(passed, kLeastPasses);
}

}  // namespace
}  // namespace onnxvet::cuda
