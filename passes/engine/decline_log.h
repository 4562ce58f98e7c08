#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "passes/engine/driver.h"

namespace onnxvet::passes {

// The last word on each patch that was not made.
class DeclineLog {
 public:
  // `root` is where it was offered, or null to keep the entry whatever becomes of that node.
  void record(Declined declined, const Node* root) {
    const auto [entry, is_new] = places_.try_emplace(declined.key, entries_.size());
    if (is_new) entries_.emplace_back();
    entries_[entry->second] = {std::move(declined), root, true};
  }

  void withdraw(const std::string& key) {
    if (places_.empty()) return;
    if (const auto found = places_.find(key); found != places_.end()) entries_[found->second].stands = false;
  }

  // A refusal at a node that another rule then rewrote is of no interest.
  void forget_rewritten() {
    for (Item& item : entries_) {
      item.stands = item.stands && (!item.root || item.root->alive());
      item.root = nullptr;
    }
  }

  std::vector<Declined> take() && {
    forget_rewritten();
    std::vector<Declined> standing;
    for (Item& item : entries_) {
      if (item.stands) standing.push_back(std::move(item.declined));
    }
    return standing;
  }

 private:
  struct Item {
    Declined declined;
    const Node* root = nullptr;
    bool stands = true;
  };
  std::vector<Item> entries_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace onnxvet::passes
