// Products and convolutions of one input become one, with their weights side by side.
#include <algorithm>

#include "ir/ops/attention.h"
#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/common/affine.h"
#include "passes/common/builders.h"
#include "passes/common/dense.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"
#include "passes/merge/rules.h"
#include "target/spec.h"

namespace onnxvet::passes::merge {
namespace {

using ir::Ints;
using ir::Tensor;

// Every sibling looks at all the others, so a wider fan-out would take quadratic time.
constexpr size_t kMostReaders = 64;
// Merging copies the weights, and beyond this size one product already keeps every core busy.
constexpr size_t kLargestWeight = size_t{16} << 20;

// A MatMul, Gemm or Conv with its constants, and what of its tail can be merged too.
struct Branch {
  const Node* node;
  int64_t width;
  std::vector<double> bias;  // empty if there is none
  const Value* result;       // behind the Add of a MatMul's bias

  const Tensor& weight() const { return *node->constant_input(1); }
};
using Branches = std::vector<Branch>;

// The axis of the weight that runs over the outputs.
int64_t output_axis(const Node& node) { return node.is("Conv") || node.int_or("transB", 0) != 0 ? 0 : 1; }

Checked<Branch> read_conv(const Node& conv) {
  const Tensor* weight = conv.constant_input(ir::Conv::kWeight);
  if (reads_dequantized(conv)) return Unfit{kQuantized};
  if (!weight || weight->rank() < 3 || weight->count() == 0 || !ir::is_float(weight->dtype()) || !conv.input(0) ||
      !conv.output() || conv.int_or("group", 1) != 1) {
    return Unfit{"the Conv has groups, or no constant weight"};
  }
  const auto bias = channel_parameter(conv.input(ir::Conv::kBias), {weight->dims()[0]});
  if (!bias) return bias.unfit();
  return Branch{&conv, weight->dims()[0], conv.input(ir::Conv::kBias) ? *bias : std::vector<double>(), conv.output()};
}

Checked<Branch> read_product(const Node& product) {
  const auto dense = read_dense(product);
  if (!dense) return dense.unfit();
  const auto bias = read_bias(*dense);
  if (!bias) return bias.unfit();
  Branch branch{&product, dense->outputs, product.input(ir::Gemm::kAddend) ? *bias : std::vector<double>(),
                product.output()};
  const Node* add = product.is("MatMul") ? product.output()->sole_user() : nullptr;
  if (!add || !add->is("Add") || !add->attributes.empty() || !add->output()) return branch;
  const Tensor* addend = add->constant_input(add->input(0) == product.output() ? 1 : 0);
  if (addend && addend->dims() == Ints{dense->outputs} && addend->dtype() == dense->dtype()) {
    branch.bias = addend->doubles();
    branch.result = add->output();
  }
  return branch;
}

// Whether an activation reads it, or the first step of Gelu's formula.
bool is_activated(const Value& value) {
  const auto is_erf = [](const ir::Use& use) { return use.node->is("Erf"); };
  return value.uses().size() <= kMostReaders && std::ranges::any_of(value.uses(), [&](const ir::Use& use) {
           const Node& reader = *use.node;
           if (ir::is_any(reader, "Relu|Gelu|Pow")) return true;
           return ir::is_any(reader, "Div|Mul") && reader.output() &&
                  std::ranges::any_of(reader.output()->uses(), is_erf);
         });
}

// With a cache the queries are few, and a launch costs more than their copy.
bool is_query_without_cache(const Value& value) {
  const Node* reader = value.sole_user();
  if (reader && reader->is("Mul")) return reader->output() && is_query_without_cache(*reader->output());
  return reader && reader->is(ir::kMicrosoftDomain, "MultiHeadAttention") && reader->input(0) == &value &&
         ir::input_rank(*reader, ir::MultiHeadAttention::kKey) == 3 && reader->outputs().size() == 1;
}

Checked<Branch> read_branch(const Match& m, const Node& node) {
  const auto branch = node.is("Conv") ? read_conv(node) : read_product(node);
  if (!branch) return branch;
  if (m.target().load_time_fusions.include(node)) return Unfit{target::kFusedAtLoad};
  if (node.is("MatMul") && !branch->bias.empty() && is_activated(*branch->result)) {
    return Unfit{"runtimes fuse its bias with the activation, which a Split would part"};
  }
  if (is_query_without_cache(*branch->result))
    return Unfit{"attention reads it where it lies, and a Split would copy it"};
  if (branch->weight().bytes().size() > kLargestWeight) return Unfit{"the weight is too large to gain from it"};
  return branch;
}

// Whether the two differ only in their outputs.
bool are_alike(const Branch& a, const Branch& b) {
  const Node& x = *a.node;
  const Node& y = *b.node;
  if (x.op != y.op || x.input(0) != y.input(0) || &x.graph() != &y.graph() || output_axis(x) != output_axis(y) ||
      a.weight().dtype() != b.weight().dtype()) {
    return false;
  }
  Ints dims = a.weight().dims();
  dims[static_cast<size_t>(output_axis(x))] = b.width;
  const size_t spatial = dims.size() - 2;
  return dims == b.weight().dims() && ir::read_window(x, spatial) == ir::read_window(y, spatial) &&
         x.int_or("transA", 0) == y.int_or("transA", 0) && x.float_or("alpha", 1) == y.float_or("alpha", 1);
}

bool has_bias(const Branches& branches) {
  return std::any_of(branches.begin(), branches.end(), [](const Branch& branch) { return !branch.bias.empty(); });
}

const Value* add_merged(Patch& patch, const Branches& branches) {
  const Node& first = *branches.front().node;
  std::vector<Tensor> weights;
  std::vector<double> terms;
  for (const Branch& branch : branches) {
    weights.push_back(branch.weight());
    terms.insert(terms.end(), branch.bias.begin(), branch.bias.end());
    if (branch.bias.empty()) terms.resize(terms.size() + static_cast<size_t>(branch.width));
  }
  const Value* weight = patch.constant(concat(weights, output_axis(first)));
  const Value* bias = has_bias(branches)
                          ? patch.constant(Tensor::from_doubles(weights[0].dtype(), {std::ssize(terms)}, terms))
                          : nullptr;
  if (first.is("Conv")) return patch.add_like(first, {first.input(0), weight, bias}).output();
  if (first.is("Gemm")) return patch.add_like(first, {first.input(0), weight, bias}, {{"beta", 1.0F}}).output();
  const Value* product = patch.add("MatMul", {first.input(0), weight});
  return bias ? patch.add("Add", {product, bias}) : product;
}

// The branches that are like `node`, in the graph's order.
Checked<Branches> siblings_of(const Match& m, const Node& node) {
  const auto root = read_branch(m, node);
  if (!root) return root.unfit();
  const std::vector<ir::Use>& uses = node.input(0)->uses();
  if (uses.size() > kMostReaders) return Unfit{"the input has too many readers"};
  Branches branches;
  for (const ir::Use& use : uses) {
    if (use.index != 0 || !use.node->is(node.op)) continue;
    const auto branch = read_branch(m, *use.node);
    if (branch && are_alike(*root, *branch)) branches.push_back(*branch);
  }
  std::sort(branches.begin(), branches.end(),
            [](const Branch& a, const Branch& b) { return a.node->precedes(*b.node); });
  return branches;
}

bool have_same_weights(const Branches& a, const Branches& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Branch& x, const Branch& y) {
    return x.node->input(1) == y.node->input(1) && x.bias.empty() == y.bias.empty();
  });
}

// Layers that share their weights, as ALBERT's do, all merge alike. The equal new weights then merge too.
bool would_store_twice(const Match& m, const Branches& branches) {
  const Value& first = *branches.front().node->input(1);
  const auto is_shared = [&](const Branch& branch) { return too_costly_to_copy(*branch.node->input(1), m.context()); };
  const auto has_other_readers = [&](const Branch& branch) {
    const Value& weight = *branch.node->input(1);
    return weight.is_output() || weight.uses().size() != first.uses().size() ||
           (&branch != &branches.front() && &weight == &first);
  };
  const auto merges_alike = [&](const ir::Use& use) {
    const auto twins = siblings_of(m, *use.node);
    return twins && have_same_weights(*twins, branches);
  };
  if (std::none_of(branches.begin(), branches.end(), is_shared)) return false;
  return !can_share_copies(first) || std::any_of(branches.begin(), branches.end(), has_other_readers) ||
         !std::all_of(first.uses().begin(), first.uses().end(), merges_alike);
}

// x @ a, x @ b, x @ c  ->  Split(x @ Concat(a, b, c))
Rewrite merge_and_split(const Match& m) {
  if (m.value("x")->uses().size() < 2) return decline("it has no sibling");
  const auto branches = siblings_of(m, m.root());
  if (!branches) return branches.declined();
  size_t before = 0;
  for (const Branch& branch : *branches) before += branch.result == branch.node->output() ? 1 : 2;
  const size_t after = m.root().is("MatMul") && has_bias(*branches) ? 3 : 2;
  if (before <= after) return decline("the Split would cost the node that merging saves");
  if (would_store_twice(m, *branches)) return decline(kSharedWeight);
  const int64_t rank = m.root().output()->rank().value_or(0);
  if (rank == 0) return decline("the rank is unknown");
  if (m.root().is("Conv") && rank == 4)
    return decline("a Split would end the blocked layout that runtimes keep between 2-D Convs");

  Patch patch = m.patch();
  Ints widths;
  for (const Branch& branch : *branches) widths.push_back(branch.width);
  const Node& split =
      add_split(patch, m.opset(), add_merged(patch, *branches), m.root().is("Conv") ? 1 : rank - 1, widths);
  for (size_t i = 0; i < branches->size(); ++i) patch.replace((*branches)[i].result, split.output(i));
  return patch;
}

// Concat(f(Conv(x)), f(Conv(x)))  ->  f(Conv(x))
Rewrite merge_concatenated(const Match& m) {
  const Node& join = m.root();
  if (join.inputs().size() < 2 || ir::read_axis(join, 0) != 1) return decline("it does not join channels");
  const Node* activation = join.input(0) ? join.input(0)->producer() : nullptr;
  if (activation && !ir::is_any(*activation, "Relu|Sigmoid|Tanh|HardSwish")) activation = nullptr;
  Branches branches;
  for (const Value* part : join.inputs()) {
    if (activation && part && part->sole_user() && part->produced_by(activation->op)) {
      part = part->producer()->input(0);
    } else if (activation) {
      return decline("the branches end in different activations");
    }
    const Node* conv = part && part->sole_user() ? part->produced_by("Conv") : nullptr;
    if (!conv) return decline("an operand is not a Conv that only the Concat reads");
    const auto branch = read_branch(m, *conv);
    if (!branch) return branch.declined();
    if (too_costly_to_copy(*conv->input(1), m.context())) return decline(kSharedWeight);
    if (!branches.empty() && !are_alike(branches.front(), *branch))
      return decline("the Convs differ in input or window");
    if (std::any_of(branches.begin(), branches.end(), [conv](const Branch& seen) { return seen.node == conv; }) ||
        branches.size() > kMostReaders) {
      return decline("a Conv is joined twice, or there are too many");
    }
    branches.push_back(*branch);
  }
  Patch patch = m.patch();
  const Value* merged = add_merged(patch, branches);
  return patch.replace(join.output(), activation ? patch.add_like(*activation, {merged}).output() : merged);
}

}  // namespace

void add_sibling_rules(Rules& rules) {
  rules.push_back({.name = "merge/matmuls",
                   .summary = "Merge the MatMuls or Gemms of one input, such as query, key and value, and Split",
                   .phase = Phase::Merge,
                   .patterns = {"MatMul|Gemm(x, #w, ...)"},
                   .rewrite = merge_and_split,
                   .computes = true});
  rules.push_back({.name = "merge/convs",
                   .summary = "Merge three or more 1-D or 3-D Convs of one input, and Split",
                   .phase = Phase::Merge,
                   .patterns = {"Conv(x, #w, ...)"},
                   .rewrite = merge_and_split,
                   .computes = true});
  rules.push_back({.name = "merge/concatenated-convs",
                   .summary = "Merge the Convs of one input whose results are concatenated",
                   .phase = Phase::Merge,
                   .patterns = {"Concat(...)"},
                   .rewrite = merge_concatenated,
                   .computes = true});
}

}  // namespace onnxvet::passes::merge
