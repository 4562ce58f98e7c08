#include "report/session_code.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::report {
namespace {

bool is_for_gpu(const Tuning& tuning) { return tuning.provider.starts_with("CUDA"); }

bool has_own_level(const SessionSettings& settings) {
  return settings.graph_optimization_level != SessionSettings().graph_optimization_level;
}

// Python and C++ both read it.
std::string literal(std::string_view content) {
  std::string result = "\"";
  for (const char c : content) {
    if (c == '"' || c == '\\') result += '\\';
    result += c >= 0 && c < ' ' ? text("\\{:03o}", int{c}) : std::string(1, c);
  }
  return result + '"';
}

constexpr const char* kPythonHalves =
    R"py(halves = {info.name for info in session.get_inputs() if info.type == "tensor(float16)"}
inputs = {name: array.astype("float16") if name in halves else array for name, array in inputs.items()}
)py";

constexpr const char* kPythonReplay =
    R"(# A CUDA graph replays on fixed buffers. Make these once for each set of shapes, with an id of its own.
buffers = {name: ort.OrtValue.ortvalue_from_numpy(array, "cuda") for name, array in inputs.items()}
binding, run = session.io_binding(), ort.RunOptions()
run.add_run_config_entry("gpu_graph_id", "1")
for name, buffer in buffers.items():
    binding.bind_ortvalue_input(name, buffer)
for output in session.get_outputs():
    binding.bind_output(output.name, "cuda")
# For each call:
for name, array in inputs.items():
    buffers[name].update_inplace(array)
session.run_with_iobinding(binding, run)
outputs = binding.copy_outputs_to_cpu()
)";

constexpr const char* kCppReplay =
    R"(// A CUDA graph replays on fixed buffers. Make these once for each set of shapes, with an id of its own.
Ort::IoBinding binding(session);  // BindInput and BindOutput each tensor, in memory from cudaMalloc
Ort::RunOptions run;
run.AddConfigEntry("gpu_graph_id", "1");
// For each call, after the inputs were copied into their buffers:
session.Run(run, binding);
)";

}  // namespace

std::string python_for(const ModelSummary& model, const Tuning& tuning) {
  const SessionSettings& settings = tuning.settings;
  std::string code = "import onnxruntime as ort\noptions = ort.SessionOptions()\n";
  if (has_own_level(settings))
    code +=
        text("options.graph_optimization_level = ort.GraphOptimizationLevel.{}\n", settings.graph_optimization_level);
  for (const auto& [key, value] : settings.session_config)
    code += text("options.add_session_config_entry({}, {})\n", literal(key), literal(value));
  std::vector<std::string> options;
  options.reserve(settings.provider_options.size());
  for (const auto& [key, value] : settings.provider_options)
    options.push_back(text("{}: {}", literal(key), literal(value)));
  code += text("provider = ({}, {{{}}})\n", literal(tuning.provider), join(options, ", "));
  code += text("session = ort.InferenceSession({}, options, [provider])\n", literal(model.path));
  const auto is_half = [](const ModelSummary::Port& port) { return port.type.starts_with("float16"); };
  if (std::ranges::any_of(model.inputs, is_half)) code += kPythonHalves;
  return code + (settings.uses_cuda_graph() ? kPythonReplay : "outputs = session.run(None, inputs)\n");
}

std::string cpp_for(const std::string& model_path, const Tuning& tuning) {
  const SessionSettings& settings = tuning.settings;
  std::string code = "Ort::SessionOptions options;\n";
  if (has_own_level(settings))
    code += text("options.SetGraphOptimizationLevel({});\n", settings.graph_optimization_level);
  for (const auto& [key, value] : settings.session_config)
    code += text("options.AddConfigEntry({}, {});\n", literal(key), literal(value));
  if (is_for_gpu(tuning)) {
    std::vector<std::string> keys;
    std::vector<std::string> values;
    for (const auto& [key, value] : settings.provider_options) {
      keys.push_back(literal(key));
      values.push_back(literal(value));
    }
    code +=
        "OrtCUDAProviderOptionsV2* cuda = "
        "nullptr;\nOrt::ThrowOnError(Ort::GetApi().CreateCUDAProviderOptions(&cuda));\n";
    if (!keys.empty()) {
      code +=
          text("const char* keys[] = {{{}}};\nconst char* values[] = {{{}}};\n", join(keys, ", "), join(values, ", "));
      code +=
          text("Ort::ThrowOnError(Ort::GetApi().UpdateCUDAProviderOptions(cuda, keys, values, {}));\n", keys.size());
    }
    code += "options.AppendExecutionProvider_CUDA_V2(*cuda);\nOrt::GetApi().ReleaseCUDAProviderOptions(cuda);\n";
  }
  code += text("Ort::Session session(env, {}, options);\n", literal(model_path));
  return code + (settings.uses_cuda_graph() ? kCppReplay : "");
}

}  // namespace onnxvet::report
