#include "support/spawn.h"

#include <unistd.h>

#include "support/text.h"

namespace onnxvet {

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view whole = *entry;
    if (!variables.contains(std::string(whole.substr(0, whole.find('='))))) entries.emplace_back(whole);
  }
  for (const auto& [name, value] : variables) entries.push_back(text("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> result;
  result.reserve(strings.size() + 1);
  for (std::string& string : strings) result.push_back(string.data());
  result.push_back(nullptr);
  return result;
}

}  // namespace onnxvet
