#include "passes/half/reasons.h"

namespace onnxvet::passes::half {

ReasonWords words_for(Reason reason) {
  switch (reason) {
    case Reason::NoHalfForm:
      return {"no-half-form", "the operator has no form in this type that onnxvet knows"};
    case Reason::NewerOpset:
      return {"newer-opset", "the operator takes this type only in a newer opset: try --opset 22"};
    case Reason::NoKernel:
      return {"no-kernel", "the target has no kernel for it in this type"};
    case Reason::Constraint:
      return {"constraint", "in this type it would break a constraint of the target"};
    case Reason::Quantized:
      return {"quantized", "it belongs to a quantized layer"};
    case Reason::Counts:
      return {"counts", "counts, running sums and coordinates need more digits"};
    case Reason::Size:
      return {"size", "it computes on sizes, or a size is computed from it"};
    case Reason::Angle:
      return {"angle", "an angle that grows with a position or a time needs all its digits"};
    case Reason::PositionBias:
      return {"position-bias", "a bias of attention scores that grows with the position would swallow their digits"};
    case Reason::LongSum:
      return {"long-sum", "a sum over many elements, or over an axis of any size, may overflow"};
    case Reason::Variance:
      return {"variance", "the squares of a variance or a spelled-out normalization may overflow or vanish"};
    case Reason::Constant:
      return {"constant", "it works with a constant that is too large or too small for this type"};
    case Reason::Mask:
      return {"mask", "it builds a mask from a number that is too low for this type"};
    case Reason::FewerCasts:
      return {"fewer-casts", "it only moves or selects float32 data"};
    case Reason::User:
      return {"user", "--keep-float32 or --keep-node names it"};
    case Reason::Range:
      return {"range", "in a run, its values came near the ends of this type's range"};
    case Reason::Budget:
      return {"budget", "its rounding costs the most error for the least work"};
    case Reason::Failure:
      return {"failure", "converted, it fails to run, or gives other shapes, infinities or NaNs"};
  }
  return {};
}

}  // namespace onnxvet::passes::half
