// Sequences and optional values.
#include <algorithm>

#include "ir/infer/operators.h"

namespace onnxvet::ir {
namespace {

using Members = std::vector<Facts>;

// Each insertion copies the members' facts, so long sequences are not followed.
constexpr int64_t kMaxMembers = 256;

void set_sequence(Site& site, DType dtype, std::optional<Members> members = {}) {
  site.result() = {.kind = Kind::Sequence, .dtype = dtype};
  if (members && std::ssize(*members) <= kMaxMembers) {
    site.result().members = std::make_shared<Members>(std::move(*members));
  }
}

const Members& members(const Site& site) {
  if (!site.facts(0).members) throw Undecided();
  return *site.facts(0).members;
}

// The position that an input names, which is at most `last`.
std::ptrdiff_t position(const Site& site, size_t input, int64_t last) {
  if (!site.has(input)) {
    if (last < 0) site.contradict("the sequence is empty");
    return last;
  }
  const std::optional<Ints> index = site.ints(input);
  if (!index || index->size() != 1) throw Undecided();
  const int64_t count = std::ssize(members(site));
  if (index->front() < -count || index->front() > last) {
    site.contradict(text("the position {} lies outside a sequence of {} tensors", index->front(), count));
  }
  return index->front() < 0 ? index->front() + count : index->front();
}

void construct(Site& site) {
  Members all;
  for (size_t input = 0; input < site.input_count(); ++input) all.push_back(site.facts(input));
  set_sequence(site, site.dtype(0), std::move(all));
}

void insert(Site& site) {
  set_sequence(site, site.dtype(1));
  Members all = members(site);
  all.insert(all.begin() + position(site, 2, std::ssize(all)), site.facts(1));
  set_sequence(site, site.dtype(1), std::move(all));
}

void erase(Site& site) {
  set_sequence(site, site.dtype(0));
  Members all = members(site);
  all.erase(all.begin() + position(site, 1, std::ssize(all) - 1));
  set_sequence(site, site.dtype(0), std::move(all));
}

void member_at(Site& site) {
  const Members& all = members(site);
  site.result() = *(all.begin() + position(site, 1, std::ssize(all) - 1));
}

void length(Site& site) {
  site.set_type(DType::Int64);
  site.set_shape({});
  site.set_elements(Dims{std::ssize(members(site))});
}

Dims chunk_sizes(const Site& site, const Dim& total) {
  if (site.has(1) && !site.shape(1).empty()) {
    std::optional<Dims> sizes = site.list("", 1);
    if (!sizes) throw Undecided();
    return *sizes;
  }
  const int64_t chunk = site.has(1) ? site.scalar(1).value_or(0).number().value_or(0) : 1;
  if (chunk <= 0 || !total.is_number() || *total.number() / chunk > kMaxMembers) throw Undecided();
  Dims sizes(static_cast<size_t>(*total.number() / chunk), chunk);
  if (*total.number() % chunk != 0) sizes.emplace_back(*total.number() % chunk);
  return sizes;
}

void split_to_sequence(Site& site) {
  set_sequence(site, site.dtype(0));
  const Shape& input = site.shape(0);
  const size_t axis = site.axis(site.node().int_or("axis", 0), input.size());
  const bool drops_axis = site.node().int_or("keepdims", 1) == 0;
  // ONNX ignores keepdims beside a scalar `split`, and ONNX Runtime does not.
  if (drops_axis && site.has(1) && site.shape(1).empty()) return;
  Members all;
  for (const Dim& size : chunk_sizes(site, input[axis])) {
    if (bounds(size).high < 0) return;
    Shape shape = input;
    shape[axis] = size;
    if (drops_axis && !site.has(1)) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    all.push_back({.kind = Kind::Tensor, .dtype = site.dtype(0), .shape = std::move(shape)});
  }
  set_sequence(site, site.dtype(0), std::move(all));
}

void concat_from_sequence(Site& site) {
  const Members& all = members(site);
  if (all.empty() || !all.front().shape) return;
  Shape shape = *all.front().shape;
  const bool stacks = site.node().int_or("new_axis", 0) != 0;
  const size_t axis = site.axis(site.node().int_or("axis", 0), shape.size() + (stacks ? 1 : 0));
  for (const Facts& member : std::span(all).subspan(1)) {
    if (!member.shape || member.shape->size() != shape.size()) return;
    for (size_t other = 0; other < shape.size(); ++other) {
      const Dim& size = (*member.shape)[other];
      if (other == axis && !stacks) {
        shape[other] = shape[other] + size;
      } else if (shape[other] != size) {
        shape[other] = site.unknown_size();
      }
    }
  }
  if (stacks) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), std::ssize(all));
  site.set_shape(std::move(shape));
}

void optional_content(Site& site) {
  site.result() = site.facts(0).kind == Kind::Optional ? Facts{.dtype = site.dtype(0)} : site.facts(0);
}

}  // namespace

void add_sequences(OperatorTable& table) {
  table.add("SequenceEmpty",
            [](Site& site) { set_sequence(site, type_attribute(site.node(), "dtype", DType::Float32), Members{}); });
  table.add("SequenceConstruct", construct);
  table.add("SequenceInsert", insert);
  table.add("SequenceErase", erase);
  table.add("SequenceAt", member_at);
  table.add("SequenceLength", length);
  table.add("SplitToSequence", split_to_sequence);
  table.add("ConcatFromSequence", concat_from_sequence);
  table.add("Optional", [](Site& site) { site.result().kind = Kind::Optional; });
  table.add("OptionalGetElement", optional_content);
  table.add("OptionalHasElement", [](Site& site) {
    site.set_type(DType::Bool);
    site.set_shape({});
  });
}

}  // namespace onnxvet::ir
