#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ir/io/io.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"
#include "runtime/backend.h"

namespace onnxvet::commands {

// Hands a result over once ONNX Runtime has loaded its very bytes. Validation runs the graph in memory, adapted to the
// runtime, and so says nothing about the file.
class ResultWriter {
 public:
  // One that loads nothing, for a result that is not validated.
  ResultWriter() = default;
  // Its worker starts at once.
  ResultWriter(const ir::Model& original, const RunOptions& options);

  // Both fill in `report.after` and return true, or make the verdict Failed and leave their destination as it is.
  // `write_beside` makes a file that belongs to the model, and no interrupt comes between the two.
  bool write(const ir::Model& result, const std::string& path, const ir::SaveOptions& options, Report& report,
             const std::function<void()>& write_beside = {}) const;
  bool encode(const ir::Model& result, std::string& output, Report& report) const;

 private:
  // The result as it was saved, or with another IR version.
  using Saved = std::function<runtime::SavedModel(std::optional<int64_t> ir_version)>;

  bool approve(const ir::Model& result, const Saved& saved, Report& report) const;
  std::optional<runtime::Failure> load(const ir::Model& result, const Saved& saved, Report& report) const;
  bool speaks_against(const runtime::Failure& failure, const ir::Model& result, const Verdict& verdict) const;
  bool opens(const ir::Model& model) const;

  ir::Model original_;
  std::unique_ptr<runtime::Backend> runtime_;
};

}  // namespace onnxvet::commands
