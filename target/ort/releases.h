#pragma once

#include <optional>
#include <span>
#include <string>

#include "ir/graph.h"
#include "target/stack.h"

// What each release of ONNX Runtime loads. scripts/releases/tables.py reads it from the wheels.
namespace onnxvet::target {

struct Release {
  Version version;
  int64_t ir_version;  // the highest, as are the opsets
  int64_t opset;
  int64_t ml_opset;  // of ai.onnx.ml
};

// Oldest first.
std::span<const Release> known_releases();
inline Version newest_release() { return known_releases().back().version; }
// The nearest known one.
const Release& release_for(Version version);
// The nearest release whose kernels are known. An older one has at most its kernels, and a newer one at least.
Version release_with_tables(Version version);

// Why that release does not know this node of com.microsoft: its operator, an attribute, or so many operands.
std::optional<std::string> why_unknown_to(Version release, const ir::Node& node);
bool has_contrib_operator(Version release, std::string_view qualified_op);

// Inclusive, as the tables spell opsets and the minor numbers of releases.
struct Span {
  static constexpr int kOpenEnd = 99;
  int first;
  int last;

  bool contains(int64_t number) const { return first <= number && (number <= last || last == kOpenEnd); }
};

}  // namespace onnxvet::target
