#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxvet {

std::string vformat(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format without the compile time of <fmt/format.h>. Named `text` so that it never meets std::format.
template <class... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return onnxvet::vformat(pattern.str, fmt::make_format_args(arguments...));
}

std::string join(std::span<const std::string> parts, std::string_view separator);
std::vector<std::string> split(std::string_view whole, char separator);
// "[1,3,8,8]"
std::string list_text(std::span<const int64_t> numbers);
// "97.5 MB"
std::string size_text(uint64_t bytes);
// Control characters and invalid UTF-8 become \xNN, so that model text cannot steer a terminal.
std::string printable(std::string_view untrusted);
// `*` matches any run of characters and `?` any one.
bool glob_matches(std::string_view glob, std::string_view name);
// The candidate that `typo` most likely meant, if any is close.
std::optional<std::string> closest(std::string_view typo, std::span<const std::string> candidates);

}  // namespace onnxvet
