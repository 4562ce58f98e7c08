#include "passes/attention/sizes.h"

#include <algorithm>
#include <map>

#include "ir/symbolic/expression.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Dim;

std::string_view axis_name(const Value& input, int64_t axis) {
  const bool has_axis = input.declared && input.declared->shape && axis < std::ssize(*input.declared->shape);
  return has_axis ? std::string_view((*input.declared->shape)[axis].name) : std::string_view();
}

// Writes sizes with one symbol for all input axes of one name.
class Renamer {
 public:
  explicit Renamer(const ir::Graph& main) : main_(main) {}

  Dim operator()(const Dim& size) {
    return ir::map_atoms(size, [&](const ir::AtomRef& atom) {
      if (atom->symbol) return renamed(atom);
      if (atom->arguments.empty()) return ir::from_atom(atom);
      std::vector<Dim> arguments;
      for (const Dim& argument : atom->arguments) arguments.push_back((*this)(argument));
      return ir::apply_operation(atom->kind, arguments);
    });
  }

 private:
  Dim renamed(const ir::AtomRef& atom) {
    const ir::Symbol& symbol = *atom->symbol;
    const auto input = std::ranges::find(main_.inputs(), symbol.origin, &Value::name);
    const bool is_axis = symbol.is_input_axis() && input != main_.inputs().end();
    const std::string_view name = is_axis ? axis_name(**input, symbol.index) : std::string_view();
    return name.empty() ? ir::from_atom(atom) : by_name_.emplace(name, ir::from_atom(atom)).first->second;
  }

  const ir::Graph& main_;
  std::map<std::string_view, Dim> by_name_;
};

// A value of a draft is later than any that is live.
bool is_earlier(const Value& a, const Value& b) {
  if (!a.producer() || !b.producer()) return b.producer() != nullptr;
  return &a.graph() == &b.graph() ? a.producer()->precedes(*b.producer()) : a.graph().contains(b.graph());
}

const Value* add_axis_size(Patch& patch, const Value* value, int64_t axis) {
  return patch.add("Gather", {patch.add("Shape", {value}), patch.ints({axis})});
}

}  // namespace

bool agree_by_name(const ir::Model& model, const Dim& a, const Dim& b) {
  if (a == b) return true;
  Renamer rename(*model.graph);
  return rename(a) == rename(b);
}

const Value* add_size(Patch& patch, const Value* value, int64_t axis) {
  const Dim size = value->shape()->at(axis);
  if (const auto number = size.number()) return patch.ints({*number});
  while (value->producer()) {
    const Value* source = nullptr;
    for (const Value* input : value->producer()->inputs()) {
      const bool has_it = input && input->shape() && std::ranges::count(*input->shape(), size) > 0;
      if (has_it && (!source || is_earlier(*input, *source))) source = input;
    }
    if (!source) break;
    value = source;
  }
  return add_axis_size(patch, value, std::ranges::find(*value->shape(), size) - value->shape()->begin());
}

const Value* add_cache_length(Patch& patch, const Value* cache) {
  constexpr int64_t kLength = 2;
  const std::string_view name = cache->is_input() ? axis_name(*cache, kLength) : std::string_view();
  if (name.empty() || cache->graph().parent()) return add_size(patch, cache, kLength);
  const auto first = std::ranges::find_if(cache->graph().inputs(), [&](const Value* input) {
    return input->rank() == 4 && axis_name(*input, kLength) == name;
  });
  return add_size(patch, *first, kLength);
}

const Value* add_shape(Patch& patch, const Inputs& sizes) { return patch.add("Concat", sizes, {{"axis", int64_t{0}}}); }

}  // namespace onnxvet::passes::attention
