#pragma once

#include <optional>
#include <span>

#include "passes/engine/context.h"

namespace onnxvet::passes::fold {

// What folding may still add to the file. A fold that shrinks the file makes room for others.
class Budget {
 public:
  static Budget& of(Context& context);

  // The most bytes that the outputs of `node` may have.
  uint64_t room_for(const ir::Node& node) const;
  void spend(const ir::Node& node, uint64_t output_bytes) { left_ = room_for(node) - output_bytes; }
  // For a fold that frees nothing.
  uint64_t left() const { return left_; }
  void spend(uint64_t bytes) { left_ -= bytes; }
  uint64_t limit() const { return *limit_; }

 private:
  std::optional<uint64_t> limit_;
  uint64_t left_ = 0;
};

uint64_t stored_bytes(const ir::Tensor& tensor);

}  // namespace onnxvet::passes::fold
