#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace onnxvet::passes {

// A counter for each string, known by its 64-bit hash. One flat array, because on large graphs the cache misses
// of std::unordered_map outgrow the rules' own work.
class Tally {
 public:
  // 0 at first. The reference holds until the next call.
  uint64_t& operator[](std::string_view word) {
    if (2 * used_ >= slots_.size()) grow();
    const uint64_t hash = std::hash<std::string_view>()(word) | 1;
    Slot& slot = find(hash);
    if (slot.hash == 0) ++used_;
    slot.hash = hash;
    return slot.count;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    uint64_t count = 0;
  };

  Slot& find(uint64_t hash) {
    const size_t mask = slots_.size() - 1;
    size_t place = (hash >> 1) & mask;
    while (slots_[place].hash != 0 && slots_[place].hash != hash) place = (place + 1) & mask;
    return slots_[place];
  }

  void grow() {
    std::vector<Slot> old(slots_.empty() ? 256 : 2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.hash != 0) find(slot.hash) = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace onnxvet::passes
