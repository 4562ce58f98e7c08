// Reads an attention backward from its last product: through what follows the Softmax, through the masks and scales
// before it, to the product of queries and keys.
#include "passes/attention/block.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "passes/attention/product.h"
#include "passes/attention/sizes.h"
#include "passes/common/scalars.h"
#include "passes/common/weights.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Ints;
using ir::Shape;

constexpr int kMostSteps = 12;

std::optional<double> single_number(const Value* value) {
  const ir::Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->count() == 1 && ir::is_float(tensor->dtype()) ? std::optional(tensor->at(0)) : std::nullopt;
}

// A Cast between float types, or a view that regroups only batch and heads.
bool keeps_rows(const Node& node) {
  const Value* x = node.input(0);
  if (!x || x->rank().value_or(0) < 2 || node.output()->rank().value_or(0) < 2) return false;
  if (node.is("Cast")) return is_single_or_half(*x) && is_single_or_half(*node.output());
  const auto last_two = [](const Value& value) { return Shape(value.shape()->end() - 2, value.shape()->end()); };
  return ir::has_trait(node, ir::Trait::View) && last_two(*x) == last_two(*node.output());
}

// The x of Where(IsNaN(x), 0, x), if nothing else reads it.
const Value* before_nan_guard(const Node& node) {
  const Node* test = node.is("Where") && node.input(0) ? node.input(0)->produced_by("IsNaN") : nullptr;
  const Value* x = node.input(ir::Where::kIfFalse);
  const bool guards = test && test->input(0) == x && test->output()->sole_user() &&
                      scalar_beside(node.input(ir::Where::kIfTrue), x) == 0.0;
  return guards && x->uses().size() == 2 && !x->is_output() ? x : nullptr;
}

Checked<const Node*> find_softmax(const Value* weights, Block& block) {
  bool is_shared = !weights->sole_user();
  for (int step = 0; step < kMostSteps && weights->producer(); ++step) {
    const Node& node = *weights->producer();
    if (node.is("Softmax") && is_shared) return Unfit{"the weights are used elsewhere"};
    if (node.is("Softmax")) return &node;
    if (const Value* guarded = before_nan_guard(node)) {
      block.zeroes_nan = true;
      weights = guarded;
    } else if (keeps_rows(node)) {
      weights = node.input(0);
      is_shared |= !weights->sole_user();
    } else {
      break;
    }
  }
  return Unfit{"no Softmax gives the weights"};
}

// Takes in the step that gave the scores and returns them as they were before it, or null. `side` is the input that
// is tried as the scores.
const Value* step_back(const Node& node, size_t side, Block& block) {
  const Value* before = node.input(side);
  if (!before || !before->sole_user() || !node.output()->shape()) return nullptr;
  const Shape& frame = *node.output()->shape();
  if (keeps_rows(node)) return side == 0 ? before : nullptr;
  if (node.is("Where")) {
    const auto fill = side == 0 ? std::nullopt : scalar_beside(node.input(3 - side), before);
    if (!fill) return nullptr;
    block.terms.push_back({node.input(0), frame, 1, *fill * block.scale, side == ir::Where::kIfFalse});
    return before;
  }
  if (node.inputs().size() != 2 || !node.input(1 - side)) return nullptr;
  const Value* other = node.input(1 - side);
  if (const auto factor = factor_of(node, before)) {
    block.scale *= *factor;
  } else if (node.is("Add") || (node.is("Sub") && side == 0)) {
    block.terms.push_back({other, frame, node.is("Add") ? block.scale : -block.scale});
  } else if (node.is("Max") && block.terms.empty() && block.scale == 1 && single_number(other).value_or(0) < -6e4) {
    block.floor = single_number(other);
  } else {
    return nullptr;
  }
  return before;
}

// Either side of an Add may be the scores, so this searches, and leaves `block` as it was where it finds nothing.
const Node* find_scores(const Value* scores, Block& block, int steps = kMostSteps) {
  const Node* node = scores->producer();
  if (!node || steps == 0) return nullptr;
  if (ir::is_any(*node, "MatMul|Einsum")) return node->constant_input(1) ? nullptr : node;
  for (size_t side = 0; side < node->inputs().size(); ++side) {
    Block tried = block;
    const Value* before = step_back(*node, side, tried);
    if (const Node* product = before ? find_scores(before, tried, steps - 1) : nullptr) {
      block = std::move(tried);
      return product;
    }
  }
  return nullptr;
}

// The input of a Mul or a Div by a single number, whose factor goes into `scale`. Else null.
const Value* unscaled(const Value* value, double& scale) {
  const Node* node = value->producer();
  if (!node || node->inputs().size() != 2 || !node->input(0) || !node->input(1)) return nullptr;
  const Value* x = node->input(node->constant_input(1) ? 0 : 1);
  const auto factor = factor_of(*node, x);
  if (factor) scale *= *factor;
  return factor ? x : nullptr;
}

// The x whose last two axes `value` swaps, where an exporter joins batch and heads for that Transpose. Else null.
const Value* before_joined_swap(const Value& value) {
  const Node* part = value.produced_by("Reshape");
  const Node* swap = part && keeps_rows(*part) ? part->input(0)->produced_by("Transpose") : nullptr;
  const Node* join = swap && ir::read_perm(*swap) == Ints{0, 2, 1} ? swap->input(0)->produced_by("Reshape") : nullptr;
  if (!join || !keeps_rows(*join)) return nullptr;
  Shape shape = *value.shape();
  std::swap(shape.end()[-2], shape.back());
  return *join->input(0)->shape() == shape ? join->input(0) : nullptr;
}

// Looks through scales, through a Transpose that `perm` undoes, and through a Reshape that joins batch and heads.
std::optional<Operand> find_operand(const Value* value, Ints perm, int64_t heads, double* scale) {
  for (int step = 0; step < kMostSteps; ++step) {
    const Node* transpose = value->produced_by("Transpose");
    if (const Value* x = scale ? unscaled(value, *scale) : nullptr) {
      value = x;
    } else if (transpose && ir::read_perm(*transpose) == ir::inverse_perm(perm)) {
      value = transpose->input(0);
      perm = ir::first_numbers(std::ssize(perm));
    } else if (const Value* unswapped = perm == Ints{0, 1, 3, 2} ? before_joined_swap(*value) : nullptr) {
      value = unswapped;
      perm = {0, 1, 2, 3};
    } else {
      break;
    }
  }
  const auto found = read_operand(value, perm, heads);
  const Node* join = found && perm == Ints{0, 1, 2} ? value->produced_by("Reshape") : nullptr;
  const auto apart = join && keeps_rows(*join) ? read_by_head(join->input(0)) : std::nullopt;
  return apart && apart->heads == heads ? apart : found;
}

// How many heads the one leading axis of `query` holds. Any divisor gives the right result, and the number that the
// features were cut into lets the moves around the attention cancel.
int64_t count_joined_heads(const Value* query, const Ints& perm) {
  if (perm.size() != 3) return 1;
  const ir::Dim joined = (*query->shape())[perm[0]];
  const int64_t size = (*query->shape())[perm[2]].number().value_or(0);
  double ignored = 1;
  for (int step = 0; step < kMostSteps && size > 0 && query->producer(); ++step) {
    const Node& node = *query->producer();
    const bool moves = node.is("Transpose") || ir::has_trait(node, ir::Trait::View);
    query = moves ? node.input(0) : unscaled(query, ignored);
    if (!query || query->rank().value_or(0) == 0) break;
    if (node.is("Reshape") && keeps_rows(node) && query->rank() == 4) return ir::fixed_size(*query, 1).value_or(1);
    const int64_t width = query->shape()->back().number().value_or(0);
    if (width > size && width % size == 0 && ir::exact_quotient(joined, width / size)) return width / size;
  }
  return 1;
}

// Beyond batch and heads, leading axes are joined into the batch, so they must not broadcast.
bool joins_alike(const Product& product, size_t rank) {
  const auto leading = [&](const Factor& factor) {
    Shape shape;
    for (size_t axis = 0; axis + 2 < rank; ++axis) shape.push_back((*factor.value->shape())[factor.perm[axis]]);
    return shape;
  };
  const Shape shape = leading(product.left);
  return rank <= 4 || (shape == leading(product.right) && ir::numbers({shape.begin() + 1, shape.end()}));
}

// Whether the heads are joined by a Reshape that names a batch of its own.
bool is_reshaped_to_other_batch(const Value& result) {
  const Node* reader = result.sole_user();
  if (reader && reader->is("Transpose")) reader = reader->output()->sole_user();
  if (!reader || !reader->is("Reshape") || result.rank() != 4 || reader->output()->rank() != 3) return false;
  return reader->output()->shape()->front() != result.shape()->front();
}

// diffusers cuts the queries of a cross attention into heads by the batch of the keys. Where the two batches have one
// name, the queries go in as they were, and the kernel checks that they are one.
void skip_cut_by_other_batch(const ir::Model& model, Block& block) {
  const Operand& query = block.query;
  const Node* transpose = query.is_by_head() ? query.value->produced_by("Transpose") : nullptr;
  const bool is_swapped = transpose && ir::read_perm(*transpose) == kSwapHeads;
  const Node* cut = is_swapped ? transpose->input(0)->produced_by("Reshape") : nullptr;
  const auto rows = cut ? read_packed(cut->input(0), query.heads) : std::nullopt;
  if (!rows || !block.terms.empty() || rows->size != query.size || rows->batch == query.batch ||
      query.batch != block.key.batch || !agree_by_name(model, rows->batch, query.batch)) {
    return;
  }
  block.query = *rows;
  block.trusts_names = true;
}

Checked<Block> read_spelled_out(const Node& root, int64_t opset) {
  const auto mixing = read_product(root);
  if (!mixing) return mixing.unfit();
  const size_t rank = mixing->left.perm.size();
  if (mixing->left.perm != ir::first_numbers(static_cast<int64_t>(rank))) return Unfit{"the weights are transposed"};
  Block block{.result = root.output(), .result_perm = mixing->result_perm};
  const auto softmax = find_softmax(mixing->left.value, block);
  if (!softmax) return softmax.unfit();
  const Value* scores = (*softmax)->input(0);
  // Before opset 13 the default axis was another.
  const auto axis = ir::read_axis(**softmax, opset < 13 ? 1 : -1);
  if (!axis || *axis + 1 != ir::input_rank(**softmax)) return Unfit{"the Softmax does not run over the keys"};
  const Node* first = scores->sole_user() ? find_scores(scores, block) : nullptr;
  if (!first) {
    return Unfit{
        "the scores are used elsewhere, or more than a scale, masks and biases lies between them and the product of "
        "queries and keys"};
  }
  if (reads_dequantized(*first) || reads_dequantized(root)) return Unfit{kQuantized};
  const auto scoring = read_product(*first);
  if (!scoring) return scoring.unfit();
  const auto leading = [](const Value& x) { return Shape(x.shape()->begin() + 1, x.shape()->end() - 2); };
  if (scoring->result_perm != mixing->left.perm || rank < 3 ||
      leading(*first->output()) != leading(*mixing->left.value) || !joins_alike(*scoring, rank) ||
      !joins_alike(*mixing, rank)) {
    return Unfit{"query, key and value do not share batch and heads"};
  }
  Ints key_perm = scoring->right.perm;
  std::swap(key_perm[rank - 2], key_perm[rank - 1]);
  const int64_t heads = count_joined_heads(scoring->left.value, scoring->left.perm);
  const auto query = find_operand(scoring->left.value, scoring->left.perm, heads, &block.scale);
  const auto key = find_operand(scoring->right.value, key_perm, heads, &block.scale);
  const auto value = find_operand(mixing->right.value, mixing->right.perm, heads, nullptr);
  if (!query || !key || !value) return Unfit{"the heads are not of fixed number and size"};
  block.query = *query;
  block.key = *key;
  block.value = *value;
  block.trusts_names =
      is_stored(*key) || read_cache(before_repeat(*value)) || is_reshaped_to_other_batch(*root.output());
  return block;
}

Checked<Block> read_standard(const Node& node, const target::Spec& target) {
  // Elsewhere it is as fast as any other form.
  if (!target.on_gpu) return Unfit{"the target runs Attention well"};
  if (node.inputs().size() > ir::Attention::kPastKey || node.outputs().size() > 1 || node.float_or("softcap", 0) != 0) {
    return Unfit{"it has a cache, a soft cap or more outputs"};
  }
  const auto read = [&](size_t index, std::string_view heads) {
    const Value* input = node.input(index);
    return ir::input_rank(node, index) == 3 ? read_packed(input, node.int_or(heads, 0)) : read_by_head(input);
  };
  const auto query = read(ir::Attention::kQuery, "q_num_heads");
  const auto key = read(ir::Attention::kKey, "kv_num_heads");
  const auto value = read(ir::Attention::kValue, "kv_num_heads");
  if (!query || !key || !value) return Unfit{"the heads are not of fixed number and size"};
  if (key->heads != query->heads || is_stored(*key)) return Unfit{"its own kernel shares heads and reads a cache well"};
  Block block{.query = *query,
              .key = *key,
              .value = *value,
              .scale = node.float_or("scale", 1 / std::sqrt(static_cast<float>(query->size))),
              .is_causal = node.int_or("is_causal", 0) != 0,
              .zeroes_nan = true,
              .result = node.output(),
              .result_perm = query->perm};
  const Value* mask = node.input(ir::Attention::kMask);
  if (block.is_causal && (mask || !(query->length == key->length))) return Unfit{"its causal mask is not the only one"};
  if (!mask) return block;
  // A shorter mask is padded. And releases differ on what a row of the lowest float means.
  if (mask->dtype() != ir::DType::Bool || mask->rank().value_or(0) < 1 || !(mask->shape()->back() == key->length)) {
    return Unfit{"its mask is not boolean, or may be shorter than the keys"};
  }
  block.terms.push_back({mask, {query->batch, query->heads, query->length, key->length}, 1, -INFINITY, false});
  return block;
}

}  // namespace

std::vector<std::string> spelled_out_patterns() {
  // The last takes all that the others do. They let --explain find a block by its Softmax.
  return {"MatMul|Einsum(&Where(_, _, &Softmax(_)), _)", "MatMul|Einsum(&Cast|Reshape(&Softmax(_), ...), _)",
          "MatMul|Einsum(&Softmax|Where|Cast|Reshape|Squeeze|Unsqueeze(...), _)"};
}

std::vector<std::string> block_patterns() {
  std::vector<std::string> patterns = spelled_out_patterns();
  patterns.emplace_back("Attention(...)");
  return patterns;
}

Checked<Block> read_block(const Match& m) {
  const Node& root = m.root();
  const auto block = root.is("Attention") ? read_standard(root, m.target()) : read_spelled_out(root, m.opset());
  if (!block) return block;
  for (const Value* value : {block->key.value, block->value.value, block->result}) {
    if (value->dtype() != block->query.value->dtype() || !is_single_or_half(*value)) return Unfit{kNotSingleOrHalf};
  }
  if (!(block->scale > 0) || !std::isnormal(static_cast<float>(block->scale))) {
    return Unfit{"the scale is not positive"};
  }
  if (block->key.heads != block->value.heads || (block->key.heads != block->query.heads && block->key.heads != 1)) {
    return Unfit{"query, key and value do not share batch and heads"};
  }
  // A mask could otherwise widen the scores of a single key. Nobody feeds a cache so, and the kernels would refuse it.
  const bool is_growing_cache = (read_cache(before_repeat(block->key)) || read_cache(before_repeat(block->value))) &&
                                !block->key.length.is_number();
  if (!block->terms.empty() && !is_growing_cache &&
      !agree_by_name(m.context().model(), block->key.length, block->value.length)) {
    return Unfit{"keys and values may differ in number"};
  }
  Block simplified = *block;
  skip_cut_by_other_batch(m.context().model(), simplified);
  return simplified;
}

const Value* add_result(Patch& patch, const Block& block, const Value* by_head) {
  const Ints& perm = block.result_perm;
  const int64_t heads = block.query.heads;
  const int64_t size = block.value.size;
  if (perm.empty()) return add_packed(patch, {by_head, {0, 1, 2, 3}, {}, heads, {}, size});
  const Value* result = by_head;
  if (perm.size() == 3 && heads == 1) {
    result = patch.add_with_axes("Squeeze", by_head, {1});
  } else if (perm.size() != 4) {
    Ints leading = {-1};
    for (size_t axis = 1; axis + 2 < perm.size(); ++axis) {
      leading.push_back(ir::fixed_size(*block.result, perm[axis]).value_or(0));
    }
    const Inputs target{patch.ints(leading), add_size(patch, by_head, 2), patch.ints({size})};
    result = patch.add("Reshape", {by_head, add_shape(patch, target)});
  }
  if (perm == ir::first_numbers(std::ssize(perm))) return result;
  return patch.add("Transpose", {result}, {{"perm", ir::inverse_perm(perm)}});
}

}  // namespace onnxvet::passes::attention
