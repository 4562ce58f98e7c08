#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxvet/render.h"

// Every .onnx file in a folder and below it, as optimum and diffusers export them.
#pragma GCC visibility push(default)
namespace onnxvet {

struct FolderReport {
  struct Model {
    std::string name;              // its path within the folder
    std::optional<Report> report;  // none if `error` says why
    std::string error;
  };
  std::string command;  // "optimize" or "check"
  std::string folder;
  std::string output;  // the folder that was written, if any
  std::vector<Model> models;
  std::vector<std::string> copied;  // the other files, and each model for which no result was written
};

// A model's failure does not stop the others. An option that names an input, an axis or an output applies to the models
// that have it. Both throw Error for options that fit no model, and for a folder without one.
FolderReport optimize_folder(const std::string& folder, const std::string& output, const OptimizeOptions& options = {});
// `repair_path` is a folder too.
FolderReport check_folder(const std::string& folder, const CheckOptions& options = {});

std::string to_text(const FolderReport& report, const TextStyle& style = {});
std::string to_json(const FolderReport& report);
std::string to_html(const FolderReport& report);
// The worst of its models': 2 for an error, then 1, then 3.
int exit_status(const FolderReport& report);

}  // namespace onnxvet
#pragma GCC visibility pop
