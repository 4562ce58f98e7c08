#pragma once

#include <cstddef>

// The places of operators' inputs, and under `Out` of their outputs: `node.input(Attention::kMask)`. Where older opsets
// had an attribute, it is the place that the input has since.
namespace onnxvet::ir {

struct Attention {
  static constexpr size_t kQuery = 0, kKey = 1, kValue = 2, kMask = 3, kPastKey = 4, kPastValue = 5, kKeyLengths = 6;
  struct Out {
    static constexpr size_t kPresentKey = 1, kPresentValue = 2, kScores = 3;
  };
};

// ONNX's. ONNX Runtime's has another order.
struct RotaryEmbedding {
  static constexpr size_t kInput = 0, kCos = 1, kSin = 2, kPositions = 3;
};

struct LinearAttention {
  static constexpr size_t kQuery = 0, kKey = 1, kValue = 2, kState = 3, kDecay = 4, kRate = 5;
  struct Out {
    static constexpr size_t kState = 1, kAllStates = 2;
  };
};

struct CausalConvWithState {
  static constexpr size_t kInput = 0, kWeight = 1, kBias = 2, kState = 3;
  struct Out {
    static constexpr size_t kState = 1;
  };
};

// GRU, LSTM and RNN. Only an LSTM has the last two.
struct Recurrent {
  static constexpr size_t kInput = 0, kWeight = 1, kRecurrenceWeight = 2, kBias = 3, kLengths = 4, kInitialHidden = 5,
                          kInitialCell = 6, kPeepholes = 7;
};

// ConvTranspose too.
struct Conv {
  static constexpr size_t kInput = 0, kWeight = 1, kBias = 2;
};

struct FusedConv : Conv {
  static constexpr size_t kAddend = 3;
};

struct DeformConv {
  static constexpr size_t kInput = 0, kWeight = 1, kOffsets = 2, kBias = 3;
};

struct QLinearConv {
  static constexpr size_t kInput = 0, kWeight = 3, kOutputZeroPoint = 7, kBias = 8;
};

struct Gemm {
  static constexpr size_t kLeft = 0, kRight = 1, kAddend = 2;
  static constexpr int kAnyRankOpset = 29;  // from it on, the left operand and the result need not be matrices
};

struct GroupedMatMul {
  static constexpr size_t kInput = 0, kWeights = 1, kGroups = 2, kBias = 3;
};

struct MatMulInteger {
  static constexpr size_t kLeft = 0, kRight = 1, kLeftZeroPoint = 2, kRightZeroPoint = 3;
};

struct MatMulIntegerToFloat {
  static constexpr size_t kLeft = 0, kRight = 1, kLeftScale = 2, kRightScale = 3;
};

struct QLinearMatMul {
  static constexpr size_t kLeft = 0, kRight = 3, kOutputZeroPoint = 7;
};

// QuantizeLinear and DequantizeLinear.
struct Quantization {
  static constexpr size_t kInput = 0, kScale = 1, kZeroPoint = 2;
};

// Batch, group, instance, layer and RMS normalization. The last has no bias.
struct Normalization {
  static constexpr size_t kInput = 0, kGain = 1, kBias = 2;
};

struct BatchNormalization : Normalization {
  static constexpr size_t kMean = 3, kVariance = 4;
  struct Out {
    static constexpr size_t kRunningMean = 1, kRunningVariance = 2;
  };
};

// ONNX Runtime's SkipLayerNormalization and SkipSimplifiedLayerNormalization.
struct SkipNormalization {
  static constexpr size_t kInput = 0, kSkip = 1, kGain = 2, kShift = 3, kBias = 4;  // of the centered form
  struct Out {
    static constexpr size_t kMean = 1, kInverseDeviation = 2, kSum = 3;
  };
};

// From opset 11.
struct Resize {
  static constexpr size_t kInput = 0, kRoi = 1, kScales = 2, kSizes = 3;
};

// Also the Resize of opset 10.
struct Upsample {
  static constexpr size_t kInput = 0, kScales = 1;
};

struct RoiAlign {
  static constexpr size_t kInput = 0, kRegions = 1, kBatchIndices = 2;
};

struct Dft {
  static constexpr size_t kInput = 0, kLength = 1, kAxis = 2;
};

struct Stft {
  static constexpr size_t kSignal = 0, kStep = 1, kWindow = 2, kLength = 3;
};

struct Slice {
  static constexpr size_t kInput = 0, kStarts = 1, kEnds = 2, kAxes = 3, kSteps = 4;
};

struct Pad {
  static constexpr size_t kInput = 0, kPads = 1, kFill = 2, kAxes = 3;
};

// Scatter, ScatterElements and ScatterND.
struct Scatter {
  static constexpr size_t kInput = 0, kIndices = 1, kUpdates = 2;
};

struct Clip {
  static constexpr size_t kInput = 0, kMin = 1, kMax = 2;
};

struct Dropout {
  static constexpr size_t kInput = 0, kRatio = 1, kTrainingMode = 2;
  struct Out {
    static constexpr size_t kMask = 1;
  };
};

struct Where {
  static constexpr size_t kCondition = 0, kIfTrue = 1, kIfFalse = 2;
};

struct Range {
  static constexpr size_t kStart = 0, kLimit = 1, kDelta = 2;
};

struct OneHot {
  static constexpr size_t kIndices = 0, kDepth = 1, kValues = 2;
};

}  // namespace onnxvet::ir
