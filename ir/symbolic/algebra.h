#pragma once

#include <optional>
#include <span>

#include "ir/symbolic/dim.h"

// Operations on Dims beyond those of dim.h.
namespace onnxvet::ir {

inline constexpr Bounds kAnyNumber = {INT64_MIN, INT64_MAX};
inline constexpr Bounds kAnySize = {0, INT64_MAX};

// `a` where `condition` is not 0, else `b`.
Dim select(const Dim& condition, const Dim& a, const Dim& b);
Dim ceil_divide(const Dim& a, const Dim& b);
// The polynomial that gives `a` when multiplied by `b`, if there is one.
std::optional<Dim> exact_quotient(const Dim& a, const Dim& b);
// Divides both by the numbers and by the factors other than 0 that they have in common.
void cancel_common_factors(Dim& a, Dim& b);
Dim product(std::span<const Dim> factors);

// Stronger than comparing bounds: it knows that h/2 <= h, and that min(a, b) <= a.
bool provably_at_most(const Dim& a, const Dim& b);
inline bool provably_positive(const Dim& dim) { return provably_at_most(1, dim); }
inline bool provably_nonnegative(const Dim& dim) { return provably_at_most(0, dim); }

struct DimHash {
  size_t operator()(const Dim& dim) const { return hash(dim); }
};

}  // namespace onnxvet::ir
