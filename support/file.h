#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/bytes.h"
#include "support/descriptor.h"
#include "support/interrupt.h"

namespace onnxvet {

// "." for a bare name.
std::string folder_of(const std::string& path);
std::string name_in_folder(const std::string& path);
// Absolute and without links, or nothing if it does not exist.
std::optional<std::string> real_path(const std::string& path);
bool file_exists(const std::string& path);
bool is_regular_file(const std::string& path);
bool is_folder(const std::string& path);
bool same_file(const std::string& first, const std::string& second);
// Such as /dev/null, /dev/stdout or a pipe: it is written to, and must not be replaced.
bool is_stream(const std::string& path);

// Both stay on one file system, and throw Error. With `sync`, the new name is flushed to the disk.
void move_file(const std::string& from, const std::string& to, bool sync);
// A second name where the file system has links, and else a copy.
void duplicate_file(const std::string& from, const std::string& to, bool sync);

// A file that appears under its name whole, or not at all. Every step throws Error.
class AtomicFile {
 public:
  // `path` tells the folder, the permissions to keep, and what errors name.
  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view content);
  // Lets the kernel copy a range of a file.
  void write(const Bytes& content);
  uint64_t size() const { return size_; }
  // Ends the writing. After this, a full disk is no longer a danger.
  void finish(bool sync);
  // Gives the finished file its name, in its folder or below, in place of any file there.
  void publish(const std::string& path);
  void publish() { publish(path_); }

 private:
  void flush();
  void write_through(std::string_view content);
  bool link_as(const std::string& path) const;
  [[noreturn]] void fail_writing() const;

  std::string path_;
  Descriptor file_;
  std::string pending_;
  uint64_t size_ = 0;
  bool sync_ = false;
  bool is_stream_ = false;
  // Where the file system has no nameless files, and just before a rename.
  std::string temporary_path_;
  std::optional<RemovedOnInterrupt> guard_;
};

// Throws the Error that writing `path` would, so that it comes before long work.
void require_writable(const std::string& path);
void write_file(const std::string& path, std::string_view content);

}  // namespace onnxvet
