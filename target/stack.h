#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "onnxvet/options.h"

namespace onnxvet::target {

// A release, without its patch level.
struct Version {
  int major_number = 0;
  int minor_number = 0;
  auto operator<=>(const Version&) const = default;
};
// "1.30"
std::string to_string(Version version);

// Inclusive.
struct Versions {
  static constexpr Version kOpenEnd = {9999, 0};
  Version first = {};
  Version last = kOpenEnd;

  bool contains(Version version) const { return first <= version && version <= last; }
};
// "1.7 to 1.19", "up to 1.7", "from 1.20"; empty for all.
std::string to_string(Versions versions);

// The software that a model is to run on.
struct Stack {
  Version ort;
  Version cudnn;
};

// `usual`, with the versions that `deployment` names. Throws Error for one that cannot be read.
Stack stack_for(const Deployment& deployment, Stack usual);

}  // namespace onnxvet::target
