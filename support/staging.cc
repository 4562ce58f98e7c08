#include "support/staging.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>

#include "support/error.h"
#include "support/file.h"

namespace onnxvet {
namespace {

bool wait_for_lock(const Descriptor& file) {
  while (::flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool has_name(const Descriptor& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(file.get(), &opened) == 0 && ::lstat(path.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

}  // namespace

StagingFolder::StagingFolder(const std::string& path)
    : path_(real_path(folder_of(path)).value_or(folder_of(path)) + "/.onnxvet-XXXXXX") {
  const InterruptsDeferred deferred;
  if (::mkdtemp(path_.data()) == nullptr) fail("cannot write {}: {}", path, system_cause());
  guard_.emplace(path_);
}

StagingFolder::~StagingFolder() {
  for (const RemovedOnInterrupt& place : places_) ::unlink(place.path().c_str());
  ::rmdir(path_.c_str());
}

std::string StagingFolder::place_for(const std::string& name) {
  return places_.emplace_back(path_ + "/" + name).path();
}

// A file, since network file systems do not lock folders. Its holder removes it, so whoever waited for it starts anew.
FolderLock::FolderLock(const std::string& path) {
  const std::string lock_path = folder_of(path) + "/.onnxvet.lock";
  do {  // NOLINT(cppcoreguidelines-avoid-do-while)
    file_ = Descriptor(::open(lock_path.c_str(), O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (!file_) file_ = Descriptor(::open(lock_path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));  // another user's
    if (!file_) return;
  } while (wait_for_lock(file_) && !has_name(file_, lock_path));
  held_.emplace(lock_path);
}

// Once the name is free it may be another's, which no interrupt must remove.
FolderLock::~FolderLock() {
  if (!held_) return;
  const InterruptsDeferred deferred;
  ::unlink(held_->path().c_str());
  held_.reset();
}

}  // namespace onnxvet
