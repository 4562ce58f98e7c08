#include "commands/reduce/symptom.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace onnxvet::commands {
namespace {

// The plain words of a message. Names and sizes are quoted, bracketed or have digits in them.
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

bool is_same_failure(const Finding& first, const Finding& second) {
  if (first.id != second.id || first.op != second.op || first.severity != second.severity) return false;
  if (first.fault && second.fault && !first.fault->call.empty()) {
    return first.fault->call == second.fault->call && first.fault->status == second.fault->status;
  }
  // Any other id stands for one cause.
  return !first.id.ends_with("-failure") || gist(first.cause, first.node) == gist(second.cause, second.node);
}

const ir::Node* find_suspect(const ir::Model& model, const Finding& finding) {
  const ir::Node* suspect = nullptr;
  size_t longest = 0;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (const std::string& name : {node.label(), node.name}) {
      // A finding may put a path in front.
      if (name.size() <= longest || node.op != finding.op || !finding.node.ends_with(name)) continue;
      suspect = &node;
      longest = name.size();
    }
  });
  return suspect;
}

}  // namespace onnxvet::commands
