#include "ir/io/wire.h"

#include <array>
#include <bit>

#include "support/error.h"

namespace onnxvet::ir::wire {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors and fixed-width fields are used in place");

constexpr size_t kSmallestSplice = 1024;

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (size_t i = 0; i < 10; ++i) {
    if (i == rest.size()) fail("it is truncated: it ends inside a number");
    const auto byte = static_cast<unsigned char>(rest[i]);
    value |= uint64_t{byte & 0x7FU} << (7 * i);
    if (byte < 0x80) {
      rest.remove_prefix(i + 1);
      return value;
    }
  }
  fail("it is damaged: a number has more than 10 bytes");
}

std::string_view take(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) fail("it is truncated: a part of {} bytes has only {}", size, rest.size());
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

[[noreturn]] void fail_type(const Field& field) { fail("it is damaged: field {} has the wrong type", field.number); }

}  // namespace

int64_t Field::integer() const {
  if (type != Type::Varint) fail_type(*this);
  return static_cast<int64_t>(varint);
}

std::string_view Field::bytes() const {
  if (type != Type::Delimited) fail_type(*this);
  return payload;
}

void Field::append_integers(std::vector<int64_t>& list) const {
  if (type != Type::Delimited) {
    list.push_back(integer());
    return;
  }
  for (std::string_view rest = payload; !rest.empty();) list.push_back(static_cast<int64_t>(take_varint(rest)));
}

std::string_view Field::fixed_elements(size_t element_size) const {
  const bool fits = type == Type::Delimited ? payload.size() % element_size == 0 : payload.size() == element_size;
  if (!fits) fail_type(*this);
  return payload;
}

bool Reader::next(Field& field) {
  if (rest_.empty()) return false;
  const std::string_view start = rest_;
  const uint64_t tag = take_varint(rest_);
  if (tag < 8 || tag >> 32 != 0) fail("it is damaged: a field has no valid number");
  field = {.number = static_cast<uint32_t>(tag >> 3), .type = static_cast<Type>(tag & 7)};
  switch (field.type) {
    case Type::Varint:
      field.varint = take_varint(rest_);
      break;
    case Type::Fixed64:
      field.payload = take(rest_, 8);
      break;
    case Type::Fixed32:
      field.payload = take(rest_, 4);
      break;
    case Type::Delimited:
      field.payload = take(rest_, take_varint(rest_));
      break;
    default:
      fail_type(field);
  }
  field.encoded = start.substr(0, start.size() - rest_.size());
  return true;
}

void Writer::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) inline_ += static_cast<char>((value & 0x7F) | 0x80);
  inline_ += static_cast<char>(value);
}

void Writer::integer(uint32_t number, int64_t value) {
  tag(number, Type::Varint);
  varint(static_cast<uint64_t>(value));
}

void Writer::real(uint32_t number, float value) {
  tag(number, Type::Fixed32);
  const auto bytes = std::bit_cast<std::array<char, 4>>(value);
  inline_.append(bytes.data(), bytes.size());
}

void Writer::string(uint32_t number, std::string_view value) {
  tag(number, Type::Delimited);
  varint(value.size());
  inline_ += value;
}

void Writer::string_if_any(uint32_t number, std::string_view value) {
  if (!value.empty()) string(number, value);
}

void Writer::bytes(uint32_t number, const Bytes& value) {
  if (value.size() < kSmallestSplice) {
    string(number, value.view());
    return;
  }
  tag(number, Type::Delimited);
  varint(value.size());
  splices_.push_back({inline_.size(), value});
  spliced_size_ += value.size();
}

void Writer::message(uint32_t number, const Writer& inner) {
  tag(number, Type::Delimited);
  varint(inner.size());
  for (const Splice& splice : inner.splices_) splices_.push_back({inline_.size() + splice.position, splice.bytes});
  inline_ += inner.inline_;
  spliced_size_ += inner.spliced_size_;
}

std::string Writer::flatten() const {
  struct {
    std::string whole;
    void write(std::string_view piece) { whole += piece; }
    void write(const Bytes& piece) { whole += piece.view(); }
  } sink;
  sink.whole.reserve(size());
  write_to(sink);
  return std::move(sink.whole);
}

}  // namespace onnxvet::ir::wire
