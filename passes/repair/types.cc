// Nodes that a kernel gets right in float, and wrong in their own type.

#include "passes/common/builders.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

using ir::DType;

Rewrite cast_through_float(const Match& match) {
  const Node& node = match.root();
  Patch patch = match.patch();
  return patch.replace(node, patch.add_like(node, {add_cast(patch, node.input(0), DType::Float32)}));
}

// Every input and output that has the first input's type. Float holds all of a type of up to 16 bits.
Rewrite compute_in_float(const Match& match) {
  const Node& node = match.root();
  const DType narrow = node.input(0)->dtype();
  if (narrow == DType::Undefined || ir::bits_of(narrow) > 16)
    return decline_aloud("float does not hold all its values");
  if (node.is("Resize") && node.int_or("antialias", 0) != 0 && ir::is_integer(narrow))
    return decline_aloud("with antialias, the CPU provider rounds integers after each axis");
  Patch patch = match.patch();
  Inputs inputs = inputs_of(node);
  for (const Value*& input : inputs) {
    if (input && input->dtype() == narrow) input = add_cast(patch, input, DType::Float32);
  }
  const Node& wide = patch.add_like(node, inputs);
  for (const Value* output : node.outputs()) {
    if (output && output->is_used()) patch.replace(output, add_cast(patch, wide.output(output->index()), narrow));
  }
  return patch;
}

}  // namespace

void add_type_repairs(Repairs& repairs) {
  repairs.push_back(
      {"cast-through-float", "Cast to or from float8 through float", "Cast", {"cast-float8"}, cast_through_float});
  repairs.push_back(
      {"in-float",
       "Compute a node in float that the kernel gets wrong in float16 or in bytes",
       "Attention|Gelu|ReduceLogSum|ReduceLogSumExp|ReduceMean|Resize|com.microsoft.FastGelu",
       {"attention-cache-head", "attention-cache-ragged", "gelu-odd-count", "reduce-half-count", "resize-integer"},
       compute_in_float,
       true});
}

}  // namespace onnxvet::passes::repair
