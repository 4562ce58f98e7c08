#include "passes/chain/moves.h"

#include <algorithm>

namespace onnxvet::passes::chain {

ir::Ints compose(const ir::Ints& first, const ir::Ints& second) {
  ir::Ints both;
  for (const int64_t axis : second) both.push_back(first[axis]);
  return both;
}

View plan_transpose(const ir::Ints& perm) {
  return std::is_sorted(perm.begin(), perm.end()) ? View{} : View{"Transpose", perm};
}

const Value* add_move(Patch& patch, const Value* data, const View& move) {
  return move.op == "Transpose" ? patch.add("Transpose", {data}, {{"perm", move.parameter}})
                                : add_view(patch, data, move);
}

}  // namespace onnxvet::passes::chain
