#include "target/stack.h"

#include <charconv>
#include <optional>

#include "support/error.h"

namespace onnxvet::target {
namespace {

std::optional<int> parse_number(const std::string& digits) {
  int number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  if (error != std::errc() || stop != end || number < 0 || number > 999) return std::nullopt;
  return number;
}

Version parse_version(const std::string& given, std::string_view product, Version example) {
  std::vector<int> numbers;
  for (const std::string& part : split(given, '.')) {
    const std::optional<int> number = parse_number(part);
    if (!number) fail("'{}' is no {} version: write it like {}", printable(given), product, to_string(example));
    numbers.push_back(*number);
  }
  return {numbers.empty() ? 0 : numbers[0], numbers.size() < 2 ? 0 : numbers[1]};
}

}  // namespace

std::string to_string(Version version) { return text("{}.{}", version.major_number, version.minor_number); }

std::string to_string(Versions versions) {
  const bool open_start = versions.first == Version{};
  if (versions.last == Versions::kOpenEnd) return open_start ? "" : "from " + to_string(versions.first);
  if (open_start) return "up to " + to_string(versions.last);
  if (versions.first == versions.last) return to_string(versions.first);
  return to_string(versions.first) + " to " + to_string(versions.last);
}

Stack stack_for(const Deployment& deployment, Stack usual) {
  if (!deployment.ort_version.empty()) usual.ort = parse_version(deployment.ort_version, "ONNX Runtime", usual.ort);
  if (!deployment.cudnn_version.empty()) usual.cudnn = parse_version(deployment.cudnn_version, "cuDNN", usual.cudnn);
  return usual;
}

}  // namespace onnxvet::target
