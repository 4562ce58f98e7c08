#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "onnxvet/tune.h"

// NAME.session.json, which holds the session's settings for NAME.onnx. docs/tuning.md describes it.
namespace onnxvet::commands {

inline constexpr const char* kCudaProvider = "CUDAExecutionProvider";
inline constexpr const char* kCpuProvider = "CPUExecutionProvider";

struct SessionFile {
  std::string path;
  bool for_gpu = false;
  SessionSettings settings;
  std::vector<Shapes> tuned_shapes;
  std::map<std::string, Range> tuned_ranges;
  std::set<std::string> full_masks;  // the inputs that were timed with ones
};

std::string session_file_for(const std::string& model_path);

// For the model that is at `model_path` by now.
void write_session_file(const std::string& model_path, const Tuning& tuning, const RunOptions& run,
                        const std::set<std::string>& full_masks);

// Nothing if the model has none, or if that was made for another model, which `notes` is told. Throws Error if it
// cannot be read.
std::optional<SessionFile> read_session_file(const ModelSource& model, std::vector<std::string>& notes);

// For a model that has just replaced a tuned one.
void note_outdated_session_file(const std::string& model_path, std::vector<std::string>& notes);

// Where the user names none.
void use_tuned_inputs(const SessionFile& file, RunOptions& run);

// What was read, in one spelling.
std::string to_json(const SessionFile& file);

}  // namespace onnxvet::commands
