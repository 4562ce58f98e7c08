#include "support/interrupt.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace onnxvet {
namespace {

// Global, since a signal handler can reach nothing else.
std::array<std::atomic<const char*>, 16> doomed_paths{};
std::atomic<int> deferrals = 0;
std::atomic<int> deferred_signal = 0;

void on_interrupt(int number) {
  if (deferrals > 0) {
    deferred_signal = number;
    return;
  }
  for (const auto& slot : doomed_paths) {
    if (const char* path = slot.load()) ::unlink(path);
  }
  for (const auto& slot : doomed_paths) {
    if (const char* path = slot.load()) ::rmdir(path);
  }
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
}

void swap_path(const char* from, const char* to) {
  for (auto& slot : doomed_paths) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

}  // namespace

void handle_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, a signal that was ignored stays so.
    if (std::signal(number, on_interrupt) == SIG_IGN) (void)std::signal(number, SIG_IGN);
  }
  (void)std::signal(SIGXFSZ, SIG_IGN);
}

RemovedOnInterrupt::RemovedOnInterrupt(std::string path) : path_(std::move(path)) { swap_path(nullptr, path_.c_str()); }

RemovedOnInterrupt::~RemovedOnInterrupt() { swap_path(path_.c_str(), nullptr); }

InterruptsDeferred::InterruptsDeferred() { ++deferrals; }

InterruptsDeferred::~InterruptsDeferred() {
  if (--deferrals > 0) return;
  if (const int number = deferred_signal.exchange(0)) (void)std::raise(number);
}

}  // namespace onnxvet
