// Each node passes the batch on as its AxisFlow says. Only a view leaves a choice: in [197,1,192] -> [197,3,64], a
// batch of 1 may join the 197 or the 3. The likeliest is taken. When a later node objects, the other choices of the
// last few views ahead of it are tried, until one gets past that node.
#include "ir/batch/layout.h"

#include <algorithm>
#include <unordered_set>

#include "ir/batch/axis_flow.h"
#include "ir/ops/axes.h"
#include "ir/ops/randomness.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

constexpr size_t kViewsReconsidered = 3;
constexpr int64_t kFirstOpsetWithRange = 11;
constexpr const char* kMixes = "works along the axis that holds the batch, and so would mix its rows";
constexpr const char* kUnknown = "is not known to keep the rows of the batch apart";

// Why a node does not pass the batch on.
using Objection = std::optional<std::string>;

Dim size_behind(const Shape& shape, int64_t axis) { return product(std::span(shape).subspan(axis + 1)); }

// A subgraph's nodes come ahead of the node that holds it.
void list_nodes(const Graph& graph, std::vector<Node*>& nodes) {
  for (Node& node : graph) {
    for (const Subgraph& body : node.subgraphs()) list_nodes(*body.graph, nodes);
    nodes.push_back(&node);
  }
}

// Where the axis is after a Flatten, Squeeze or Unsqueeze that is left as it is.
std::optional<int64_t> axis_after_view(const Node& node, int64_t axis) {
  if (node.is("Flatten")) {
    const int64_t cut = node.int_or("axis", 1);
    return axis < (cut < 0 ? cut + *node.input(0)->rank() : cut) ? 0 : 1;
  }
  const bool names_axes = node.find_attribute("axes") || node.input(1);
  const std::optional<Ints> units = node.is("Reshape") || !names_axes ? std::nullopt : read_unit_axes(node);
  if (!units) return std::nullopt;
  if (node.is("Squeeze")) {
    if (contains(*units, axis)) return std::nullopt;
    return axis - std::ranges::count_if(*units, [&](int64_t unit) { return unit < axis; });
  }
  for (const int64_t unit : *units) axis += static_cast<int64_t>(unit <= axis);
  return axis;
}

class Follower {
 public:
  Follower(const Model& model, const FixedBatch& batch) : model_(model), rows_(batch.size) {
    list_nodes(*model.graph, nodes_);
    visits_.resize(nodes_.size());
    for (const Value* input : model.graph->inputs()) {
      const auto axis = batch.axes.find(input->name);
      if (axis != batch.axes.end()) tracks_[input] = {.place = {axis->second}};
    }
  }

  BatchLayout follow() && {
    for (size_t at = 0; at < nodes_.size(); ++at) {
      const Objection objection = visit(at);
      if (objection && !reconsider(at, last_choice_before(*nodes_[at]), kViewsReconsidered))
        fail("{} '{}' {}", nodes_[at]->qualified_op(), nodes_[at]->label(), *objection);
    }
    BatchLayout layout;
    for (const auto& [value, track] : tracks_) layout.places.emplace(value, track.place);
    for (size_t at = 0; at < nodes_.size(); ++at) {
      if (visits_[at].step) layout.steps.emplace_back(nodes_[at], *visits_[at].step);
    }
    return layout;
  }

 private:
  struct Track {
    BatchPlace place;
    std::optional<size_t> choice = {};  // the last view that had a say in it
  };
  struct Visit {
    std::optional<BatchStep> step;
    size_t options = 1;  // of a view
    size_t chosen = 0;
  };

  const BatchPlace* place_of(const Value* value) const {
    const auto track = tracks_.find(value);
    return track == tracks_.end() ? nullptr : &track->second.place;
  }

  std::optional<size_t> last_choice_before(const Node& node) const {
    std::optional<size_t> last;
    for (const Value* input : node.inputs()) {
      if (place_of(input)) last = std::max(last, tracks_.at(input).choice);
    }
    return last;
  }

  // Whether other choices at `view`, or at the views that it follows from, get past the node at `end`.
  bool reconsider(size_t end, std::optional<size_t> view, size_t depth) {
    if (!view || depth == 0) return false;
    const size_t first_choice = visits_[*view].chosen;
    for (size_t option = 0; option < visits_[*view].options; ++option) {
      visits_[*view].chosen = option;
      if (option != first_choice && revisit(*view, end, depth - 1)) return true;
    }
    visits_[*view].chosen = first_choice;
    return reconsider(end, last_choice_before(*nodes_[*view]), depth - 1);
  }

  bool revisit(size_t view, size_t end, size_t depth) {
    for (size_t at = view; at <= end; ++at) {
      if (!visit(at)) continue;
      const std::optional<size_t> choice = last_choice_before(*nodes_[at]);
      if (choice <= view || !reconsider(at, choice, depth)) return false;
    }
    return true;
  }

  Objection visit(size_t at) {
    const Node& node = *nodes_[at];
    const auto has_rows = [&](const Value* value) { return place_of(value) != nullptr; };
    if (std::ranges::none_of(node.inputs(), has_rows) && std::ranges::none_of(node.captures(), has_rows)) {
      if (is_random(node) || reads_shared_draw(node)) shared_draws_.insert(&node);
      return {};
    }
    if (reads_shared_draw(node)) return "would give every row the same random numbers";
    BatchStep& step = visits_[at].step.emplace();
    if (has_trait(node, Trait::ReadsShape)) {
      step.kind = BatchStep::Kind::ReadsShape;
      return {};
    }
    if (node.is("CastLike") && !has_rows(node.input(0))) return {};
    Objection objection = has_trait(node, Trait::View) ? pass_view(at)
                          : node.is("If")              ? pass_branches(node)
                                                       : pass_along_flow(node, step);
    if (objection && pass_picks(node, step)) objection.reset();
    if (objection) return objection;
    for (const Value* output : node.outputs()) {
      if (!has_rows(output)) continue;
      tracks_[output].choice = visits_[at].options > 1 ? at : last_choice_before(node);
      const bool leaves_model = output->is_output() && !output->graph().parent();
      if (leaves_model && !leads(*output, *place_of(output)))
        return "gives an output in which the rows are interleaved";
    }
    return {};
  }

  bool reads_shared_draw(const Node& node) const {
    return !has_trait(node, Trait::ReadsShape) && std::ranges::any_of(node.inputs(), [&](const Value* input) {
      return input && shared_draws_.contains(input->producer());
    });
  }

  // Each row is one block along the axis.
  bool leads(const Value& value, const BatchPlace& place) const {
    return !provably_different((*value.shape())[place.axis], place.run * rows_);
  }

  Objection pass_view(size_t at) {
    const Node& node = *nodes_[at];
    const BatchPlace* from = place_of(node.input(0));
    if (!from || place_of(node.input(1)) || !node.output()->shape()) return kUnknown;
    const std::optional<int64_t> unchanged = axis_after_view(node, from->axis);
    std::vector<BatchPlace> options = places_after_view(node, *from);
    const auto rank_of = [&](const BatchPlace& place) {
      const bool is_whole_axis = place.run == 1 && leads(*node.output(), place);
      return std::tuple(!is_whole_axis, place.axis != unchanged, !leads(*node.output(), place));
    };
    std::ranges::stable_sort(options, {}, rank_of);
    // Only a Reshape has a target that holds its dynamic sizes.
    if (!node.is("Reshape") && !numbers(*node.output()->shape()))
      std::erase_if(options, [&](const BatchPlace& place) { return place.axis != unchanged; });
    if (options.empty()) return kMixes;
    Visit& visit = visits_[at];
    visit.options = options.size();
    if (visit.chosen >= options.size()) visit.chosen = 0;
    tracks_[node.output()].place = options[visit.chosen];
    if (options[visit.chosen].axis != unchanged) visit.step->kind = BatchStep::Kind::Reshapes;
    return {};
  }

  // A view keeps the distance from one row to the next.
  std::vector<BatchPlace> places_after_view(const Node& node, const BatchPlace& from) const {
    const Dim distance = from.run * size_behind(*node.input(0)->shape(), from.axis);
    const Shape& shape = *node.output()->shape();
    std::vector<BatchPlace> places;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const std::optional<Dim> run = exact_quotient(distance, size_behind(shape, axis));
      if (run && exact_quotient(shape[axis], *run * rows_)) places.push_back({axis, *run});
    }
    // Inference may spell one size in two ways. A batch that leads the whole tensor before and after needs no sizes.
    const bool leads_all = from.axis == 0 && leads(*node.input(0), from);
    const std::optional<Dim> run = leads_all && !shape.empty() ? exact_quotient(shape.front(), rows_) : std::nullopt;
    if (places.empty() && run) places.push_back({0, *run});
    return places;
  }

  Objection pass_branches(const Node& node) {
    if (place_of(node.input(0))) return "takes one branch for all rows of the batch";
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const BatchPlace* first = place_of(node.subgraphs().front().graph->outputs().at(i));
      const BatchPlace* second = place_of(node.subgraphs().back().graph->outputs().at(i));
      if (!node.output(i) || (!first && !second)) continue;
      if (!first || !second || first->axis != second->axis || first->run != second->run || !node.output(i)->shape())
        return "has branches that hold the batch in different places";
      tracks_[node.output(i)].place = *first;
    }
    return {};
  }

  Objection pass_along_flow(const Node& node, BatchStep& step) {
    std::optional<AxisFlow> flow = axis_flow(node, model_.opset());
    if (!flow) return kUnknown;
    flow->inputs.resize(node.inputs().size());
    int64_t label = AxisFlow::kWorkedOn;
    Dim run;
    Dim size;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const BatchPlace* place = place_of(node.input(i));
      if (!place) continue;
      const Ints& labels = flow->inputs[i];
      if (place->axis >= std::ssize(labels) || labels[place->axis] == AxisFlow::kWorkedOn) return kMixes;
      const Dim& own_size = (*node.input(i)->shape())[place->axis];
      if (label == AxisFlow::kWorkedOn)
        std::tie(label, run, size) = std::tuple(labels[place->axis], place->run, own_size);
      if (labels[place->axis] != label || provably_different(place->run, run) || provably_different(own_size, size))
        return kMixes;
    }
    const auto axis_in = [&](const Ints& labels) { return std::ranges::find(labels, label) - labels.begin(); };
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      if (!node.output(i)) continue;
      const int64_t axis = axis_in(flow->outputs.at(i));
      if (axis >= *node.output(i)->rank() || provably_different((*node.output(i)->shape())[axis], size)) return kMixes;
      tracks_[node.output(i)].place = {axis, run};
    }
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.input(i);
      const BatchPlace place{axis_in(flow->inputs[i]), run};
      if (!input || place_of(input) || place.axis == std::ssize(flow->inputs[i])) continue;
      if (flow->broadcasts && (*input->shape())[place.axis] == 1) continue;
      if (!can_repeat(*input, place)) return "has a constant operand that cannot be repeated for each row";
      step.repeated.emplace_back(i, place);
    }
    return {};
  }

  bool can_repeat(const Value& value, const BatchPlace& place) const {
    return leads(value, place) && (rows_ == 1 || place.run.is_number());
  }

  // A batch of 1 leaves its mark in indices: `mask.flatten()[0 * length + position]`, or `x[0, position]` in a
  // GatherND.
  bool pass_picks(const Node& node, BatchStep& step) {
    if (!is_any(node, "Gather|GatherND|ScatterND") || rows_ != 1 || model_.opset() < kFirstOpsetWithRange) return false;
    if (!axis_flow(node, model_.opset()) || node.int_or("batch_dims", 0) != 0) return false;
    if (node.is("Gather") && read_axis(node, 0) != 0) return false;
    const int64_t picking_axes = *node.input(1)->rank() - (node.is("Gather") ? 0 : 1);
    if (picking_axes < 1 || node.input(0)->rank() == 0) return false;
    // `x[[0]]` asks for the first row alone.
    if (node.is("Gather") && node.input(0)->shape()->front() == 1) return false;
    step = {.kind = BatchStep::Kind::PicksPerRow};
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value& input = *node.input(i);
      const BatchPlace* place = place_of(&input);
      if (place && (place->axis != 0 || !leads(input, *place))) return false;
      if (!place) step.repeated.emplace_back(i, BatchPlace{0, input.shape()->front()});
    }
    tracks_[node.output()].place = {0, node.output()->shape()->front()};
    return true;
  }

  const Model& model_;
  int64_t rows_;
  std::vector<Node*> nodes_;
  std::vector<Visit> visits_;  // one for each node
  std::unordered_map<const Value*, Track> tracks_;
  std::unordered_set<const Node*> shared_draws_;  // without rows, and random or computed from what is
};

}  // namespace

BatchLayout find_batch_layout(const Model& model, const FixedBatch& batch) { return Follower(model, batch).follow(); }

}  // namespace onnxvet::ir
