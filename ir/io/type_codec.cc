#include "ir/io/type_codec.h"

#include "ir/io/fields.h"
#include "ir/io/limits.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

DeclaredDim read_dim(std::string_view message) {
  DeclaredDim dim;
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    if (item.number == field::shape::kSize) dim.size = item.integer();
    if (item.number == field::shape::kName) dim.name = item.bytes();
    if (item.number == field::shape::kDenotation) dim.denotation = item.bytes();
  }
  return dim;
}

void read_tensor_type(std::string_view message, Declaration& declaration) {
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    if (item.number == field::type::kElement) declaration.dtype = static_cast<DType>(item.integer());
    if (item.number != field::type::kShape) continue;
    auto& dims = declaration.shape.emplace();
    wire::Field axis;
    for (wire::Reader axes(item.bytes()); axes.next(axis);) {
      if (axis.number == field::shape::kDim) dims.push_back(read_dim(axis.bytes()));
      if (dims.size() > kMaxRank) fail("a declared shape has more than the limit of {} axes", kMaxRank);
    }
  }
}

Kind kind_of(uint32_t type_field) {
  switch (type_field) {
    case field::type::kTensor:
      return Kind::Tensor;
    case field::type::kSequence:
      return Kind::Sequence;
    case field::type::kOptional:
      return Kind::Optional;
    default:
      return Kind::Other;
  }
}

void read_type(std::string_view message, Declaration& declaration, int depth) {
  if (depth > kMaxGraphNesting) fail("a type is nested deeper than the limit of {}", kMaxGraphNesting);
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    if (item.number == field::type::kDenotation) {
      declaration.encoded_type += item.encoded;
      continue;
    }
    declaration.kind = kind_of(item.number);
    if (declaration.kind == Kind::Tensor) read_tensor_type(item.bytes(), declaration);
    if (declaration.kind != Kind::Sequence && declaration.kind != Kind::Optional) continue;
    wire::Field element;
    for (wire::Reader inner(item.bytes()); inner.next(element);) {
      if (element.number != field::type::kElement) continue;
      Declaration member;
      read_type(element.bytes(), member, depth + 1);
      declaration.dtype = member.dtype;
    }
  }
  if (declaration.kind != Kind::Tensor) declaration.encoded_type = message;
}

wire::Writer write_tensor_type(const Declaration& declaration) {
  wire::Writer tensor;
  tensor.integer(field::type::kElement, static_cast<int64_t>(declaration.dtype));
  if (declaration.shape) {
    wire::Writer shape;
    for (const DeclaredDim& dim : *declaration.shape) {
      wire::Writer axis;
      if (dim.size) axis.integer(field::shape::kSize, *dim.size);
      if (!dim.size) axis.string_if_any(field::shape::kName, dim.name);
      axis.string_if_any(field::shape::kDenotation, dim.denotation);
      shape.message(field::shape::kDim, axis);
    }
    tensor.message(field::type::kShape, shape);
  }
  wire::Writer type;
  type.message(field::type::kTensor, tensor);
  return type;
}

wire::Writer write_type(const Declaration& declaration) {
  wire::Writer type;
  if (declaration.kind == Kind::Tensor) {
    type = write_tensor_type(declaration);
  } else if (declaration.encoded_type.empty() && declaration.dtype != DType::Undefined) {
    wire::Writer container;
    container.message(field::type::kElement, write_tensor_type(declaration));
    type.message(declaration.kind == Kind::Optional ? field::type::kOptional : field::type::kSequence, container);
  }
  type.fields(declaration.encoded_type);
  return type;
}

}  // namespace

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info;
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    switch (item.number) {
      case field::value_info::kName:
        info.name = item.bytes();
        break;
      case field::value_info::kType:
        read_type(item.bytes(), info.declaration, 0);
        break;
      default:
        info.declaration.extra += item.encoded;
    }
  }
  return info;
}

wire::Writer write_value_info(std::string_view name, const std::optional<Declaration>& declaration) {
  wire::Writer out;
  out.string(field::value_info::kName, name);
  if (!declaration) return out;
  if (const wire::Writer type = write_type(*declaration); type.size() > 0) out.message(field::value_info::kType, type);
  out.fields(declaration->extra);
  return out;
}

}  // namespace onnxvet::ir
