#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace onnxvet {

// Where mapped bytes lie in a file that stays open while they live, so another process can map them too.
struct FileRange {
  int descriptor;
  uint64_t offset;
};

// An immutable, shared range of memory: part of a mapped file, or a buffer. It may be unaligned.
class Bytes {
 public:
  Bytes() = default;
  // `owner` keeps `data` alive.
  Bytes(std::shared_ptr<const void> owner, const void* data, size_t size, std::optional<FileRange> file = {})
      : owner_(std::move(owner)), data_(static_cast<const std::byte*>(data)), size_(size), file_(file) {}

  static Bytes copy_of(const void* data, size_t size);
  static Bytes from_string(std::string content);
  // Reads nothing until the bytes are touched. Throws Error.
  static Bytes map_file(const std::string& path);
  // Maps all of an open file, and takes over the descriptor. Throws Error.
  static Bytes map_descriptor(int descriptor, const std::string& name);

  const std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_}; }
  const std::optional<FileRange>& file() const { return file_; }
  Bytes slice(size_t offset, size_t size) const;

 private:
  std::shared_ptr<const void> owner_;
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
  std::optional<FileRange> file_;
};

// Uninitialized, aligned memory to fill and then freeze. Past a budget it lives in a scratch file, not the heap.
class Buffer {
 public:
  explicit Buffer(size_t size);

  std::byte* data() { return const_cast<std::byte*>(bytes_.data()); }
  size_t size() const { return bytes_.size(); }
  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(data()), size() / sizeof(T)};
  }
  Bytes freeze() && { return std::move(bytes_); }

 private:
  Bytes bytes_;
};

}  // namespace onnxvet
