#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace onnxvet {
namespace {

// The length of the valid UTF-8 sequence that starts `rest`, or 0.
size_t utf8_length(std::string_view rest) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(rest[i]); };
  const unsigned char lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = 2 + static_cast<size_t>(lead >= 0xE0) + static_cast<size_t>(lead >= 0xF0);
  if (rest.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool outside_unicode = (lead == 0xED && byte(1) > 0x9F) || (lead == 0xF4 && byte(1) > 0x8F);
  return overlong || outside_unicode ? 0 : length;
}

// Unicode's Bidi_Control characters make text show in another order than it has. UTF-8 sorts as code points do.
bool sets_direction(std::string_view character) {
  const std::string_view three = character.substr(0, 3);
  const auto is_within = [&](std::string_view first, std::string_view last) { return first <= three && three <= last; };
  return character.starts_with("\xD8\x9C") || is_within("\xE2\x80\x8E", "\xE2\x80\x8F") ||
         is_within("\xE2\x80\xAA", "\xE2\x80\xAE") || is_within("\xE2\x81\xA6", "\xE2\x81\xA9");
}

bool is_control(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  const bool c1 = lead == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0;
  return lead < 0x20 || lead == 0x7F || c1 || sets_direction(character);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({diagonal + static_cast<size_t>(letter != b[j]), row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string vformat(fmt::string_view pattern, fmt::format_args arguments) { return fmt::vformat(pattern, arguments); }

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string whole;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) whole += separator;
    whole += parts[i];
  }
  return whole;
}

std::vector<std::string> split(std::string_view whole, char separator) {
  std::vector<std::string> parts;
  for (size_t end = whole.find(separator); end != std::string_view::npos; end = whole.find(separator)) {
    parts.emplace_back(whole.substr(0, end));
    whole.remove_prefix(end + 1);
  }
  parts.emplace_back(whole);
  return parts;
}

std::string list_text(std::span<const int64_t> numbers) {
  std::string list = "[";
  for (const int64_t number : numbers) list += (list.size() > 1 ? "," : "") + std::to_string(number);
  return list + "]";
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1000) return text("{} B", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  double amount = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; amount >= 999.95 && unit + 1 < kUnits.size(); ++unit) amount /= 1000;
  return text("{:.1f} {}", amount, kUnits[unit]);
}

std::string printable(std::string_view untrusted) {
  std::string shown;
  while (!untrusted.empty()) {
    const size_t length = utf8_length(untrusted);
    if (length == 0 || is_control(untrusted)) {
      shown += text("\\x{:02x}", static_cast<unsigned char>(untrusted[0]));
      untrusted.remove_prefix(1);
    } else {
      shown += untrusted.substr(0, length);
      untrusted.remove_prefix(length);
    }
  }
  return shown;
}

bool glob_matches(std::string_view glob, std::string_view name) {
  size_t at = 0;
  size_t after_star = std::string_view::npos;
  size_t star_end = 0;
  for (size_t i = 0; i < name.size();) {
    if (at < glob.size() && glob[at] == '*') {
      after_star = ++at;
      star_end = i;
    } else if (at < glob.size() && (glob[at] == '?' || glob[at] == name[i])) {
      ++at;
      ++i;
    } else if (after_star != std::string_view::npos) {
      at = after_star;
      i = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', at) == std::string_view::npos;
}

std::optional<std::string> closest(std::string_view typo, std::span<const std::string> candidates) {
  std::optional<std::string> best;
  size_t best_distance = std::max<size_t>(2, typo.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > typo.size() + best_distance) continue;
    const size_t distance = edit_distance(typo, candidate);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  if (best || typo.size() < 3) return best;
  for (const std::string& candidate : candidates) {
    if (candidate.find(typo) != std::string::npos) return candidate;
  }
  return std::nullopt;
}

}  // namespace onnxvet
