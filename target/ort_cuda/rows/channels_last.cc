// ONNX Runtime's operators for images with their channels last.

#include "support/text.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr int64_t kLargestGroup = 512;

Condition has_unfit_groups(const Site& site) {
  const int64_t groups = site.node.int_or("groups", 0);
  const auto channels = site.rank() == 4 && groups > 0 ? site.shape(0)->back().number() : std::nullopt;
  if (!channels || site.node.int_or("channels_last", 1) == 0) return false;
  const int64_t size = *channels / groups;
  return size % 2 != 0 || size > kLargestGroup ? violated(text("a group has {}", size)) : false;
}

// Only a batch that is known counts, as for RotaryEmbedding.
Condition outgrows_group_norm_grid(const Site& site) {
  return site.rank() == 4 && exceeds(site.shape(0)->front(), kGridLimit).always();
}

Condition has_channels_first(const Site& site) { return site.node.int_or("channels_last", 1) == 0; }

Condition is_empty_image(const Site& site) { return is_empty(site.node.input(0)); }

}  // namespace

void add_channels_last_rows(Rows& rows) {
  const std::string norms = "com.microsoft.GroupNorm|com.microsoft.SkipGroupNorm";
  rows.push_back({"groupnorm-group-size", norms, has_unfit_groups,
                  "The kernel takes only groups of an even number of channels, 512 at most",
                  "GroupNorm in CUDA does not support the input", "Write it with InstanceNormalization."});
  rows.push_back({"groupnorm-layout", norms, has_channels_first, "The kernel takes channels last only",
                  "only the channels_last layout is supported", "Transpose to channels last around the node."});
  rows.push_back({"groupnorm-batch", norms, outgrows_group_norm_grid, "The kernel takes a batch of at most 65535",
                  "CUDA failure 1: invalid argument", "Feed smaller batches."});
  rows.push_back({"groupnorm-empty", norms, is_empty_image, "The kernel takes no empty batch or image",
                  "CUDA failure 1: invalid argument",
                  "Skip the model for an empty input. Where optimize made this node, --disable 'channels-last/*'."});
}

}  // namespace onnxvet::target
