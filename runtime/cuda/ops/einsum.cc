#include "runtime/cuda/ops/einsum.h"

#include <map>

#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/rows.h"
#include "support/text.h"

namespace onnxvet::cuda {
namespace {

// A letter's code, or for the axes of an ellipsis -1, -2, ... from the back. So they sort ahead of the letters.
using Labels = Dims;
using Sizes = std::map<int64_t, int64_t>;

struct Term {
  Tensor values;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";

bool has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

Labels select(Labels labels, const Labels& others, bool shared) {
  std::erase_if(labels, [&](int64_t label) { return has(others, label) != shared; });
  return labels;
}

Labels distinct(const Labels& labels) {
  Labels found;
  for (const int64_t label : labels) {
    if (!has(found, label)) found.push_back(label);
  }
  return found;
}

Labels parse_labels(std::string_view term, int64_t ellipsis_axes) {
  const size_t dots = std::min(term.find(kEllipsis), term.size());
  Labels labels(term.begin(), term.begin() + dots);
  if (dots == term.size()) return labels;
  return joined(joined(labels, counting(-ellipsis_axes, 0)),
                Labels(term.begin() + dots + kEllipsis.size(), term.end()));
}

Dims dims_of(const Labels& labels, const Sizes& sizes) {
  Dims dims;
  for (const int64_t label : labels) dims.push_back(sizes.at(label));
  return dims;
}

// With its axes in the order of `labels`. A repeated label takes the diagonal, and an axis of size 1 is broadcast.
Term arrange(const Term& term, const Labels& labels, const Sizes& sizes) {
  const Dims packed = packed_strides(term.values.dims());
  Dims strides(labels.size(), 0);
  for (size_t axis = 0; axis < term.labels.size(); ++axis) {
    const auto place = std::ranges::find(labels, term.labels[axis]);
    if (term.values.dims()[axis] != 1) strides[place - labels.begin()] += packed[axis];
  }
  return {strided(term.values, dims_of(labels, sizes), strides), labels};
}

Term sum_all_but(const Term& given, const Labels& needed, const Sizes& sizes) {
  const Labels all = distinct(given.labels);
  const Labels kept = select(all, needed, true);
  Term term = arrange(given, joined(kept, select(all, needed, false)), sizes);
  if (kept.size() == all.size()) return term;
  const Tensor sums = reduce(Op::Add, term.values, counting(std::ssize(kept), std::ssize(all)));
  return {cast(sums, given.values.dtype()).reshaped(dims_of(kept, sizes)), kept};
}

// Two terms are one batched matrix product. Shared labels that are needed later are its batch, the other shared ones
// its inner axis, and the rest are the rows of `a` and the columns of `b`.
Term contract(Term a, Term b, const Labels& needed, const Sizes& sizes, bool tf32) {
  a = sum_all_but(a, joined(needed, b.labels), sizes);
  b = sum_all_but(b, joined(needed, a.labels), sizes);
  const Labels shared = select(a.labels, b.labels, true);
  const Labels batch = select(shared, needed, true);
  const Labels inner = select(shared, needed, false);
  const Labels rows = select(a.labels, shared, false);
  const Labels columns = select(b.labels, shared, false);
  const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
    const Dims dims = {product(dims_of(batch, sizes)), product(dims_of(first, sizes)), product(dims_of(second, sizes))};
    return arrange(term, joined(joined(batch, first), second), sizes).values.reshaped(dims);
  };
  const Labels labels = joined(joined(batch, rows), columns);
  const Tensor result = matmul(matrices(a, rows, inner), matrices(b, inner, columns), {.tf32 = tf32});
  return {result.reshaped(dims_of(labels, sizes)), labels};
}

Sizes sizes_of(const std::vector<Term>& terms) {
  Sizes sizes;
  for (const Term& term : terms) {
    require(term.labels.size() == term.values.dims().size(), "a term does not fit its input's rank");
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      int64_t& size = sizes.try_emplace(term.labels[axis], 1).first->second;
      size = broadcast_dims({size}, {term.values.dims()[axis]})[0];
    }
  }
  return sizes;
}

Labels labels_from(const std::vector<Term>& terms, size_t first) {
  Labels labels;
  for (size_t i = first; i < terms.size(); ++i) labels = joined(labels, terms[i].labels);
  return labels;
}

// The ellipsis, then the letters that occur once, in order.
Labels implicit_output(const std::vector<Term>& terms, const Sizes& sizes) {
  const Labels all = labels_from(terms, 0);
  Labels labels;
  for (const auto& [label, size] : sizes) {
    if (label < 0 || std::ranges::count(all, label) == 1) labels.push_back(label);
  }
  return labels;
}

struct Equation {
  std::vector<Term> terms;
  Sizes sizes;
  Labels output;
};

Equation parse_equation(std::string equation, const std::vector<Tensor>& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<std::string> written = split(equation.substr(0, arrow), ',');
  if (written.empty()) written.emplace_back();
  require(written.size() == operands.size(), "the equation does not have one term for each input");
  std::vector<Term> terms;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t ellipsis_axes = operands[i].rank() + std::ssize(kEllipsis) - std::ssize(written[i]);
    terms.push_back({operands[i], parse_labels(written[i], ellipsis_axes)});
  }
  const Sizes sizes = sizes_of(terms);
  const int64_t ellipsis_axes = std::ranges::count_if(sizes, [](const auto& entry) { return entry.first < 0; });
  const Labels output = arrow == std::string::npos ? implicit_output(terms, sizes)
                                                   : parse_labels(equation.substr(arrow + 2), ellipsis_axes);
  for (const int64_t label : output) {
    require(sizes.contains(label) && std::ranges::count(output, label) == 1, "an output label is unknown or repeated");
  }
  return {std::move(terms), sizes, output};
}

}  // namespace

std::vector<LoneSum> lone_sums(std::string equation, const std::vector<Tensor>& operands) {
  const auto [terms, sizes, output] = parse_equation(std::move(equation), operands);
  Labels order = distinct(labels_from(terms, 0));
  std::ranges::stable_sort(order, {}, [](int64_t label) { return std::min<int64_t>(label, 0); });
  std::vector<LoneSum> sums;
  for (const Term& term : terms) {
    LoneSum sum;
    for (const int64_t label : order) {
      const auto axis = std::ranges::find(term.labels, label);
      const int64_t size = axis == term.labels.end() ? 1 : term.values.dim(axis - term.labels.begin());
      const auto holders = std::ranges::count_if(terms, [&](const Term& other) { return has(other.labels, label); });
      sum.before.push_back(size);
      sum.after.push_back(holders > 1 || has(output, label) ? size : 1);
    }
    if (sum.before != sum.after) sums.push_back(std::move(sum));
  }
  return sums;
}

// Contracts the terms from left to right. A label is summed away as soon as neither a later term nor the output has it.
Tensor einsum(std::string equation, const std::vector<Tensor>& operands, bool tf32) {
  const auto [terms, sizes, output] = parse_equation(std::move(equation), operands);
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    result = contract(result, terms[i], joined(output, labels_from(terms, i + 1)), sizes, tf32);
  }
  return arrange(sum_all_but(result, output, sizes), output, sizes).values;
}

}  // namespace onnxvet::cuda
