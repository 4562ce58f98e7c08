#include "runtime/worker/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime/libraries.h"
#include "runtime/worker/message.h"
#include "support/error.h"
#include "support/spawn.h"

namespace onnxvet::runtime::worker {
namespace {

constexpr off_t kLastWordsSize = 300;

[[noreturn]] void unavailable(std::string why) { throw BackendError({Failure::Kind::Unavailable, std::move(why)}); }

std::vector<std::string> environment_for(BackendKind kind) {
  const std::string path = kind == BackendKind::OrtCpu ? "" : gpu_library_path();
  return path.empty() ? environment_with({}) : environment_with({{"LD_LIBRARY_PATH", path}});
}

// Clear of the numbers that the worker's own files are about to take.
Descriptor raised(const Descriptor& file) {
  return Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, kSocketDescriptor + 1));
}

}  // namespace

Process::Process(BackendKind kind, const BackendOptions& options) {
  const std::optional<std::string> program = find_worker();
  if (!program) unavailable(text("onnxvet-worker is not in {}; set ONNXVET_WORKER", own_folder()));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    unavailable(text("cannot start {}: {}", *program, std::strerror(errno)));
  }
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor theirs = raised(Descriptor(ends[1]));
  log_ = raised(Descriptor(memfd_create("onnxvet-worker-log", MFD_CLOEXEC)));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), kSocketDescriptor);
  posix_spawn_file_actions_adddup2(&actions, log_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log_.get(), STDERR_FILENO);
  std::vector<std::string> arguments{*program, ONNXVET_WORKER_VERSION, name_of(kind),
                                     find_ort_library(options.ort_library)};
  arguments.insert(arguments.end(), options.custom_ops.begin(), options.custom_ops.end());
  std::vector<std::string> variables = environment_for(kind);
  const int error = posix_spawn(&id_, program->c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) unavailable(text("cannot start {}: {}", *program, std::strerror(error)));
}

Process::~Process() {
  if (id_ > 0) reap();
}

// The signal does not change the status of a process that is already on its way out.
int Process::reap() {
  kill(id_, SIGKILL);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return status;
}

std::string Process::last_words() const {
  std::string tail(kLastWordsSize, '\0');
  const off_t start = std::max<off_t>(0, lseek(log_.get(), 0, SEEK_END) - kLastWordsSize);
  tail.resize(static_cast<size_t>(std::max<ssize_t>(0, pread(log_.get(), tail.data(), tail.size(), start))));
  while (tail.ends_with('\n')) tail.pop_back();
  return tail.empty() ? "" : ": " + tail.substr(tail.rfind('\n') + 1);
}

Failure Process::cause_of_death() {
  const int status = reap();
  if (WIFEXITED(status)) {
    const bool started = WEXITSTATUS(status) != kCannotStart;
    return {started ? Failure::Kind::Crashed : Failure::Kind::Unavailable,
            text("the worker exited with status {}{}", WEXITSTATUS(status), last_words())};
  }
  const int signal = WTERMSIG(status);
  if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP) fail("interrupted");
  if (signal == SIGKILL) return {Failure::Kind::OutOfMemory, "the worker was killed, most likely for lack of memory"};
  const std::string name = strsignal(signal);
  return {.kind = Failure::Kind::Crashed,
          .message = text("the backend crashed ({}){}", name, last_words()),
          .signal = name};
}

}  // namespace onnxvet::runtime::worker
