#include "runtime/cuda/engine/program.h"

#include <unordered_map>

#include "ir/copy.h"
#include "ir/infer/inference.h"
#include "ir/ops/versions.h"
#include "support/error.h"

namespace onnxvet::cuda {
namespace {

constexpr int kMaxCallDepth = 100;
constexpr size_t kMaxNodes = 5'000'000;

std::optional<ir::Tensor> value_of_constant(const ir::Node& node) {
  if (const auto* tensor = node.attribute<ir::Tensor>("value")) return *tensor;
  if (const auto* real = node.attribute<float>("value_float")) return ir::Tensor::from_floats({}, {real, 1});
  if (const auto* whole = node.attribute<int64_t>("value_int")) return ir::Tensor::list({*whole}).reshaped({});
  if (const auto* wholes = node.attribute<ir::Ints>("value_ints")) return ir::Tensor::list(*wholes);
  if (const auto* reals = node.attribute<std::vector<float>>("value_floats")) {
    return ir::Tensor::from_floats({std::ssize(*reals)}, *reals);
  }
  return std::nullopt;
}

std::string name_of(const ir::Node& node) {
  return node.name.empty() ? text("{}:{}", node.op, node.output() ? node.output()->name : "") : node.name;
}

bool has_undeclared_result(const ir::Node& node) {
  if (!node.is("Loop") && !node.is("Scan")) return false;
  const auto is_undeclared = [](const ir::Value* output) {
    return !output->declared || output->declared->dtype == DType::Undefined || !output->declared->shape;
  };
  return std::ranges::any_of(node.subgraphs(), [&](const ir::Subgraph& body) {
    return std::ranges::any_of(body.graph->outputs(), is_undeclared);
  });
}

// A loop that makes no trip still gives tensors of the type and shape that its body would have stacked.
std::optional<ir::Model> with_loop_results_inferred(const ir::Model& model) {
  bool is_needed = false;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) { is_needed = is_needed || has_undeclared_result(node); });
  if (!is_needed) return std::nullopt;
  ir::Model inferred = ir::copy_model(model);
  ir::Inference inference(inferred);
  inference.infer_model();
  ir::for_each_node(*inferred.graph, [](const ir::Node& node) {
    if (!has_undeclared_result(node)) return;
    for (ir::Value* output : node.subgraphs().front().graph->outputs()) {
      if (!output->declared) output->declared.emplace();
      if (output->declared->dtype == DType::Undefined) output->declared->dtype = output->dtype();
      if (output->declared->shape || !output->shape()) continue;
      auto& shape = output->declared->shape.emplace();
      for (const ir::Dim& dim : *output->shape()) shape.push_back({.size = dim.number()});
    }
  });
  return inferred;
}

// The main graph, or one call of a function.
struct Scope {
  const std::vector<ir::OpsetImport>& opsets;
  ir::Attributes arguments;
  std::string prefix;
  int depth = 0;
  std::unordered_map<const ir::Value*, Slot> slots;

  int64_t opset(std::string_view domain) const {
    const auto found = std::ranges::find_if(opsets, [&](const ir::OpsetImport& import) {
      return import.domain == domain || (domain.empty() && import.domain == "ai.onnx");
    });
    return found == opsets.end() ? 0 : found->version;
  }

  ir::Attributes resolve(const ir::Attributes& attributes) const {
    ir::Attributes resolved;
    for (const ir::Attribute& attribute : attributes) {
      const auto* reference = std::get_if<ir::AttributeReference>(&attribute.value);
      if (!reference) {
        resolved.push_back(attribute);
      } else if (auto given = std::ranges::find(arguments, reference->name, &ir::Attribute::name);
                 given != arguments.end()) {
        resolved.push_back({.name = attribute.name, .value = given->value});
      }
    }
    return resolved;
  }
};

// Flattens a model into steps over numbered slots, with function calls expanded. Each read moves the end of a slot's
// life to the current step of the block that holds it, so a value that a loop's body reads lives until the loop ends.
// Such a read counts twice, since it may happen many times.
class Compiler {
 public:
  Compiler(const ir::Model& model, const Program::ConstantMaker& make_constant, Program& program)
      : model_(model), make_constant_(make_constant), program_(program) {}

  void run() {
    add_slot();  // kOmitted
    Scope scope{.opsets = model_.opsets};
    program_.main = compile(*model_.graph, scope);
    for (Slot slot = kOmitted + 1; slot < lives_.size(); ++slot) {
      if (lives_[slot].last) lives_[slot].last->dying.push_back(slot);
    }
  }

 private:
  struct Life {
    size_t level;          // of the block that holds the value
    Step* last = nullptr;  // the last step of that block to need it; null for a constant or a block's output
  };

  Slot add_slot(Tensor constant = {}) {
    lives_.push_back({.level = current_.size(), .last = current_.empty() || constant ? nullptr : current_.back()});
    program_.constants.push_back(std::move(constant));
    program_.reads.push_back(0);
    return static_cast<Slot>(lives_.size() - 1);
  }

  Slot find(const ir::Value* value, Scope& scope) {
    if (!value) return kOmitted;
    if (const auto known = scope.slots.find(value); known != scope.slots.end()) return known->second;
    if (!value->initializer()) throw Unsupported(text("'{}' is sparse, or nothing computes it", value->name));
    return scope.slots[value] = add_slot(make_constant_(*value->initializer()));
  }

  Slot read(Slot slot) {
    if (slot == kOmitted) return slot;
    Life& life = lives_[slot];
    program_.reads[slot] += life.level == current_.size() ? 1 : 2;
    if (!program_.constants[slot]) life.last = current_.at(life.level - 1);
    return slot;
  }

  Block compile(const ir::Graph& graph, Scope& scope) {
    Block block;
    current_.push_back(nullptr);
    // A subgraph is given only the inputs that have no initializer.
    for (const ir::Value* input : graph.parent() ? graph.required_inputs() : graph.inputs()) {
      block.inputs.push_back(scope.slots[input] = add_slot());
    }
    for (const ir::Node& node : graph) add(node, scope, block);
    current_.back() = nullptr;
    for (const ir::Value* output : graph.outputs()) {
      block.outputs.push_back(read(find(output, scope)));
      block.declared_outputs.push_back(output->declared.value_or(ir::Declaration()));
    }
    current_.pop_back();
    return block;
  }

  void add(const ir::Node& node, Scope& scope, Block& block) {
    if (++nodes_ > kMaxNodes) throw Unsupported("the functions expand to over 5 million nodes");
    if (const ir::Function* function = model_.function_called_by(node)) return expand(node, *function, scope, block);
    Step& step = program_.steps.emplace_back();
    step.node.attributes = scope.resolve(node.attributes);
    if (const auto value = node.is("Constant") ? value_of_constant(step.node) : std::nullopt) {
      program_.steps.pop_back();
      scope.slots[node.output()] = add_slot(make_constant_(*value));
      return;
    }
    step.node.op = node.op;
    step.node.domain = node.domain;
    step.node.name = scope.prefix + name_of(node);
    step.index = static_cast<int32_t>(program_.steps.size() - 1);
    step.opset = scope.opset(ir::written_domain(node));
    step.implementation = find_operator(node.domain, node.op);
    block.steps.push_back(&step);
    current_.back() = &step;
    for (const ir::Value* input : node.inputs()) step.inputs.push_back(read(find(input, scope)));
    for (const ir::Subgraph& subgraph : node.subgraphs()) {
      step.bodies.push_back(compile(*subgraph.graph, scope));
      step.bodies.back().attribute = subgraph.attribute;
    }
    for (const ir::Value* output : node.outputs()) {
      step.outputs.push_back(output ? scope.slots[output] = add_slot() : kOmitted);
    }
  }

  void expand(const ir::Node& call, const ir::Function& function, Scope& outer, Block& block) {
    if (outer.depth == kMaxCallDepth) fail("the function '{}' calls itself", function.name);
    Scope inner{.opsets = function.opsets,
                .arguments = outer.resolve(call.attributes),
                .prefix = outer.prefix + name_of(call) + "/",
                .depth = outer.depth + 1};
    inner.arguments.insert(inner.arguments.end(), function.default_attributes.begin(),
                           function.default_attributes.end());
    const ir::Graph& body = *function.body;
    for (size_t i = 0; i < body.inputs().size(); ++i) inner.slots[body.inputs()[i]] = find(call.input(i), outer);
    for (const ir::Node& node : body) add(node, inner, block);
    for (size_t i = 0; i < body.outputs().size(); ++i) {
      if (call.output(i)) outer.slots[call.output(i)] = find(body.outputs()[i], inner);
    }
  }

  const ir::Model& model_;
  const Program::ConstantMaker& make_constant_;
  Program& program_;
  std::vector<Life> lives_;
  std::vector<Step*> current_;  // the step being compiled in each enclosing block
  size_t nodes_ = 0;
};

}  // namespace

Program::Program(const ir::Model& model, const ConstantMaker& make_constant) : ir_version(model.ir_version) {
  for (const ir::Value* input : model.graph->inputs()) {
    inputs.push_back({.name = input->name,
                      .declared = input->declared.value_or(ir::Declaration()),
                      .preset = input->initializer() ? make_constant(*input->initializer()) : Tensor()});
  }
  const std::optional<ir::Model> inferred = with_loop_results_inferred(model);
  Compiler(inferred ? *inferred : model, make_constant, *this).run();
}

}  // namespace onnxvet::cuda
