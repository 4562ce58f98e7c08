// Reshape, Transpose, Reshape, where one operator moves the elements in the same way.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "passes/attention/standard.h"
#include "passes/common/broadcasting.h"
#include "passes/common/scalars.h"
#include "passes/common/weights.h"
#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Shape;

struct Shuffle {
  Shape input;
  Shape split;
  Ints perm;
  Shape output;
};

Checked<Shuffle> read_shuffle(const Match& m) {
  const Shape* input = m.value("x")->shape();
  const Shape* split = m.value("split")->shape();
  const Shape* output = m.root().output()->shape();
  const auto perm = ir::read_perm(m.node("transpose"));
  if (!input || !split || !output || !perm) return Unfit{"a shape is unknown"};
  if (reads_dequantized(m.node("split"))) return Unfit{kQuantized};
  return Shuffle{*input, *split, *perm, *output};
}

// For the two operators that move blocks of an image.
Checked<Shuffle> read_image_shuffle(const Match& m) {
  const auto shuffle = read_shuffle(m);
  if (!shuffle) return shuffle;
  if (shuffle->input.size() != 4 || shuffle->split.size() != 6) return Unfit{"it does not move blocks of an image"};
  if (!is_single_or_half(*m.value("x"))) return Unfit{kNotSingleOrHalf};
  return shuffle;
}

Rewrite replace_by(const Match& m, std::string_view op, ir::Attributes attributes) {
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add(op, {m.value("x")}, std::move(attributes)));
}

Rewrite recognize_depth_to_space(const Match& m) {
  const auto shuffle = read_image_shuffle(m);
  if (!shuffle) return shuffle.declined();
  const bool crd = shuffle->perm == Ints{0, 1, 4, 2, 5, 3};
  if (!crd && shuffle->perm != Ints{0, 3, 4, 1, 5, 2}) return decline("the permutation is not DepthToSpace's");
  const int64_t block = shuffle->split[2].number().value_or(0);
  const Dim& batch = shuffle->input[0];
  const Dim& depth = shuffle->split[crd ? 1 : 3];
  const Dim& height = shuffle->input[2];
  const Dim& width = shuffle->input[3];
  const Shape split =
      crd ? Shape{batch, depth, block, block, height, width} : Shape{batch, block, block, depth, height, width};
  if (block < 1 || shuffle->split != split || shuffle->output != Shape{batch, depth, height * block, width * block}) {
    return decline("the shapes are not DepthToSpace's");
  }
  if (!crd) return replace_by(m, "DepthToSpace", {{"blocksize", block}});
  if (m.opset() < 11) return decline("DepthToSpace's mode CRD needs opset 11");
  return replace_by(m, "DepthToSpace", {{"blocksize", block}, {"mode", std::string("CRD")}});
}

Rewrite recognize_space_to_depth(const Match& m) {
  const auto shuffle = read_image_shuffle(m);
  if (!shuffle) return shuffle.declined();
  if (shuffle->perm != Ints{0, 3, 5, 1, 2, 4}) return decline("the permutation is not SpaceToDepth's");
  const Shape& split = shuffle->split;
  const int64_t block = split[3].number().value_or(0);
  if (block < 1 || !(split[5] == block) ||
      shuffle->input != Shape{split[0], split[1], split[2] * block, split[4] * block} ||
      shuffle->output != Shape{split[0], split[1] * block * block, split[2], split[4]}) {
    return decline("the shapes are not SpaceToDepth's");
  }
  return replace_by(m, "SpaceToDepth", {{"blocksize", block}});
}

// ShuffleNet's [N,g*c,..] -> [N,g,c,..] -> [N,c,g,..] -> [N,c*g,..] only reorders whole planes.
Rewrite recognize_channel_shuffle(const Match& m) {
  constexpr int64_t kMostChannels = 1024;
  const auto shuffle = read_shuffle(m);
  if (!shuffle) return shuffle.declined();
  const Shape& split = shuffle->split;
  if (shuffle->input.size() < 3 || split.size() < 4) return decline("there are no planes to reorder");
  Ints swap = ir::first_numbers(std::ssize(split));
  std::swap(swap[1], swap[2]);
  if (shuffle->perm != swap) return decline("the permutation is no channel shuffle");
  const int64_t groups = split[1].number().value_or(0);
  const int64_t members = split[2].number().value_or(0);
  if (std::min(groups, members) < 1 || members > kMostChannels / groups) return decline("too many channels to list");
  if (!(split[0] == shuffle->input[0]) || !(shuffle->input[1] == groups * members) ||
      shuffle->output != shuffle->input) {
    return decline("the shapes are not a channel shuffle's");
  }
  Ints order;
  for (int64_t i = 0; i < groups * members; ++i) order.push_back((i % groups * members) + (i / groups));
  Patch patch = m.patch();
  return patch.replace(m.root().output(),
                       patch.add("Gather", {m.value("x"), patch.ints(order)}, {{"axis", int64_t{1}}}));
}

bool may_copy_sizes(const Node& reshape) {
  const auto& target = reshape.input(1)->facts.elements;
  const auto is_nonzero = [](const Dim& entry) { return ir::provably_different(entry, 0); };
  return reshape.int_or("allowzero", 0) == 0 && !(target && std::ranges::all_of(*target, is_nonzero));
}

// [.., n, ..] -> [.., n, 1, ..] -> [.., n, r, ..] -> [.., n*r, ..], as grouped-query attention repeats its heads.
Rewrite recognize_repeat(const Match& m) {
  constexpr int64_t kMostPositions = 1024;
  constexpr int64_t kShortestBlock = 16;  // a Gather copies block by block
  if (m.opset() >= attention::kAttentionOpset) return decline("Attention may share the heads instead");
  if (reads_dequantized(m.node("lifted"))) return decline(kQuantized);
  const Shape* input = m.value("x")->shape();
  const auto added = ir::read_unit_axes(m.node("lifted"));
  if (!input || !added || added->size() != 1 || added->front() < 1 ||
      m.value("copies")->rank() != std::ssize(*input) + 1) {
    return decline("it does not add one axis behind another");
  }
  const int64_t axis = added->front() - 1;
  const int64_t count = (*input)[axis].number().value_or(0);
  const int64_t times = ir::fixed_size(*m.value("copies"), axis + 1).value_or(0);
  if (std::min(count, times) < 1 || times > kMostPositions / count) return decline("too many positions to list");
  Shape copies = *input;
  copies.insert(copies.begin() + axis + 1, times);
  if (m.value("copies")->facts.shape != copies) return decline("it does more than repeat the positions of one axis");
  int64_t block = 1;
  for (auto size = input->begin() + axis + 1; size != input->end() && block < kShortestBlock; ++size) {
    block *= std::min(size->number().value_or(1), kShortestBlock);
  }
  if (block < kShortestBlock) return decline("a Gather of such short blocks is slower");
  Ints order;
  for (int64_t i = 0; i < count * times; ++i) order.push_back(i / times);
  Patch patch = m.patch();
  const Value* repeated = patch.add("Gather", {m.value("x"), patch.ints(order)}, {{"axis", axis}});
  if (same_shape(*repeated, *m.root().output())) return patch.replace(m.root().output(), repeated);
  if (may_copy_sizes(m.root())) return decline("the Reshape may copy a size of the expanded tensor");
  return patch.replace(m.root(), patch.add_like(m.root(), {repeated, m.root().input(1)}));
}

}  // namespace

void add_layout_rules(Rules& rules) {
  const auto add = [&](std::string name, std::string summary, auto* rewrite) {
    rules.push_back({.name = std::move(name),
                     .summary = std::move(summary),
                     .phase = Phase::Recognize,
                     .patterns = {"Reshape(transpose:Transpose(split:Reshape(x, _)), _)"},
                     .rewrite = rewrite,
                     .computes = true});
  };
  add("recognize/depth-to-space", "Replace a pixel shuffle by DepthToSpace", recognize_depth_to_space);
  add("recognize/space-to-depth", "Replace a pixel unshuffle by SpaceToDepth", recognize_space_to_depth);
  add("recognize/channel-shuffle", "Replace a channel shuffle by one Gather", recognize_channel_shuffle);
  rules.push_back({.name = "recognize/repeat",
                   .summary = "Replace the Unsqueeze, Expand and Reshape that repeat each head by one Gather",
                   .phase = Phase::Recognize,
                   .patterns = {"Reshape(copies:Expand(lifted:Unsqueeze(x, ...), _), _)"},
                   .rewrite = recognize_repeat});
}

}  // namespace onnxvet::passes::recognize
