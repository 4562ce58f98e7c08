#include "runtime/ort/ort_backend.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <list>

#include "ir/io/io.h"
#include "runtime/gpu_driver.h"
#include "runtime/median.h"
#include "runtime/ort/profile.h"
#include "runtime/ort/replay.h"
#include "runtime/ort/session_options.h"
#include "runtime/ort/values.h"
#include "runtime/ort/weightless.h"
#include "support/text.h"

namespace onnxvet::runtime::ort {
namespace {

constexpr int kWarmUpRuns = 2;
constexpr int kProfiledRuns = 5;

// Parallel lists, as the C API takes them.
struct NamedValues {
  std::vector<const char*> names;
  std::vector<const OrtValue*> values;
  std::vector<Owned<OrtValue>> owned;

  void add(const std::string& name, Owned<OrtValue> value) {
    if (!value) return;
    names.push_back(name.c_str());
    values.push_back(owned.emplace_back(std::move(value)).get());
  }
};

template <class Work>
double milliseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

class OrtSessionRunner : public Session {
 public:
  OrtSessionRunner(const Library& ort, Provider provider, const ir::Model& model, const SessionOptions& options)
      : ort_(ort),
        provider_(provider),
        options_(options),
        weights_as_(provider == Provider::Cpu && !options.optimize ? WeightsAs::Inputs : WeightsAs::ExternalData),
        model_(model, weights_as_),
        session_(create("")) {}

  RunResult run(const Feeds& feeds) override {
    if (!replays_graphs()) return run(session_.get(), feeds);
    const Replay& replay = replay_with(feeds);
    replay.run();
    return {replay.read_outputs()};
  }

  Timing time(const Feeds& feeds, int runs, bool per_node) override {
    resident_.reset();
    timed_replay_ = nullptr;
    timed_ = feeds;
    if (keeps_data_on_gpu() && !replays_graphs()) resident_ = keep_on_gpu(*timed_);
    Timing timing{time_again(runs)};
    if (per_node) timing.node_ms = profile(feeds);
    return timing;
  }

  double time_again(int runs) override {
    if (!timed_) throw BackendError({Failure::Kind::Failed, "the session has lost the inputs that it timed"});
    for (; warm_ups_ < kWarmUpRuns; ++warm_ups_) time_one_run();
    std::vector<double> milliseconds(runs);
    for (double& one : milliseconds) one = time_one_run();
    return median(std::move(milliseconds));
  }

  double time_first_run(const Feeds& feeds) override {
    return milliseconds_of([&] { run(feeds); });
  }

 private:
  // Inputs that were copied to the GPU once, and outputs that stay there.
  struct Resident {
    NamedValues inputs;
    Owned<OrtIoBinding> binding;
  };

  bool replays_graphs() const { return provider_ == Provider::Cuda && options_.settings.uses_cuda_graph(); }
  bool keeps_data_on_gpu() const { return provider_ == Provider::Cuda && !options_.time_copies; }

  std::vector<const char*> output_names() const {
    std::vector<const char*> names;
    for (const ir::Value* output : model_.graph().outputs()) names.push_back(output->name.c_str());
    return names;
  }

  // The graph for these shapes, with these values in its buffers.
  const Replay& replay_with(const Feeds& feeds) {
    auto replay = std::ranges::find_if(replays_, [&](const Replay& one) { return one.fits(feeds); });
    if (replay == replays_.end()) {
      const RunResult plain = run(session_.get(), feeds, run_options_for_graph(ort_, kNoGraph).get());
      replay = replays_.emplace(replay, ort_, session_.get(), ++graphs_, feeds, output_names(), plain.outputs);
    }
    replay->write_inputs(feeds);
    timed_replay_ = nullptr;
    return *replay;
  }

  double time_one_run() {
    if (!keeps_data_on_gpu()) return time_first_run(*timed_);
    if (replays_graphs()) {
      if (!timed_replay_) timed_replay_ = &replay_with(*timed_);
      return milliseconds_of([&] { timed_replay_->run(); });
    }
    // Anew for each run, since the size of an output may be random.
    OrtIoBinding* binding = resident_->binding.get();
    const Owned<OrtMemoryInfo> gpu = gpu_memory_info(ort_);
    for (const char* name : output_names()) ort_.check(ort_->BindOutputToDevice(binding, name, gpu.get()));
    // It returns when the GPU is done.
    return milliseconds_of([&] { ort_.check(ort_->RunWithBinding(session_.get(), nullptr, binding)); });
  }

  Resident keep_on_gpu(const Feeds& feeds) const {
    Resident resident{.binding = make_binding(ort_, session_.get())};
    NamedValues& inputs = resident.inputs;
    for (const auto& [name, datum] : feeds) inputs.add(name, to_value(ort_, datum));
    for (size_t i = 0; i < inputs.names.size(); ++i)
      ort_.check(ort_->BindInput(resident.binding.get(), inputs.names[i], inputs.values[i]));
    ort_.check(ort_->SynchronizeBoundInputs(resident.binding.get()));
    return resident;
  }

  Owned<OrtSession> create(const std::string& profile_prefix, int64_t ir_version_limit) {
    SessionOptions wanted = options_;
    // A replay has no nodes to profile.
    if (!profile_prefix.empty()) wanted.settings.provider_options.erase(SessionSettings::kCudaGraph);
    const Owned<OrtSessionOptions> options = session_options(ort_, provider_, wanted);
    if (!profile_prefix.empty()) ort_.check(ort_->EnableProfiling(options.get(), profile_prefix.c_str()));
    NamedValues weights;
    if (weights_as_ == WeightsAs::ExternalData && !model_.weights().empty()) {
      for (const auto& [name, tensor] : model_.weights()) weights.add(name, to_value(ort_, tensor));
      ort_.check(ort_->AddExternalInitializers(options.get(), weights.names.data(), weights.values.data(),
                                               weights.names.size()));
    }
    const std::string encoded = model_.encode(ir_version_limit);
    OrtSession* session = nullptr;
    ort_.check(
        ort_->CreateSessionFromArray(ort_.environment(), encoded.data(), encoded.size(), options.get(), &session),
        Failure::Kind::Refused);
    return {session, ort_->ReleaseSession};
  }

  // New IR versions add types and fields. A model that uses none of them runs under an older number.
  Owned<OrtSession> create(const std::string& profile_prefix) {
    static int64_t ir_version_limit = INT64_MAX;
    try {
      return create(profile_prefix, ir_version_limit);
    } catch (const BackendError& error) {
      if (error.failure.newest_ir_version == 0) throw;
      ir_version_limit = error.failure.newest_ir_version;
      return create(profile_prefix, ir_version_limit);
    }
  }

  RunResult run(OrtSession* session, const Feeds& feeds, const OrtRunOptions* run_options = nullptr) const {
    NamedValues inputs;
    for (const auto& [name, datum] : feeds) inputs.add(name, to_value(ort_, datum));
    if (weights_as_ == WeightsAs::Inputs) {
      for (const auto& [name, tensor] : model_.weights()) {
        if (!feeds.contains(name)) inputs.add(name, to_value(ort_, tensor));
      }
    }
    const std::vector<const char*> names = output_names();
    std::vector<OrtValue*> outputs(names.size());
    ort_.check(ort_->Run(session, run_options, inputs.names.data(), inputs.values.data(), inputs.names.size(),
                         names.data(), names.size(), outputs.data()));

    std::vector<Owned<OrtValue>> owned;
    owned.reserve(outputs.size());
    for (OrtValue* output : outputs) owned.emplace_back(output, ort_->ReleaseValue);
    const auto sources = std::make_shared<std::pair<Feeds, std::map<std::string, ir::Tensor>>>(feeds, model_.weights());
    RunResult result;
    for (size_t i = 0; i < owned.size(); ++i) {
      Datum& datum = result.outputs.emplace_back(from_value(ort_, std::move(owned[i]), sources));
      const auto& declared = model_.graph().outputs()[i]->declared;
      if (declared && declared->kind == ir::Kind::Optional && datum.kind == ir::Kind::Tensor)
        datum.kind = declared->kind;
    }
    return result;
  }

  // Profiling slows a session down, so it gets its own.
  std::vector<std::pair<std::string, double>> profile(const Feeds& feeds) {
    const char* temporary = std::getenv("TMPDIR");
    std::string folder = text("{}/onnxvet-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder.data())) return {};
    const ProfileReader reader(model_.graph());
    const Owned<OrtSession> session = create(folder + "/profile");
    for (int i = 0; i < kProfiledRuns; ++i) run(session.get(), feeds);
    char* path = nullptr;
    ort_.check(ort_->SessionEndProfiling(session.get(), ort_.allocator(), &path));
    const Bytes trace = Bytes::map_file(path);
    unlink(path);
    rmdir(folder.c_str());
    ort_.check(ort_->AllocatorFree(ort_.allocator(), path));
    return reader.node_times(trace.view());
  }

  const Library& ort_;
  Provider provider_;
  SessionOptions options_;
  WeightsAs weights_as_;
  Weightless model_;
  Owned<OrtSession> session_;
  int warm_ups_ = 0;
  std::list<Replay> replays_;
  int graphs_ = 0;  // whose capture was begun
  std::optional<Feeds> timed_;
  std::optional<Resident> resident_;      // of `timed_`
  const Replay* timed_replay_ = nullptr;  // while its buffers hold `timed_`
};

class OrtBackend : public Backend {
 public:
  OrtBackend(const Library& ort, Provider provider) : ort_(ort), provider_(provider) {}

  std::string device() override {
    return text("{}, ONNX Runtime {}", provider_ == Provider::Cuda ? gpu_name().value_or("GPU") : "CPU",
                ort_.version());
  }
  std::unique_ptr<Session> open(const ir::Model& model, const SessionOptions& options) override {
    return std::make_unique<OrtSessionRunner>(ort_, provider_, model, options);
  }

  void load(const SavedModel& model) override {
    const Owned<OrtSessionOptions> options = session_options(ort_, provider_, {});
    // Packing would copy every weight to the heap. Without it, a data file is only mapped.
    ort_.check(ort_->AddSessionConfigEntry(options.get(), "session.disable_prepacking", "1"));
    OrtSession* session = nullptr;
    const auto* encoded = std::get_if<Bytes>(&model);
    OrtStatus* status = encoded ? ort_->CreateSessionFromArray(ort_.environment(), encoded->data(), encoded->size(),
                                                               options.get(), &session)
                                : ort_->CreateSession(ort_.environment(), std::get<std::string>(model).c_str(),
                                                      options.get(), &session);
    ort_.check(status, Failure::Kind::Refused);
    ort_->ReleaseSession(session);
  }

 private:
  const Library& ort_;
  Provider provider_;
};

// Shows that the provider works at all, and pays for its start-up before a real model waits for it.
void warm_up(Backend& backend) {
  ir::Model model;
  model.ir_version = 7;
  model.set_opset("", 13);
  model.graph->name = "warm-up";
  const std::array inputs{model.graph->add_input("x", ir::Declaration{ir::Kind::Tensor, ir::DType::Float32})};
  model.graph->add_output(model.graph->add_node("Relu", inputs).add_output("y"));
  try {
    backend.open(model, {})->run({{"x", {ir::Kind::Tensor, {ir::Tensor::scalar(ir::DType::Float32, 1)}}}});
  } catch (BackendError& error) {
    if (error.failure.kind != Failure::Kind::OutOfMemory) error.failure.kind = Failure::Kind::Unavailable;
    throw;
  }
}

}  // namespace

std::unique_ptr<Backend> make_backend(const std::string& library_path, Provider provider) {
  auto backend = std::make_unique<OrtBackend>(Library::open(library_path), provider);
  session_options(Library::open(library_path), Provider::Cpu, {});  // fails if the custom operators do not load
  if (provider == Provider::Cuda) warm_up(*backend);
  return backend;
}

}  // namespace onnxvet::runtime::ort
