#include "runtime/ort/messages.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/gpu_failure.h"

namespace onnxvet::runtime::ort {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kLongestMessage = 400;

bool has(std::string_view whole, std::string_view part) { return whole.find(part) != kNone; }

// What lies between the last `open` and the next `close`, or the end. The last, since nested graphs nest messages.
std::string between(std::string_view whole, std::string_view open, std::string_view close) {
  const size_t at = whole.rfind(open);
  if (at == kNone) return {};
  whole.remove_prefix(at + open.size());
  return std::string(close.empty() ? whole : whole.substr(0, whole.find(close)));
}

// Past "/src/file.cc:12 void Class::method(int) const [with T = float] ", where the message has that.
std::string_view skip_source_location(std::string_view message) {
  // A library's failure comes wrapped in two such locations.
  for (const std::string_view start : {"CUDA failure ", "CUBLAS failure ", "CUDNN failure ", "CUDNN_FE failure "}) {
    if (has(message, start)) return message.substr(message.find(start));
  }
  size_t at = std::min(message.find(".cc:"), message.find(".h:"));
  if (at == kNone || has(message.substr(0, at), "file=")) return message;
  const size_t name = message.find(' ', at);
  const size_t arguments = message.find('(', at);
  if (name == kNone) return message;
  if (arguments == kNone || !has(message.substr(name, arguments - name), "::")) {
    return message.substr(std::min(message.find(' ', name + 1), message.size()));
  }
  at = message.find(") ", arguments);
  if (at == kNone) return message;
  message.remove_prefix(at + 2);
  if (message.starts_with("const ")) message.remove_prefix(6);
  if (message.starts_with("[with ") && has(message, "] ")) message.remove_prefix(message.find("] ") + 2);
  return message;
}

std::string one_line(std::string_view message) {
  std::string line;
  for (const char c : message.substr(0, std::min(message.find(" ; GPU="), kLongestMessage))) {
    const bool space = c == ' ' || c == '\n' || c == '\t';
    if (!space || (!line.empty() && line.back() != ' ')) line += space ? ' ' : c;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

std::string library_status(std::string_view message) {
  for (const std::string_view prefix : {"CUDNN_STATUS_", "CUBLAS_STATUS_", "cudaError"}) {
    const size_t at = message.find(prefix);
    if (at != kNone) return std::string(message.substr(at, message.find_first_of(" ;:,\n", at) - at));
  }
  return {};
}

Failure::Kind refine(Failure::Kind kind, std::string_view message) {
  if (kind == Failure::Kind::Unavailable) return kind;
  for (const char* sign : {"Failed to allocate memory", "bad_alloc", "out of memory", "ALLOC_FAILED",
                           "ALLOCATION_FAILED", "resource allocation failed"}) {
    if (has(message, sign)) return Failure::Kind::OutOfMemory;
  }
  for (const char* sign : {"is not a registered function/op", "official support for domain", "named symbol not found",
                           "no kernel image is available"}) {
    if (has(message, sign)) return Failure::Kind::Unsupported;
  }
  return kind;
}

}  // namespace

Failure parse_failure(Failure::Kind kind, std::string_view message) {
  const std::string detail = has(message, "Status Message: ") ? between(message, "Status Message: ", "") : "";
  Failure failure{refine(kind, message), one_line(skip_source_location(detail.empty() ? message : detail))};
  failure.op = between(message, "returned while running ", " node.");
  failure.node = between(message, " node. Name:'", "' Status Message");
  if (failure.op.empty() && has(message, ") Op (")) {
    failure.op = between(message, ") Op (", ")");
    failure.node = between(message, "Node (", ") Op (");
  }
  if (failure.op.empty() && has(message, "In Node, (\"")) {
    failure.node = between(message, "In Node, (\"", "\", ");
    failure.op = between(message, "In Node, (\"" + failure.node + "\", ", ",");
  }
  failure.call = between(message, "expr=", "(");
  failure.status = library_status(message);
  failure.newest_ir_version = std::strtoll(between(message, "max supported IR version: ", "").c_str(), nullptr, 10);
  return with_gpu_signs(failure, failure.status + failure.message);
}

}  // namespace onnxvet::runtime::ort
