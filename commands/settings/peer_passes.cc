#include "commands/settings/peer_passes.h"

#include <utility>
#include <vector>

#include "support/error.h"

namespace onnxvet::settings {
namespace {

constexpr std::pair<const char*, const char*> kPasses[] = {
    // Groups. As in onnxsim, skipping `all` still folds constants and clears up after that.
    {"all", "chain/*,recognize/*,fuse-*,merge/*"},
    {"constant_folding", "fold/constants,shape/*"},
    {"shape_inference", "shape/*"},
    // onnxslim
    {"graph_fusion", "recognize/*,fuse-*,merge/*"},
    {"dead_node_elimination", "clean/dead-node"},
    {"subexpression_elimination", "clean/common-subexpression"},
    {"weight_tying", "clean/equal-initializers"},
    {"EliminationConcat", "clean/concat,chain/concats"},
    {"EliminationReshape", "clean/reshape,chain/reshapes"},
    {"EliminationReshapeAs", "shape/reshape-target"},
    {"EliminationSlice", "clean/slice,chain/slices"},
    {"EliminationTranspose", "clean/transpose,chain/transposes"},
    {"EliminationTransposeAsReshape", "chain/unit-transpose"},
    {"EliminationTransposeViewTranspose", "chain/layout"},
    {"EliminationUnsqueeze", "chain/reshapes"},
    {"FusionConcatReshape", "shape/reshape-target"},
    {"FusionConvAdd", "fuse-conv/add"},
    {"FusionConvBN", "fuse-conv/batch-norm"},
    {"FusionConvMul", "fuse-conv/mul"},
    {"FusionConvTransposeAdd", "fuse-conv/add"},
    {"FusionConvTransposeBN", "fuse-conv/batch-norm"},
    {"FusionConvTransposeMul", "fuse-conv/mul"},
    {"FusionGemm", "fuse-linear/gemm,fuse-linear/batched-gemm"},
    {"FusionGemmAdd", "fuse-linear/bias"},
    {"FusionGemmMul", "fuse-linear/output-scale,fuse-linear/alpha"},
    {"FusionPadConv", "fuse-conv/pad"},
    {"FusionReduce", "chain/keepdims"},
    // onnxsim. Where no rule does a pass's job, there is nothing to skip.
    {"nop", ""},
    {"eliminate_nop_monotone_argmax", ""},
    {"rewrite_where", "chain/not-where"},
    {"fuse_consecutive_squeeze_unsqueeze", "chain/reshapes"},
    {"eliminate_common_subexpression", "clean/common-subexpression"},
    {"eliminate_consecutive_idempotent_ops", "chain/repeat,chain/reshapes"},
    {"eliminate_deadend", "clean/dead-node"},
    {"eliminate_duplicate_initializer", "clean/equal-initializers"},
    {"eliminate_identity", "clean/identity"},
    {"eliminate_if_with_const_cond", "clean/constant-if"},
    {"eliminate_nop_cast", "clean/cast"},
    {"eliminate_nop_concat", "clean/concat"},
    {"eliminate_nop_dropout", "clean/dropout"},
    {"eliminate_nop_expand", "clean/expand"},
    {"eliminate_nop_flatten", "clean/reshape"},
    {"eliminate_nop_pad", "clean/pad"},
    {"eliminate_nop_reshape", "clean/reshape"},
    {"eliminate_nop_split", "clean/split"},
    {"eliminate_nop_transpose", "clean/transpose"},
    {"eliminate_nop_with_unit", "clean/neutral"},
    {"eliminate_shape_gather", "shape/*"},
    {"eliminate_shape_op", "shape/*"},
    {"eliminate_slice_after_shape", "shape/*"},
    {"eliminate_unused_initializer", "clean/unused-initializers"},
    {"extract_constant_to_initializer", "fold/constant-node"},
    {"fuse_add_bias_into_conv", "fuse-conv/add"},
    {"fuse_bn_into_conv", "fuse-conv/batch-norm"},
    {"fuse_concat_into_reshape", "shape/*"},
    {"fuse_consecutive_concats", "chain/concats"},
    {"fuse_consecutive_log_softmax", "chain/log-softmax"},
    {"fuse_consecutive_reduce_unsqueeze", "chain/keepdims"},
    {"fuse_consecutive_slices", "chain/slices"},
    {"fuse_consecutive_squeezes", "chain/reshapes"},
    {"fuse_consecutive_transposes", "chain/transposes"},
    {"fuse_consecutive_unsqueezes", "chain/reshapes"},
    {"fuse_matmul_add_bias_into_gemm", "fuse-linear/gemm,fuse-linear/batched-gemm"},
    {"fuse_pad_into_conv", "fuse-conv/pad"},
    {"fuse_pad_into_pool", "fuse-conv/pad-pool"},
    {"fuse_qkv", "merge/matmuls"},
    {"fuse_transpose_into_gemm", "fuse-linear/input-transpose"},
};

}  // namespace

std::string rules_for_peer_pass(std::string_view name) {
  std::vector<std::string> names;
  for (const auto& [pass, rules] : kPasses) {
    if (name == pass) return rules;
    names.emplace_back(pass);
  }
  if (const auto meant = closest(name, names)) fail("unknown pass '{}'; did you mean '{}'?", name, *meant);
  fail("no rule is known to stand for '{}'; pick one from `onnxvet passes` for --disable", name);
}

}  // namespace onnxvet::settings
