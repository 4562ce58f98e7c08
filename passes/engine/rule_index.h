#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "passes/engine/pattern.h"
#include "passes/engine/rule.h"

namespace onnxvet::passes {

// Which patterns can start at which operator.
class RuleIndex {
 public:
  struct Candidate {
    const Rule* rule;
    Pattern pattern;
  };

  explicit RuleIndex(const Rules& rules) {
    for (const Rule& rule : rules) {
      for (const std::string& source : rule.patterns) candidates_.push_back({&rule, parse_pattern(source)});
    }
  }

  // In the rules' order.
  const std::vector<const Candidate*>& at(const std::string& op) {
    const auto [entry, is_new] = by_operator_.try_emplace(op);
    if (!is_new) return entry->second;
    for (const Candidate& candidate : candidates_) {
      if (candidate.pattern.may_start_at(op)) entry->second.push_back(&candidate);
    }
    return entry->second;
  }

 private:
  std::vector<Candidate> candidates_;
  std::unordered_map<std::string, std::vector<const Candidate*>> by_operator_;
};

}  // namespace onnxvet::passes
