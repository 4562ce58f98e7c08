// Turns facts into the declarations of the saved model.
#include <algorithm>
#include <map>
#include <set>

#include "ir/infer/inference.h"
#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

// Gives equal sizes one name, and no name to two sizes: ONNX Runtime shares buffers between equally named shapes.
class Names {
 public:
  explicit Names(const Graph& graph) {
    for (const Value* input : graph.inputs()) reserve(*input, true);
    for (const Value* output : graph.outputs()) reserve(*output, false);
  }

  const std::string& of(const Dim& size) {
    const auto [entry, is_new] = names_.try_emplace(fingerprint(size));
    if (!is_new) return entry->second;
    constexpr size_t kMaxLength = 48;
    const std::vector<const Symbol*> symbols = symbols_of(size);
    const bool is_readable = std::all_of(symbols.begin(), symbols.end(), std::mem_fn(&Symbol::is_input_axis));
    std::string name = is_readable ? to_string(size) : "";
    while (name.empty() || name.size() > kMaxLength || !taken_.insert(name).second) {
      name = "size_" + std::to_string(++numbered_);
    }
    return entry->second = std::move(name);
  }

 private:
  void reserve(const Value& value, bool is_input) {
    if (!value.declared || !value.declared->shape) return;
    const std::vector<DeclaredDim>& dims = *value.declared->shape;
    const bool has_facts = value.shape() && value.shape()->size() == dims.size();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].name.empty() || !taken_.insert(dims[axis].name).second) continue;
      if (is_input && has_facts) names_.emplace(fingerprint((*value.shape())[axis]), dims[axis].name);
    }
  }

  std::map<Fingerprint, std::string> names_;
  std::set<std::string> taken_;
  size_t numbered_ = 0;
};

bool is_described(const Facts& facts) { return facts.kind == Kind::Tensor && facts.dtype != DType::Undefined; }

// Only a runtime knows what such a node gives, and it may need the file's word for it.
bool is_beyond_inference(const Value& value) {
  const Node* producer = value.producer();
  return !value.shape() && producer && !producer->domain.empty();
}

void declare_inner(Value& value, Names& names) {
  if (value.declared && (is_beyond_inference(value) || value.declared->kind != Kind::Tensor)) return;
  std::string extra = value.declared ? std::move(value.declared->extra) : "";
  value.declared.reset();
  if (!is_described(value.facts) || value.constant()) return;
  value.declared = {.kind = Kind::Tensor, .dtype = value.dtype(), .extra = std::move(extra)};
  if (!value.shape()) return;
  std::vector<DeclaredDim>& dims = value.declared->shape.emplace();
  dims.reserve(value.shape()->size());
  for (const Dim& size : *value.shape()) {
    dims.push_back({.size = size.number(), .name = size.is_number() ? "" : names.of(size)});
  }
}

// A subgraph's inputs and outputs may stay undeclared, and keep what they claim.
void declare_interface(Value& value) {
  if ((value.declared && value.declared->kind != Kind::Unknown) || !is_described(value.facts)) return;
  if (!value.declared) value.declared.emplace();
  value.declared->kind = Kind::Tensor;
  value.declared->dtype = value.dtype();
}

// A name that the author gave stays, unless the size is a number.
void sharpen_output(Value& output, Names& names) {
  declare_interface(output);
  if (!output.declared || output.declared->kind != Kind::Tensor || !output.shape() || output.is_input()) return;
  const Shape& shape = *output.shape();
  std::optional<std::vector<DeclaredDim>>& dims = output.declared->shape;
  if (!dims) dims.emplace(shape.size());
  if (dims->size() != shape.size()) return;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    DeclaredDim& dim = (*dims)[axis];
    if (dim.is_fixed() || (!dim.name.empty() && !shape[axis].is_number())) continue;
    dim.size = shape[axis].number();
    dim.name = dim.size ? "" : names.of(shape[axis]);
  }
}

}  // namespace

void declare_facts(Model& model) {
  Names names(*model.graph);
  for_each_graph(*model.graph, [&](Graph& graph) {
    for (Value* initializer : graph.initializers()) {
      if (!initializer->is_input() && !initializer->is_output()) initializer->declared.reset();
    }
    for (const Node& node : graph) {
      for (Value* output : node.outputs()) {
        if (output && !output->is_output()) declare_inner(*output, names);
      }
    }
    for (Value* output : graph.outputs()) {
      if (graph.parent()) {
        declare_interface(*output);
      } else {
        sharpen_output(*output, names);
      }
    }
  });
}

}  // namespace onnxvet::ir
