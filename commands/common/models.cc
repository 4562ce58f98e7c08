#include "commands/common/models.h"

#include <algorithm>
#include <set>

#include "ir/io/impostors.h"
#include "ir/io/io.h"
#include "ir/ops/versions.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::commands {

ir::Model load(const ModelSource& source) {
  if (!source.bytes) return ir::load_model(source.path);
  if (source.bytes->empty()) fail("the model's bytes are empty");
  try {
    ir::refuse_impostors(*source.bytes);
    return ir::decode_model(Bytes(nullptr, source.bytes->data(), source.bytes->size()),
                            [](const std::string& location) -> Bytes {
                              fail("its data is in the file '{}'; pass the model's path instead", location);
                            });
  } catch (const Error& error) {
    fail("cannot load the model: {}", error.what());
  }
}

void note_newer_parts(const ir::Model& model, Report& report) {
  constexpr size_t kMostNamed = 8;
  size_t count = 0;
  std::set<std::string> ops;
  const auto collect = [&](const ir::Node& node) {
    if (!ir::is_newer(node)) return;
    ++count;
    ops.insert(node.op);
  };
  ir::for_each_node(*model.graph, collect);
  for (const ir::Function& function : model.functions) ir::for_each_node(*function.body, collect);
  if (!ir::is_of_known_release(model)) {
    report.notes.push_back(
        text("the model is newer than this onnxvet, which knows IR version {}, opset {} and ai.onnx.ml {}, so it is "
             "not held to ONNX's specification",
             ir::kNewestIrVersion, ir::kNewestOpset, ir::kNewestMlOpset));
  }
  if (count == 0) return;
  std::vector<std::string> names(ops.begin(), ops.end());
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.emplace_back("...");
  }
  report.notes.push_back(
      text("{} opaque ({}): an operator with a newer opset, attribute, input or output than onnxvet knows is not "
           "rewritten, inferred or searched for hazards",
           count == 1 ? "1 node is" : text("{} nodes are", count), join(names, ", ")));
}

void require_model_path(const std::string& path) {
  constexpr std::pair<const char*, const char*> kOtherFormats[] = {
      {".ort", "`python -m onnxruntime.tools.convert_onnx_models_to_ort`"},
      {".json .onnxjson .onnxtext .pbtxt .prototxt .textproto .txtpb", "`onnx.save`"},
      {".engine .plan .trt", "trtexec"},
      {".mlmodel .mlpackage .pt .pth .safetensors .tflite", "that format's own tools"},
  };
  for (const auto& [endings, converter] : kOtherFormats) {
    for (const std::string& ending : split(endings, ' ')) {
      if (!path.ends_with(ending)) continue;
      fail("cannot write {}: onnxvet writes .onnx and .onnxtxt, not {}; write a .onnx file, and convert that with {}",
           path, ending, converter);
    }
  }
  require_writable(path);
}

void require_same_inputs(const ir::Model& first, const ir::Model& second) {
  const auto names_of = [](const ir::Model& model) {
    std::vector<std::string> names;
    for (const ir::Value* input : model.graph->required_inputs()) names.push_back(input->name);
    std::sort(names.begin(), names.end());
    return names;
  };
  if (names_of(first) == names_of(second)) return;
  fail("the models have different inputs: ({}) and ({})", join(names_of(first), ", "), join(names_of(second), ", "));
}

}  // namespace onnxvet::commands
