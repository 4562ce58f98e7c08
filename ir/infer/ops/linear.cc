// Matrix products, and the layers that are built from them.
#include <algorithm>
#include <map>

#include "ir/infer/operators.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

void demand_inner_sizes(const Site& site, const Shape& a, const Shape& b, const Dim& columns, const Dim& rows) {
  if (site.demand_equal(columns, rows)) return;
  site.contradict(text("the matrices {} and {} cannot be multiplied: the inner sizes are {} and {}", to_string(a),
                       to_string(b), to_string(columns), to_string(rows)));
}

void multiply(Site& site, const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) site.contradict("a scalar is no matrix");
  const auto batch = [](const Shape& shape) { return Shape(shape.begin(), shape.end() - (shape.size() > 1 ? 2 : 1)); };
  demand_inner_sizes(site, a, b, a.back(), b.size() > 1 ? b[b.size() - 2] : b[0]);
  Shape shape = site.broadcast(batch(a), batch(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  site.set_shape(std::move(shape));
}

void matmul(Site& site, DType dtype, size_t second) {
  site.set_type(dtype);
  if (site.facts(0).shape) multiply(site, site.shape(0), site.shape(second));
}

void fused_matmul(Site& site) {
  const auto operand = [&](size_t input, std::string_view transposed, std::string_view batch_transposed) {
    Shape shape = site.shape(input);
    if (shape.size() < 2) return shape;
    if (site.node().int_or(batch_transposed, 0) != 0) std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    if (site.node().int_or(transposed, 0) != 0) std::swap(shape[shape.size() - 2], shape.back());
    return shape;
  };
  multiply(site, operand(0, "transA", "transBatchA"), operand(1, "transB", "transBatchB"));
}

void gemm(Site& site) {
  const auto matrix = [&](size_t input) {
    return site.facts(input).shape ? site.shape(input, 2, "matrix") : site.unknown_shape(2);
  };
  const auto transposed_if = [&](std::string_view flag, Shape shape) {
    if (shape.size() > 1 && site.node().int_or(flag, 0) != 0) std::swap(shape[shape.size() - 2], shape.back());
    return shape;
  };
  const bool takes_any_rank = site.node().domain.empty() && site.opset() >= Gemm::kAnyRankOpset;
  const Shape a =
      transposed_if("transA", takes_any_rank ? site.shape_of_at_least(Gemm::kLeft, 1, "input") : matrix(Gemm::kLeft));
  const Shape b = transposed_if("transB", matrix(Gemm::kRight));
  demand_inner_sizes(site, a, b, a.back(), b[0]);
  Shape shape = a;
  shape.back() = b[1];
  site.set_shape(shape);
  if (!site.facts(Gemm::kAddend).shape || site.node().float_or("beta", 1) == 0) return;
  const Shape& bias = site.shape(Gemm::kAddend);
  bool fits = bias.size() <= shape.size();
  for (size_t back = 1; fits && back <= bias.size(); ++back) {
    const Dim& size = bias[bias.size() - back];
    fits = !provably_different(size, 1) || site.demand_equal(size, shape[shape.size() - back]);
  }
  if (!fits) site.report(text("the bias {} does not broadcast to the product {}", to_string(bias), to_string(shape)));
}

// The sizes that the labels of an Einsum stand for.
struct Labels {
  std::map<char, Dim> sizes;
  std::map<char, int> counts;
  Shape ellipsis;

  void read(const Site& site, std::string term, const Shape& shape) {
    Shape labelled = shape;
    if (const size_t dots = term.find("..."); dots != std::string::npos) {
      term.erase(dots, 3);
      if (term.size() > shape.size()) throw Undecided();
      const auto first = labelled.begin() + static_cast<std::ptrdiff_t>(dots);
      const auto last = first + static_cast<std::ptrdiff_t>(shape.size() - term.size());
      ellipsis = site.broadcast(ellipsis, Shape(first, last));
      labelled.erase(first, last);
    }
    if (term.size() != labelled.size()) {
      site.contradict(text("the term {} does not have a label for each axis of {}", term, to_string(shape)));
    }
    for (size_t axis = 0; axis < term.size(); ++axis) {
      Dim& size = sizes.emplace(term[axis], 1).first->second;
      size = site.broadcast({size}, {labelled[axis]}).front();
      ++counts[term[axis]];
    }
  }

  std::string implicit_output() const {
    std::string term = "...";
    for (const auto& [label, count] : counts) {
      if (count == 1) term += label;
    }
    return term;
  }
};

void einsum(Site& site) {
  std::string equation = site.node().string_or("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms = split(std::string_view(equation).substr(0, arrow), ',');
  if (terms.size() != site.input_count()) return;
  Labels labels;
  for (size_t input = 0; input < terms.size(); ++input) labels.read(site, terms[input], site.shape(input));
  const std::string output = arrow == std::string::npos ? labels.implicit_output() : equation.substr(arrow + 2);
  Shape shape;
  for (size_t index = 0; index < output.size(); ++index) {
    if (output.compare(index, 3, "...") == 0) {
      shape.insert(shape.end(), labels.ellipsis.begin(), labels.ellipsis.end());
      index += 2;
    } else if (labels.sizes.contains(output[index])) {
      shape.push_back(labels.sizes.at(output[index]));
    } else {
      return;
    }
  }
  site.set_shape(std::move(shape));
}

void recur(Site& site) {
  for (const size_t output : {1, 2}) site.set_type(site.dtype(0), output);
  const Node& node = site.node();
  const Shape input = site.facts(0).shape ? site.shape(0, 3, "input") : site.unknown_shape(3);
  const int64_t directions = node.string_or("direction", "forward") == "bidirectional" ? 2 : 1;
  const Dim hidden = node.find_attribute("hidden_size")
                         ? Dim(node.int_or("hidden_size", 0))
                         : site.shape(Recurrent::kRecurrenceWeight, 3, "recurrence weight")[2];
  const bool batch_first = node.int_or("layout", 0) != 0;
  site.set_shape(batch_first ? Shape{input[0], input[1], directions, hidden}
                             : Shape{input[0], directions, input[1], hidden});
  for (const size_t output : {1, 2}) {
    site.set_shape(batch_first ? Shape{input[0], directions, hidden} : Shape{directions, input[1], hidden}, output);
  }
}

// [batch, heads, length, head size], also for an input that has its heads packed in its last axis.
Shape by_head(const Site& site, size_t input, std::string_view heads_attribute) {
  if (site.shape(input).size() != 3) return site.shape(input, 4, "input");
  const Shape& shape = site.shape(input);
  const int64_t heads = site.node().int_or(heads_attribute, 0);
  if (heads <= 0) throw Undecided();
  return {shape[0], heads, shape[1], floor_divide(shape[2], heads)};
}

void attention(Site& site) {
  using Out = Attention::Out;
  site.set_type(site.dtype(Attention::kQuery), Out::kPresentKey);
  site.set_type(site.dtype(Attention::kValue), Out::kPresentValue);
  site.set_type(site.dtype(Attention::kQuery), Out::kScores);
  const Shape query = by_head(site, Attention::kQuery, "q_num_heads");
  const Shape key = by_head(site, Attention::kKey, "kv_num_heads");
  const Shape value = by_head(site, Attention::kValue, "kv_num_heads");
  site.set_shape(site.shape(Attention::kQuery).size() == 3 ? Shape{query[0], query[2], query[1] * value[3]}
                                                           : Shape{query[0], query[1], query[2], value[3]});
  const Dim length =
      site.has(Attention::kPastKey) ? site.shape(Attention::kPastKey, 4, "past key")[2] + key[2] : key[2];
  site.set_shape({key[0], key[1], length, key[3]}, Out::kPresentKey);
  site.set_shape({value[0], value[1], length, value[3]}, Out::kPresentValue);
  site.set_shape({query[0], query[1], query[2], length}, Out::kScores);
}

void matmul_with_packed_weight(Site& site) {
  Shape shape = site.shape_of_at_least(0, 1, "input");
  if (!site.node().find_attribute("N")) return;
  shape.back() = site.node().int_or("N", 0);
  site.set_shape(std::move(shape));
}

}  // namespace

void add_linear(OperatorTable& table) {
  table.add("MatMul", [](Site& site) { matmul(site, site.dtype(site.dtype(0) == DType::Undefined ? 1 : 0), 1); });
  table.add("MatMulInteger", [](Site& site) { matmul(site, DType::Int32, 1); });
  table.add("QLinearMatMul",
            [](Site& site) { matmul(site, site.dtype(QLinearMatMul::kOutputZeroPoint), QLinearMatMul::kRight); });
  table.add("Gemm", gemm);
  table.add("Einsum", einsum);
  table.add(operators_with(Trait::Recurrent), recur);
  table.add("Attention", attention);
  table.add_microsoft("FusedMatMul", fused_matmul);
  table.add_microsoft("FusedGemm", gemm);
  table.add_microsoft("DynamicQuantizeMatMul", [](Site& site) { matmul(site, DType::Float32, 1); });
  table.add_microsoft("MatMulIntegerToFloat", [](Site& site) {
    matmul(site, site.dtype(MatMulIntegerToFloat::kLeftScale), MatMulIntegerToFloat::kRight);
  });
  table.add_microsoft("MatMulNBits", matmul_with_packed_weight);
  table.add_microsoft("DynamicQuantizeLSTM", recur);
}

}  // namespace onnxvet::ir
