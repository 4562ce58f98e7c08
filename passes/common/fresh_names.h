#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ir/model.h"

namespace onnxvet::passes {

// Value names that a model does not use yet, for transforms, which edit it without patches.
class FreshNames {
 public:
  explicit FreshNames(const ir::Model& model);
  // `stem`, with a number after it if it is taken.
  std::string take(const std::string& stem);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, size_t> last_number_;
};

}  // namespace onnxvet::passes
