#pragma once

#include <optional>
#include <string>
#include <variant>

#include "ir/io/io.h"
#include "ir/io/wire.h"
#include "support/staging.h"

namespace onnxvet::ir {

// A model that is written out, and does not stand at its path yet. `save_model` in two steps. Each throws Error.
class StagedModel {
 public:
  // `model` must outlive it.
  StagedModel(const Model& model, std::string path, const SaveOptions& options);

  // The path of the very file that `publish` moves, beside its data. For a stream it is the encoded ModelProto, and for
  // text the one that the text reads back as. With `ir_version`, a twin that declares that one.
  std::variant<std::string, Bytes> saved(std::optional<int64_t> ir_version = {});
  // Returns the bytes written.
  uint64_t publish();

 private:
  struct DataFile {
    std::string path;
    std::string staged_path;
    uint64_t size;
  };

  void split_off_data_file();
  // These two return the path of the file that they made: the staged one, and the interim data file.
  std::string stage(const wire::Writer& content, const std::string& name);
  std::string publish_interim_pair();
  void publish_pair();

  const Model& model_;
  std::string path_;
  bool sync_ = false;
  wire::Writer content_;                   // of the file at `path_`
  std::optional<wire::Writer> read_back_;  // the ModelProto that the content stands for, if that is text
  std::optional<StagingFolder> folder_;    // none for a stream
  std::string staged_model_;
  std::optional<DataFile> data_;
};

}  // namespace onnxvet::ir
