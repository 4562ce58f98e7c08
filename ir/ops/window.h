#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph.h"

namespace onnxvet::ir {

enum class AutoPad : uint8_t {
  NotSet,  // `pads` counts. Older exporters write it as ""
  Valid,
  SameUpper,
  SameLower,
  Unknown,  // a word that ONNX does not have
};
AutoPad read_auto_pad(const Node& node);
// `mode` is not Unknown.
Attribute auto_pad_attribute(AutoPad mode);

// How a convolution or a pool slides over the spatial axes, as the node states it. Nothing is worked out here:
// runtimes differ on what SAME and `ceil_mode` come to, and on `pads` beside an `auto_pad`.
struct Window {
  size_t axes = 0;
  Ints kernel;  // empty where it is not known
  Ints strides;
  Ints dilations;
  Ints pads;  // those before each axis, then those after
  AutoPad auto_pad = AutoPad::NotSet;
  bool ceil_mode = false;
  bool operator==(const Window&) const = default;

  // It pads so that only the stride changes the size.
  bool is_same() const { return auto_pad == AutoPad::SameUpper || auto_pad == AutoPad::SameLower; }
  // Its padding does not depend on the input: NotSet or Valid.
  bool has_fixed_pads() const { return auto_pad == AutoPad::NotSet || auto_pad == AutoPad::Valid; }
  // An entry of `pads` is not 0.
  bool states_pads() const;
  bool is_strided() const;
  bool is_dilated() const;

  // Each list has its entries for `axes` axes, so that it may be indexed.
  bool is_complete() const;
  // It is complete, `auto_pad` is known, and each number is in range and too small to overflow a product.
  bool is_well_formed() const;

  int64_t pad_before(size_t axis) const { return pads[axis]; }
  int64_t pad_after(size_t axis) const { return pads[axes + axis]; }
  // The cells that the dilated kernel spans.
  int64_t extent(size_t axis) const { return ((kernel[axis] - 1) * dilations[axis]) + 1; }
};

// A list that is absent or empty gets its default for `axes` axes, by default those of the kernel. Any other stays as
// it is, even if it is malformed. A convolution without `kernel_shape` has the kernel of its weight, if that is fixed.
Window read_window(const Node& node, std::optional<size_t> axes = std::nullopt);

}  // namespace onnxvet::ir
