#pragma once

#include <map>
#include <string>
#include <vector>

#include "passes/engine/driver.h"
#include "runtime/backend.h"

namespace onnxvet::testing {

// One case of tests/passes/cases/, whose README describes the format.
struct RuleCase {
  std::string file;  // without folder and extension
  std::string path;
  int line = 0;
  std::string name;
  std::string source;
  std::multimap<std::string, std::string> directives;

  std::vector<std::string> all(const std::string& key) const;
  std::string last(const std::string& key, const std::string& fallback = {}) const;
  std::vector<std::string> words(const std::string& key) const;

  ir::Model model() const;
  passes::Settings settings() const;
  passes::Rules rules() const;
  // The inputs of each run.
  std::vector<runtime::Feeds> feeds(const ir::Model& model) const;
};

std::string case_folder();
std::vector<RuleCase> read_cases(const std::string& folder);

}  // namespace onnxvet::testing
