#include "ir/io/external_data.h"

#include <set>

#include "ir/io/encode.h"
#include "ir/io/limits.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

// Smaller tensors, such as a Resize's scales, stay in the model.
constexpr uint64_t kSmallestExternal = 1024;
// If what should stay makes the model too large, this is the size from which it goes all the same.
constexpr uint64_t kSmallestEvicted = 1 << 20;

// Large tensors start where every system can map them; smaller ones on a page.
uint64_t aligned_offset(uint64_t end, uint64_t size) {
  const uint64_t unit = size >= (1 << 20) ? 65536 : 4096;
  return (end + unit - 1) / unit * unit;
}

// Beside integer lists: a kernel reads its attributes without knowing the model's folder, and below opset 11 the
// inference of a OneHot looks at its indices.
std::set<const std::byte*> contents_read_at_load(const Model& model) {
  std::set<const std::byte*> contents;
  const auto add_attributes = [&](const Attributes& attributes) {
    for (const Attribute& attribute : attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) contents.insert(tensor->bytes().data());
    }
  };
  const auto visit = [&](const Node& node) {
    if (!node.is("Constant")) add_attributes(node.attributes);
    const Value* indices = node.is("OneHot") && model.opset() < 11 ? node.input(0) : nullptr;
    if (!indices) return;
    if (const Tensor* tensor = indices->initializer() ? indices->initializer() : indices->constant())
      contents.insert(tensor->bytes().data());
  };
  for_each_node(*model.graph, visit);
  for (const Function& function : model.functions) {
    add_attributes(function.default_attributes);
    for_each_node(*function.body, visit);
  }
  return contents;
}

SplitModel split(const Model& model, const std::string& location, uint64_t smallest_evicted) {
  const std::set<const std::byte*> read_at_load = contents_read_at_load(model);
  SplitModel parts;
  uint64_t end = 0;
  parts.model = write_model(model, [&](const Tensor& tensor) -> std::optional<ExternalData> {
    const uint64_t size = tensor.bytes().size();
    const bool should_stay = is_integer_list(tensor) || read_at_load.contains(tensor.bytes().data());
    if (size < (should_stay ? smallest_evicted : kSmallestExternal)) return std::nullopt;
    const uint64_t offset = aligned_offset(end, size);
    parts.weights.emplace_back(offset, tensor.bytes());
    end = offset + size;
    return ExternalData{location, offset, size};
  });
  return parts;
}

}  // namespace

bool is_integer_list(const Tensor& tensor) {
  return tensor.rank() == 1 && (tensor.dtype() == DType::Int64 || tensor.dtype() == DType::Int32);
}

SplitModel split_off_weights(const Model& model, const std::string& location) {
  for (const uint64_t smallest_evicted : {UINT64_MAX, kSmallestEvicted, kSmallestExternal}) {
    SplitModel parts = split(model, location, smallest_evicted);
    if (parts.model.size() <= kMaxProtobufSize) return parts;
  }
  fail("the model is over 2 GB even without its weights");
}

}  // namespace onnxvet::ir
