#pragma once

#include <sys/types.h>

#include "runtime/backends.h"
#include "runtime/worker/channel.h"

namespace onnxvet::runtime::worker {

// A running `onnxvet-worker`. It is killed with this object.
class Process {
 public:
  // Throws BackendError (Unavailable).
  Process(BackendKind kind, const BackendOptions& options);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Channel& channel() { return channel_; }
  // Waits for a worker that has closed its socket, and tells how it ended. Throws Error if the user interrupted it.
  Failure cause_of_death();

 private:
  int reap();
  std::string last_words() const;

  Channel channel_{Descriptor()};
  Descriptor log_;
  pid_t id_ = 0;
};

}  // namespace onnxvet::runtime::worker
