// A network's first Conv has too few channels for the tensor cores: on an H100 it takes a fifth of ResNet-50's time at
// batch 32. So each tile of 2 by 4 pixels becomes one pixel with eight times the channels. A stride of 2 makes two
// pixels of such a tile, and with channels last they lie in memory like one pixel with twice the filters.
#include "ir/ops/axes.h"
#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "ir/ops/window.h"
#include "passes/channels_last/rules.h"
#include "passes/common/scalars.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"

namespace onnxvet::passes::channels_last {
namespace {

using ir::Ints;
using ir::Tensor;

constexpr int64_t kMostChannels = 4;
constexpr int64_t kStride = 2;
constexpr int64_t kTileHeight = 2;
constexpr int64_t kTileWidth = 4;
constexpr const char* kFinitePixels = "The images hold no NaN and no infinity, which would spread to further pixels";

// One axis of the convolution over tiles.
struct TiledAxis {
  int64_t tiles;
  int64_t kernel;
  int64_t pad_before;
  int64_t pad_after;
  int64_t first_tap;  // the pixel of the new window at which the old one begins, for a tile's first result
};

int64_t tiles_for(int64_t pixels, int64_t tile) { return (pixels + tile - 1) / tile; }

std::optional<TiledAxis> tile_axis(const ir::Window& window, size_t axis, int64_t size, int64_t results, int64_t tile) {
  const int64_t results_in_tile = tile / kStride;
  if (size < 1 || results < 1 || size % tile != 0 || results % results_in_tile != 0) return std::nullopt;
  TiledAxis tiled{.tiles = size / tile, .pad_before = tiles_for(window.pad_before(axis), tile)};
  tiled.first_tap = (tiled.pad_before * tile) - window.pad_before(axis);
  tiled.kernel = tiles_for(tiled.first_tap + tile - kStride + window.kernel[axis], tile);
  tiled.pad_after = (results / results_in_tile) - 1 + tiled.kernel - tiled.tiles - tiled.pad_before;
  return tiled.pad_after < 0 ? std::nullopt : std::optional(tiled);
}

// `source` from `start` on, amid zeros that give `axis` the size `size`.
Tensor amid_zeros(const Tensor& source, int64_t axis, int64_t start, int64_t size) {
  const auto zeros = [&](int64_t count) {
    Ints dims = source.dims();
    dims[axis] = count;
    return Tensor::filled(source.dtype(), dims, 0);
  };
  return concat(std::array{zeros(start), source, zeros(size - start - source.dims()[axis])}, axis);
}

// [images, channels, height, width] as [images, rows, columns, channels of a tile], in three steps.
struct Tiling {
  Ints cut;
  Ints order = {0, 2, 4, 1, 3, 5};
  Ints packed;

  Tiling(int64_t images, int64_t channels, int64_t rows, int64_t columns)
      : cut{images, channels, rows, kTileHeight, columns, kTileWidth},
        packed{images, rows, columns, channels * kTileHeight * kTileWidth} {}
};

// The filters for a tile's left result, and then those for its right one.
Tensor tiled_weight(const Tensor& weight, const TiledAxis& rows, const TiledAxis& columns) {
  const Tensor tall = amid_zeros(weight, 2, rows.first_tap, rows.kernel * kTileHeight);
  const auto shifted = [&](int64_t by) {
    return amid_zeros(tall, 3, columns.first_tap + by, columns.kernel * kTileWidth);
  };
  const Tensor both = concat(std::array{shifted(0), shifted(kStride)}, 0);
  const Tiling tiling(both.dims()[0], both.dims()[1], rows.kernel, columns.kernel);
  return transpose(both.reshaped(tiling.cut), tiling.order).reshaped(tiling.packed);
}

Rewrite write_on_tiles(const Match& m) {
  const Node& conv = m.root();
  const Value* x = m.value("x");
  const Tensor& weight = m.tensor("w");
  const Value* bias = conv.input(ir::Conv::kBias);
  if (auto why = why_no_kernel(m)) return decline(*why);
  if (!is_single_or_half(*x)) return decline(kNotSingleOrHalf);
  if (reads_dequantized(conv)) return decline(kQuantized);
  const ir::Window window = ir::read_window(conv, 2);
  if (x->rank() != 4 || weight.rank() != 4 || weight.count() == 0 || weight.dims()[1] > kMostChannels ||
      conv.int_or("group", 1) != 1 || window.strides != Ints{kStride, kStride} || window.is_dilated()) {
    return decline("it does not halve an image of few channels");
  }
  if (!window.is_well_formed() || window.auto_pad != ir::AutoPad::NotSet || m.opset() < 11 ||
      (bias && (!bias->constant() || bias->rank() != 1))) {
    return decline("it needs stated pads, a constant bias and opset 11");
  }
  const auto size = [](const Value* image, int64_t axis) { return ir::fixed_size(*image, axis).value_or(0); };
  const int64_t height = size(conv.output(), 2);
  const int64_t width = size(conv.output(), 3);
  const auto rows = tile_axis(window, 0, size(x, 2), height, kTileHeight);
  const auto columns = tile_axis(window, 1, size(x, 3), width, kTileWidth);
  if (!rows || !columns) return decline("tiles of 2 by 4 pixels do not cover an image of fixed size");
  if (too_costly_to_copy(*m.value("w"), m.context())) return decline(kSharedWeight);

  Patch patch = m.patch();
  patch.assume(kFinitePixels);
  const Tiling tiling(0, weight.dims()[1], rows->tiles, columns->tiles);
  const Value* cut = patch.add("Reshape", {x, patch.ints(tiling.cut)});
  const Value* sorted = patch.add("Transpose", {cut}, {{"perm", tiling.order}});
  const Inputs inputs{patch.add("Reshape", {sorted, patch.ints(tiling.packed)}),
                      patch.constant(tiled_weight(weight, *rows, *columns)),
                      bias ? patch.constant(concat(std::array{*bias->constant(), *bias->constant()}, 0)) : nullptr};
  const Value* pairs =
      patch.add("com.microsoft.NhwcConv", inputs,
                {{"kernel_shape", Ints{rows->kernel, columns->kernel}},
                 {"pads", Ints{rows->pad_before, columns->pad_before, rows->pad_after, columns->pad_after}}});
  const Value* pixels = patch.add("Reshape", {pairs, patch.ints({0, height, width, weight.dims()[0]})});
  return patch.replace(conv.output(), add_channels_first(patch, pixels));
}

// A Conv of one tap and few channels reads pairs of pixels, with its weight twice on the diagonal.
Rewrite write_on_pairs(const Match& m) {
  constexpr int64_t kLeastChannels = 32;
  const Node& conv = m.root();
  const Tensor& weight = m.tensor("w");
  const Ints& dims = weight.dims();
  if (auto why = why_no_kernel(m)) return decline(*why);
  if (weight.rank() != 4 || weight.count() == 0 || dims[1] != 1 || dims[2] != 1 || dims[3] >= kLeastChannels ||
      conv.int_or("group", 1) != 1 || conv.ints_or("strides", {1, 1}) != Ints{1, 1} ||
      ir::read_window(conv).states_pads() || m.tensor("bias").rank() != 1) {
    return decline("it is no product of few channels");
  }
  const int64_t height = ir::fixed_size(*m.value("x"), 1).value_or(0);
  const int64_t width = ir::fixed_size(*m.value("x"), 2).value_or(0);
  if (height < 1 || width < 1 || width % 2 != 0) return decline("pairs do not cover an image of fixed size");
  const auto twice = [](const Tensor& left, const Tensor& right) { return concat(std::array{left, right}, 0); };
  Patch patch = m.patch();
  patch.assume(kFinitePixels);
  const Inputs inputs{
      patch.add("Reshape", {m.value("x"), patch.ints({0, height, width / 2, 2 * dims[3]})}),
      patch.constant(twice(amid_zeros(weight, 3, 0, 2 * dims[3]), amid_zeros(weight, 3, dims[3], 2 * dims[3]))),
      patch.constant(twice(m.tensor("bias"), m.tensor("bias")))};
  const Value* pairs = patch.add_like(conv, inputs).output();
  return patch.replace(conv.output(), patch.add("Reshape", {pairs, patch.ints({0, height, width, dims[0]})}));
}

Rewrite widen_channels(const Match& m) { return m.root().is("Conv") ? write_on_tiles(m) : write_on_pairs(m); }

}  // namespace

void add_stem_rules(Rules& rules) {
  rules.push_back({.name = "channels-last/stem",
                   .summary = "Let the first Convs, which have few channels, read tiles of pixels as channels",
                   .phase = Phase::TargetFuse,
                   .patterns = {"Conv(x, #w, ...)", "com.microsoft.NhwcConv(x, #w, #bias)"},
                   .rewrite = widen_channels,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain,
                   .on_by_default = false});
}

}  // namespace onnxvet::passes::channels_last
