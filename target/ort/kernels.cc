#include "target/ort/kernels.h"

#include <algorithm>
#include <bit>

#include "support/text.h"

namespace onnxvet::target {
namespace {

using ir::DType;

// In a set of operands, the outputs have the upper half. In a set of types, the sequences have it.
constexpr size_t kHalf = 32;
constexpr uint64_t input(size_t index) { return index < kHalf ? uint64_t{1} << index : 0; }
constexpr uint64_t output(size_t index) { return input(index) << kHalf; }
constexpr uint64_t bit(DType type) { return input(static_cast<size_t>(type)); }
constexpr uint64_t sequences(uint64_t types) { return types << kHalf; }

// NOLINTBEGIN(readability-identifier-naming): short names keep the table's rows readable
constexpr uint64_t OTHER = bit(DType::Undefined);  // optionals, maps and sparse tensors
constexpr uint64_t F16 = bit(DType::Float16), BF16 = bit(DType::BFloat16), F32 = bit(DType::Float32);
constexpr uint64_t F64 = bit(DType::Float64), BOOL = bit(DType::Bool), STRING = bit(DType::String);
constexpr uint64_t I2 = bit(DType::Int2), I4 = bit(DType::Int4), I8 = bit(DType::Int8), I16 = bit(DType::Int16);
constexpr uint64_t U2 = bit(DType::UInt2), U4 = bit(DType::UInt4), U8 = bit(DType::UInt8), U16 = bit(DType::UInt16);
constexpr uint64_t I32 = bit(DType::Int32), I64 = bit(DType::Int64), U32 = bit(DType::UInt32), U64 = bit(DType::UInt64);
constexpr uint64_t E4M3FN = bit(DType::Float8E4M3FN), E4M3FNUZ = bit(DType::Float8E4M3FNUZ);
constexpr uint64_t E5M2 = bit(DType::Float8E5M2), E5M2FNUZ = bit(DType::Float8E5M2FNUZ);
constexpr uint64_t E8M0 = bit(DType::Float8E8M0), E2M1 = bit(DType::Float4E2M1);
constexpr uint64_t FLOATS = F16 | F32 | F64, SIGNED = I8 | I16 | I32 | I64, UNSIGNED = U8 | U16 | U32 | U64;
constexpr uint64_t FLOAT8 = E4M3FN | E4M3FNUZ | E5M2 | E5M2FNUZ, PLAIN = FLOATS | SIGNED | UNSIGNED | BF16 | BOOL;
// NOLINTEND(readability-identifier-naming)
constexpr Provider kCpu = Provider::Cpu;
constexpr Provider kCuda = Provider::Cuda;

constexpr Kernel kKernels[] = {
// NOLINT(modernize-avoid-c-arrays): std::to_array is slow to compile at this size
#include "target/ort/tables/kernels.inc"
};

using Operand = Signature::Operand;

const Operand* first_present(const Signature& signature, uint64_t operands) {
  for (; operands != 0; operands &= operands - 1) {
    const auto position = static_cast<size_t>(std::countr_zero(operands));
    const auto& side = position < kHalf ? signature.inputs : signature.outputs;
    if (position % kHalf < side.size() && side[position % kHalf]) return &*side[position % kHalf];
  }
  return nullptr;
}

bool fits(const Operand& operand, uint64_t types) {
  if (operand.kind == ir::Kind::Unknown) return true;
  if (operand.kind == ir::Kind::Optional || operand.kind == ir::Kind::Other) return (types & OTHER) != 0;
  if (operand.dtype == DType::Undefined) return true;
  return (types & (operand.kind == ir::Kind::Sequence ? sequences(bit(operand.dtype)) : bit(operand.dtype))) != 0;
}

std::vector<const Operand*> misfits(const Kernel& kernel, const Signature& signature) {
  std::vector<const Operand*> found;
  for (const Kernel::TypeRule& rule : kernel.rules) {
    const Operand* operand = first_present(signature, rule.operands);
    if (operand && !fits(*operand, rule.types)) found.push_back(operand);
  }
  return found;
}

// The kernels for the operator's version, whatever their types.
std::vector<const Kernel*> candidates(Provider provider, Version release, const Signature& signature) {
  if (signature.op.starts_with(ir::kMicrosoftDomain) && !has_contrib_operator(release, signature.op)) return {};
  const int minor_number = release_with_tables(release).minor_number;
  std::vector<const Kernel*> found;
  for (const Kernel& kernel : std::ranges::equal_range(kKernels, std::string_view(signature.op), {}, &Kernel::op)) {
    if (kernel.provider == provider && kernel.opsets.contains(signature.opset) &&
        kernel.releases.contains(minor_number))
      found.push_back(&kernel);
  }
  return found;
}

std::vector<std::optional<Operand>> operands_of(std::span<ir::Value* const> values) {
  std::vector<std::optional<Operand>> operands;
  for (const ir::Value* value : values)
    operands.push_back(value ? std::optional(Operand{value->dtype(), value->facts.kind}) : std::nullopt);
  return operands;
}

}  // namespace

Signature Signature::retyped(DType from, DType to) const {
  Signature result = *this;
  for (auto* side : {&result.inputs, &result.outputs}) {
    for (std::optional<Operand>& operand : *side) {
      if (operand && operand->dtype == from) operand->dtype = to;
    }
  }
  return result;
}

Signature signature_of(const ir::Model& model, const ir::Node& node) {
  // A patch's domain is imported only as it is applied.
  const int64_t opset = std::max<int64_t>(model.opset(node.domain), 1);
  return {node.qualified_op(), opset, operands_of(node.inputs()), operands_of(node.outputs())};
}

bool Kernel::reads_on_host(size_t index) const { return (on_host & input(index)) != 0; }
bool Kernel::writes_on_host(size_t index) const { return (on_host & output(index)) != 0; }

const Kernel* find_kernel(Provider provider, Version release, const Signature& signature) {
  for (const Kernel* kernel : candidates(provider, release, signature)) {
    if (misfits(*kernel, signature).empty()) return kernel;
  }
  return nullptr;
}

bool has_any_kernel(std::string_view op, int64_t opset) {
  return std::ranges::any_of(std::ranges::equal_range(kKernels, op, {}, &Kernel::op),
                             [&](const Kernel& kernel) { return kernel.opsets.contains(opset); });
}

std::string why_no_kernel(Provider provider, Version release, const Signature& signature) {
  std::vector<const Operand*> fewest;
  for (const Kernel* kernel : candidates(provider, release, signature)) {
    std::vector<const Operand*> wrong = misfits(*kernel, signature);
    if (fewest.empty() || wrong.size() < fewest.size()) fewest = std::move(wrong);
  }
  const bool is_standard = signature.op.find('.') == std::string::npos;
  const std::string op = printable(signature.op) + (is_standard ? text(" in opset {}", signature.opset) : "");
  if (fewest.empty()) return "it has no kernel for " + op;
  const Operand& operand = *fewest.front();
  if (operand.kind == ir::Kind::Tensor) return text("it has no {} kernel for {}", name_of(operand.dtype), op);
  return text("its kernel for {} does not take this sequence, optional or map", op);
}

std::string evidence_for_kernels(Version release) {
  const Version read = release_with_tables(release);
  const std::string evidence = text("the kernels that ONNX Runtime {} registers", to_string(read));
  return read == release ? evidence : text("{}; those of {} are not known", evidence, to_string(release));
}

}  // namespace onnxvet::target
