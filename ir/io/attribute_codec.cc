#include "ir/io/attribute_codec.h"

#include "ir/io/fields.h"
#include "ir/io/tensor_codec.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

namespace f = field::attribute;
namespace kind = field::attribute_type;

// An AttributeProto has a field for each kind of value, and a tag that the oldest models lack.
struct Alternatives {
  int32_t stated_type = 0;
  int32_t seen_type = 0;
  int64_t integer = 0;
  std::string_view string;
  std::string_view tensor;
  Ints integers;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::string opaque;
};

void append_floats(const wire::Field& item, std::vector<float>& list) {
  const std::string_view bytes = item.fixed_elements(sizeof(float));
  if (bytes.empty()) return;
  const size_t start = list.size();
  list.resize(start + (bytes.size() / sizeof(float)));
  std::memcpy(&list[start], bytes.data(), bytes.size());
}

int32_t type_held_by(uint32_t number) {
  switch (number) {
    case f::kFloat:
      return kind::kFloat;
    case f::kInt:
      return kind::kInt;
    case f::kString:
      return kind::kString;
    case f::kTensor:
      return kind::kTensor;
    case f::kGraph:
      return kind::kGraph;
    case f::kFloats:
      return kind::kFloats;
    case f::kInts:
      return kind::kInts;
    case f::kStrings:
      return kind::kStrings;
    case f::kGraphs:
      return kind::kGraphs;
    default:
      return 0;
  }
}

AttributeValue choose_plain(Alternatives& held, int32_t type) {
  switch (type) {
    case kind::kFloat:
      return held.floats.empty() ? 0.0F : held.floats.back();
    case kind::kInt:
      return held.integer;
    case kind::kString:
      return std::string(held.string);
    case kind::kFloats:
      return std::move(held.floats);
    case kind::kInts:
      return std::move(held.integers);
    case kind::kStrings:
      return std::move(held.strings);
    default:
      return OpaqueAttribute{std::move(held.opaque), type};
  }
}

// Each call writes a value and returns its type.
struct ValueWriter {
  wire::Writer& out;
  const Attribute& attribute;
  const ExternalPlacer& place;

  int32_t operator()(int64_t value) const {
    out.integer(f::kInt, value);
    return kind::kInt;
  }
  int32_t operator()(float value) const {
    out.real(f::kFloat, value);
    return kind::kFloat;
  }
  int32_t operator()(const std::string& value) const {
    out.string(f::kString, value);
    return kind::kString;
  }
  int32_t operator()(const Ints& list) const {
    for (const int64_t value : list) out.integer(f::kInts, value);
    return kind::kInts;
  }
  int32_t operator()(const std::vector<float>& list) const {
    for (const float value : list) out.real(f::kFloats, value);
    return kind::kFloats;
  }
  int32_t operator()(const std::vector<std::string>& list) const {
    for (const std::string& value : list) out.string(f::kStrings, value);
    return kind::kStrings;
  }
  int32_t operator()(const Tensor& value) const {
    out.message(f::kTensor, write_tensor(value, {}, attribute.tensor_extra, place));
    return kind::kTensor;
  }
  int32_t operator()(const AttributeReference& reference) const {
    out.string(f::kReference, reference.name);
    return reference.type;
  }
  int32_t operator()(const OpaqueAttribute& opaque) const {
    out.fields(opaque.encoded);
    return opaque.type;
  }
};

}  // namespace

std::string_view read_sparse_name(std::string_view message, const Bytes& file) {
  std::string_view name;
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    // What is only carried along must not point at other files, so it is read without a way to them.
    if (item.number == field::sparse::kValues) name = read_tensor(item.bytes(), file, {}).name;
    if (item.number == field::sparse::kIndices) read_tensor(item.bytes(), file, {});
  }
  return name;
}

ReadAttribute read_attribute(std::string_view message, const Bytes& file, const ExternalReader& read_external) {
  ReadAttribute read;
  Attribute& attribute = read.attribute;
  Alternatives held;
  std::string_view reference;
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    if (const int32_t type = type_held_by(item.number)) held.seen_type = type;
    if (item.number == f::kTensors) read_tensor(item.bytes(), file, {});
    if (item.number == f::kSparse || item.number == f::kSparses) read_sparse_name(item.bytes(), file);
    switch (item.number) {
      case f::kName:
        attribute.name = item.bytes();
        break;
      case f::kType:
        held.stated_type = static_cast<int32_t>(item.integer());
        break;
      case f::kReference:
        reference = item.bytes();
        break;
      case f::kInt:
        held.integer = item.integer();
        break;
      case f::kString:
        held.string = item.bytes();
        break;
      case f::kTensor:
        held.tensor = item.bytes();
        break;
      case f::kFloat:
      case f::kFloats:
        append_floats(item, held.floats);
        break;
      case f::kInts:
        item.append_integers(held.integers);
        break;
      case f::kStrings:
        held.strings.emplace_back(item.bytes());
        break;
      case f::kGraph:
      case f::kGraphs:
        read.graphs.push_back(item.bytes());
        break;
      case f::kTensors:
      case f::kSparse:
      case f::kSparses:
      case f::kTypeProto:
      case f::kTypeProtos:
        held.opaque += item.encoded;
        break;
      default:
        attribute.extra += item.encoded;
    }
  }
  const int32_t type = held.stated_type != 0 ? held.stated_type : held.seen_type;
  read.is_graph_list = type == kind::kGraphs;
  if (!read.is_graph_list && read.graphs.size() > static_cast<size_t>(type == kind::kGraph)) {
    fail("the attribute '{}' holds a graph that its type does not allow", attribute.name);
  }
  if (!reference.empty()) {
    attribute.value = AttributeReference{std::string(reference), type};
  } else if (type == kind::kTensor) {
    NamedTensor tensor = read_tensor(held.tensor, file, read_external);
    wire::Writer extra;
    extra.string_if_any(field::tensor::kName, tensor.name);
    attribute.tensor_extra = extra.flatten() + tensor.extra;
    attribute.value = std::move(tensor.tensor);
  } else {
    attribute.value = choose_plain(held, type);
  }
  return read;
}

wire::Writer write_attribute(const Attribute& attribute, const ExternalPlacer& place) {
  wire::Writer out;
  out.string(f::kName, attribute.name);
  const int32_t type = std::visit(ValueWriter{out, attribute, place}, attribute.value);
  out.integer(f::kType, type);
  out.fields(attribute.extra);
  return out;
}

}  // namespace onnxvet::ir
