// Any bytes are refused with an Error, or give a model that survives being copied, saved and read again.
#include <cstdlib>

#include "ir/copy.h"
#include "ir/io/io.h"
#include "onnxvet/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace onnxvet;
  static const Bytes data_file = Bytes::from_string(std::string(4096, '\1'));
  ir::Model model;
  try {
    model = ir::decode_model(Bytes::copy_of(data, size), [](const std::string&) { return data_file; });
  } catch (const Error&) {
    return 0;
  }
  const std::string saved = ir::encode_model(model);
  if (ir::encode_model(ir::copy_model(model)) != saved || ir::encoded_size(model) != saved.size()) std::abort();
  if (ir::decode_model(Bytes::from_string(saved)).graph->size() != model.graph->size()) std::abort();
  return 0;
}
