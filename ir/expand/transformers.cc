// Each computes in float32 and rounds once, as the kernels do.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/expand/builder.h"
#include "ir/ops/attention.h"
#include "ir/ops/axes.h"

namespace onnxvet::ir::expand {
namespace {

using Gqa = GroupQueryAttention;

// Only the form with the lengths of the queries, which releases before 1.32 lack.
bool is_covered(const Node& node) {
  for (const size_t needed : {Gqa::kPastKey, Gqa::kPastValue, Gqa::kLastKeys, Gqa::kKeyCount, Gqa::kQueryLengths}) {
    if (!node.input(needed)) return false;
  }
  for (size_t other = Gqa::kHeadSink; other < Gqa::kQueryLengths; ++other) {
    if (node.input(other)) return false;
  }
  const auto is_known = [](const Attribute& attribute) {
    const std::string& name = attribute.name;
    return name == "num_heads" || name == "kv_num_heads" || name == "scale" || name == "do_rotary" ||
           name == "local_window_size";
  };
  const int64_t size = fixed_size(*node.input(Gqa::kPastKey), 3).value_or(0);
  const int64_t key_heads = node.int_or("kv_num_heads", 0);
  const bool has_tables = node.input(Gqa::kPositions) && node.input(Gqa::kSin) && node.input(Gqa::kCos) &&
                          fixed_size(*node.input(Gqa::kCos), 1) == size / 2;
  return std::ranges::all_of(node.attributes, is_known) && node.outputs().size() <= Gqa::Out::kScores && size > 0 &&
         key_heads > 0 && node.int_or("num_heads", 0) % key_heads == 0 && node.int_or("num_heads", 0) > 0 &&
         !node.input(Gqa::kKey) == !node.input(Gqa::kValue) && (node.int_or("do_rotary", 0) == 0 || has_tables);
}

// Query, key and value are [batch, length, heads, size] until they meet.
class GroupedAttention {
 public:
  GroupedAttention(Builder& builder, const Node& node)
      : b_(builder),
        node_(node),
        type_(node.input(0)->dtype()),
        heads_(node.int_or("num_heads", 0)),
        key_heads_(node.int_or("kv_num_heads", 0)),
        size_(fixed_size(*node.input(Gqa::kPastKey), 3).value_or(0)),
        past_counts_(
            b_.add("Sub", {b_.add("Add", {column(Gqa::kLastKeys), b_.integer(1)}), column(Gqa::kQueryLengths)})),
        slots_(b_.range(present_length())) {}

  Values run() {
    Value* query = rotated(operand(Gqa::kQuery, 0, heads_));
    Value* keys = appended(Gqa::kPastKey, rotated(operand(Gqa::kKey, heads_, key_heads_)));
    Value* values = appended(Gqa::kPastValue, operand(Gqa::kValue, heads_ + key_heads_, key_heads_));
    Value* product = b_.add("MatMul", {b_.transpose(query, {0, 2, 1, 3}), b_.transpose(repeated(keys), {0, 1, 3, 2})});
    const float given = node_.float_or("scale", 0);
    Value* scores = b_.add("Mul", {product, b_.real(given != 0 ? given : 1 / std::sqrt(static_cast<double>(size_)))});
    if (node_.input(Gqa::kBias)) scores = b_.add("Add", {scores, wide(Gqa::kBias)});
    scores = b_.add("Where", {is_hidden(), b_.real(-INFINITY), scores});
    Value* mixed = b_.add("MatMul", {b_.add("Softmax", {scores}, {{"axis", int64_t{3}}}), repeated(values)});
    return {b_.cast(b_.reshape(b_.transpose(mixed, {0, 2, 1, 3}), {0, 0, heads_ * size_}), type_), keys, values};
  }

 private:
  Value* wide(size_t input) { return b_.widen(node_.input(input)); }
  // [batch, 1]
  Value* column(size_t input) { return b_.reshape(b_.cast(node_.input(input), DType::Int64), {-1, 1}); }

  Value* present_length() {
    Value* total = b_.add("Gather", {b_.reshape(column(Gqa::kKeyCount), {1}), b_.integer(0)});
    Value* room = b_.size(node_.input(Gqa::kPastKey), 2);
    return b_.add("Where", {b_.add("Less", {total, room}), room, total});
  }

  Value* operand(size_t input, int64_t first_head, int64_t heads) {
    const bool is_packed = !node_.input(Gqa::kKey);
    Value* x =
        is_packed ? b_.slice(wide(Gqa::kQuery), 2, first_head * size_, (first_head + heads) * size_) : wide(input);
    return b_.reshape(x, {0, 0, heads, size_});
  }

  Value* rotated(Value* x) {
    if (node_.int_or("do_rotary", 0) == 0) return x;
    const auto table = [&](size_t input) {
      return b_.unsqueeze(b_.add("Gather", {wide(input), node_.input(Gqa::kPositions)}), {2});
    };
    Value* cos = table(Gqa::kCos);
    Value* sin = table(Gqa::kSin);
    Value* first = b_.slice(x, 3, 0, size_ / 2);
    Value* second = b_.slice(x, 3, size_ / 2, size_);
    return b_.concat({b_.add("Sub", {b_.add("Mul", {first, cos}), b_.add("Mul", {second, sin})}),
                      b_.add("Add", {b_.add("Mul", {second, cos}), b_.add("Mul", {first, sin})})},
                     3);
  }

  // The new cache. Each member of the batch has its new rows behind its own past ones, so the rows of both are
  // joined, and each slot picks one.
  Value* appended(size_t past, Value* fresh) {
    Value* rows = b_.concat({b_.transpose(node_.input(past), {0, 2, 1, 3}), b_.cast(fresh, type_)}, 1);
    Value* count = b_.size(rows, 1);
    Value* behind = b_.add("Add", {b_.add("Sub", {slots_, past_counts_}), b_.size(node_.input(past), 2)});
    Value* picked = b_.add("Where", {b_.add("Less", {slots_, past_counts_}), slots_, behind});
    picked = b_.add("Where", {b_.add("Less", {picked, count}), picked, b_.integer(0)});
    Value* starts = b_.unsqueeze(b_.add("Mul", {b_.range(b_.size(rows, 0)), count}), {1});
    Value* taken = b_.add("Gather", {b_.reshape(rows, {-1, key_heads_, size_}), b_.add("Add", {starts, picked})});
    return b_.transpose(taken, {0, 2, 1, 3});
  }

  Value* repeated(Value* cache) {
    Ints owners;
    for (int64_t head = 0; head < heads_; ++head) owners.push_back(head / (heads_ / key_heads_));
    return b_.add("Gather", {b_.cast(cache, DType::Float32), b_.ints(owners)}, {{"axis", int64_t{1}}});
  }

  // [batch, 1, queries, keys]
  Value* is_hidden() {
    Value* own = b_.add("Add", {past_counts_, b_.range(b_.size(node_.input(Gqa::kQuery), 1))});
    Value* age = b_.add("Sub", {b_.unsqueeze(own, {1, 3}), slots_});
    Value* is_future = b_.add("Less", {age, b_.integer(0)});
    const int64_t window = node_.int_or("local_window_size", -1);
    return window > 0 ? b_.add("Or", {is_future, b_.add("Greater", {age, b_.integer(window - 1)})}) : is_future;
  }

  Builder& b_;
  const Node& node_;
  DType type_;
  int64_t heads_;
  int64_t key_heads_;
  int64_t size_;
  Value* past_counts_;  // [batch, 1]
  Value* slots_;        // the positions of the new cache
};

}  // namespace

Values group_query_attention(Builder& builder, const Node& node) {
  return is_covered(node) ? GroupedAttention(builder, node).run() : Values();
}

// Swish(gate) * value. With one input, the gate is its first half.
Values gated_swish(Builder& builder, const Node& node) {
  const int64_t rank = node.input(0)->rank().value_or(0);
  const int64_t width = rank > 0 ? fixed_size(*node.input(0), rank - 1).value_or(0) : 0;
  if ((width == 0 && !node.input(1)) || node.outputs().size() != 1 || node.float_or("limit", 0) > 0 ||
      node.float_or("activation_beta", 0) != 0) {
    return {};
  }
  Value* first = builder.widen(node.input(0));
  Value* gate = node.input(1) ? first : builder.slice(first, -1, 0, width / 2);
  Value* value = node.input(1) ? builder.widen(node.input(1)) : builder.slice(first, -1, width / 2, width);
  Value* scaled = builder.add("Mul", {gate, builder.real(node.float_or("activation_alpha", 1))});
  Value* swish = builder.add("Mul", {gate, builder.add("Sigmoid", {scaled})});
  return {builder.cast(builder.add("Mul", {swish, value}), node.input(0)->dtype())};
}

// The first half of x + bias, times the Gelu of the second.
Values bias_split_gelu(Builder& builder, const Node& node) {
  const int64_t width = node.input(1) ? fixed_size(*node.input(1), 0).value_or(0) : 0;
  if (width == 0 || node.outputs().size() != 1) return {};
  Value* sum = builder.add("Add", {builder.widen(node.input(0)), builder.widen(node.input(1))});
  Value* gate = builder.slice(sum, -1, width / 2, width);
  Value* error = builder.add("Erf", {builder.add("Div", {gate, builder.real(std::numbers::sqrt2)})});
  Value* doubled = builder.add("Mul", {gate, builder.add("Add", {error, builder.real(1)})});
  Value* gelu = builder.add("Mul", {doubled, builder.real(0.5)});
  return {builder.cast(builder.add("Mul", {builder.slice(sum, -1, 0, width / 2), gelu}), node.input(0)->dtype())};
}

}  // namespace onnxvet::ir::expand
