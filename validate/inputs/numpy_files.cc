#include "validate/inputs/numpy_files.h"

#include <miniz.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "support/error.h"

namespace onnxvet::validate {
namespace {

using ir::DType;
constexpr size_t kNone = std::string_view::npos;

Bytes part(const Bytes& whole, size_t offset, size_t size) {
  if (offset > whole.size() || size > whole.size() - offset) fail("the file is cut short");
  return whole.slice(offset, size);
}

// Little-endian.
size_t number_at(const Bytes& whole, size_t offset, size_t width) {
  size_t value = 0;
  std::memcpy(&value, part(whole, offset, width).data(), width);
  return value;
}

// From a header such as "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }".
std::string field(std::string_view header, std::string_view key, char open, char close) {
  const size_t at = header.find(key);
  const size_t begin = at == kNone ? kNone : header.find(open, at + key.size());
  const size_t end = begin == kNone ? kNone : header.find(close, begin + 1);
  if (end == kNone) fail("its header has no {}", key);
  return std::string(header.substr(begin + 1, end - begin - 1));
}

// `code` starts with the byte order.
DType dtype_of(const std::string& code) {
  constexpr std::array<std::pair<std::string_view, DType>, 12> kCodes{{
      {"f2", DType::Float16},
      {"f4", DType::Float32},
      {"f8", DType::Float64},
      {"b1", DType::Bool},
      {"i1", DType::Int8},
      {"i2", DType::Int16},
      {"i4", DType::Int32},
      {"i8", DType::Int64},
      {"u1", DType::UInt8},
      {"u2", DType::UInt16},
      {"u4", DType::UInt32},
      {"u8", DType::UInt64},
  }};
  for (const auto& [known, dtype] : kCodes) {
    if (code.size() == known.size() + 1 && code.ends_with(known)) return dtype;
  }
  if (code == "|O") fail("an array of objects is pickled; save strings as `array.astype(str)`");
  fail("arrays of type '{}' are not supported", code);
}

// Row-major. Each element has `width` bytes, and each word of `word` bytes in it is reversed.
Bytes rearranged(const Bytes& stored, const ir::Ints& dims, size_t width, bool column_major, size_t word) {
  if (!column_major && word == 1) return stored;
  Buffer buffer(stored.size());
  for (size_t i = 0; i * width < stored.size(); ++i) {
    size_t place = column_major ? 0 : i;
    for (size_t axis = 0, rest = i; column_major && axis < dims.size(); ++axis) {
      const auto size = static_cast<size_t>(dims[axis]);
      place = (place * size) + (rest % size);
      rest /= size;
    }
    std::memcpy(buffer.data() + (place * width), stored.data() + (i * width), width);
  }
  for (size_t at = 0; at < stored.size(); at += word) std::reverse(buffer.data() + at, buffer.data() + at + word);
  return std::move(buffer).freeze();
}

std::string utf8_of(std::string_view utf32) {
  std::u32string letters(utf32.size() / sizeof(char32_t), 0);
  std::memcpy(letters.data(), utf32.data(), utf32.size());
  try {
    return std::filesystem::path(letters).string();
  } catch (const std::filesystem::filesystem_error&) {
    fail("a string in it is not Unicode");
  }
}

// "<U12" holds 12 letters of UTF-32 for each string and "|S12" 12 bytes, filled up with zeros.
ir::Tensor decode_strings(const Bytes& stored, const ir::Ints& dims, const std::string& code, bool column_major) {
  const size_t letter = code[1] == 'U' ? sizeof(char32_t) : 1;
  const size_t width = letter * std::strtoul(code.c_str() + 2, nullptr, 10);
  if (width == 0 || stored.size() % width != 0 || ir::element_count(dims) != stored.size() / width)
    fail("its size does not fit its shape {}", list_text(dims));
  const Bytes ordered = rearranged(stored, dims, width, column_major, code[0] == '>' ? letter : 1);
  std::vector<std::string> strings;
  for (size_t at = 0; at < ordered.size(); at += width) {
    const std::string_view padded = ordered.view().substr(at, width);
    std::string& string = strings.emplace_back(letter == 1 ? std::string(padded) : utf8_of(padded));
    string.erase(string.find_last_not_of('\0') + 1);
  }
  return {dims, std::move(strings)};
}

ir::Tensor decode_npy(const Bytes& file) {
  if (!file.view().starts_with("\x93NUMPY")) fail("it is not in NumPy's format");
  const size_t length_width = number_at(file, 6, 1) == 1 ? 2 : 4;
  const Bytes header = part(file, 8 + length_width, number_at(file, 8, length_width));
  ir::Ints dims;
  for (const std::string& size : split(field(header.view(), "'shape'", '(', ')'), ',')) {
    if (size.find_first_not_of(' ') != kNone) dims.push_back(std::strtoll(size.c_str(), nullptr, 10));
  }
  const std::string code = field(header.view(), "'descr'", '\'', '\'');
  if (header.view().find("'descr': [") != kNone) fail("structured arrays are not supported");
  const size_t start = 8 + length_width + header.size();
  const Bytes content = part(file, start, file.size() - start);
  const bool fortran = field(header.view(), "'fortran_order'", ':', ',').ends_with("True");
  if (code.size() > 2 && (code[1] == 'U' || code[1] == 'S')) return decode_strings(content, dims, code, fortran);
  const ir::Tensor stored(dtype_of(code), dims, content);
  const auto width = static_cast<size_t>(ir::size_of(stored.dtype()));
  return {stored.dtype(), dims, rearranged(content, dims, width, fortran, code[0] == '>' ? width : 1)};
}

std::string last_error(mz_zip_archive& zip) { return mz_zip_get_error_string(mz_zip_get_last_error(&zip)); }

std::string member_name(mz_zip_archive& zip, mz_uint index) {
  std::vector<char> name(mz_zip_reader_get_filename(&zip, index, nullptr, 0) + 1);
  mz_zip_reader_get_filename(&zip, index, name.data(), static_cast<mz_uint>(name.size()));
  return name.data();
}

// The library holds the content to its CRC.
Bytes member_content(mz_zip_archive& zip, mz_uint index, const std::string& name) {
  constexpr uint64_t kBestRatio = 1032;  // of the deflate format
  mz_zip_archive_file_stat member{};
  if (!mz_zip_reader_file_stat(&zip, index, &member)) fail("'{}' is damaged: {}", name, last_error(zip));
  if (!member.m_is_supported) fail("'{}' is encrypted, or compressed in a way that NumPy does not use", name);
  if (member.m_uncomp_size / kBestRatio > zip.m_archive_size) fail("'{}' is damaged: its size cannot be true", name);
  Buffer content(member.m_uncomp_size);
  if (!mz_zip_reader_extract_to_mem(&zip, index, content.data(), content.size(), 0))
    fail("'{}' is damaged: {}", name, last_error(zip));
  return std::move(content).freeze();
}

std::map<std::string, ir::Tensor> decode_npz(const Bytes& file) {
  mz_zip_archive zip{};
  if (!mz_zip_reader_init_mem(&zip, file.data(), file.size(), 0))
    fail("it is not a zip archive, or not a whole one: {}", last_error(zip));
  const std::unique_ptr<mz_zip_archive, decltype(&mz_zip_reader_end)> closer(&zip, mz_zip_reader_end);
  std::map<std::string, ir::Tensor> arrays;
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index) {
    std::string name = member_name(zip, index);
    // An archive that was packed again by hand has entries for folders, and on a Mac for their attributes.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    const Bytes content = member_content(zip, index, name);
    try {
      arrays.emplace(name.substr(0, name.size() - (name.ends_with(".npy") ? 4 : 0)), decode_npy(content));
    } catch (const Error& error) {
      fail("its member '{}': {}", name, error.what());
    }
  }
  if (arrays.empty()) fail("it holds no array");
  return arrays;
}

template <class Result>
Result read(const std::string& path, Result (*decode)(const Bytes&)) {
  const Bytes file = Bytes::map_file(path);
  try {
    return decode(file);
  } catch (const Error& error) {
    fail("cannot read the test data {}: {}", path, error.what());
  }
}

}  // namespace

ir::Tensor read_npy(const std::string& path) { return read(path, decode_npy); }

std::map<std::string, ir::Tensor> read_npz(const std::string& path) { return read(path, decode_npz); }

}  // namespace onnxvet::validate
