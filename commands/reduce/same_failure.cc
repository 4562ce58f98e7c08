#include "commands/reduce/same_failure.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace onnxvet::commands {
namespace {

// The plain words of a backend's message. Names and sizes are quoted, bracketed or have digits in them.
std::string gist(std::string message, const std::string& node) {
  for (size_t at = 0; !node.empty() && (at = message.find(node, at)) != std::string::npos;) {
    const size_t end = at + node.size();
    const bool whole = (at == 0 || std::isalnum(static_cast<unsigned char>(message[at - 1])) == 0) &&
                       std::isalnum(static_cast<unsigned char>(message[end])) == 0;
    if (whole) message.replace(at, node.size(), node.size(), '0');
    at = end;
  }
  std::vector<std::string> words = split(message, ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.empty() || word.find_first_of("0123456789'\"([{") != std::string::npos;
  });
  return join(words, " ");
}

}  // namespace

bool is_same_failure(const Problem& first, const Problem& second) {
  if (first.id() != second.id() || first.place.op != second.place.op || first.severity != second.severity) return false;
  if (first.kind != Problem::Kind::Seen) return true;  // such an id stands for one cause
  const runtime::Failure& a = first.symptoms.front().failure;
  const runtime::Failure& b = second.symptoms.front().failure;
  if (!a.call.empty()) return a.call == b.call && a.status == b.status;
  if (!a.signal.empty()) return a.signal == b.signal;
  return gist(a.message, a.node) == gist(b.message, b.node);
}

}  // namespace onnxvet::commands
