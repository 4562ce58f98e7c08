#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "ir/infer/site.h"

namespace onnxvet::ir {

// Sets a node's results. The first is preset to a tensor of the first input's type.
using InferFunction = void (*)(Site&);

class OperatorTable {
 public:
  // `ops` is a set without domains: "Add|Sub".
  void add(std::string_view ops, InferFunction infer) { add_to(standard_, ops, infer); }
  void add_microsoft(std::string_view ops, InferFunction infer) { add_to(microsoft_, ops, infer); }
  // Null for an operator that we do not know.
  InferFunction find(const Node& node) const;

 private:
  using Functions = std::unordered_map<std::string, InferFunction>;
  static void add_to(Functions& functions, std::string_view ops, InferFunction infer);

  Functions standard_;
  Functions microsoft_;
};

// Each is a file in ops/.
void add_control_flow(OperatorTable& table);
void add_elementwise(OperatorTable& table);
void add_generators(OperatorTable& table);
void add_indexing(OperatorTable& table);
void add_layout(OperatorTable& table);
void add_linear(OperatorTable& table);
void add_reductions(OperatorTable& table);
void add_resampling(OperatorTable& table);
void add_reshaping(OperatorTable& table);
void add_sequences(OperatorTable& table);
void add_transformers(OperatorTable& table);
void add_windows(OperatorTable& table);

void infer_call(Site& site, const Function& function);
// Registering ONNX's schemas takes tens of milliseconds, so this is only for operators outside the table.
void infer_from_schema(Site& site);

// Never throws.
void infer_operator(Site& site);

inline void same_shape(Site& site) {
  if (site.facts(0).shape) site.set_shape(site.shape(0));
}

// The type that an attribute such as `to` or `dtype` names.
inline DType type_attribute(const Node& node, std::string_view attribute, DType fallback) {
  const int64_t number = node.int_or(attribute, 0);
  return number > 0 && number <= INT32_MAX ? static_cast<DType>(number) : fallback;
}

}  // namespace onnxvet::ir
