#include <unistd.h>

#include <algorithm>

#include "ir/io/encode.h"
#include "ir/io/limits.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::ir {
namespace {

// Smaller tensors, such as shapes, stay in the model, where shape inference can read them.
constexpr uint64_t kSmallestExternal = 1024;

// Large tensors start where every system can map them; smaller ones on a page.
uint64_t aligned_offset(uint64_t end, uint64_t size) {
  const uint64_t unit = size >= (1 << 20) ? 65536 : 4096;
  return (end + unit - 1) / unit * unit;
}

struct SplitModel {
  wire::Writer model;
  std::vector<std::pair<uint64_t, Bytes>> weights;  // by offset
};

SplitModel split_off_weights(const Model& model, const std::string& data_path) {
  SplitModel parts;
  uint64_t end = 0;
  parts.model = write_model(model, [&](const Tensor& tensor) -> std::optional<ExternalData> {
    const uint64_t size = tensor.bytes().size();
    if (size < kSmallestExternal) return std::nullopt;
    const uint64_t offset = aligned_offset(end, size);
    parts.weights.emplace_back(offset, tensor.bytes());
    end = offset + size;
    return ExternalData{name_in_folder(data_path), offset, size};
  });
  if (parts.model.size() > kMaxProtobufSize) fail("the model is over 2 GB even without its weights");
  return parts;
}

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

std::string choose_data_path(const Model& model, const std::string& path) {
  std::string data_path = path + ".data";
  if (replaces_input(model, path)) return data_path;
  for (int n = 1; is_source(model, data_path); ++n) data_path = text("{}.{}.data", path, n);
  return data_path;
}

uint64_t save_whole(const wire::Writer& encoded, const std::string& path, bool sync) {
  AtomicFile file(path);
  encoded.write_to(file);
  file.finish(sync);
  file.publish();
  return file.size();
}

// Two renames are not atomic together, so while the old data file is replaced, the model is one that reads
// the new data under a name of its own.
void replace_data_file(const Model& model, const std::string& path, AtomicFile& data, const std::string& data_path,
                       bool sync) {
  std::string interim_path = data_path + ".new";
  while (file_exists(interim_path)) interim_path += ".new";
  AtomicFile interim(path);
  split_off_weights(model, interim_path).model.write_to(interim);
  interim.finish(sync);
  data.publish(interim_path);
  try {
    interim.publish();
  } catch (const Error&) {
    ::unlink(interim_path.c_str());
    throw;
  }
  data.publish();
  save_whole(split_off_weights(model, data_path).model, path, sync);
  ::unlink(interim_path.c_str());
}

uint64_t save_with_data_file(const Model& model, const std::string& path, bool sync) {
  const std::string data_path = choose_data_path(model, path);
  const SplitModel parts = split_off_weights(model, data_path);
  if (parts.weights.empty()) return save_whole(parts.model, path, sync);
  if (file_exists(path) && !is_regular_file(path))
    fail("cannot write {} with external data: it is not a regular file", path);
  AtomicFile data(data_path);
  for (const auto& [offset, bytes] : parts.weights) {
    data.write(std::string(offset - data.size(), '\0'));
    data.write(bytes);
  }
  data.finish(sync);
  if (file_exists(path) && file_exists(data_path)) {
    const InterruptsDeferred deferred;
    replace_data_file(model, path, data, data_path, sync);
  } else {
    AtomicFile file(path);
    parts.model.write_to(file);
    file.finish(sync);
    const InterruptsDeferred deferred;
    data.publish();
    file.publish();
  }
  return parts.model.size() + data.size();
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
std::string faithful_text(const Model& model, const std::string& path) {
  std::string printed = print_model(model);
  try {
    const auto same = [](const Bytes& a, const Bytes& b) { return a.view() == b.view(); };
    if (std::ranges::equal(weights_of(model), weights_of(parse_model(printed)), same)) return printed;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): refused below
  }
  fail("cannot write {}: ONNX text cannot hold this model's tensors exactly; write a .onnx file", path);
}

}  // namespace

uint64_t save_model(const Model& model, const std::string& path, const SaveOptions& options) {
  const bool in_place = is_source(model, path);
  if (in_place && !same_file(model.source_files.front(), path))
    fail("cannot write {}: it holds the input's weights", path);
  const bool sync = options.sync || in_place;
  wire::Writer encoded;
  if (path.ends_with(".onnxtxt")) {
    encoded.fields(faithful_text(model, path));
    return save_whole(encoded, path, sync);
  }
  if (options.external_data || model.had_external_data) return save_with_data_file(model, path, sync);
  encoded = write_model(model, {});
  return encoded.size() > kMaxProtobufSize ? save_with_data_file(model, path, sync) : save_whole(encoded, path, sync);
}

}  // namespace onnxvet::ir
