#include "ir/type.h"

#include "support/text.h"

namespace onnxvet::ir {

std::optional<Ints> numbers(const Shape& shape) {
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim& dim : shape) {
    const auto size = dim.number();
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dims;
  dims.reserve(shape.size());
  for (const Dim& dim : shape) dims.push_back(to_string(dim));
  return text("[{}]", join(dims, ","));
}

std::string to_string(const Facts& facts) {
  const std::string_view element = facts.dtype == DType::Undefined ? "?" : name_of(facts.dtype);
  if (facts.kind == Kind::Sequence) return text("seq({})", element);
  if (facts.kind == Kind::Optional) return text("optional({})", element);
  return text("{}{}", element, facts.shape ? to_string(*facts.shape) : "");
}

std::optional<Declaration> declare(const Facts& facts) {
  if (facts.kind != Kind::Tensor || facts.dtype == DType::Undefined) return std::nullopt;
  Declaration declaration{.kind = Kind::Tensor, .dtype = facts.dtype};
  if (!facts.shape) return declaration;
  auto& dims = declaration.shape.emplace();
  for (const Dim& dim : *facts.shape)
    dims.push_back({.size = dim.number(), .name = dim.is_number() ? "" : to_string(dim)});
  return declaration;
}

}  // namespace onnxvet::ir
