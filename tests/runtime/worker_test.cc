#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/io/io.h"
#include "runtime/backends.h"
#include "runtime/ort/messages.h"
#include "runtime/ort/profile.h"
#include "runtime/worker/message.h"
#include "support/text.h"

namespace onnxvet::runtime {
namespace {

using ir::DType;
using ir::Tensor;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

ir::Model model_of(const std::string& graph, int ir_version = 8) {
  return ir::parse_model(text(R"(<ir_version: {}, opset_import: ["": 17]> g {})", ir_version, graph));
}

Datum datum_of(Tensor tensor) { return {ir::Kind::Tensor, {std::move(tensor)}}; }

Failure failure_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const BackendError& error) {
    return error.failure;
  }
  return {Failure::Kind::Failed, "nothing was thrown"};
}

// The smallest integer over -1 traps in the processor.
constexpr const char* kDivision = "(int64[1] a, int64[1] b) => (int64[1] y) { y = Div(a, b) }";
Feeds division(int64_t a, int64_t b) {
  return {{"a", datum_of(Tensor::list({a}))}, {"b", datum_of(Tensor::list({b}))}};
}

TEST(Worker, ACrashIsAFailureAndTheSessionLivesOn) {
  const auto backend = start_backend(BackendKind::OrtCpu);
  const auto session = backend->open(model_of(kDivision), {});
  const Failure crash = failure_of([&] { session->run(division(INT64_MIN, -1)); });
  EXPECT_EQ(crash.kind, Failure::Kind::Crashed);
  EXPECT_EQ(crash.signal, "Floating point exception");
  EXPECT_THAT(session->run(division(6, 3)).outputs[0].tensors[0].ints(), ElementsAre(2));
}

TEST(Worker, AnEndlessLoopRunsOutOfTime) {
  const ir::Model endless = model_of(R"((bool go) => (bool y) {
      y = Loop <body = b (int64 i, bool c, bool v) => (bool d, bool w) { d = Identity(c) w = Identity(v) }> ("", go, go) })");
  const auto backend = start_backend(BackendKind::OrtCpu, {.timeout_seconds = 0.5});
  const Feeds feeds{{"go", datum_of(Tensor::scalar(DType::Bool, 1))}};
  EXPECT_EQ(failure_of([&] { backend->open(endless, {})->run(feeds); }).kind, Failure::Kind::TimedOut);
}

TEST(Worker, AMissingLibraryIsUnavailable) {
  const Failure failure = failure_of([] { start_backend(BackendKind::OrtCpu, {"libnothing.so"})->device(); });
  EXPECT_EQ(failure.kind, Failure::Kind::Unavailable);
  EXPECT_THAT(failure.message, HasSubstr("libnothing.so"));
}

TEST(Worker, AnUnknownProviderIsUnavailable) {
  const auto backend = start_backend(BackendKind::OrtCpu);
  const Failure failure = failure_of([&] { backend->open(model_of(kDivision), {.provider = "Abacus"}); });
  EXPECT_EQ(failure.kind, Failure::Kind::Unavailable);
  EXPECT_THAT(failure.message, HasSubstr("Abacus"));
}

TEST(Worker, CarriesWhatAFailureSaysOfTheGpu) {
  worker::Writer writer;
  writer.failure({.signal = "Aborted", .gpu_shortage = Failure::GpuShortage::Measured, .spoils_gpu = true});
  const Failure failure = worker::Reader({writer.body()}).failure();
  EXPECT_EQ(failure.signal, "Aborted");
  EXPECT_EQ(failure.gpu_shortage, Failure::GpuShortage::Measured);
  EXPECT_TRUE(failure.spoils_gpu);
}

TEST(Worker, CarriesStringsSequencesAndEmptyTensors) {
  const auto backend = start_backend(BackendKind::OrtCpu);
  const ir::Model model = model_of(R"((string[2] s, float[N] x) => (string[2] t, seq(float) y) {
      t = Identity(s) y = SequenceConstruct(x, x) })");
  const Feeds feeds{{"s", datum_of(Tensor({2}, {"a", "bc"}))}, {"x", datum_of(Tensor::filled(DType::Float32, {0}, 0))}};
  const RunResult result = backend->open(model, {})->run(feeds);
  EXPECT_EQ(result.outputs[0].tensors[0], feeds.at("s").tensors[0]);
  EXPECT_EQ(result.outputs[1].kind, ir::Kind::Sequence);
  EXPECT_THAT(result.outputs[1].tensors, ElementsAre(feeds.at("x").tensors[0], feeds.at("x").tensors[0]));
}

TEST(Worker, AFileIsMappedOnceForAllMessages) {
  const Bytes file = Bytes::map_file("/proc/self/exe");
  worker::Writer writer;
  writer.feeds({{"w", datum_of(Tensor(DType::UInt8, {8192}, file.slice(3, 8192)))}});
  const auto receive = [&] {
    worker::Packet packet{writer.body()};
    packet.files.emplace_back(dup(writer.files().at(0)));
    return worker::Reader(std::move(packet)).feeds().at("w").tensors[0];
  };
  const Tensor first = receive();
  EXPECT_LT(writer.body().size(), 200);
  EXPECT_EQ(first.bytes().view(), file.view().substr(3, 8192));
  EXPECT_EQ(receive().bytes().data(), first.bytes().data());
}

TEST(Ort, TakesLargeWeightsFromEveryPlace) {
  ir::Model model = model_of(R"((bool c) => (float[4096] y) <float[1] main = {0}, float[1] unused = {0}> {
      node = Constant <value = float[1] {0}> ()
      y = If <then_branch = t () => (float[4096] a) <float[1] inner = {0}> { a = Sum(main, node, inner) },
              else_branch = e () => (float[4096] b) { b = Neg(main) }> (c) })");
  ir::for_each_graph(*model.graph, [](ir::Graph& graph) {
    for (ir::Value* value : graph.initializers()) {
      value->declared.reset();
      graph.set_initializer(value, Tensor::filled(DType::Float32, {4096}, value->name == "main" ? 1 : 10));
    }
  });
  model.graph->first()->set_attribute("value", Tensor::filled(DType::Float32, {4096}, 100));
  const auto backend = start_backend(BackendKind::OrtCpu);
  for (const bool optimize : {false, true}) {
    const Feeds feeds{{"c", datum_of(Tensor::scalar(DType::Bool, 1))}};
    EXPECT_EQ(backend->open(model, {.optimize = optimize})->run(feeds).outputs[0].tensors[0].uniform_value(), 111);
  }
}

TEST(Ort, RunsAModelWhoseIrVersionAloneIsTooNew) {
  const auto backend = start_backend(BackendKind::OrtCpu);
  EXPECT_THAT(backend->open(model_of(kDivision, 99), {})->run(division(6, 2)).outputs[0].tensors[0].ints(),
              ElementsAre(3));
}

TEST(Ort, NamesTheNodeThatFails) {
  const auto backend = start_backend(BackendKind::OrtCpu);
  const ir::Model model = model_of("(int64[A] a, int64[B] b) => (int64[C] y) { y = Add(a, b) }");
  const Feeds feeds{{"a", datum_of(Tensor::list({1, 2}))}, {"b", datum_of(Tensor::list({1, 2, 3}))}};
  const Failure failure = failure_of([&] { backend->open(model, {})->run(feeds); });
  EXPECT_EQ(failure.node, "Add:y");
  EXPECT_EQ(failure.op, "Add");
  EXPECT_THAT(failure.message, HasSubstr("2 by 3"));
  EXPECT_THAT(failure.message, testing::Not(HasSubstr("onnxruntime::")));
}

TEST(Ort, TimesEachNodeWhateverItsName) {
  const ir::Model model = model_of("(float[8] x) => (float[8] y) { a = Exp(x) b = Sin(a) c = Cos(b) y = Tanh(c) }");
  const std::vector<std::string> names{"/plain/Exp", R"(a "quote" and \b)", "line\nbreak", "no UTF-8: \xff"};
  size_t next = 0;
  ir::for_each_node(*model.graph, [&](ir::Node& node) { node.name = names.at(next++); });
  const auto backend = start_backend(BackendKind::OrtCpu);
  const auto session = backend->open(model, {});
  for (int round = 0; round < 2; ++round) {
    const Timing timing = session->time({{"x", datum_of(Tensor::filled(DType::Float32, {8}, 1))}}, 1, true);
    std::vector<std::string> timed;
    for (const auto& [node, milliseconds] : timing.node_ms) timed.push_back(node);
    EXPECT_EQ(timed, names);
  }
}

TEST(Ort, ReadsTheMedianOfEachKernelFromAProfile) {
  const ir::Model model = model_of(kDivision);
  const auto times = ort::ProfileReader(*model.graph).node_times(R"([
{"cat" : "Session","dur" :900,"name" :"model_run","args" : {}},
{"cat" : "Node","dur" :1000,"name" :"div_kernel_time","args" : {"name" : "other"}},
{"cat" : "Node","dur" :5000,"name" :"made from a "value"_kernel_time","args" : {}},
{"name": "div_kernel_time", "dur": 9000},
{"cat" : "Node","dur" :2000,"name" :"div_kernel_time","args" : {}}
])");
  EXPECT_THAT(times, ElementsAre(testing::Pair("div", 2.0)));
}

TEST(Ort, ReadsCallAndStatusFromACudnnFailure) {
  const Failure failure = ort::parse_failure(
      Failure::Kind::Failed,
      "Non-zero status code returned while running FusedConv node. Name:'c1' Status Message: CUDNN failure 2000: "
      "CUDNN_STATUS_BAD_PARAM ; GPU=0 ; hostname=h ; file=/src/fused_conv.cc ; line=86 ; expr=cudnnAddTensor(handle, "
      "y);");
  EXPECT_EQ(failure.node, "c1");
  EXPECT_EQ(failure.call, "cudnnAddTensor");
  EXPECT_EQ(failure.status, "CUDNN_STATUS_BAD_PARAM");
  EXPECT_EQ(failure.message, "CUDNN failure 2000: CUDNN_STATUS_BAD_PARAM");
}

}  // namespace
}  // namespace onnxvet::runtime
