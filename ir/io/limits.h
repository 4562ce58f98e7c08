#pragma once

#include <cstddef>
#include <cstdint>

// What an untrusted file may ask of us. docs/limits.md states them.
namespace onnxvet::ir {

// Protobuf's own parsers stop at 100 nested messages, which is about as deep.
inline constexpr int kMaxGraphNesting = 32;
inline constexpr int kMaxCallDepth = 64;
inline constexpr uint64_t kMaxInlinedNodes = 2'000'000;
inline constexpr size_t kMaxRank = 64;
inline constexpr int kMaxTextNesting = 256;
inline constexpr uint64_t kMaxProtobufSize = (uint64_t{1} << 31) - 1;

}  // namespace onnxvet::ir
