// Only the values that depend on the rows grow. All others, sizes too, stay as they are for the fixed batch, and are
// adapted where a node with rows reads them. Simplification later takes out what that makes roundabout.
#include <algorithm>
#include <unordered_set>

#include "ir/batch/batch.h"
#include "ir/infer/inference.h"
#include "ir/ops/axes.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

constexpr size_t kSliceEnds = 2;
constexpr size_t kSliceAxes = 3;
constexpr size_t kResizeSizes = 3;

// 1 at `place` and 0 elsewhere.
Ints unit(int64_t length, int64_t place) {
  Ints list(length, 0);
  list.at(place) = 1;
  return list;
}

std::optional<Ints> known_elements(const Value* value) {
  return value && value->facts.elements ? numbers(*value->facts.elements) : std::nullopt;
}

class Widener {
 public:
  Widener(Model& model, const FixedBatch& batch, const BatchLayout& layout) : layout_(layout), fixed_rows_(batch.size) {
    for_each_graph(*model.graph, [&](const Graph& graph) {
      for (const Value* value : graph.inputs()) taken_.insert(value->name);
      for (const Value* value : graph.initializers()) taken_.insert(value->name);
      for (const Node& node : graph) {
        for (const Value* value : node.outputs()) taken_.insert(value ? value->name : "");
      }
    });
    graph_ = model.graph.get();
    before_ = graph_->first();
    const auto has_rows = [&](const Value* input) { return layout.places.contains(input); };
    Value* input = *std::ranges::find_if(graph_->inputs(), has_rows);
    rows_ = add("Gather", {add("Shape", {input}), list({layout.places.at(input).axis})});
  }

  void widen(Node& node, const BatchStep& step) {
    graph_ = &node.graph();
    before_ = &node;
    if (step.kind == BatchStep::Kind::ReadsShape) return keep_old_shape(node);
    const std::vector<Value*> operands(node.inputs().begin(), node.inputs().end());
    for (const auto& [index, place] : step.repeated) node.set_input(index, repeated(node.input(index), place));
    if (step.kind == BatchStep::Kind::PicksPerRow) return offset_indices(node, operands);
    if (!layout_.places.contains(node.output())) return;
    const int64_t axis = layout_.places.at(node.output()).axis;
    if (step.kind == BatchStep::Kind::Reshapes) reshape(node, axis);
    if (node.is("Expand")) leave_unexpanded(node, axis);
    if (node.is("Slice")) leave_unsliced(node, axis);
    if (node.is("Resize")) scale_sizes(node, axis);
  }

 private:
  std::string fresh_name() {
    for (;;) {
      std::string name = text("any_batch_{}", ++named_);
      if (!taken_.contains(name)) return name;
    }
  }

  Value* list(const Ints& numbers) { return graph_->add_initializer(fresh_name(), Tensor::list(numbers)); }
  Value* scalar(int64_t number) { return graph_->add_initializer(fresh_name(), Tensor::list({number}).reshaped({})); }

  Value* add(const std::string& op, const std::vector<Value*>& inputs, const Attributes& attributes = {}) {
    Node& node = graph_->add_node(op, inputs, before_);
    node.attributes = attributes;
    return node.add_output(fresh_name());
  }

  Value* cast(Value* value, DType to) { return add("Cast", {value}, {{"to", static_cast<int64_t>(to)}}); }

  // A list of ones, with `size` at `place`.
  Value* ones_but(int64_t length, int64_t place, Value* size) {
    std::vector<Value*> parts{size};
    if (place > 0) parts.insert(parts.begin(), list(Ints(place, 1)));
    if (place + 1 < length) parts.push_back(list(Ints(length - place - 1, 1)));
    return add("Concat", parts, {{"axis", int64_t{0}}});
  }

  Value* with_entry(Value* sizes, int64_t length, int64_t place, int64_t entry) {
    Ints added(length, 0);
    added.at(place) = entry;
    return add("Add", {add("Mul", {sizes, ones_but(length, place, list({0}))}), list(added)});
  }

  Value* rescaled(Value* sizes, int64_t length, int64_t place, Value* from, Value* to) {
    return add("Mul", {add("Div", {sizes, ones_but(length, place, from)}), ones_but(length, place, to)});
  }

  void keep_old_shape(Node& node) {
    const Value& data = *node.input(0);
    const int64_t axis = layout_.places.at(&data).axis;
    const int64_t rank = *data.rank();
    const auto bound = [&](const char* name, int64_t fallback) {
      const int64_t given = node.int_or(name, fallback);
      return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
    };
    const int64_t start = bound("start", 0);
    const int64_t length = bound("end", rank) - start;
    if (axis < start || axis >= start + length) return;
    Value* grown = add(node.op, {node.input(0)}, node.attributes);
    const std::optional<int64_t> size = fixed_size(data, axis);
    Value* old = node.is("Size") ? add("Mul", {add("Div", {grown, row_count()}), scalar(fixed_rows_)})
                 : size          ? with_entry(grown, length, axis - start, *size)
                                 : rescaled(grown, length, axis - start, rows_, list({fixed_rows_}));
    node.op = "Identity";
    node.attributes.clear();
    node.set_input(0, old);
  }

  Value* row_count() { return add("Gather", {rows_, scalar(0)}); }

  // Of a fixed batch over 1, the first row stands for all. Validation tells whether it may.
  Value* repeated(Value* value, const BatchPlace& place) {
    Value* times = ones_but(*value->rank(), place.axis, rows_);
    if (fixed_rows_ > 1)
      value = add("Gather", {value, list(first_numbers(*place.run.number()))}, {{"axis", place.axis}});
    return add(place.run == 1 ? "Expand" : "Tile", {value, times});
  }

  void reshape(Node& node, int64_t axis) {
    Shape shape = *node.output()->shape();
    shape[axis] = -1;
    if (const std::optional<Ints> target = numbers(shape)) {
      node.op = "Reshape";
      node.attributes.clear();
      return node.set_inputs(std::vector{node.input(0), list(*target)});
    }
    // -1 and 0 follow the input by themselves, and no factor may touch the -1.
    const std::optional<Shape>& entries = node.input(1)->facts.elements;
    if (entries && ((*entries)[axis] == -1 || (*entries)[axis] == 0)) return;
    node.set_input(1, rescaled(node.input(1), std::ssize(shape), axis, list({fixed_rows_}), rows_));
  }

  void leave_unexpanded(Node& node, int64_t axis) {
    const int64_t length = fixed_size(*node.input(1), 0).value_or(0);
    const int64_t place = axis - (*node.output()->rank() - length);
    if (place >= 0) node.set_input(1, with_entry(node.input(1), length, place, 1));
  }

  // Which entry of a list of axes names `axis`.
  static std::optional<int64_t> entry_for(const Node& node, const Ints& axes, int64_t axis) {
    const auto names_it = [&](int64_t given) { return normalize_axis(given, input_rank(node)) == axis; };
    const auto entry = std::ranges::find_if(axes, names_it);
    return entry == axes.end() ? std::nullopt : std::optional(entry - axes.begin());
  }

  // The slice takes the whole batch, but may end at its fixed size.
  void leave_unsliced(Node& node, int64_t axis) {
    Value* ends = node.input(kSliceEnds);
    Ints old_ends = node.ints_or("ends", {});
    const int64_t length = ends ? fixed_size(*ends, 0).value_or(0) : std::ssize(old_ends);
    const Ints axes = known_elements(node.input(kSliceAxes)).value_or(node.ints_or("axes", first_numbers(length)));
    const std::optional<int64_t> entry = entry_for(node, axes, axis);
    if (!entry) return;
    if (ends) {
      Value* widened = with_entry(cast(ends, DType::Int64), length, *entry, INT32_MAX);
      return node.set_input(kSliceEnds, cast(widened, ends->dtype()));
    }
    old_ends.at(*entry) = INT32_MAX;
    node.set_attribute("ends", old_ends);
  }

  void scale_sizes(Node& node, int64_t axis) {
    Value* sizes = node.input(kResizeSizes);
    const Ints axes = node.ints_or("axes", first_numbers(*node.output()->rank()));
    const std::optional<int64_t> entry = entry_for(node, axes, axis);
    if (!sizes || fixed_size(*sizes, 0) == 0 || !entry) return;
    node.set_input(kResizeSizes, rescaled(sizes, std::ssize(axes), *entry, list({fixed_rows_}), rows_));
  }

  Value* size_of_row(Value* value) {
    return add("Div", {add("Gather", {add("Shape", {value}), scalar(0)}), row_count()});
  }

  // Every operand has the rows on its first axis by now. `operands` are those that it had, with their facts.
  void offset_indices(Node& node, const std::vector<Value*>& operands) {
    const int64_t rank = *operands[1]->rank();
    Value* indices = cast(node.input(1), DType::Int64);
    Value* picks = add("Gather", {add("Shape", {indices}), scalar(0)});
    Value* row = add("Div", {add("Range", {scalar(0), picks, scalar(1)}), size_of_row(indices)});
    Ints column(rank, 1);
    column.front() = -1;
    Value* run = size_of_row(node.input(0));
    // A negative index counts from the end of its own row.
    Value* wraps = cast(add("Less", {indices, scalar(0)}), DType::Int64);
    Value* offsets = add("Mul", {add("Add", {add("Reshape", {row, list(column)}), wraps}), run});
    if (!node.is("Gather")) offsets = add("Mul", {offsets, list(unit(*fixed_size(*operands[1], rank - 1), 0))});
    node.set_input(1, add("Add", {indices, offsets}));
  }

  const BatchLayout& layout_;
  int64_t fixed_rows_;
  std::unordered_set<std::string> taken_;
  size_t named_ = 0;
  Graph* graph_ = nullptr;
  Node* before_ = nullptr;
  Value* rows_ = nullptr;  // a list of one
};

void declare_any_batch(const BatchLayout& layout, int64_t fixed_rows, const std::string& name, Graph& graph) {
  const auto declare = [&](Value* value) {
    const auto place = layout.places.find(value);
    if (place == layout.places.end() || !value->declared || !value->declared->shape) return;
    const int64_t axis = place->second.axis;
    if (std::ssize(*value->declared->shape) != value->rank()) return value->declared->shape.reset();
    (*value->declared->shape)[axis] = {.name = fixed_size(*value, axis) == fixed_rows ? name : ""};
  };
  std::ranges::for_each(graph.inputs(), declare);
  for (const Node& node : graph) std::ranges::for_each(node.outputs(), declare);
}

}  // namespace

OutputAxes make_batch_dynamic(Model& model, const FixedBatch& batch, const std::string& name) {
  Inference(model).infer_model();
  const BatchLayout layout = find_batch_layout(model, batch);
  if (!layout.steps.empty()) {
    Widener widener(model, batch, layout);
    for (const auto& [node, step] : layout.steps) widener.widen(*node, step);
  }
  for_each_graph(*model.graph, [&](Graph& graph) { declare_any_batch(layout, batch.size, name, graph); });
  OutputAxes axes;
  for (const Value* output : model.graph->outputs()) {
    const auto place = layout.places.find(output);
    axes.push_back(place == layout.places.end() ? std::nullopt : std::optional(place->second.axis));
  }
  return axes;
}

}  // namespace onnxvet::ir
