#include "validate/locate.h"

#include <algorithm>
#include <unordered_map>

#include "support/text.h"
#include "validate/comparison.h"
#include "validate/walker.h"

namespace onnxvet::validate {
namespace {

using runtime::Datum;
using runtime::Feeds;
using Values = std::unordered_map<std::string, const ir::Value*>;

Values computed_values(const ir::Graph& graph) {
  Values values;
  for (const ir::Node& node : graph) {
    for (const ir::Value* value : node.outputs()) {
      if (value && value->is_used() && !value->constant()) values[value->name] = value;
    }
  }
  return values;
}

// Pairs the values by their place, if the second graph begins with a copy of the first one's wiring. Else nothing.
Values twins_by_place(const ir::Graph& first, const ir::Graph& second) {
  Values twins;
  const auto are_twins = [&](const ir::Value* own, const ir::Value* other) {
    if (!own || !other || !own->producer() || !other->producer())
      return (own && own->producer()) == (other && other->producer());
    return twins.contains(other->name) && twins.at(other->name) == own;
  };
  const ir::Node* other = second.first();
  for (const ir::Node& node : first) {
    if (!other || node.outputs().size() != other->outputs().size() ||
        !std::ranges::equal(node.inputs(), other->inputs(), are_twins))
      return {};
    for (const ir::Value* value : node.outputs()) {
      if (value && other->output(value->index())) twins[other->output(value->index())->name] = value;
    }
    other = other->next();
  }
  return twins;
}

// By the name in the second graph, the value of the first that should equal it. Outputs correspond by position.
Values twins_of(const ir::Graph& first, const ir::Graph& second, Pairing pairing) {
  const Values in_first = computed_values(first);
  Values twins;
  const Values by_place = pairing == Pairing::AlsoByPlace ? twins_by_place(first, second) : Values();
  for (const auto& [name, value] : computed_values(second)) {
    const std::string& namesake = by_place.contains(name) && !in_first.contains(name) ? by_place.at(name)->name : name;
    if (in_first.contains(namesake)) twins[name] = in_first.at(namesake);
  }
  for (size_t i = 0; i < first.outputs().size(); ++i) {
    if (in_first.contains(first.outputs()[i]->name)) twins[second.outputs()[i]->name] = first.outputs()[i];
  }
  return twins;
}

class Locator {
 public:
  Locator(Side expected, Side actual, const Feeds& feeds, Pairing pairing)
      : first_(expected, feeds), second_(actual, feeds), twins_(twins_of(first_.graph(), second_.graph(), pairing)) {
    for (const auto& [name, twin] : twins_) ++demand_[twin->name];
    for (const auto& [name, datum] : feeds) remember_shape(name, datum);
  }

  std::optional<Divergence> locate(double tolerance, Steps steps) {
    for (auto nodes = second_.next_nodes(); !nodes.empty(); nodes = second_.next_nodes()) {
      const Feeds given = expected_values(nodes);
      const Feeds made = second_.step(given);
      for (const auto& [name, datum] : made) remember_shape(name, datum);
      for (const ir::Node* node : nodes) {
        for (const ir::Value* value : node->outputs()) {
          if (!value || !given.contains(value->name) || (steps == Steps::SingleNodes && !is_single_step(*value)))
            continue;
          const auto how =
              compare(converted(given.at(value->name), value->dtype()), made.at(value->name), tolerance).difference;
          if (how) return Divergence{value->name, node->label(), node->op, input_shapes(*node), *how};
        }
      }
    }
    return std::nullopt;
  }

 private:
  // Runs the first model as far as it takes, and keeps of it only what the second has yet to make.
  Feeds expected_values(std::span<const ir::Node* const> nodes) {
    Feeds values;
    for (const ir::Node* node : nodes) {
      for (const ir::Value* value : node->outputs()) {
        if (!value || !value->is_used() || !twins_.contains(value->name)) continue;
        const std::string& name = twins_.at(value->name)->name;
        while (!waiting_.contains(name) && !first_.next_nodes().empty()) {
          for (auto& [made, datum] : first_.step()) {
            if (demand_.contains(made)) waiting_[made] = std::move(datum);
          }
        }
        values[value->name] = waiting_.at(name);
        if (--demand_.at(name) == 0) waiting_.erase(name);
      }
    }
    return values;
  }

  bool is_single_step(const ir::Value& value) const {
    const auto reads_only = [](const ir::Node& node, const auto& shared) {
      return node.subgraphs().empty() && std::ranges::all_of(node.inputs(), [&](const ir::Value* input) {
               return !input || !input->producer() || input->constant() || shared.contains(input->name);
             });
    };
    const ir::Value& twin = *twins_.at(value.name);
    // In another type, a node gives other values.
    const bool keeps_types =
        value.dtype() == twin.dtype() && std::ranges::all_of(value.producer()->inputs(), [&](const ir::Value* input) {
          return !input || !twins_.contains(input->name) || twins_.at(input->name)->dtype() == input->dtype();
        });
    return keeps_types && reads_only(*value.producer(), twins_) && reads_only(*twin.producer(), demand_);
  }

  static std::string shape_text(const ir::Tensor& tensor) {
    return text("{}{}", ir::name_of(tensor.dtype()), list_text(tensor.dims()));
  }

  void remember_shape(const std::string& name, const Datum& datum) {
    if (datum.kind == ir::Kind::Tensor) shapes_[name] = shape_text(datum.tensors.front());
  }

  std::string input_shapes(const ir::Node& node) const {
    std::vector<std::string> shapes;
    for (const ir::Value* input : node.inputs()) {
      if (!input) continue;
      const ir::Tensor* stored = input->initializer() ? input->initializer() : input->constant();
      shapes.push_back(shapes_.contains(input->name) ? shapes_.at(input->name) : stored ? shape_text(*stored) : "?");
    }
    return join(shapes, ", ");
  }

  Walker first_;
  Walker second_;
  Values twins_;
  std::unordered_map<std::string, int> demand_;  // for each value of the first model, how many twins still need it
  Feeds waiting_;
  std::unordered_map<std::string, std::string> shapes_;
};

}  // namespace

std::optional<Divergence> locate_difference(Side expected, Side actual, const Feeds& feeds, double tolerance,
                                            Steps steps, Pairing pairing) {
  return Locator(expected, actual, feeds, pairing).locate(tolerance, steps);
}

}  // namespace onnxvet::validate
