#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

// Protobuf's wire format. The protobuf library copies every weight and stops at 2 GB; this does neither.
namespace onnxvet::ir::wire {

enum class Type : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

// The accessors throw Error if the field has another wire type.
struct Field {
  uint32_t number = 0;
  Type type = Type::Varint;
  uint64_t varint = 0;
  std::string_view payload;  // of any other type
  std::string_view encoded;  // with its tag

  int64_t integer() const;
  std::string_view bytes() const;
  // A repeated field comes packed, or one element at a time.
  void append_integers(std::vector<int64_t>& list) const;
  std::string_view fixed_elements(size_t element_size) const;
};

class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}
  // False at the end. Throws Error on damaged data.
  bool next(Field& field);

 private:
  std::string_view rest_;
};

// A message under construction. Large payloads are referred to, not copied.
class Writer {
 public:
  void integer(uint32_t number, int64_t value);
  void real(uint32_t number, float value);
  void string(uint32_t number, std::string_view value);
  void string_if_any(uint32_t number, std::string_view value);
  void bytes(uint32_t number, const Bytes& value);
  void message(uint32_t number, const Writer& inner);
  void fields(std::string_view encoded) { inline_ += encoded; }

  uint64_t size() const { return inline_.size() + spliced_size_; }
  std::string flatten() const;
  // `sink.write` takes each piece in turn, as a string_view or as Bytes.
  template <class Sink>
  void write_to(Sink& sink) const {
    size_t done = 0;
    for (const Splice& splice : splices_) {
      sink.write(std::string_view(inline_).substr(done, splice.position - done));
      sink.write(splice.bytes);
      done = splice.position;
    }
    sink.write(std::string_view(inline_).substr(done));
  }

 private:
  struct Splice {
    size_t position;  // in `inline_`
    Bytes bytes;
  };
  void varint(uint64_t value);
  void tag(uint32_t number, Type type) { varint((uint64_t{number} << 3) | static_cast<uint64_t>(type)); }

  std::string inline_;
  std::vector<Splice> splices_;
  uint64_t spliced_size_ = 0;
};

}  // namespace onnxvet::ir::wire
