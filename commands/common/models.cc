#include "commands/common/models.h"

#include <algorithm>

#include "ir/io/impostors.h"
#include "ir/io/io.h"
#include "support/error.h"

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
