// The library's side of the worker: a Backend that forwards every call.

#include <algorithm>
#include <atomic>
#include <mutex>

#include "runtime/backends.h"
#include "runtime/worker/message.h"
#include "runtime/worker/process.h"
#include "support/text.h"

namespace onnxvet::runtime {
namespace worker {
namespace {

using Clock = std::chrono::steady_clock;
constexpr double kLongestTimeoutSeconds = 1e7;

Writer request(Request kind, uint64_t session) {
  Writer writer;
  writer.number(static_cast<uint64_t>(kind)).number(session);
  return writer;
}

class RemoteBackend : public Backend {
 public:
  RemoteBackend(BackendKind kind, BackendOptions options) : kind_(kind), options_(std::move(options)) {
    try {
      start();
    } catch (const BackendError& error) {
      unavailable_ = error.failure;
    }
  }

  std::string device() override {
    const std::scoped_lock lock(mutex_);
    return call(request(Request::Device, 0)).string();
  }

  std::unique_ptr<Session> open(const ir::Model& model, const SessionOptions& options) override;

  void load(const SavedModel& model) override {
    const std::scoped_lock lock(mutex_);
    call(request(Request::Load, 0).saved_model(model));
  }

 private:
  friend class RemoteSession;

  void start() {
    process_ = std::make_unique<Process>(kind_, options_);
    ++generation_;
  }

  bool is_running(uint64_t generation) const { return process_ && generation == generation_; }

  Deadline deadline() const {
    const std::chrono::duration<double> limit(std::min(options_.timeout_seconds, kLongestTimeoutSeconds));
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
  }

  Reader call(const Writer& message) {
    if (unavailable_) throw BackendError(*unavailable_);
    if (!process_) start();
    const Deadline limit = deadline();
    Channel& channel = process_->channel();
    std::optional<Packet> packet;
    if (channel.send(message.body(), message.files(), limit)) packet = channel.receive(limit);
    if (!packet) {
      const std::unique_ptr<Process> lost = std::move(process_);
      if (Clock::now() < *limit) throw BackendError(lost->cause_of_death());
      throw BackendError({Failure::Kind::TimedOut, text("no answer within {} s", options_.timeout_seconds)});
    }
    Reader reply(std::move(*packet));
    if (reply.number() != 0) return reply;
    Failure failure = reply.failure();
    if (failure.spoils_gpu) process_.reset();
    throw BackendError(std::move(failure));
  }

  // Has no reply, so that nobody waits for a session to be torn down.
  void close(uint64_t session) { process_->channel().send(request(Request::Close, session).body(), {}, deadline()); }

  BackendKind kind_;
  BackendOptions options_;
  std::mutex mutex_;
  std::unique_ptr<Process> process_;
  std::optional<Failure> unavailable_;
  uint64_t generation_ = 0;  // counts the workers that were started
  std::atomic<uint64_t> sessions_ = 0;
};

class RemoteSession : public Session {
 public:
  RemoteSession(RemoteBackend& backend, const ir::Model& model, const SessionOptions& options)
      : backend_(backend), id_(++backend.sessions_), opening_(request(Request::Open, id_)) {
    opening_.model(model).options(options);
    const std::scoped_lock lock(backend_.mutex_);
    ensure_open();
  }
  ~RemoteSession() override {
    const std::scoped_lock lock(backend_.mutex_);
    if (backend_.is_running(generation_)) backend_.close(id_);
  }
  RemoteSession(const RemoteSession&) = delete;
  RemoteSession& operator=(const RemoteSession&) = delete;

  RunResult run(const Feeds& feeds) override { return run_expecting(feeds, {}); }

  RunResult run_expecting(const Feeds& feeds, const Expectations& expectations) override {
    return call(request(Request::Run, id_).feeds(feeds).expectations(expectations)).result();
  }

  Timing time(const Feeds& feeds, int runs, bool per_node) override {
    return call(request(Request::Time, id_).feeds(feeds).number(static_cast<uint64_t>(runs)).number(per_node)).timing();
  }

  double time_again(int runs) override {
    return call(request(Request::TimeAgain, id_).number(static_cast<uint64_t>(runs))).real();
  }

  double time_first_run(const Feeds& feeds) override {
    return call(request(Request::TimeFirstRun, id_).feeds(feeds)).real();
  }

 private:
  void ensure_open() {
    if (backend_.is_running(generation_)) return;
    backend_.call(opening_);
    generation_ = backend_.generation_;
  }

  Reader call(const Writer& message) {
    const std::scoped_lock lock(backend_.mutex_);
    ensure_open();
    return backend_.call(message);
  }

  RemoteBackend& backend_;
  uint64_t id_;
  Writer opening_;  // kept, to open the session again in a new worker
  uint64_t generation_ = 0;
};

std::unique_ptr<Session> RemoteBackend::open(const ir::Model& model, const SessionOptions& options) {
  return std::make_unique<RemoteSession>(*this, model, options);
}

}  // namespace
}  // namespace worker

std::unique_ptr<Backend> start_backend(BackendKind kind, const BackendOptions& options) {
  return std::make_unique<worker::RemoteBackend>(kind, options);
}

}  // namespace onnxvet::runtime
