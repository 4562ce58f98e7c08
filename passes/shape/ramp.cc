#include "passes/shape/ramp.h"

#include <algorithm>

#include "ir/infer/elements.h"
#include "ir/infer/slicing.h"
#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"

namespace onnxvet::passes::shape {
namespace {

using ir::Dim;
using ir::Node;
using ir::Shape;
using ir::Value;

std::optional<Dim> only_element(const Value* value) {
  const bool is_single = value && value->facts.elements && value->facts.elements->size() == 1;
  return is_single ? std::optional(value->facts.elements->front()) : std::nullopt;
}

bool is_flat(const Ramp& ramp) {
  return std::all_of(ramp.steps.begin(), ramp.steps.end(), [](const Dim& step) { return step == 0; });
}

// A table of positions, such as a model's position_ids.
std::optional<Ramp> constant_ramp(const ir::Tensor& tensor) {
  constexpr int64_t kLongestTable = 1 << 17;
  const ir::Ints& dims = tensor.dims();
  const auto axis = std::find(dims.begin(), dims.end(), tensor.count());
  if (axis == dims.end() || tensor.count() < 2 || tensor.count() > kLongestTable) return std::nullopt;
  Ramp ramp = {tensor.int_at(0), Shape(dims.size())};
  const Dim step = Dim(tensor.int_at(1)) - ramp.offset;
  for (int64_t index = 2; index < tensor.count(); ++index) {
    if (Dim(tensor.int_at(index)) - tensor.int_at(index - 1) != step) return std::nullopt;
  }
  ramp.steps[axis - dims.begin()] = step;
  return ramp;
}

// Walks from a value to its producers and builds the ramp on the way back. A Range, a single number or an evenly spaced
// constant starts one; sums of ramps, and their products with one number, are ramps again.
class Follower {
 public:
  std::optional<Ramp> broadcast(const Value* value, const Shape& shape) {
    std::optional<Ramp> ramp = follow(value);
    if (!ramp || ramp->steps.size() > shape.size()) return std::nullopt;
    const size_t added = shape.size() - ramp->steps.size();
    for (size_t axis = 0; axis < ramp->steps.size(); ++axis) {
      if (ramp->steps[axis] != 0 && (*value->shape())[axis] != shape[added + axis]) return std::nullopt;
    }
    ramp->steps.insert(ramp->steps.begin(), added, 0);
    return ramp;
  }

 private:
  std::optional<Ramp> follow(const Value* value) {
    if (!value || !value->shape() || --budget_ < 0) return std::nullopt;
    if (value->dtype() != ir::DType::Int64 && value->dtype() != ir::DType::Int32) return std::nullopt;
    const Shape& shape = *value->shape();
    std::optional<Ramp> ramp;
    // Inference gives the one element of a Range a symbol of its own, and its start says more.
    if (const std::optional<Dim> element = value->produced_by("Range") ? std::nullopt : only_element(value)) {
      ramp = Ramp{*element, Shape(shape.size())};
    } else if (value->constant()) {
      ramp = constant_ramp(*value->constant());
    } else if (value->producer() && value->producer()->domain.empty()) {
      ramp = follow(*value->producer(), shape);
    }
    if (!ramp || ramp->steps.size() != shape.size()) return std::nullopt;
    Dim last = ramp->offset;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) ramp->steps[axis] = 0;
      last = last + (ramp->steps[axis] * (shape[axis] - 1));
    }
    return ir::fits(ramp->offset, value->dtype()) && ir::fits(last, value->dtype()) ? ramp : std::nullopt;
  }

  std::optional<Ramp> follow(const Node& node, const Shape& shape) {
    if (node.is("Range")) {
      const std::optional<Dim> start = only_element(node.input(ir::Range::kStart));
      const std::optional<Dim> delta = only_element(node.input(ir::Range::kDelta));
      if (!start || !delta) return std::nullopt;
      return Ramp{*start, Shape(1, *delta)};
    }
    if (ir::is_any(node, "Cast|Identity|Expand")) return broadcast(node.input(0), shape);
    if (ir::has_trait(node, ir::Trait::View)) return view(node.input(0), shape);
    if (ir::is_any(node, "Add|Sub|Mul")) return compute(node, shape);
    return node.is("Slice") ? slice(node) : std::nullopt;
  }

  // Only where axes of size 1 come and go.
  std::optional<Ramp> view(const Value* input, const Shape& shape) {
    const std::optional<Ramp> ramp = follow(input);
    if (!ramp) return std::nullopt;
    Ramp result = {ramp->offset, Shape(shape.size())};
    size_t to = 0;
    for (size_t from = 0; from < ramp->steps.size(); ++from) {
      const Dim& size = (*input->shape())[from];
      if (size == 1) continue;
      while (to < shape.size() && shape[to] == 1) ++to;
      if (to == shape.size() || shape[to] != size) return std::nullopt;
      result.steps[to++] = ramp->steps[from];
    }
    return result;
  }

  std::optional<Ramp> compute(const Node& node, const Shape& shape) {
    std::optional<Ramp> a = broadcast(node.input(0), shape);
    const std::optional<Ramp> b = a ? broadcast(node.input(1), shape) : std::nullopt;
    if (!b || (node.is("Mul") && !is_flat(*a) && !is_flat(*b))) return std::nullopt;
    const int64_t sign = node.is("Sub") ? -1 : 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& step = a->steps[axis];
      step = node.is("Mul") ? (step * b->offset) + (b->steps[axis] * a->offset) : step + (sign * b->steps[axis]);
    }
    a->offset = node.is("Mul") ? a->offset * b->offset : a->offset + (sign * b->offset);
    return a;
  }

  // Along one axis, with step 1.
  std::optional<Ramp> slice(const Node& node) {
    const std::optional<Dim> start = only_element(node.input(ir::Slice::kStarts));
    const std::optional<Dim> listed =
        node.input(ir::Slice::kAxes) ? only_element(node.input(ir::Slice::kAxes)) : Dim(0);
    if (!start || !listed || !listed->is_number() ||
        (node.input(ir::Slice::kSteps) && only_element(node.input(ir::Slice::kSteps)) != Dim(1))) {
      return std::nullopt;
    }
    std::optional<Ramp> ramp = follow(node.input(0));
    const auto axis = ir::normalize_axis(*listed->number(), ir::input_rank(node));
    if (!ramp || !axis) return std::nullopt;
    const std::optional<ir::Span> span = ir::slice_span((*node.input(0)->shape())[*axis], *start, INT64_MAX, 1);
    if (!span) return std::nullopt;
    ramp->offset = ramp->offset + (ramp->steps[*axis] * span->first);
    return ramp;
  }

  int budget_ = 32;
};

}  // namespace

std::optional<Ramp> ramp_of(const Value& value, const Shape& shape) { return Follower().broadcast(&value, shape); }

}  // namespace onnxvet::passes::shape
