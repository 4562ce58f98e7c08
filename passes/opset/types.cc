#include <algorithm>
#include <map>

#include "ir/ops/quantization.h"
#include "ir/ops/traits.h"
#include "ir/schema/schema.h"
#include "passes/opset/adapters.h"

// Newer opsets let operators take more types.
namespace onnxvet::passes::opset {
namespace {

// An input or output, and what the schema allows there.
struct Slot {
  const ir::FormalParameter* formal;
  Value* value;
  size_t index;
  bool is_output;
};

std::vector<Slot> slots_of(const Node& node, const ir::OperatorSchema& schema) {
  std::vector<Slot> slots;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) && schema.input(i)) slots.push_back({schema.input(i), node.input(i), i, false});
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (node.output(i) && schema.output(i)) slots.push_back({schema.output(i), node.output(i), i, true});
  }
  return slots;
}

// The first slot whose type is not allowed, or differs from that of an earlier slot with the same type variable.
const Slot* find_misfit(const std::vector<Slot>& slots) {
  std::map<std::string_view, DType> bound;
  for (const Slot& slot : slots) {
    const DType type = slot.value->dtype();
    if (!slot.formal->takes(slot.value->facts.kind, type)) return &slot;
    if (type == DType::Undefined || slot.formal->mixed) continue;
    if (bound.emplace(slot.formal->type_variable, type).first->second != type) return &slot;
  }
  return nullptr;
}

bool holds_every_value(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (!ir::is_numeric(narrow)) return false;
  return ir::is_float(narrow) ? ir::is_float(wide) && ir::bits_of(wide) > ir::bits_of(narrow)
                              : ir::bits_of(wide) > ir::bits_of(narrow);
}

// Arithmetic on integers wraps and truncates, which it would not do in a float.
bool only_selects(const Node& node) {
  return ir::is_any(node, "ArgMax|ArgMin|Clip|Equal|Greater|Less|Max|MaxPool|Min|Pad|ReduceMax|ReduceMin|Relu|TopK");
}

// Operators whose output type is an attribute, or whose meaning depends on the range of a type.
bool is_tied_to_its_types(const Node& node) {
  return !node.subgraphs().empty() || ir::is_quantization(node) || node.find_attribute("dtype") ||
         ir::is_any(node, "Cast|CastLike|Constant|ConstantOfShape|QLinearMatMul");
}

// op(x)  ->  Cast(op(Cast(x, wider))), for all inputs and outputs that share the type of `formal`
bool widen(Site& site, const std::vector<Slot>& slots, const ir::FormalParameter& formal) {
  std::vector<Slot> group = slots;
  std::erase_if(group, [&](const Slot& slot) { return slot.formal->type_variable != formal.type_variable; });
  for (const DType wide : {DType::Int32, DType::Int64, DType::Float32, DType::Float64}) {
    const auto fits = [&](const Slot& slot) {
      const DType type = slot.value->dtype();
      return slot.value->facts.kind == ir::Kind::Tensor && holds_every_value(wide, type) &&
             (ir::is_float(type) == ir::is_float(wide) || only_selects(site.node));
    };
    if (!formal.takes(ir::Kind::Tensor, wide) || !std::all_of(group.begin(), group.end(), fits)) continue;
    for (const Slot& slot : group) {
      const DType type = slot.value->dtype();
      if (!slot.is_output) site.node.set_input(slot.index, site.cast(slot.value, wide));
      if (!slot.is_output || type == wide) continue;
      site.wrap_output(slot.index, wide, [&](Value* result) { return site.cast(result, type); });
    }
    return true;
  }
  return false;
}

void extreme_by_comparing(Site& site) {
  Value* best = site.input(0);
  for (size_t i = 1; i < site.node.inputs().size(); ++i) {
    Value* better = site.add(site.node.is("Max") ? "Greater" : "Less", {site.input(i), best});
    best = site.add("Where", {better, site.input(i), best});
  }
  site.replace({best});
}

void equal_by_comparing(Site& site) {
  const Values operands{site.input(0), site.input(1)};
  Value* differs = site.add("Or", {site.add("Less", operands), site.add("Greater", operands)});
  if (ir::is_float(site.dtype())) {
    for (Value* operand : operands) {
      differs = site.add("Or", {differs, site.add("IsNaN", {site.cast(operand, DType::Float32)})});
    }
  }
  site.replace({site.add("Not", {differs})});
}

void power_of_one_type(Site& site) {
  const DType type = site.dtype();
  const bool base_decides = ir::is_float(type) && ir::bits_of(type) >= 32 && site.dtype(1) != DType::Float64;
  const DType common = base_decides ? type : DType::Float64;
  Value* power = site.add("Pow", {site.cast(site.input(0), common), site.cast(site.input(1), common)});
  site.replace({site.cast(power, type)});
}

bool use_other_operators(Site& site) {
  const Node& node = site.node;
  const DType type = node.input(0) ? node.input(0)->dtype() : DType::Undefined;
  const bool is_wide_integer = type == DType::Int32 || type == DType::Int64 || type == DType::UInt64;
  if (ir::is_any(node, "Max|Min") && is_wide_integer) {
    extreme_by_comparing(site);
  } else if (node.is("Clip") && is_wide_integer) {
    expand_clip(site);
  } else if (node.is("Relu") && is_wide_integer) {
    site.replace({site.add("Max", {site.input(0), site.scalar(type, 0)})});
  } else if (node.is("Equal") && (ir::is_float(type) || type == DType::UInt64)) {
    equal_by_comparing(site);
  } else if (node.is("Pow") && ir::is_numeric(type)) {
    power_of_one_type(site);
  } else {
    return false;
  }
  return true;
}

std::string_view kind_of(const Value& value) {
  if (value.facts.kind == ir::Kind::Sequence) return "a sequence of ";
  return value.facts.kind == ir::Kind::Optional ? "an optional " : "";
}

}  // namespace

void fit_types(Site& site) {
  const ir::OperatorSchema& schema = *ir::find_schema(site.node.op, site.opset);
  for (size_t round = 0;; ++round) {
    const std::vector<Slot> slots = slots_of(site.node, schema);
    const Slot* misfit = find_misfit(slots);
    if (!misfit || use_other_operators(site)) return;
    if (round == slots.size() || is_tied_to_its_types(site.node) || !widen(site, slots, *misfit->formal)) {
      refuse("{} does not take {}{} as its '{}' in opset {}", site.node.op, kind_of(*misfit->value),
             name_of(misfit->value->dtype()), misfit->formal->name, site.target());
    }
  }
}

}  // namespace onnxvet::passes::opset
