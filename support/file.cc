#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "support/error.h"

namespace onnxvet {
namespace {

// Below this, gathering writes is cheaper than a system call for each.
constexpr size_t kGatherSize = size_t{128} << 10;

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::string temporary_beside(const std::string& path) {
  static std::atomic<int> count = 0;
  return text("{}/.onnxvet-{}-{}.tmp", folder_of(path), ::getpid(), count++);
}

// As /dev/stdout does. Replacing such a link would not reach the open file, and would break the link for everyone.
bool leads_to_descriptor(std::string path) {
  constexpr int kMostLinks = 40;
  std::array<char, PATH_MAX> target{};
  for (int step = 0; step < kMostLinks; ++step) {
    const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) return false;
    const std::string folder = real_path(folder_of(path)).value_or("");
    if (folder.starts_with("/proc/") && folder.ends_with("/fd")) return true;
    path = (target[0] == '/' ? "" : folder + "/") + std::string(target.data(), static_cast<size_t>(length));
  }
  return false;
}

void sync_folder_of(const std::string& path) {
  const Descriptor folder(::open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
}

}  // namespace

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string name_in_folder(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

bool file_exists(const std::string& path) { return status_of(path).has_value(); }

bool is_regular_file(const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISREG(status->st_mode);
}

bool is_folder(const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

bool same_file(const std::string& first, const std::string& second) {
  const auto a = status_of(first);
  const auto b = status_of(second);
  return a && b && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool is_stream(const std::string& path) {
  const auto status = status_of(path);
  return (status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)) || leads_to_descriptor(path);
}

void move_file(const std::string& from, const std::string& to, bool sync) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail("cannot write {}: {}", to, system_cause());
  if (sync) sync_folder_of(to);
}

void duplicate_file(const std::string& from, const std::string& to, bool sync) {
  if (::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), 0) != 0) {
    AtomicFile copy(to);
    copy.write(Bytes::map_file(from));
    copy.finish(sync);
    copy.publish();
  }
  if (sync) sync_folder_of(to);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) fail("cannot write a file with an empty name");
  const auto old = status_of(path_);
  if (old && S_ISDIR(old->st_mode)) fail("cannot write {}: it is a folder", path_);
  is_stream_ = is_stream(path_);
  file_ = Descriptor(is_stream_ ? ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)
                                : ::open(folder_of(path_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (!is_stream_ && (!file_ || !file_exists("/proc/self/fd"))) {
    temporary_path_ = temporary_beside(path_);
    guard_.emplace(temporary_path_);
    file_ = Descriptor(::open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
  }
  if (!file_) fail_writing();
  if (old && !is_stream_) ::fchmod(file_.get(), old->st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void AtomicFile::fail_writing() const { fail("cannot write {}: {}", path_, system_cause()); }

void AtomicFile::write_through(std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(file_.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) fail_writing();
    if (written > 0) content.remove_prefix(static_cast<size_t>(written));
  }
}

void AtomicFile::flush() {
  write_through(pending_);
  pending_.clear();
}

void AtomicFile::write(std::string_view content) {
  size_ += content.size();
  if (pending_.size() + content.size() > kGatherSize) flush();
  if (content.size() > kGatherSize) {
    write_through(content);
  } else {
    pending_ += content;
  }
}

void AtomicFile::write(const Bytes& content) {
  size_t copied = 0;
  if (const auto& source = content.file(); source && content.size() > kGatherSize) {
    flush();
    auto offset = static_cast<off64_t>(source->offset);
    while (copied < content.size()) {
      const ssize_t step =
          ::copy_file_range(source->descriptor, &offset, file_.get(), nullptr, content.size() - copied, 0);
      if (step <= 0) break;  // across file systems, say: a plain write goes on, or reports the cause
      copied += static_cast<size_t>(step);
    }
    size_ += copied;
  }
  write(content.view().substr(copied));
}

void AtomicFile::finish(bool sync) {
  flush();
  sync_ = sync && !is_stream_;
  if (sync_ && ::fsync(file_.get()) != 0) fail_writing();
  // Network file systems report a full disk only when a descriptor is closed.
  if (::close(::dup(file_.get())) != 0) fail_writing();
}

bool AtomicFile::link_as(const std::string& path) const {
  const std::string self = text("/proc/self/fd/{}", file_.get());
  return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void AtomicFile::publish(const std::string& path) {
  if (is_stream_) return;
  const InterruptsDeferred deferred;
  if (temporary_path_.empty()) {
    if (link_as(path)) {
      if (sync_) sync_folder_of(path);
      return;
    }
    // A link cannot replace a file, but a rename can.
    temporary_path_ = temporary_beside(path);
    guard_.emplace(temporary_path_);
    if (!link_as(temporary_path_)) fail_writing();
  }
  move_file(temporary_path_, path, sync_);
  temporary_path_.clear();
}

void require_writable(const std::string& path) {
  // Opening a pipe would end its reader's input.
  if (const auto status = status_of(path); status && S_ISFIFO(status->st_mode)) return;
  const AtomicFile trial(path);
}

void write_file(const std::string& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.finish(false);
  file.publish();
}

}  // namespace onnxvet
