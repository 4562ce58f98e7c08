#include "target/ort/way_to_a_kernel.h"

#include "ir/schema/schema.h"
#include "support/text.h"

namespace onnxvet::target {
namespace {

using ir::DType;

constexpr int64_t kOldestOpset = 7;

// The nearest one, and of two the lower.
std::optional<int64_t> opset_with_kernel(Provider provider, Version release, Signature signature) {
  const int64_t given = signature.opset;
  for (int64_t distance = 1; distance <= release_for(release).opset; ++distance) {
    for (const int64_t opset : {given - distance, given + distance}) {
      if (opset < kOldestOpset || opset > release_for(release).opset) continue;
      const ir::OperatorSchema* schema = ir::find_schema(signature.op, opset);
      signature.opset = opset;
      if (schema && !schema->deprecated && find_kernel(provider, release, signature)) return opset;
    }
  }
  return std::nullopt;
}

// Another type for those operands that have `from`, as near to it as can be.
std::optional<DType> type_with_kernel(Provider provider, Version release, const Signature& signature, DType from) {
  const auto wider = ir::is_float(from) ? std::vector{DType::Float32, DType::Float16, DType::Float64}
                                        : std::vector{DType::Int32, DType::Int64, DType::Float32};
  for (const DType to : wider) {
    if (find_kernel(provider, release, signature.retyped(from, to))) return to;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> way_to_a_kernel(Provider provider, Version release, const Signature& signature) {
  if (find_kernel(provider, release, signature)) return std::nullopt;
  std::vector<std::string> ways;
  if (const std::optional<int64_t> opset = opset_with_kernel(provider, release, signature))
    ways.push_back(text("opset {0} (optimize --opset {0})", *opset));
  for (const std::optional<Signature::Operand>& input : signature.inputs) {
    if (!input || !ir::is_numeric(input->dtype)) continue;
    if (const std::optional<DType> to = type_with_kernel(provider, release, signature, input->dtype)) {
      ways.push_back(text("{} in place of {}", name_of(*to), name_of(input->dtype)));
      break;
    }
  }
  for (const Release& later : known_releases()) {
    if (later.version <= release || !find_kernel(provider, later.version, signature)) continue;
    ways.push_back("ONNX Runtime " + to_string(later.version));
    break;
  }
  if (ways.empty()) return std::nullopt;
  return text("There is a kernel with {}.", join(ways, ", or with "));
}

}  // namespace onnxvet::target
