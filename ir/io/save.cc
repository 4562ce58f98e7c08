#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "ir/io/encode.h"
#include "ir/io/external_data.h"
#include "ir/io/limits.h"
#include "ir/io/staged_model.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::ir {
namespace {

bool is_source(const Model& model, const std::string& path) {
  return std::any_of(model.source_files.begin(), model.source_files.end(),
                     [&](const std::string& source) { return same_file(source, path); });
}

// Another name for the input, such as a link, leaves the input in place when it is replaced.
bool replaces_input(const Model& model, const std::string& path) {
  if (model.source_files.empty()) return false;
  const std::string& input = model.source_files.front();
  return name_in_folder(input) == name_in_folder(path) && same_file(folder_of(input), folder_of(path));
}

// Models may share a data file, as a copy of a model does with its original.
bool is_read_by_neighbor(const std::string& data_path, const std::string& path) {
  if (!file_exists(data_path)) return false;
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(path), unlisted)) {
    const std::string other = entry.path().string();
    if (!other.ends_with(".onnx") || !is_regular_file(other) || real_path(other) == real_path(path)) continue;
    try {
      if (is_source(load_model(other), data_path)) return true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what does not load has nothing to lose
    }
  }
  return false;
}

std::string choose_data_path(const Model& model, const std::string& path) {
  const auto is_needed = [&](const std::string& file) {
    return (is_source(model, file) && !replaces_input(model, path)) || is_read_by_neighbor(file, path);
  };
  std::string data_path = path + ".data";
  for (int n = 1; is_needed(data_path); ++n) data_path = text("{}.{}.data", path, n);
  return data_path;
}

std::vector<Bytes> weights_of(const Model& model) {
  std::vector<Bytes> weights;
  write_model(model, [&](const Tensor& tensor) {
    weights.push_back(tensor.bytes());
    return std::optional<ExternalData>();
  });
  return weights;
}

// ONNX's printer leaves out what it has no notation for, without a word.
Model read_back(const std::string& printed, const Model& model, const std::string& path) {
  try {
    Model parsed = parse_model(printed);
    const auto same = [](const Bytes& a, const Bytes& b) { return a.view() == b.view(); };
    if (std::ranges::equal(weights_of(model), weights_of(parsed), same)) return parsed;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): refused below
  }
  fail("cannot write {}: ONNX text cannot hold this model's tensors exactly; write a .onnx file", path);
}

}  // namespace

StagedModel::StagedModel(const Model& model, std::string path, const SaveOptions& options)
    : model_(model), path_(std::move(path)) {
  const bool in_place = is_source(model, path_);
  if (in_place && !same_file(model.source_files.front(), path_))
    fail("cannot write {}: it holds the input's weights", path_);
  sync_ = options.sync || in_place;
  if (!is_stream(path_)) folder_.emplace(path_);
  const bool wants_data_file = options.external_data || model.had_external_data;
  if (path_.ends_with(".onnxtxt")) {
    const std::string printed = print_model(model);
    read_back_ = write_model(read_back(printed, model, path_), {});
    content_.fields(printed);
  } else {
    if (!wants_data_file) content_ = write_model(model, {});
    if (wants_data_file || content_.size() > kMaxProtobufSize) split_off_data_file();
  }
  if (folder_) staged_model_ = stage(content_, name_in_folder(path_));
}

void StagedModel::split_off_data_file() {
  const std::string data_path = choose_data_path(model_, path_);
  SplitModel parts = split_off_weights(model_, name_in_folder(data_path));
  content_ = std::move(parts.model);
  if (parts.weights.empty()) return;
  if (!folder_) fail("cannot write {} with external data: it is not a regular file", path_);
  AtomicFile data(data_path);
  for (const auto& [offset, bytes] : parts.weights) {
    data.write(std::string(offset - data.size(), '\0'));
    data.write(bytes);
  }
  data.finish(sync_);
  data_ = {data_path, folder_->place_for(name_in_folder(data_path)), data.size()};
  data.publish(data_->staged_path);
}

std::string StagedModel::stage(const wire::Writer& content, const std::string& name) {
  AtomicFile file(path_);
  content.write_to(file);
  file.finish(sync_);
  std::string place = folder_->place_for(name);
  file.publish(place);
  return place;
}

std::variant<std::string, Bytes> StagedModel::saved(std::optional<int64_t> ir_version) {
  const bool is_file = folder_ && !read_back_;
  if (is_file && !ir_version) return staged_model_;
  wire::Writer encoded = read_back_.value_or(content_);
  if (ir_version) encoded = with_ir_version(std::move(encoded), *ir_version);
  if (is_file) return stage(encoded, name_in_folder(path_) + ".ir");
  return Bytes::from_string(encoded.flatten());
}

uint64_t StagedModel::publish() {
  if (data_) {
    publish_pair();
  } else if (folder_) {
    move_file(staged_model_, path_, sync_);
  } else {
    AtomicFile stream(path_);
    content_.write_to(stream);
    stream.finish(false);
  }
  return content_.size() + (data_ ? data_->size : 0);
}

// Two renames are not atomic together. The lock keeps another writer's renames from coming between ours.
void StagedModel::publish_pair() {
  const FolderLock lock(path_);
  const InterruptsDeferred deferred;
  const bool replaces_pair = file_exists(path_) && file_exists(data_->path);
  const std::string interim_data = replaces_pair ? publish_interim_pair() : "";
  move_file(data_->staged_path, data_->path, sync_);
  move_file(staged_model_, path_, sync_);
  if (replaces_pair) ::unlink(interim_data.c_str());
}

// While the old data file is replaced, the model is one that reads the new data under a name of its own.
std::string StagedModel::publish_interim_pair() {
  std::string data_path = data_->path + ".new";
  while (file_exists(data_path)) data_path += ".new";
  const std::string model =
      stage(split_off_weights(model_, name_in_folder(data_path)).model, name_in_folder(path_) + ".new");
  duplicate_file(data_->staged_path, data_path, sync_);
  try {
    move_file(model, path_, sync_);
  } catch (const Error&) {
    ::unlink(data_path.c_str());
    throw;
  }
  return data_path;
}

uint64_t save_model(const Model& model, const std::string& path, const SaveOptions& options) {
  return StagedModel(model, path, options).publish();
}

}  // namespace onnxvet::ir
