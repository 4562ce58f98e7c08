#include "commands/settings/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "support/error.h"

namespace onnxvet::settings {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::string_view trim(std::string_view value, std::string_view characters = " \t") {
  value.remove_prefix(std::min(value.find_first_not_of(characters), value.size()));
  return value.substr(0, value.find_last_not_of(characters) + 1);
}

template <class T>
std::optional<T> number(std::string_view value) {
  value = trim(value);
  T result{};
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), result);
  if (error != std::errc() || end != value.data() + value.size()) return std::nullopt;
  return result;
}

std::optional<double> finite_number(std::string_view value) {
  const auto result = number<double>(value);
  return result && std::isfinite(*result) ? result : std::nullopt;
}

// trtexec quotes a name that holds a colon.
std::string unquoted(std::string_view name) {
  const bool quoted = name.size() > 1 && name.front() == name.back() && (name[0] == '\'' || name[0] == '"');
  return parse_name(quoted ? name.substr(1, name.size() - 2) : name);
}

std::optional<std::vector<int64_t>> dimensions(std::string_view list, char separator) {
  std::vector<int64_t> result;
  for (const std::string& part : split(list, separator)) {
    const auto size = number<int64_t>(part);
    if (!size || *size < -1) return std::nullopt;
    result.push_back(*size);
  }
  return result;
}

std::optional<std::vector<int64_t>> whole_shape(std::string_view shape) {
  shape = trim(shape);
  if (shape.empty()) return std::nullopt;
  if ((shape.front() == '[' && shape.back() == ']') || (shape.front() == '(' && shape.back() == ')')) {
    shape = trim(shape.substr(1, shape.size() - 2), " ,");
  }
  if (shape.empty() || shape == "scalar") return std::vector<int64_t>{};
  return dimensions(shape, shape.find('x') == kNone ? ',' : 'x');
}

// Takes the shape that `rest` starts with. It ends with the text, or at the last separator before the next name.
std::optional<std::vector<int64_t>> take_shape(std::string_view& rest) {
  const size_t colon = rest.find(':');
  const size_t end = colon == kNone ? rest.size() : rest.find_last_of(", ;", colon);
  if (end == kNone) return std::nullopt;
  auto shape = whole_shape(trim(rest.substr(0, end), ", ;"));
  if (shape) rest = trim(rest.substr(end), ", ;");
  return shape;
}

// A name may hold colons, as `input:0` does: it ends at the first colon that a shape follows.
std::optional<NamedShape> take_named_shape(std::string_view& rest) {
  const size_t quote_end = rest.starts_with('\'') ? rest.find("':") : kNone;
  for (size_t colon = rest.find(':', quote_end == kNone ? 0 : quote_end); colon != kNone;
       colon = rest.find(':', colon + 1)) {
    std::string_view tail = rest.substr(colon + 1);
    if (auto shape = take_shape(tail)) {
      NamedShape result{unquoted(rest.substr(0, colon)), std::move(*shape)};
      rest = tail;
      return result;
    }
  }
  return std::nullopt;
}

std::pair<std::string, std::string_view> split_name(std::string_view value) {
  const size_t colon = value.rfind(':');
  if (colon == kNone) return {"", value};
  return {unquoted(value.substr(0, colon)), value.substr(colon + 1)};
}

}  // namespace

std::vector<NamedShape> parse_shapes(std::string_view value) {
  if (auto bare = whole_shape(value)) return {{"", std::move(*bare)}};
  std::vector<NamedShape> shapes;
  std::string_view rest = trim(value);
  do {
    auto shape = take_named_shape(rest);
    if (!shape) fail("'{}' is not a shape; write NAME:1,3,224,224", value);
    shapes.push_back(std::move(*shape));
  } while (!rest.empty());
  return shapes;
}

std::pair<std::string, Range> parse_range(std::string_view value) {
  const auto [name, bounds] = split_name(value);
  const std::vector<std::string> parts = split(trim(bounds, " []()"), ',');
  const auto low = parts.size() == 2 ? finite_number(parts[0]) : std::nullopt;
  const auto high = parts.size() == 2 ? finite_number(parts[1]) : std::nullopt;
  if (!low || !high) fail("'{}' is not a range; write NAME:LOW,HIGH", value);
  if (*low > *high) fail("the range '{}' ends below its start", value);
  return {name, {*low, *high}};
}

std::pair<std::string, DimRange> parse_dim(std::string_view value) {
  // A config's table and Python's mapping come as `'seq':[1,128,2048]`.
  const size_t end = value.starts_with('\'') ? value.rfind('\'') + 1 : std::min(value.rfind('='), value.size());
  const std::string_view list = trim(value.substr(std::min(end + 1, value.size())), " []()");
  const auto sizes = dimensions(list, list.find(',') == kNone ? ':' : ',');
  const std::string name = unquoted(trim(value.substr(0, end)));
  if (name.empty() || !sizes || (sizes->size() != 1 && sizes->size() != 3) || sizes->front() < 0)
    fail("'{}' is not the size of an axis; write NAME=4 or NAME=LEAST:USUAL:LARGEST", value);
  if (!std::ranges::is_sorted(*sizes)) fail("the sizes in '{}' must not fall", value);
  return {name, {sizes->front(), (*sizes)[sizes->size() / 2], sizes->back()}};
}

std::pair<std::string, double> parse_named_tolerance(std::string_view value) {
  const auto [name, tolerance] = split_name(value);
  if (name.empty()) fail("'{}' names no output; write NAME:1e-3", value);
  return {name, parse_tolerance(tolerance)};
}

std::string parse_name(std::string_view value) {
  std::string name;
  while (!value.empty()) {
    uint8_t byte = 0;
    const bool is_escape = value.size() >= 4 && value.starts_with("\\x") &&
                           std::from_chars(value.data() + 2, value.data() + 4, byte, 16).ptr == value.data() + 4 &&
                           (byte < ' ' || byte > '~');
    name += is_escape ? static_cast<char>(byte) : value[0];
    value.remove_prefix(is_escape ? 4 : 1);
  }
  return name;
}

std::vector<std::string> parse_globs(std::string_view list) {
  std::vector<std::string> globs;
  if (list.empty()) return globs;
  for (const std::string& glob : split(list, ',')) globs.emplace_back(trim(glob));
  return globs;
}

double parse_tolerance(std::string_view value) {
  const auto tolerance = finite_number(value);
  if (!tolerance || *tolerance < 0) fail("'{}' is not a tolerance; write a number such as 1e-3", value);
  return *tolerance;
}

double parse_error_budget(std::string_view value) {
  const auto budget = finite_number(value);
  if (!budget || *budget <= 0 || *budget >= 1)
    fail("'{}' is not a relative error between 0 and 1; for one percent, write 0.01", value);
  return *budget;
}

double parse_seconds(std::string_view value) {
  constexpr double kYear = 365.0 * 24 * 3600;
  const auto seconds = finite_number(value);
  if (!seconds || *seconds <= 0) fail("'{}' is not a positive number of seconds", value);
  return std::min(*seconds, kYear);
}

uint64_t parse_count(std::string_view value) {
  const auto count = number<int64_t>(value);
  if (!count || *count < 0) fail("'{}' is not a whole number from 0 to 2^63-1", value);
  return static_cast<uint64_t>(*count);
}

uint64_t parse_size(std::string_view value) {
  const size_t unit_start = std::min(value.find_first_not_of("0123456789. "), value.size());
  const std::string_view unit = value.substr(unit_start);
  const size_t letter = unit.empty() ? 0 : std::string_view("BbKkMmGg").find(unit[0]);
  const std::string_view ending = unit.substr(unit.empty() ? 0 : 1);
  const auto amount = finite_number(value.substr(0, unit_start));
  if (!amount || letter == kNone || !(ending.empty() || ending == "B" || ending == "b" || ending == "iB")) {
    fail("'{}' is not a size; write 4096, 64KB or 1.5MB", value);
  }
  const size_t power = letter / 2;
  return static_cast<uint64_t>(std::min(*amount * std::pow(1024.0, power), 1e18));
}

std::string parse_version(std::string_view value) {
  const auto parts = dimensions(value, '.');
  if (value.empty() || !parts || parts->size() > 4 || value.find_first_of("- ") != kNone) {
    fail("'{}' is not a version; write one such as 1.18 or 8.9.2", value);
  }
  return std::string(value);
}

bool parse_switch(std::string_view value) {
  return parse_choice(value, std::vector<std::string>{"false", "true"}) == 1;
}

uint8_t parse_choice(std::string_view value, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), value);
  if (found != choices.end()) return static_cast<uint8_t>(found - choices.begin());
  fail("'{}' is not one of {}", value, join(choices, ", "));
}

}  // namespace onnxvet::settings
