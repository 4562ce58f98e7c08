#include <algorithm>
#include <map>

#include "ir/io/impostors.h"
#include "ir/io/io.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::ir {
namespace {

// The text without a byte order mark, if the content is ONNX text. No binary model starts with these letters.
std::optional<std::string_view> as_text(std::string_view content, const std::string& path) {
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  const size_t start = content.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) return std::nullopt;
  if (content[start] == '<' || content[start] == '#') return content;
  if (path.ends_with(".onnxtxt") && content[start] >= ' ') {
    fail("ONNX text must start with a header, such as <ir_version: 10, opset_import: [\"\" : 21]>");
  }
  return std::nullopt;
}

bool lies_in(const std::string& file, const std::string& folder) {
  return file.starts_with(folder.ends_with('/') ? folder : folder + "/");
}

// Opens a model's data files, each once, and none outside its folder.
class DataFiles {
 public:
  explicit DataFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  Bytes read(const std::string& location) {
    const auto [entry, is_new] = files_.try_emplace(location);
    if (is_new) entry->second = Bytes::map_file(paths_.emplace_back(resolve(location)));
    return entry->second;
  }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::string resolve(const std::string& location) const {
    const std::vector<std::string> steps = split(location, '/');
    if (location.empty() || location.find('\0') != std::string::npos) fail("its external data has no valid location");
    if (location.starts_with('/') || std::find(steps.begin(), steps.end(), "..") != steps.end()) {
      fail("its external data '{}' lies outside the model's folder", location);
    }
    const std::string folder = folder_of(model_path_);
    const auto file = real_path(folder + "/" + location);
    if (!file) fail("its external data file '{}' is missing from {}", location, folder);
    // In a Hugging Face cache the model and its data are links into one folder of blobs.
    const bool beside_real_model = folder_of(*file) == folder_of(real_path(model_path_).value_or(model_path_));
    if (!beside_real_model && !lies_in(*file, real_path(folder).value_or(folder))) {
      fail("its external data '{}' is a link that leads outside the model's folder", location);
    }
    if (!is_regular_file(*file)) fail("its external data '{}' is not a regular file", location);
    return *file;
  }

  std::string model_path_;
  std::map<std::string, Bytes> files_;
  std::vector<std::string> paths_;
};

Model decode_file(const Bytes& content, const std::string& path) {
  DataFiles data(path);
  Model model;
  try {
    model = decode_model(content, [&](const std::string& location) { return data.read(location); });
  } catch (const Error& error) {
    // Every exporter writes the IR version first.
    if (content.view().starts_with('\x08')) throw;
    fail("it is not an ONNX model (read as one, {})", error.what());
  }
  model.had_external_data = !data.paths().empty();
  model.source_files = data.paths();
  return model;
}

}  // namespace

Model load_model(const std::string& path) {
  const Bytes content = Bytes::map_file(path);
  try {
    if (content.size() == 0) fail("the file is empty");
    refuse_impostors(content.view());
    const auto onnx_text = as_text(content.view(), path);
    Model model = onnx_text ? parse_model(*onnx_text) : decode_file(content, path);
    model.source_files.insert(model.source_files.begin(), path);
    return model;
  } catch (const Error& error) {
    fail("cannot load {}: {}", path, error.what());
  }
}

}  // namespace onnxvet::ir
