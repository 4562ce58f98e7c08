#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/descriptor.h"

namespace onnxvet::runtime::worker {

struct Packet {
  std::string body;
  std::vector<Descriptor> files;
};

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

// One end of a Unix socket that carries packets, open files included.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Both give up when the other end is closed or the deadline has passed.
  bool send(const std::string& body, const std::vector<int>& files, Deadline deadline = {});
  std::optional<Packet> receive(Deadline deadline = {});

 private:
  bool wait(short event, Deadline deadline);
  bool write(const void* data, size_t size, const int* files, size_t file_count, Deadline deadline);
  bool read(void* data, size_t size, std::vector<Descriptor>& files, Deadline deadline);

  Descriptor socket_;
};

}  // namespace onnxvet::runtime::worker
