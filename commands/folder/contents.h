#pragma once

#include <string>
#include <vector>

namespace onnxvet::commands {

// Paths within a folder, sorted.
struct FolderContents {
  std::vector<std::string> models;
  std::vector<std::string> others;
};

// Leaves out Git's own folder, and `output` if it lies within. Throws Error if there is no model.
FolderContents list_folder(const std::string& folder, const std::string& output);

// Makes the folders above `path`. Both throw Error.
void make_folders_for(const std::string& path);
// The content, also of a link: a download cache holds nothing else.
void copy_content(const std::string& from, const std::string& to);

}  // namespace onnxvet::commands
