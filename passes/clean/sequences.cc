// Sequences whose members are known. Each becomes a SequenceConstruct, which its readers then look through.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "passes/clean/rules.h"
#include "passes/common/builders.h"
#include "passes/common/checked.h"

namespace onnxvet::passes::clean {
namespace {

// Each edit copies the list, so a longer one would take quadratic time.
constexpr int64_t kMostMembers = 1024;

Inputs members_of(const Match& match) {
  const Node& list = match.node("list");
  return {list.inputs().begin(), list.inputs().end()};
}

// The position in the last input, or `fallback` where that is omitted.
Checked<int64_t> position_in(const Match& match, int64_t count, int64_t fallback) {
  if (count > kMostMembers) return Unfit{"the sequence is too long"};
  const Value* given = match.value("position");
  if (!given) return fallback;
  const ir::Tensor* tensor = given->constant();
  if (!tensor || tensor->count() != 1 || !ir::is_integer(tensor->dtype())) return Unfit{"the position is not constant"};
  const int64_t position = tensor->int_at(0);
  return position < 0 ? position + count : position;
}

Rewrite replace_by_list(const Match& match, const Inputs& members) {
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add("SequenceConstruct", members));
}

Rewrite read_member(const Match& match) {
  const auto members = match.node("list").inputs();
  const ir::Tensor& position = match.tensor("position");
  const bool is_index = position.count() == 1 && ir::is_integer(position.dtype());
  const auto index = is_index ? ir::normalize_axis(position.int_at(0), std::ssize(members)) : std::nullopt;
  if (!index || !members[*index]) return decline("the position is out of range");
  return bypass_root(match, members[*index]);
}

Rewrite count_members(const Match& match) {
  Patch patch = match.patch();
  const ir::Tensor length = ir::Tensor::list({std::ssize(match.node("list").inputs())}).reshaped({});
  return patch.replace(match.root().output(), patch.constant(length));
}

Rewrite insert_member(const Match& match) {
  Inputs members = members_of(match);
  const auto position = position_in(match, std::ssize(members), std::ssize(members));
  if (!position) return position.declined();
  if (*position < 0 || *position > std::ssize(members)) return decline("the position is out of range");
  members.insert(members.begin() + *position, match.value("member"));
  return replace_by_list(match, members);
}

Rewrite erase_member(const Match& match) {
  Inputs members = members_of(match);
  const auto position = position_in(match, std::ssize(members), std::ssize(members) - 1);
  if (!position) return position.declined();
  if (*position < 0 || *position >= std::ssize(members)) return decline("the position is out of range");
  if (members.size() == 1) return decline("nothing would be left");
  members.erase(members.begin() + *position);
  return replace_by_list(match, members);
}

Rewrite concatenate_members(const Match& match) {
  const Node& node = match.root();
  Inputs members = members_of(match);
  const int64_t axis = node.int_or("axis", 0);
  const bool stacks = node.int_or("new_axis", 0) != 0;
  if (std::count(members.begin(), members.end(), nullptr) > 0 || members.empty()) return decline("a member is omitted");
  const auto computed = std::count_if(members.begin(), members.end(), [](const Value* x) { return !x->constant(); });
  if (stacks && computed > 1) return decline("stacking would take a node for each member");
  Patch patch = match.patch();
  if (stacks) {
    for (const Value*& member : members) member = patch.add_with_axes("Unsqueeze", member, {axis});
  }
  return patch.replace(node.output(), patch.add("Concat", members, {{"axis", axis}}));
}

Checked<ir::Ints> part_sizes(const Node& node, int64_t axis) {
  const Value* given = node.input(1);
  const ir::Tensor* split = given ? given->constant() : nullptr;
  if (given && (!split || !ir::is_integer(split->dtype()))) return Unfit{"the sizes are not constant"};
  if (split && split->rank() == 1) return split->ints();
  const auto total = ir::fixed_size(*node.input(0), axis);
  const int64_t size = split ? (split->rank() == 0 ? split->int_at(0) : 0) : 1;
  if (!total || *total < 0 || size <= 0) return Unfit{"the length is unknown"};
  if (*total / size > kMostMembers) return Unfit{"the sequence is too long"};
  ir::Ints sizes(*total / size, size);
  if (*total % size != 0) sizes.push_back(*total % size);
  return sizes;
}

bool looks_through(const ir::Use& use) {
  const Node& reader = *use.node;
  if (reader.is("SequenceAt")) return reader.constant_input(1) != nullptr;
  return reader.is("SequenceLength") || (reader.is("ConcatFromSequence") && reader.int_or("new_axis", 0) == 0);
}

Rewrite split_into_members(const Match& match) {
  const Node& node = match.root();
  const Value* sequence = node.output();
  if (sequence->is_output() || !std::all_of(sequence->uses().begin(), sequence->uses().end(), looks_through)) {
    return decline("a reader needs the sequence");
  }
  const auto axis = ir::read_axis(node, 0);
  if (!axis) return decline("the axis is unknown");
  const auto sizes = part_sizes(node, *axis);
  if (!sizes) return sizes.declined();
  if (sizes->empty()) return decline("the sequence is empty");
  const bool drops_axis = node.int_or("keepdims", 1) == 0;
  // ONNX says to ignore `keepdims` beside `split`, and ONNX Runtime does not always.
  if (drops_axis && node.input(1)) return decline("it has both sizes and keepdims=0");
  const auto concatenates = [](const ir::Use& use) { return use.node->is("ConcatFromSequence"); };
  if (drops_axis && std::any_of(sequence->uses().begin(), sequence->uses().end(), concatenates)) {
    return decline("it would take a node for each member");
  }

  Patch patch = match.patch();
  Inputs members;
  if (drops_axis) {
    for (int64_t i = 0; i < std::ssize(*sizes); ++i) {
      members.push_back(
          patch.add("Gather", {node.input(0), patch.constant(ir::Tensor::list({i}).reshaped({}))}, {{"axis", *axis}}));
    }
  } else {
    const auto parts = add_split(patch, match.opset(), node.input(0), *axis, *sizes).outputs();
    members.assign(parts.begin(), parts.end());
  }
  return patch.replace(sequence, patch.add("SequenceConstruct", members));
}

}  // namespace

void add_sequence_rules(Rules& rules) {
  const auto add = [&](const char* name, const char* summary, const char* pattern, Rewrite (*rewrite)(const Match&)) {
    rules.push_back({.name = name, .summary = summary, .patterns = {pattern}, .rewrite = rewrite});
  };
  add("clean/sequence-at", "Reads the member of a known sequence directly",
      "SequenceAt(&list:SequenceConstruct(...), #position)", read_member);
  add("clean/sequence-length", "Folds the length of a known sequence",
      "SequenceLength(&list:SequenceConstruct|SequenceEmpty(...))", count_members);
  add("clean/sequence-insert", "Builds a known sequence with the inserted member at once",
      "SequenceInsert(&list:SequenceConstruct|SequenceEmpty(...), member, position?)", insert_member);
  add("clean/sequence-erase", "Builds a known sequence without the erased member at once",
      "SequenceErase(&list:SequenceConstruct(...), position?)", erase_member);
  add("clean/sequence-concat", "Turns the ConcatFromSequence of a known sequence into a Concat",
      "ConcatFromSequence(&list:SequenceConstruct(...))", concatenate_members);
  add("clean/sequence-split", "Turns a SplitToSequence of known length into a Split or into Gathers",
      "SplitToSequence(x, ...)", split_into_members);
}

}  // namespace onnxvet::passes::clean
