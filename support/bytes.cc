#include "support/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "support/descriptor.h"
#include "support/error.h"

namespace onnxvet {
namespace {

// A model with a file for each weight must not use up the usual limit of 1,024 descriptors.
constexpr int kHighestKeptDescriptor = 512;

struct Mapping {
  void* address;
  size_t size;
  Descriptor file;

  Mapping(void* start, size_t length, Descriptor descriptor)
      : address(start), size(length), file(std::move(descriptor)) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { ::munmap(address, size); }
};

Bytes read_stream(const Descriptor& file, const std::string& name) {
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (true) {
    const ssize_t got = ::read(file.get(), chunk.data(), chunk.size());
    if (got == 0) return Bytes::from_string(std::move(content));
    if (got > 0) content.append(chunk.data(), static_cast<size_t>(got));
    if (got < 0 && errno != EINTR) fail("cannot read {}: {}", name, system_cause());
  }
}

}  // namespace

Bytes Bytes::copy_of(const void* data, size_t size) {
  Buffer buffer(size);
  if (size > 0) std::memcpy(buffer.data(), data, size);
  return std::move(buffer).freeze();
}

Bytes Bytes::from_string(std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  return {owner, owner->data(), owner->size()};
}

Bytes Bytes::map_file(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot open {}: {}", path, system_cause());
  return map_descriptor(descriptor, path);
}

Bytes Bytes::map_descriptor(int descriptor, const std::string& name) {
  Descriptor file(descriptor);
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail("cannot read {}: {}", name, system_cause());
  if (S_ISDIR(status.st_mode)) fail("cannot read {}: it is a folder", name);
  if (S_ISFIFO(status.st_mode)) return read_stream(file, name);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a regular file", name);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail("cannot map {} ({}): {}", name, size_text(size), system_cause());
  if (descriptor > kHighestKeptDescriptor)
    return {std::make_shared<Mapping>(address, size, Descriptor()), address, size};
  return {std::make_shared<Mapping>(address, size, std::move(file)), address, size, FileRange{descriptor, 0}};
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  if (offset > size_ || size > size_ - offset)
    fail("bytes {} to {} lie past the end, {}", offset, offset + size, size_);
  std::optional<FileRange> range = file_;
  if (range) range->offset += offset;
  return {owner_, data_ + offset, size, range};
}

}  // namespace onnxvet
