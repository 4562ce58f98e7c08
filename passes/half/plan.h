#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "ir/model.h"

namespace onnxvet::passes::half {

// The form in which a node wants a float32 value.
enum class Wish : uint8_t { Float32, Half, Either };

// Which nodes of a model, whose facts are inferred, are to compute in half precision.
class Plan {
 public:
  // The producers and readers of the values in `keep_float32` stay as they are.
  Plan(const ir::Model& model, std::span<const std::string> keep_float32);

  Wish wish(const ir::Use& use) const;
  bool is_produced_in_half(const ir::Value& value) const;

 private:
  void choose_sources();
  void spare_casts();

  const ir::Model& model_;
  std::unordered_set<const ir::Node*> half_nodes_;
};

inline bool is_float32(const ir::Value* value) {
  return value && value->facts.kind == ir::Kind::Tensor && value->dtype() == ir::DType::Float32;
}

}  // namespace onnxvet::passes::half
