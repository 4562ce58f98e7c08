#pragma once

#include <cstddef>

// The places of the inputs of ONNX Runtime's operators for transformers, as operands.h has them for ONNX's.
namespace onnxvet::ir {

struct MultiHeadAttention {
  static constexpr size_t kQuery = 0, kKey = 1, kValue = 2, kProjectionBias = 3, kKeyMask = 4, kBias = 5, kPastKey = 6,
                          kPastValue = 7, kPastLength = 8;
  struct Out {
    static constexpr size_t kPresentKey = 1, kPresentValue = 2, kScores = 3;
  };
};

// com.microsoft.Attention, which projects its input to query, key and value itself.
struct ProjectingAttention {
  static constexpr size_t kInput = 0, kWeight = 1, kProjectionBias = 2, kKeyMask = 3, kPast = 4, kBias = 5;
};

// With no key and no value, the query holds all three side by side.
struct GroupQueryAttention {
  static constexpr size_t kQuery = 0, kKey = 1, kValue = 2, kPastKey = 3, kPastValue = 4, kLastKeys = 5, kKeyCount = 6,
                          kCos = 7, kSin = 8, kPositions = 9, kBias = 10, kHeadSink = 11, kQueryLengths = 16;
  struct Out {
    static constexpr size_t kPresentKey = 1, kPresentValue = 2, kScores = 3;
  };
};

struct OrtRotaryEmbedding {
  static constexpr size_t kInput = 0, kPositions = 1, kCos = 2, kSin = 3;
};

}  // namespace onnxvet::ir
