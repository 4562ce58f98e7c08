#pragma once

#include <optional>

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

// `optimize` up to the saving, for a command that makes several results of one model. They throw Error.
namespace onnxvet::commands {

// The model as the options cut and fix it, which the result is held to.
struct Original {
  ir::Model model;
  std::optional<Verdict> rows = {};  // see edit_interface
};
Original load_edited(const ModelSource& source, const OptimizeOptions& options, Report& report);

// A result is only as well checked as the change of the batch that came first.
void limit_by_rows(const Verdict& rows, const OptimizeOptions& options, Report& report);

// Nothing if the verdict is Failed, or if a requirement is not met.
std::optional<ir::Model> optimize_edited(Original edited, const OptimizeOptions& options, Report& report);

}  // namespace onnxvet::commands
