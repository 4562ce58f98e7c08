// A vision transformer cuts its image into patches with a Conv whose windows do not overlap. cuDNN has no good kernel
// for so few channels: on an H100 it takes a tenth of ViT-base's time.
#include "ir/ops/axes.h"
#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"
#include "passes/fuse_ort/common.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

using ir::Ints;

constexpr int64_t kMostChannels = 4;

// Then the Transpose behind the product cancels.
bool is_transposed_next(const Value& result) {
  const Node* reader = result.sole_user();
  if (reader && ir::has_trait(*reader, ir::Trait::View)) reader = reader->output()->sole_user();
  return reader && reader->is("Transpose");
}

Rewrite write_as_product(const Match& m) {
  const Node& conv = m.root();
  const Value* x = m.value("x");
  const Ints& dims = m.tensor("w").dims();
  if (!m.target().on_gpu) return decline("only the GPU gains from it");
  if (auto why = why_no_kernel(m)) return decline(*why);
  if (x->rank() != 4 || dims.size() != 4 || m.tensor("w").count() == 0)
    return decline("it is no convolution of images");
  const Ints patch_size = {dims[2], dims[3]};
  const ir::Window window = ir::read_window(conv, 2);
  const int64_t height = ir::fixed_size(*x, 2).value_or(0);
  const int64_t width = ir::fixed_size(*x, 3).value_or(0);
  if (window.strides != patch_size || window.dilations != Ints{1, 1} || window.pads != Ints(4, 0) ||
      conv.int_or("group", 1) != 1 || height * width == 0 || height % dims[2] != 0 || width % dims[3] != 0) {
    return decline("its windows do not tile an image of fixed size");
  }
  if (dims[1] > kMostChannels || !is_transposed_next(*conv.output())) return decline("the Conv is as fast");
  if (too_costly_to_copy(*m.value("w"), m.context())) return decline(kSharedWeight);
  const int64_t rows = height / dims[2];
  const int64_t columns = width / dims[3];
  const int64_t features = dims[1] * dims[2] * dims[3];
  Patch patch = m.patch();
  const Value* cut = patch.add("Reshape", {x, patch.ints({0, dims[1], rows, dims[2], columns, dims[3]})});
  const Value* sorted = patch.add("Transpose", {cut}, {{"perm", Ints{0, 2, 4, 1, 3, 5}}});
  const Value* patches = patch.add("Reshape", {sorted, patch.ints({0, rows, columns, features})});
  const Value* weight = patch.constant(transpose(m.tensor("w").reshaped({dims[0], features}), {1, 0}));
  const Value* result = patch.add("MatMul", {patches, weight});
  if (conv.input(ir::Conv::kBias)) result = patch.add("Add", {result, conv.input(ir::Conv::kBias)});
  return patch.replace(conv.output(), patch.add("Transpose", {result}, {{"perm", ir::kToChannelsFirst}}));
}

}  // namespace

void add_patch_rules(Rules& rules) {
  add_rule(rules, "fuse-ort/patch-product",
           "Write the Conv that cuts an image into patches as a Transpose and a MatMul", {"Conv(x, #w, ...)"},
           write_as_product);
}

}  // namespace onnxvet::passes::fuse_ort
