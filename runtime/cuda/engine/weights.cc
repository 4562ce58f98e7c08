#include "runtime/cuda/engine/weights.h"

#include "ir/tensor.h"

namespace onnxvet::cuda {
namespace {

constexpr size_t kSmallest = 256;
// Of those with one fingerprint, so that many weights that differ only in the middle cost linear time.
constexpr int kMostReadInFull = 4;

// Reads only the two ends, since a mapped weight costs a page fault for each part that is read.
size_t fingerprint(std::string_view bytes) {
  const std::hash<std::string_view> hash;
  return bytes.size() + (31 * hash(bytes.substr(0, kSmallest / 2))) +
         hash(bytes.substr(bytes.size() - (kSmallest / 2)));
}

}  // namespace

Tensor Weights::find(const ir::Tensor& values) {
  const std::string_view bytes = values.bytes().view();
  if (bytes.size() < kSmallest || !ir::is_numeric(values.dtype())) return Tensor::constant(values);
  const size_t key = fingerprint(bytes);
  const auto [first, last] = by_fingerprint_.equal_range(key);
  int read = 0;
  for (auto entry = first; entry != last; ++entry) {
    const Tensor& known = entry->second;
    if (known.dtype() != values.dtype() || known.count() != values.count()) continue;
    const ir::Tensor stored = known.to_host();
    const std::string_view other = stored.bytes().view();
    if (other.data() == bytes.data() || (read++ < kMostReadInFull && other == bytes))
      return known.reshaped(values.dims());
  }
  return by_fingerprint_.emplace(key, Tensor::constant(values))->second;
}

void Weights::drop_unused() {
  std::erase_if(by_fingerprint_, [](const auto& entry) { return !entry.second.is_shared(); });
}

}  // namespace onnxvet::cuda
