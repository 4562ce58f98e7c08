#pragma once

#include <string>

namespace onnxvet {

// For a program's `main`: Ctrl-C and the like first remove the files under RemovedOnInterrupt, and passing
// the file size limit becomes a write error.
void handle_interrupts();

// A file, or a folder that holds only such files.
class RemovedOnInterrupt {
 public:
  explicit RemovedOnInterrupt(std::string path);
  ~RemovedOnInterrupt();
  RemovedOnInterrupt(const RemovedOnInterrupt&) = delete;
  RemovedOnInterrupt& operator=(const RemovedOnInterrupt&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Holds interrupts back, so that a few renames finish together.
class InterruptsDeferred {
 public:
  InterruptsDeferred();
  ~InterruptsDeferred();
  InterruptsDeferred(const InterruptsDeferred&) = delete;
  InterruptsDeferred& operator=(const InterruptsDeferred&) = delete;
};

}  // namespace onnxvet
