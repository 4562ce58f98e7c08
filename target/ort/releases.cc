#include "target/ort/releases.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace onnxvet::target {
namespace {

// The wheels before this one were only asked which models they load.
constexpr Version kFirstWithTables = {1, 20};

constexpr auto kReleases = std::to_array<Release>({
    {{1, 2}, 6, 11, 2},
    {{1, 3}, 7, 12, 2},
    {{1, 4}, 7, 12, 2},
    {{1, 5}, 7, 12, 2},
    {{1, 6}, 7, 13, 2},
    {{1, 7}, 7, 13, 2},
    {{1, 8}, 7, 14, 2},
    {{1, 9}, 8, 15, 2},
    {{1, 10}, 8, 15, 2},
    {{1, 11}, 8, 16, 3},
    {{1, 12}, 8, 17, 3},
    {{1, 13}, 8, 17, 3},
    {{1, 14}, 8, 18, 3},
    {{1, 15}, 9, 19, 3},
    {{1, 16}, 9, 19, 3},
    {{1, 17}, 9, 20, 4},
    {{1, 18}, 10, 21, 5},
    {{1, 19}, 10, 21, 5},
#include "target/ort/tables/releases.inc"
});

struct ContribOperator {
  std::string_view op;
  Span releases;
  size_t most_inputs;
  size_t most_outputs;
  std::string_view attributes;  // between spaces
};
constexpr size_t kAny = SIZE_MAX;
constexpr auto kContrib = std::to_array<ContribOperator>({
#include "target/ort/tables/contrib.inc"
});

// Their schemas take any attribute.
constexpr std::string_view kUnchecked =
    "AttnLSTM|BiasDropout|BitmaskBiasDropout|BitmaskDropout|EPContext|QOrderedLayerNormalization|Snpe";

// What the releases up to kFirstWithTables brought. The operators are those that each release's wheel knows, and the
// additions were read in docs/ContribOperators.md of its source.
struct Arrival {
  int release;
  std::string_view operators;
};
constexpr auto kArrivals = std::to_array<Arrival>({
    {3, "ComplexMul|ComplexMulConj|Inverse|Irfft|QAttention|Rfft|TransposeMatMul"},
    {4, "DynamicQuantizeMatMul|MatMulIntegerToFloat|QLinearLeakyRelu"},
    {5, "QLinearSigmoid|Trilu"},
    {6, "BiasSoftmax|DynamicQuantizeLSTM|FusedMatMul|LongformerAttention|QLinearConv|QLinearGlobalAveragePool"},
    {7, "NhwcMaxPool"},
    {8, "BiasDropout|IsAllFinite|QLinearConcat|TorchEmbedding"},
    {9, "GridSample|NGramRepeatBlock|QEmbedLayerNormalization|QGemm|SparseToDenseMatMul"},
    {10, "BifurcationDetector|DecoderAttention"},
    {11, "BeamSearch|NhwcConv"},
    {12, "BitmaskBiasDropout|BitmaskDropout|Snpe"},
    {13,
     "DequantizeBFP|DequantizeWithOrder|GemmFastGelu|GreedySearch|QLinearSoftmax|QOrderedAttention|QOrderedGelu|"
     "QOrderedLayerNormalization|QOrderedLongformerAttention|QOrderedMatMul|QuantizeBFP|QuantizeWithOrder"},
    {14,
     "BiasSplitGelu|GatedRelativePositionBias|GroupNorm|MultiHeadAttention|QLinearWhere|QuickGelu|"
     "RelativePositionBias|RemovePadding|RestorePadding|Sampling|SkipSimplifiedLayerNormalization"},
    {15,
     "BiasAdd|DecoderMaskedMultiHeadAttention|DecoderMaskedSelfAttention|FusedMatMulActivation|NhwcFusedConv|"
     "PackedAttention"},
    {16,
     "GroupQueryAttention|MatMulBnb4|MatMulFpQ4|MatMulNBits|PackedMultiHeadAttention|RotaryEmbedding|SkipGroupNorm"},
    {17, "DynamicTimeWarping|EPContext|GemmFloat8|MoE|UnfoldTensor|WhisperBeamSearch"},
    {18, "GemmaRotaryEmbedding|QMoE|SparseAttention"},
    {20, "GatherBlockQuantized"},
});

struct Addition {
  std::string_view op;
  int release;
  std::string_view attributes;
  size_t inputs_before = kAny;
  size_t outputs_before = kAny;
};
constexpr auto kAdditions = std::to_array<Addition>({
    {"Attention", 9, "qkv_hidden_sizes", 5},
    {"Attention", 14, "mask_filter_value|past_present_share_buffer|scale", 6},
    {"Attention", 15, "do_rotary"},
    {"Attention", 17, "rotary_embedding_dim"},
    {"BiasSoftmax", 13, "axis|is_inner_broadcast"},
    {"EmbedLayerNormalization", 10, "", 8, 2},
    {"EmbedLayerNormalization", 15, "mask_index_type"},
    {"FusedConv", 8, "", 3},
    {"FusedMatMul", 11, "transBatchA|transBatchB"},
    {"GroupNorm", 16, "channels_last"},
    {"GroupQueryAttention", 18, "do_rotary|rotary_interleaved", 7},
    {"GroupQueryAttention", 20, "smooth_softmax|softcap"},
    {"MatMulNBits", 18, "", 4},
    {"MatMulNBits", 19, "", 5},
    {"MultiHeadAttention", 15, "scale", 5, 1},
    {"MultiHeadAttention", 18, "unidirectional"},
    {"RotaryEmbedding", 18, "num_heads|rotary_embedding_dim"},
    {"RotaryEmbedding", 19, "is_packed_batching"},
    {"SkipLayerNormalization", 14, "", kAny, 3},
});

bool lists(std::string_view list, char separator, std::string_view name) {
  const std::vector<std::string> names = split(list, separator);
  return std::ranges::find(names, name) != names.end();
}

const ContribOperator* find_contrib(Version release, std::string_view op) {
  for (const ContribOperator& row : std::ranges::equal_range(kContrib, op, {}, &ContribOperator::op)) {
    if (row.releases.contains(release_with_tables(release).minor_number)) return &row;
  }
  return nullptr;
}

std::optional<std::string> too_many_operands(const ir::Node& node, size_t most_inputs, size_t most_outputs) {
  if (node.inputs().size() > most_inputs) return text("its {} takes at most {} inputs", node.op, most_inputs);
  if (node.outputs().size() > most_outputs) return text("its {} has at most {} outputs", node.op, most_outputs);
  return std::nullopt;
}

std::optional<std::string> why_added_later(Version release, const ir::Node& node) {
  for (const Addition& addition : kAdditions) {
    if (addition.op != node.op || release >= Version{1, addition.release}) continue;
    if (auto why = too_many_operands(node, addition.inputs_before, addition.outputs_before)) return why;
    for (const ir::Attribute& attribute : node.attributes) {
      if (lists(addition.attributes, '|', attribute.name))
        return text("its {} has no attribute '{}'", node.op, attribute.name);
    }
  }
  return std::nullopt;
}

}  // namespace

std::span<const Release> known_releases() { return kReleases; }

const Release& release_for(Version version) {
  const auto* found = std::ranges::lower_bound(kReleases, version, {}, &Release::version);
  return found == kReleases.end() ? kReleases.back() : *found;
}

Version release_with_tables(Version version) { return std::clamp(version, kFirstWithTables, newest_release()); }

bool has_contrib_operator(Version release, std::string_view qualified_op) {
  const std::string_view op = qualified_op.substr(qualified_op.rfind('.') + 1);
  return find_contrib(release, qualified_op) && std::ranges::none_of(kArrivals, [&](const Arrival& arrival) {
           return release < Version{1, arrival.release} && lists(arrival.operators, '|', op);
         });
}

std::optional<std::string> why_unknown_to(Version release, const ir::Node& node) {
  const std::string op = node.qualified_op();
  if (!has_contrib_operator(release, op)) {
    for (const Release& later : kReleases) {
      if (later.version > release && has_contrib_operator(later.version, op))
        return text("{} came with release {}", op, to_string(later.version));
    }
    return text("it has no operator {}", printable(op));
  }
  const ContribOperator& form = *find_contrib(release, op);
  if (auto why = too_many_operands(node, form.most_inputs, form.most_outputs)) return why;
  for (const ir::Attribute& attribute : node.attributes) {
    if (attribute.name.starts_with("__") || lists(form.attributes, ' ', attribute.name)) continue;
    if (!lists(kUnchecked, '|', node.op))
      return text("its {} has no attribute '{}'", node.op, printable(attribute.name));
  }
  return why_added_later(release, node);
}

}  // namespace onnxvet::target
