#include "ir/io/tensor_codec.h"

#include <algorithm>
#include <charconv>

#include "ir/io/fields.h"
#include "ir/io/limits.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

constexpr int64_t kExternalLocation = 1;

// A TensorProto holds its elements in any one of these.
struct Contents {
  std::optional<std::string_view> raw;
  std::vector<std::string_view> fixed;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  ExternalData external;
  bool is_external = false;
};

uint64_t parse_size(std::string_view key, std::string_view digits) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size())
    fail("its external {} is '{}', not a size", key, digits);
  return number;
}

void read_external_entry(std::string_view message, ExternalData& external) {
  std::string_view key;
  std::string_view value;
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    if (item.number == field::entry::kKey) key = item.bytes();
    if (item.number == field::entry::kValue) value = item.bytes();
  }
  if (key == "location") external.location = value;
  if (key == "offset") external.offset = parse_size(key, value);
  if (key == "length") external.length = parse_size(key, value);
}

Bytes external_bytes(const ExternalData& external, DType dtype, const Ints& dims, const ExternalReader& read_external) {
  if (!read_external) fail("its data is in the file '{}', which cannot be reached from here", external.location);
  const Bytes file = read_external(external.location);
  const uint64_t available = file.size() - std::min<uint64_t>(external.offset, file.size());
  uint64_t length = external.length.value_or(0);
  if (length == 0) {  // ONNX Runtime takes a length of 0 for none, too
    const auto count = std::min<uint64_t>(static_cast<uint64_t>(element_count(dims).value_or(0)), uint64_t{1} << 56);
    length = bits_of(dtype) == 0 ? available : ((count * static_cast<uint64_t>(bits_of(dtype))) + 7) / 8;
  }
  if (external.offset > file.size() || length > available) {
    fail("it needs {} bytes at offset {} of '{}', which has only {}", length, external.offset, external.location,
         file.size());
  }
  return file.slice(external.offset, length);
}

// Four elements share three bytes, with the first in the lowest bits.
Bytes pack_six_bits(const std::vector<int64_t>& integers) {
  std::string packed(((integers.size() * 6) + 7) / 8, '\0');
  for (size_t bit = 0; bit < integers.size() * 6; ++bit) {
    packed[bit / 8] = static_cast<char>(packed[bit / 8] | (((integers[bit / 6] >> (bit % 6)) & 1) << (bit % 8)));
  }
  return Bytes::from_string(std::move(packed));
}

// Each integer holds the bits of one element, or one byte of elements that have 2 or 4 bits.
Bytes narrow(const std::vector<int64_t>& integers, DType dtype) {
  if (bits_of(dtype) == 6) return pack_six_bits(integers);
  const auto size = static_cast<size_t>(std::clamp(size_of(dtype), 1, 8));
  Buffer buffer(integers.size() * size);
  for (size_t i = 0; i < integers.size(); ++i) std::memcpy(buffer.data() + (i * size), &integers[i], size);
  return std::move(buffer).freeze();
}

Bytes inline_bytes(const Contents& contents, DType dtype, const Bytes& file) {
  const auto share = [&](std::string_view part) {
    return file.slice(static_cast<size_t>(part.data() - file.view().data()), part.size());
  };
  const bool has_typed = !contents.fixed.empty() || !contents.integers.empty();
  if (contents.raw && !(contents.raw->empty() && has_typed)) return share(*contents.raw);
  if (has_typed && bits_of(dtype) == 0) fail("its element type {} is unknown", static_cast<int>(dtype));
  if (contents.fixed.size() == 1) return share(contents.fixed.front());
  if (contents.fixed.empty()) return narrow(contents.integers, dtype);
  std::string joined;
  for (const std::string_view part : contents.fixed) joined += part;
  return Bytes::from_string(std::move(joined));
}

void write_entry(wire::Writer& tensor, std::string_view key, std::string_view value) {
  wire::Writer entry;
  entry.string(field::entry::kKey, key);
  entry.string(field::entry::kValue, value);
  tensor.message(field::tensor::kExternal, entry);
}

}  // namespace

NamedTensor read_tensor(std::string_view message, const Bytes& file, const ExternalReader& read_external) {
  namespace f = field::tensor;
  NamedTensor result;
  Contents contents;
  Ints dims;
  DType dtype = DType::Undefined;
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    switch (item.number) {
      case f::kDim:
        item.append_integers(dims);
        break;
      case f::kType:
        dtype = static_cast<DType>(item.integer());
        break;
      case f::kName:
        result.name = item.bytes();
        break;
      case f::kRaw:
        contents.raw = item.bytes();
        break;
      case f::kFloats:
        contents.fixed.push_back(item.fixed_elements(sizeof(float)));
        break;
      case f::kDoubles:
        contents.fixed.push_back(item.fixed_elements(sizeof(double)));
        break;
      case f::kInt32s:
      case f::kInt64s:
      case f::kUInt64s:
        item.append_integers(contents.integers);
        break;
      case f::kStrings:
        contents.strings.emplace_back(item.bytes());
        break;
      case f::kExternal:
        read_external_entry(item.bytes(), contents.external);
        break;
      case f::kLocation:
        contents.is_external = item.integer() == kExternalLocation;
        break;
      case f::kSegment:
        fail("a tensor is stored in segments, which no runtime reads");
      default:
        result.extra += item.encoded;
    }
  }
  try {
    if (dims.size() > kMaxRank) fail("its rank is {}, over the limit of {}", dims.size(), kMaxRank);
    if (dtype <= DType::Undefined) fail("it has no element type");
    if (dtype == DType::String) {
      result.tensor = Tensor(std::move(dims), std::move(contents.strings));
    } else {
      Bytes bytes = contents.is_external ? external_bytes(contents.external, dtype, dims, read_external)
                                         : inline_bytes(contents, dtype, file);
      result.tensor = Tensor(dtype, std::move(dims), std::move(bytes));
    }
  } catch (const Error& error) {
    fail("the tensor '{}': {}", result.name, error.what());
  }
  return result;
}

wire::Writer write_tensor(const Tensor& tensor, std::string_view name, std::string_view extra,
                          const ExternalPlacer& place) {
  namespace f = field::tensor;
  wire::Writer out;
  for (const int64_t dim : tensor.dims()) out.integer(f::kDim, dim);
  out.integer(f::kType, static_cast<int64_t>(tensor.dtype()));
  out.string_if_any(f::kName, name);
  if (tensor.dtype() == DType::String) {
    for (const std::string& element : tensor.strings()) out.string(f::kStrings, element);
  } else if (const auto external = place ? place(tensor) : std::nullopt) {
    write_entry(out, "location", external->location);
    write_entry(out, "offset", std::to_string(external->offset));
    write_entry(out, "length", std::to_string(tensor.bytes().size()));
    out.integer(f::kLocation, kExternalLocation);
  } else {
    out.bytes(f::kRaw, tensor.bytes());
  }
  out.fields(extra);
  return out;
}

std::pair<std::string, Tensor> decode_tensor(const Bytes& encoded) {
  NamedTensor read = read_tensor(encoded.view(), encoded, {});
  return {std::string(read.name), std::move(read.tensor)};
}

std::string encode_tensor(const Tensor& tensor, std::string_view name) {
  return write_tensor(tensor, name, {}, {}).flatten();
}

}  // namespace onnxvet::ir
