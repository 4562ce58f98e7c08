#include "commands/folder/contents.h"

#include <algorithm>
#include <filesystem>

#include "support/error.h"
#include "support/file.h"

namespace onnxvet::commands {

namespace fs = std::filesystem;

namespace {

// A link to a folder that holds it.
bool leads_back(const fs::path& path) {
  const fs::path place = fs::canonical(path.parent_path()) / "";
  return fs::is_symlink(path) && place.string().starts_with((fs::canonical(path) / "").string());
}

}  // namespace

FolderContents list_folder(const std::string& folder, const std::string& output) {
  FolderContents contents;
  try {
    using Walk = fs::recursive_directory_iterator;
    for (Walk entry(folder, fs::directory_options::follow_directory_symlink); entry != Walk(); ++entry) {
      const fs::path& path = entry->path();
      if (entry->is_directory()) {
        if (path.filename() == ".git" || same_file(path, output) || leads_back(path)) entry.disable_recursion_pending();
        continue;
      }
      // A Mac leaves `._model.onnx` beside each file on a foreign disk.
      const bool is_model = path.extension() == ".onnx" && !path.filename().string().starts_with("._");
      if (is_model || entry->is_regular_file())
        (is_model ? contents.models : contents.others).push_back(path.lexically_relative(folder));
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot read {}: {}", error.path1().empty() ? folder : error.path1().string(), error.code().message());
  }
  if (contents.models.empty()) fail("there is no .onnx file in the folder {}", folder);
  std::ranges::sort(contents.models);
  std::ranges::sort(contents.others);
  return contents;
}

void make_folders_for(const std::string& path) {
  std::error_code error;
  fs::create_directories(folder_of(path), error);
  if (error) fail("cannot make the folder {}: {}", folder_of(path), error.message());
}

void copy_content(const std::string& from, const std::string& to) {
  make_folders_for(to);
  AtomicFile copy(to);
  copy.write(Bytes::map_file(from));
  copy.finish(false);
  copy.publish();
  constexpr fs::perms kExecutable = fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec;
  std::error_code no_such_bits;  // on some file systems
  fs::permissions(to, fs::status(from).permissions() & kExecutable, fs::perm_options::add, no_such_bits);
}

}  // namespace onnxvet::commands
