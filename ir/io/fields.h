#pragma once

#include <cstdint>

// The field numbers of onnx.proto that we model. All others are carried along as they are.
namespace onnxvet::ir::field {

namespace model {
inline constexpr uint32_t kIrVersion = 1, kGraph = 7, kOpset = 8, kFunction = 25;
}
namespace opset {
inline constexpr uint32_t kDomain = 1, kVersion = 2;
}
namespace function {
inline constexpr uint32_t kName = 1, kInput = 4, kOutput = 5, kAttribute = 6, kNode = 7, kOpset = 9, kDomain = 10,
                          kDefault = 11, kValueInfo = 12, kOverload = 13;
}
namespace graph {
inline constexpr uint32_t kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13,
                          kSparseInitializer = 15;
}
namespace node {
inline constexpr uint32_t kInput = 1, kOutput = 2, kName = 3, kOp = 4, kAttribute = 5, kDomain = 7, kOverload = 8;
}
namespace attribute {
inline constexpr uint32_t kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8,
                          kStrings = 9, kTensors = 10, kGraphs = 11, kTypeProto = 14, kTypeProtos = 15, kType = 20,
                          kReference = 21, kSparse = 22, kSparses = 23;
}
// AttributeProto.AttributeType
namespace attribute_type {
inline constexpr int32_t kFloat = 1, kInt = 2, kString = 3, kTensor = 4, kGraph = 5, kFloats = 6, kInts = 7,
                         kStrings = 8, kGraphs = 10;
}
namespace value_info {
inline constexpr uint32_t kName = 1, kType = 2;
}
namespace type {
inline constexpr uint32_t kTensor = 1, kSequence = 4, kDenotation = 6, kOptional = 9;
inline constexpr uint32_t kElement = 1, kShape = 2;  // within those
}  // namespace type
namespace shape {
inline constexpr uint32_t kDim = 1;
inline constexpr uint32_t kSize = 1, kName = 2, kDenotation = 3;  // within a dimension
}  // namespace shape
namespace tensor {
inline constexpr uint32_t kDim = 1, kType = 2, kSegment = 3, kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7,
                          kName = 8, kRaw = 9, kDoubles = 10, kUInt64s = 11, kExternal = 13, kLocation = 14;
}
namespace sparse {
inline constexpr uint32_t kValues = 1, kIndices = 2;
}
namespace entry {
inline constexpr uint32_t kKey = 1, kValue = 2;
}

}  // namespace onnxvet::ir::field
