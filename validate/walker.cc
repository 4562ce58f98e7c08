#include "validate/walker.h"

#include <algorithm>

#include "ir/copy.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

using runtime::Datum;

constexpr size_t kNodesInStep = 128;

ir::Declaration declaration_of(const ir::Tensor& tensor) {
  std::vector<ir::DeclaredDim> shape(tensor.dims().size());
  // ONNX's inference takes a list of sizes whose length is unknown for an empty one.
  if (shape.size() == 1 && ir::is_integer(tensor.dtype())) shape[0].size = tensor.count();
  return {ir::Kind::Tensor, tensor.dtype(), std::move(shape)};
}

bool is_no_tensor(const ir::Value* value) {
  return value && value->facts.kind != ir::Kind::Tensor && value->facts.kind != ir::Kind::Unknown;
}

}  // namespace

Walker::Walker(Side side, runtime::Feeds feeds)
    : executor_(side.executor), model_(inferred_copy(side.model)), live_(std::move(feeds)) {
  for (const ir::Value* input : model_.graph->inputs()) {
    if (input->initializer()) live_.try_emplace(input->name, Datum{.tensors = {*input->initializer()}});
  }
  for (const ir::Node& node : *model_.graph) {
    if (node.output() && node.output()->constant()) continue;
    for (const ir::Value* value : node.inputs()) {
      if (value) last_reader_[value->name] = nodes_.size();
    }
    for (const ir::Value* value : node.captures()) last_reader_[value->name] = nodes_.size();
    nodes_.push_back(&node);
  }
}

std::span<const ir::Node* const> Walker::next_nodes() const {
  size_t end = std::min(position_ + kNodesInStep, nodes_.size());
  // Only tensors pass from one step to the next.
  for (size_t i = position_; i < end; ++i) {
    for (const ir::Value* value : nodes_[i]->outputs()) {
      if (is_no_tensor(value) && last_reader_.contains(value->name))
        end = std::max(end, last_reader_.at(value->name) + 1);
    }
  }
  return std::span(nodes_).subspan(position_, end - position_);
}

runtime::Feeds Walker::step(const runtime::Feeds& given) {
  const std::span<const ir::Node* const> nodes = next_nodes();
  std::vector<const ir::Value*> made;
  for (const ir::Node* node : nodes) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(made),
                         [](const ir::Value* value) { return value && value->is_used(); });
  }
  ir::Model part = ir::extract(model_, nodes, made);
  runtime::Feeds feeds;
  for (ir::Value* input : part.graph->inputs()) {
    const Datum& datum = feeds[input->name] = live_.at(input->name);
    if (datum.kind == ir::Kind::Tensor) input->declared = declaration_of(datum.tensors.front());
  }
  for (ir::Value* value : part.graph->outputs()) {
    value->declared.reset();
    const auto found = given.find(value->name);
    if (found == given.end() || found->second.kind != ir::Kind::Tensor) continue;
    const Datum& datum = live_[value->name] = converted(found->second, value->dtype());
    if (value->uses().empty()) continue;
    ir::Value* input = part.graph->add_input(fresh_name(), declaration_of(datum.tensors.front()));
    ir::Graph::redirect_uses(value, input);
    feeds[input->name] = datum;
  }
  runtime::Feeds values;
  if (!made.empty()) {
    runtime::RunResult result = Runner(executor_, part).run(feeds);
    for (size_t i = 0; i < made.size(); ++i) {
      live_.try_emplace(made[i]->name, result.outputs[i]);
      values[made[i]->name] = std::move(result.outputs[i]);
    }
  }
  position_ += nodes.size();
  std::erase_if(live_, [&](const auto& value) {
    return !last_reader_.contains(value.first) || last_reader_.at(value.first) < position_;
  });
  return values;
}

}  // namespace onnxvet::validate
