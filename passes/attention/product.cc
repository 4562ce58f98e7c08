#include "passes/attention/product.h"

#include <algorithm>

#include "ir/ops/axes.h"

namespace onnxvet::passes::attention {
namespace {

// The labels of the operands and of the result, with digits for the axes of an ellipsis.
std::vector<std::string> read_labels(const Node& einsum, size_t rank) {
  std::string equation = einsum.string_or("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return {};
  std::vector<std::string> terms = split(equation.replace(arrow, 2, ","), ',');
  for (std::string& term : terms) {
    const size_t dots = term.find("...");
    if (dots == std::string::npos || term.size() > rank + 3) continue;
    term.replace(dots, 3, std::string("0123456789").substr(0, rank + 3 - term.size()));
  }
  return terms;
}

// The labels that all of `in` have and `not_in` lacks, in the order of the first.
std::string labels_in(std::initializer_list<std::string_view> in, std::string_view not_in = {}) {
  std::string labels(*in.begin());
  std::erase_if(labels, [&](char label) {
    const auto has_it = [label](std::string_view term) { return term.find(label) != std::string_view::npos; };
    return !std::ranges::all_of(in, has_it) || has_it(not_in);
  });
  return labels;
}

// Empty unless `wanted` has each label of `term` once.
ir::Ints perm_to(std::string_view term, const std::string& wanted) {
  ir::Ints perm;
  for (const char label : wanted) perm.push_back(static_cast<int64_t>(term.find(label)));
  return std::ranges::is_permutation(perm, ir::first_numbers(std::ssize(term))) ? perm : ir::Ints();
}

}  // namespace

Checked<Product> read_product(const Node& node) {
  const int64_t rank = node.output() ? node.output()->rank().value_or(0) : 0;
  if (node.inputs().size() != 2 || rank < 2 || ir::input_rank(node, 0) != rank || ir::input_rank(node, 1) != rank) {
    return Unfit{"query, key and value do not share batch and heads"};
  }
  const ir::Ints same = ir::first_numbers(rank);
  if (node.is("MatMul")) return Product{{node.input(0), same}, {node.input(1), same}, same};

  const std::vector<std::string> terms = read_labels(node, same.size());
  if (terms.size() != 3) return Unfit{"the Einsum is no product of matrices"};
  const std::string_view left = terms[0];
  const std::string_view right = terms[1];
  const std::string_view result = terms[2];
  const std::string batch = labels_in({left, right, result});
  const std::string rows = labels_in({left, result}, right);
  const std::string inner = labels_in({left, right}, result);
  const std::string columns = labels_in({right, result}, left);
  Product product{{node.input(0), perm_to(left, batch + rows + inner)},
                  {node.input(1), perm_to(right, batch + inner + columns)},
                  perm_to(result, batch + rows + columns)};
  const bool has_all_axes = product.left.perm.size() == same.size() && product.right.perm.size() == same.size() &&
                            product.result_perm.size() == same.size();
  if (!has_all_axes || rows.size() != 1 || inner.size() != 1) return Unfit{"the Einsum is no product of matrices"};
  return product;
}

}  // namespace onnxvet::passes::attention
