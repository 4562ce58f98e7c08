// Elementwise operators work in any layout. Run in that of their input, they may spare the Transposes or the
// Reshapes around them.
//
//   Transpose(Relu(Transpose(x, perm)) + bias, inverse)  ->  Relu(x) + bias'
//
// A region is a set of nodes that all change layout together. From a Transpose or a view, `flood` lists the nodes that
// could, the nearest first. For each prefix of that list a Relayout counts the moves that its edges would lose and
// gain, and the prefix that saves the most becomes the patch.
#include <algorithm>
#include <unordered_map>

#include "ir/ops/axes.h"
#include "ir/ops/channels_last.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/chain/moves.h"
#include "passes/chain/rules.h"
#include "passes/common/broadcasting.h"
#include "passes/common/tensor_layout.h"

namespace onnxvet::passes::chain {
namespace {

using ir::Ints;
using ir::Shape;
using ir::Tensor;

// These keep the search for a region short, whatever the graph.
constexpr size_t kMostMembers = 24;
constexpr size_t kMostReaders = 16;
// A constant that keeps other readers is stored in both layouts.
constexpr size_t kLargestSharedConstant = 4096;

// The layout in which a region is to run.
class Frame {
 public:
  virtual ~Frame() = default;
  // Whether `node` is of the kind that this frame can spare.
  virtual bool is_move(const Node& node) const = 0;
  virtual bool admits(const Node& node) const = 0;
  // Brings `value` into the frame: from itself, or from the input of its producer `move`.
  virtual std::optional<View> enter(const Value& value, const Node* move) const = 0;
  // Gives a member's old output, or that of its reader `move`.
  virtual std::optional<View> leave(const Node* move) const = 0;
  // Whether a constant of these dimensions can be converted.
  virtual bool converts(const Ints& dims) const = 0;
  virtual Tensor convert(const Tensor& constant) const = 0;
  // The indices with which a Gather gives its output in the frame by itself.
  virtual std::optional<Tensor> regather(const Node& /*gather*/) const { return std::nullopt; }
  virtual ir::Attributes changed_attributes(const Node& /*member*/) const { return {}; }
};

class TransposedFrame : public Frame {
 public:
  TransposedFrame(Ints perm, int64_t opset) : perm_(std::move(perm)), back_(ir::inverse_perm(perm_)), opset_(opset) {}

  bool is_move(const Node& node) const override {
    return is_transpose(node) && ir::read_perm(node).value_or(Ints()).size() == perm_.size();
  }
  bool admits(const Node& node) const override {
    const bool whole = std::count(node.outputs().begin(), node.outputs().end(), nullptr) == 0 && node.output();
    return whole && node.output()->rank() == rank() &&
           (ir::is_elementwise(node) || (node.is("PRelu") && opset_ >= 7) || axis_of(node));
  }
  std::optional<View> enter(const Value& value, const Node* move) const override {
    if (move) return plan_transpose(compose(*ir::read_perm(*move), back_));
    return value.rank() == rank() ? std::optional(plan_transpose(back_)) : std::nullopt;
  }
  std::optional<View> leave(const Node* move) const override {
    return plan_transpose(move ? compose(perm_, *ir::read_perm(*move)) : perm_);
  }
  bool converts(const Ints& dims) const override { return dims.size() <= perm_.size(); }
  Tensor convert(const Tensor& constant) const override {
    Ints dims = constant.dims();
    dims.insert(dims.begin(), perm_.size() - dims.size(), 1);
    return transpose(constant.reshaped(dims), back_);
  }
  ir::Attributes changed_attributes(const Node& member) const override {
    const auto axis = axis_of(member);
    return axis ? ir::Attributes{{"axis", perm_[*axis]}} : ir::Attributes{};
  }

 private:
  int64_t rank() const { return std::ssize(perm_); }
  std::optional<int64_t> axis_of(const Node& node) const {
    if (ir::is_any(node, "Concat|Split")) return ir::normalize_axis(node.int_or("axis", 0), rank());
    // Below opset 13 these two flatten their input at the axis.
    if (opset_ >= 13 && ir::is_any(node, "Softmax|LogSoftmax"))
      return ir::normalize_axis(node.int_or("axis", -1), rank());
    return std::nullopt;
  }

  Ints perm_;
  Ints back_;
  int64_t opset_;
};

class ReshapedFrame : public Frame {
 public:
  // The region moves from the shape of `old` to that of `model`.
  ReshapedFrame(const Value& model, const Value& old, int64_t opset)
      : shape_(*model.shape()), old_(old), opset_(opset) {}

  bool is_move(const Node& node) const override {
    return is_view(node) && node.input(0)->shape() && node.output()->shape();
  }
  bool admits(const Node& node) const override {
    const auto is_whole = [&](const Value* input) { return input && !input->constant() && same_shape(*input, old_); };
    return ir::is_elementwise(node) && same_shape(*node.output(), old_) &&
           std::any_of(node.inputs().begin(), node.inputs().end(), is_whole);
  }
  std::optional<View> enter(const Value& value, const Node* move) const override {
    if (!same_shape(value, old_)) return std::nullopt;
    return plan_view(move ? *move->input(0)->shape() : *old_.shape(), shape_, opset_);
  }
  std::optional<View> leave(const Node* move) const override {
    return plan_view(shape_, move ? *move->output()->shape() : *old_.shape(), opset_);
  }
  bool converts(const Ints& dims) const override { return converted(dims).has_value(); }
  Tensor convert(const Tensor& constant) const override { return constant.reshaped(*converted(constant.dims())); }
  std::optional<Tensor> regather(const Node& gather) const override {
    return same_shape(*gather.output(), old_) ? indices_for_shape(gather, shape_) : std::nullopt;
  }

 private:
  // A constant converts if it fills the last axes, and the last axes of the frame hold just as many elements.
  std::optional<Ints> converted(Ints dims) const {
    dims.erase(dims.begin(), std::find_if(dims.begin(), dims.end(), [](int64_t size) { return size != 1; }));
    const Shape& old = *old_.shape();
    if (dims.size() > old.size() || !std::equal(dims.rbegin(), dims.rend(), old.rbegin())) return std::nullopt;
    Ints last;
    for (auto size = shape_.rbegin(); ir::element_count(last) != ir::element_count(dims); ++size) {
      if (size == shape_.rend() || !size->is_number()) return std::nullopt;
      last.insert(last.begin(), *size->number());
    }
    return last;
  }

  const Shape& shape_;
  const Value& old_;
  int64_t opset_;
};

using Members = std::span<const Node* const>;

bool is_among(Members members, const Node* node) {
  return std::find(members.begin(), members.end(), node) != members.end();
}

// Scalars, the bounds of a Clip and the sizes of a Split are the same in every layout.
bool needs_conversion(const Node& member, size_t index) {
  const Value* input = member.input(index);
  return input && input->rank() != 0 && !(index > 0 && ir::is_any(member, "Split|Clip"));
}

enum class Side : uint8_t { Before, After };

// The nodes on one side of `start` that could run in the frame, the nearest first.
std::vector<const Node*> flood(const Node& start, Side side, const Frame& frame) {
  std::vector<const Node*> members;
  const auto consider = [&](const Node* node) {
    if (!node || members.size() == kMostMembers || &node->graph() != &start.graph() || is_among(members, node)) return;
    if (!frame.admits(*node) || ir::is_wrapped_by_quantization(*node) || node->inputs().size() > kMostReaders) return;
    size_t readers = 0;
    for (const Value* output : node->outputs()) readers += output->uses().size();
    if (readers <= kMostReaders) members.push_back(node);
  };
  const auto consider_readers = [&](const Node& node) {
    for (const Value* output : node.outputs()) {
      for (const ir::Use& use : output->uses()) {
        if (needs_conversion(*use.node, use.index)) consider(use.node);
      }
    }
  };
  if (side == Side::Before) consider(start.input(0)->producer());
  if (side == Side::After && start.output()->uses().size() <= kMostReaders) consider_readers(start);
  for (size_t i = 0; i < members.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    consider_readers(*members[i]);
    for (const Value* input : members[i]->inputs()) consider(input ? input->producer() : nullptr);
  }
  return members;
}

// What moving a region into a frame takes and saves.
class Relayout {
 public:
  Relayout(const Frame& frame, Members members) : frame_(&frame), members_(members.begin(), members.end()) {
    for (const Node* member : members) {
      for (size_t i = 0; i < member->inputs().size(); ++i) {
        if (needs_conversion(*member, i)) plan_entry(*member->input(i));
      }
      for (const Value* output : member->outputs()) plan_exits(*output);
    }
  }

  int saved_nodes() const { return is_possible_ ? saved_ : 0; }

  Patch patch(const Match& match) {
    Patch patch = match.patch();
    std::unordered_map<const Value*, const Value*> inside;
    for (const Step& entry : entries_) inside[entry.result] = add_entry(patch, entry);
    std::sort(members_.begin(), members_.end(), [](const Node* a, const Node* b) { return a->precedes(*b); });
    for (const Node* member : members_) {
      Inputs inputs(member->inputs().begin(), member->inputs().end());
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (needs_conversion(*member, i)) inputs[i] = inside.at(inputs[i]);
      }
      const Node& twin = patch.add_like(*member, inputs, frame_->changed_attributes(*member));
      for (const Value* output : member->outputs()) inside[output] = twin.output(output->index());
    }
    for (const Step& exit : exits_) patch.replace(exit.result, add_move(patch, inside.at(exit.source), exit.move));
    return patch;
  }

 private:
  // For an entry, `result` is the value as the members read it now.
  struct Step {
    const Value* source;
    View move;
    const Value* result;
    std::optional<Tensor> indices = {};  // for the Gather that gives `result`, in place of a move
  };

  const Value* add_entry(Patch& patch, const Step& entry) const {
    if (const Tensor* constant = entry.result->constant()) return patch.constant(frame_->convert(*constant));
    if (!entry.indices) return add_move(patch, entry.source, entry.move);
    return patch.add_like(*entry.result->producer(), {entry.source, patch.constant(*entry.indices)}).output();
  }

  bool is_spare(const Node* node) const {
    return node && frame_->is_move(*node) && &node->graph() == &members_[0]->graph() &&
           !ir::is_wrapped_by_quantization(*node);
  }

  bool is_read_only_inside(const Value& value) const {
    return !value.is_output() && std::all_of(value.uses().begin(), value.uses().end(),
                                             [&](const ir::Use& use) { return is_among(members_, use.node); });
  }

  void record(std::vector<Step>& steps, const Value& source, const std::optional<View>& move, const Value& result) {
    is_possible_ &= move.has_value();
    if (!move) return;
    saved_ -= move->op.empty() ? 0 : 1;
    steps.push_back({&source, *move, &result});
  }

  void plan_entry(const Value& value) {
    const auto is_this = [&](const Step& step) { return step.result == &value; };
    if (is_among(members_, value.producer()) || std::any_of(entries_.begin(), entries_.end(), is_this)) return;
    if (const Tensor* constant = value.constant()) {
      const bool is_cheap = constant->bytes().size() <= kLargestSharedConstant || is_read_only_inside(value);
      const bool fits = is_cheap && is_movable(constant->dtype()) && frame_->converts(constant->dims());
      return record(entries_, value, fits ? std::optional(View{}) : std::nullopt, value);
    }
    const Node* producer = value.producer();
    if (producer && producer->is("Gather") && is_read_only_inside(value) &&
        &producer->graph() == &members_[0]->graph()) {
      if (auto indices = frame_->regather(*producer); indices && !is_among(members_, producer->input(0)->producer())) {
        return entries_.push_back({producer->input(0), {}, &value, std::move(indices)});
      }
    }
    const Node* move = is_spare(producer) ? producer : nullptr;
    if (move && is_among(members_, move->input(0)->producer())) is_possible_ = false;  // it leaves and comes back
    const auto shortcut = move ? frame_->enter(value, move) : std::nullopt;
    if (!shortcut) return record(entries_, value, frame_->enter(value, nullptr), value);
    saved_ += is_read_only_inside(value) ? 1 : 0;
    record(entries_, *move->input(0), shortcut, value);
  }

  void plan_exits(const Value& value) {
    bool is_needed_as_it_is = value.is_output();
    for (const ir::Use& use : value.uses()) {
      if (is_among(members_, use.node) && needs_conversion(*use.node, use.index)) continue;
      const auto shortcut = use.index == 0 && is_spare(use.node) ? frame_->leave(use.node) : std::nullopt;
      is_needed_as_it_is |= !shortcut;
      if (!shortcut) continue;
      ++saved_;
      record(exits_, value, shortcut, *use.node->output());
    }
    if (is_needed_as_it_is) record(exits_, value, frame_->leave(nullptr), value);
  }

  const Frame* frame_;
  std::vector<const Node*> members_;
  std::vector<Step> entries_;
  std::vector<Step> exits_;
  int saved_ = 0;
  bool is_possible_ = true;
};

// Tries the region behind the root in the frame of its input, and the one in front in the frame of its output.
Rewrite move_best_region(const Match& match, const Frame& input_frame, const Frame& output_frame) {
  std::optional<Relayout> best;
  for (const Side side : {Side::After, Side::Before}) {
    const Frame& frame = side == Side::After ? input_frame : output_frame;
    const std::vector<const Node*> members = flood(match.root(), side, frame);
    for (size_t count = 1; count <= members.size(); ++count) {
      Relayout candidate(frame, std::span(members).first(count));
      if (candidate.saved_nodes() > (best ? best->saved_nodes() : 0)) best = std::move(candidate);
    }
  }
  if (!best) return decline("moving it would save no node");
  return best->patch(match);
}

// The rules that spread that layout pass through states with more Transposes, which this rule would undo.
bool spreads_channels_last(const ir::Graph& graph) {
  for (const Node& node : graph) {
    if (ir::is_any(node, "com.microsoft.GroupNorm|com.microsoft.NhwcConv|com.microsoft.SkipGroupNorm")) return true;
  }
  return false;
}

Rewrite push_transpose(const Match& match) {
  const auto perm = ir::read_perm(match.root());
  if (!perm || perm->empty()) return decline("its permutation is unknown");
  Rewrite rewrite = move_best_region(match, TransposedFrame(*perm, match.opset()),
                                     TransposedFrame(ir::inverse_perm(*perm), match.opset()));
  const bool moves_channels = *perm == ir::kToChannelsFirst || *perm == ir::kToChannelsLast;
  if (rewrite.patch() && moves_channels && spreads_channels_last(match.root().graph())) {
    return decline("the rules for channels last place these Transposes");
  }
  return rewrite;
}

Rewrite push_view(const Match& match) {
  const Value& input = *match.value("x");
  const Value& output = *match.root().output();
  if (!input.shape() || !output.shape()) return decline("a shape is unknown");
  if (input.rank() == 0 || output.rank() == 0) return decline("a scalar is the same in every layout");
  return move_best_region(match, ReshapedFrame(input, output, match.opset()),
                          ReshapedFrame(output, input, match.opset()));
}

}  // namespace

void add_region_rules(Rules& rules) {
  rules.push_back(
      {.name = "chain/push-transpose",
       .summary = "Moves a Transpose through elementwise operators, Concat, Split and Softmax where that saves one",
       .phase = Phase::Fuse,
       .patterns = {"Transpose(x)"},
       .rewrite = push_transpose});
  rules.push_back({.name = "chain/push-reshape",
                   .summary = "Moves a Reshape through elementwise operators where that saves one",
                   .phase = Phase::Fuse,
                   .patterns = {text("{}(x, ...)", ir::operators_with(ir::Trait::View))},
                   .rewrite = push_view});
}

}  // namespace onnxvet::passes::chain
