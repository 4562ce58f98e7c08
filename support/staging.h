#pragma once

#include <list>
#include <optional>
#include <string>

#include "support/descriptor.h"
#include "support/interrupt.h"

// For files that belong together, and are tried before they take their places. Every step throws Error.
namespace onnxvet {

// A hidden folder where files wait under their final names, so that they find each other. It goes with its owner.
class StagingFolder {
 public:
  // It lies in the folder of `path`, which errors name.
  explicit StagingFolder(const std::string& path);
  ~StagingFolder();
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;

  // The absolute path at which a file of this name is to wait.
  std::string place_for(const std::string& name);

 private:
  std::string path_;
  std::optional<RemovedOnInterrupt> guard_;
  std::list<RemovedOnInterrupt> places_;
};

// Waits until no other process or thread holds the folder of `path`. Where the file system has no locks, it holds
// nothing.
class FolderLock {
 public:
  explicit FolderLock(const std::string& path);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  Descriptor file_;
  std::optional<RemovedOnInterrupt> held_;
};

}  // namespace onnxvet
