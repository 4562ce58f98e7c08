#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "support/bytes.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace onnxvet {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr std::align_val_t kAlignment{64};
// Memory is quicker to fill than a file, so it serves until this much is alive.
constexpr size_t kMemoryBudget = size_t{192} << 20;
constexpr size_t kSmallestScratch = size_t{64} << 10;

std::atomic<size_t> memory_in_use = 0;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

Bytes on_heap(size_t size) {
  void* data = ::operator new(size, kAlignment);
  memory_in_use += size;
  const auto release = [size](void* block) {
    ::operator delete(block, kAlignment);
    memory_in_use -= size;
  };
  return {std::shared_ptr<void>(data, release), data, size};
}

// One fault for each huge page, instead of 512, is most of the cost of scaling a weight.
Bytes on_huge_pages(size_t size) {
  const size_t mapped = round_up(size, kPage) + kHugePage;
  void* start = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  void* data = start;
  size_t space = mapped;
  std::align(kHugePage, size, data, space);
  ::madvise(data, size, MADV_HUGEPAGE);
  memory_in_use += size;
  const auto release = [size, mapped](void* block) {
    ::munmap(block, mapped);
    memory_in_use -= size;
  };
  return {std::shared_ptr<void>(start, release), data, size};
}

std::string scratch_folder() {
  const char* chosen = std::getenv("TMPDIR");
  // /tmp is often memory itself.
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

// The file has no name, so nothing is left behind however the process ends.
int open_scratch_file() {
  for (const std::string& folder : {scratch_folder(), std::string("/tmp")}) {
    std::string path = folder + "/onnxvet-XXXXXX";
    int file = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file >= 0) return file;
    file = ::mkostemp(path.data(), O_CLOEXEC);
    if (file < 0) continue;
    ::unlink(path.c_str());
    return file;
  }
  fail("cannot create a scratch file in {} (set TMPDIR): {}", scratch_folder(), system_cause());
}

Bytes in_scratch_file(size_t size) {
  static const int file = open_scratch_file();
  static std::atomic<off_t> end = 0;
  const auto length = static_cast<off_t>(round_up(size, kPage));
  const off_t offset = end.fetch_add(length);
  const auto free_blocks = [=] { ::fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length); };
  // Reserving the blocks makes a full disk an error here, and not a signal later.
  if (const int code = ::posix_fallocate(file, offset, length); code != 0) {
    free_blocks();
    fail("cannot hold {} in a scratch file in {} (set TMPDIR): {}", size_text(size), scratch_folder(),
         system_cause(code));
  }
  void* data = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  if (data == MAP_FAILED) throw std::bad_alloc();
  const auto release = [=](void* block) {
    ::munmap(block, size);
    free_blocks();
  };
  return {std::shared_ptr<void>(data, release), data, size, FileRange{file, static_cast<uint64_t>(offset)}};
}

Bytes allocate(size_t size) {
  if (size >= kSmallestScratch && size > kMemoryBudget - std::min(kMemoryBudget, memory_in_use.load())) {
    return in_scratch_file(size);
  }
  return size >= kHugePage ? on_huge_pages(size) : on_heap(size);
}

}  // namespace

Buffer::Buffer(size_t size) : bytes_(allocate(size)) {}

}  // namespace onnxvet
