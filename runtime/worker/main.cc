// onnxvet-worker: runs one backend for the process that started it, and takes its crashes.

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <thread>

#include "runtime/backends.h"
#include "runtime/describe_library.h"
#include "runtime/gpu_failure.h"
#include "runtime/ort/custom_ops.h"
#include "runtime/worker/message.h"

namespace onnxvet::runtime::worker {
namespace {

constexpr int kParentCheckMs = 500;
constexpr int kLargestPooledBlock = 32 << 20;

class Server {
 public:
  Server(BackendKind kind, const std::string& ort_library) : on_gpu_(kind != BackendKind::OrtCpu) {
    try {
      backend_ = load_backend(kind, ort_library);
    } catch (const BackendError& error) {
      unavailable_ = error.failure;
    }
  }

  // Nothing for a request that has no reply.
  std::optional<Writer> answer(Packet packet) {
    Failure failure;
    try {
      Reader request(std::move(packet));
      return dispatch(request);
    } catch (const BackendError& error) {
      failure = on_gpu_ ? with_memory_explained(error.failure) : error.failure;
    } catch (const std::bad_alloc&) {
      failure = {Failure::Kind::OutOfMemory, "the worker ran out of memory"};
    } catch (const std::exception& error) {
      failure = {Failure::Kind::Failed, error.what()};
    }
    Writer reply;
    reply.number(0).failure(failure);
    return reply;
  }

 private:
  std::optional<Writer> dispatch(Reader& request) {
    if (!backend_) throw BackendError(unavailable_);
    const auto kind = static_cast<Request>(request.number());
    const uint64_t id = request.number();
    Writer reply;
    reply.number(1);
    switch (kind) {
      case Request::Device:
        reply.string(backend_->device());
        break;
      case Request::Open: {
        const ir::Model model = request.model();
        sessions_[id] = backend_->open(model, request.options());
        break;
      }
      case Request::Run: {
        const Feeds feeds = request.feeds();
        reply.result(sessions_.at(id)->run_expecting(feeds, request.expectations()));
        break;
      }
      case Request::Time: {
        const Feeds feeds = request.feeds();
        const auto runs = static_cast<int>(request.number());
        reply.timing(sessions_.at(id)->time(feeds, runs, request.number() != 0));
        break;
      }
      case Request::TimeAgain:
        reply.real(sessions_.at(id)->time_again(static_cast<int>(request.number())));
        break;
      case Request::TimeFirstRun:
        reply.real(sessions_.at(id)->time_first_run(request.feeds()));
        break;
      case Request::Load:
        backend_->load(request.saved_model());
        break;
      case Request::Close:
        sessions_.erase(id);
        return std::nullopt;
    }
    return reply;
  }

  bool on_gpu_;
  std::unique_ptr<Backend> backend_;
  Failure unavailable_;
  std::map<uint64_t, std::unique_ptr<Session>> sessions_;
};

// Also while a backend is busy. PR_SET_PDEATHSIG would not do: it fires when the thread that started us ends.
void die_with_parent() {
  std::thread([parent = getppid()] {
    pollfd socket{kSocketDescriptor, POLLRDHUP, 0};
    while (poll(&socket, 1, kParentCheckMs) <= 0 && getppid() == parent) {
    }
    _exit(0);
  }).detach();
}

void tune_process() {
  // Crashes are expected here, and a model may keep each weight in a file of its own.
  rlimit limit{0, 0};
  setrlimit(RLIMIT_CORE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  // Fresh pages cost more than most operators, so freed tensors stay in the heap for the next.
  mallopt(M_MMAP_THRESHOLD, kLargestPooledBlock);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

[[noreturn]] void serve(BackendKind kind, const std::string& ort_library) {
  die_with_parent();
  tune_process();
  Channel channel{Descriptor(kSocketDescriptor)};
  Server server(kind, ort_library);
  while (std::optional<Packet> packet = channel.receive()) {
    const std::optional<Writer> reply = server.answer(std::move(*packet));
    if (reply && !channel.send(reply->body(), reply->files())) break;
  }
  _exit(0);
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.size() == 3 && arguments[0] == kDescribeFlag) {
    return std::fputs(describe_library(arguments[1], arguments[2]).c_str(), stdout) < 0 ? 1 : 0;
  }
  if (arguments.size() >= 3 && arguments[0] == ONNXVET_WORKER_VERSION) {
    ort::use_custom_ops({arguments.begin() + 3, arguments.end()});
    for (const BackendKind kind : {BackendKind::OrtCpu, BackendKind::OrtCuda, BackendKind::Cuda}) {
      if (arguments[1] == name_of(kind)) serve(kind, arguments[2]);
    }
  }
  std::fputs("this onnxvet-worker is for onnxvet " ONNXVET_WORKER_VERSION " to start\n", stderr);
  return kCannotStart;
}

}  // namespace
}  // namespace onnxvet::runtime::worker

int main(int argc, char** argv) { return onnxvet::runtime::worker::run({argv + 1, argv + argc}); }
