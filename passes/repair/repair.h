#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/engine/rule.h"
#include "target/support.h"

namespace onnxvet::passes::repair {

// A rule that is offered a node of `operators` ("Conv|ConvTranspose") only where the gate says that the node
// breaks one of `constraints`. Its name gets "repair/" in front.
struct Repair {
  std::string name;
  std::string summary;
  std::string operators;
  std::vector<std::string> constraints;
  Rewrite (*rewrite)(const Match&);
  bool computes = false;
};
using Repairs = std::vector<Repair>;

void add_convolution_repairs(Repairs& repairs);
void add_normalization_repairs(Repairs& repairs);
void add_attention_repairs(Repairs& repairs);
void add_arithmetic_repairs(Repairs& repairs);
void add_layout_repairs(Repairs& repairs);
void add_rank_repairs(Repairs& repairs);
void add_indexing_repairs(Repairs& repairs);
void add_quantization_repairs(Repairs& repairs);
void add_type_repairs(Repairs& repairs);
void add_fourier_repairs(Repairs& repairs);
void add_placement_repairs(Repairs& repairs);
// It repairs the model's header, and no node.
Rule ir_version_repair();

inline Inputs inputs_of(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

inline constexpr const char* kNotFixed = "its sizes or parameters are not fixed, or it is empty";

// Nothing for an empty tensor too, because Reshape takes a 0 to mean "as before".
std::optional<ir::Ints> fixed_sizes(const Value* value);

bool is_always_empty(const Value* value);

// The sizes of `value` from axis `first` up to `end`, as a constant where they are known. The rank must be known.
const Value* add_sizes(Patch& patch, const Value* value, int64_t first, int64_t end);

}  // namespace onnxvet::passes::repair
