#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxvet::runtime::worker {

// An open file, closed with this object.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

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
