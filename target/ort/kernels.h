#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"
#include "target/ort/releases.h"
#include "target/support.h"

// The kernels that each release of ONNX Runtime registers. scripts/releases/tables.py reads them from the wheels.
namespace onnxvet::target {

// What the runtime looks a kernel up by. A type that is not known fits every kernel.
struct Signature {
  struct Operand {
    ir::DType dtype = ir::DType::Undefined;
    ir::Kind kind = ir::Kind::Tensor;
  };
  std::string op;                                   // with its domain
  int64_t opset;                                    // of that domain
  std::vector<std::optional<Operand>> inputs = {};  // nothing for an omitted one
  std::vector<std::optional<Operand>> outputs = {};

  // With `to` wherever it has `from`.
  Signature retyped(ir::DType from, ir::DType to) const;
};
Signature signature_of(const ir::Model& model, const ir::Node& node);

struct Kernel {
  // The first of `operands` that the node has must be of one of `types`. Both are sets of bits.
  struct TypeRule {
    uint64_t operands;
    uint64_t types;
  };
  std::string_view op;
  Provider provider;
  Span opsets;
  Span releases;
  TypeRule rules[6];     // NOLINT(modernize-avoid-c-arrays): the table then needs no further braces
  uint64_t on_host = 0;  // the operands that a GPU kernel keeps in host memory

  bool reads_on_host(size_t input) const;
  bool writes_on_host(size_t output) const;
};

// Null if there is none. It lives as long as the program.
const Kernel* find_kernel(Provider provider, Version release, const Signature& signature);
// In any release, on either provider. ONNX Runtime has a few operators of its own in ONNX's domain.
bool has_any_kernel(std::string_view op, int64_t opset);
// "it has no kernel for MaxPool in opset 22", "it has no int32 kernel for Clip"
std::string why_no_kernel(Provider provider, Version release, const Signature& signature);
// "the kernels that ONNX Runtime 1.32 registers"
std::string evidence_for_kernels(Version release);

}  // namespace onnxvet::target
