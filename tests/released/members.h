#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

// Checks that let a public struct or enum grow at its end, and in no other way.
namespace onnxvet::released {

// Compiles only if the member is still of the type `T`.
template <class T, class Struct>
T Struct::* member(T Struct::* pointer) {
  return pointer;
}

// Initializes a `T` and nothing else.
template <class T>
struct Exactly {
  template <std::same_as<T> Same>
  operator Same() const {  // NOLINT(google-explicit-constructor)
    return Same{};
  }
};

// Whether `Struct{a, b, ...}` still fills these members, in this order. It compiles only if the first members have
// these types. A member of the same type that was put between them leaves a gap in their addresses.
template <class Struct, class... T>
bool come_first(T Struct::*... members) {
  const Struct value{Exactly<T>{}...};
  auto next = reinterpret_cast<uintptr_t>(&value);
  const auto follows = [&]<class Member>(const Member& field) {
    const auto address = reinterpret_cast<uintptr_t>(&field);
    const bool adjoins = address >= next && address - next < alignof(Member);
    next = address + sizeof(Member);  // NOLINT(bugprone-sizeof-expression)
    return adjoins;
  };
  return (follows(value.*members) && ...);
}

template <class... Enum>
constexpr bool count_from_zero(Enum... values) {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}

}  // namespace onnxvet::released
