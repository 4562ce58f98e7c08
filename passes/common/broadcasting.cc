#include "passes/common/broadcasting.h"

#include <algorithm>

namespace onnxvet::passes {

bool same_shape(const ir::Value& a, const ir::Value& b) { return a.shape() && b.shape() && *a.shape() == *b.shape(); }

bool broadcasts_into(const ir::Value& operand, const ir::Value& data) {
  if (operand.rank() == 0) return true;
  if (!operand.shape() || !data.shape() || operand.rank() > data.rank()) return false;
  return std::equal(operand.shape()->rbegin(), operand.shape()->rend(), data.shape()->rbegin(),
                    [](const ir::Dim& size, const ir::Dim& target) { return size == 1 || size == target; });
}

}  // namespace onnxvet::passes
