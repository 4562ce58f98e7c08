#pragma once

#include "validate/executor.h"

namespace onnxvet::validate {

struct Contender {
  runtime::Session* session;
  runtime::Feeds feeds;
};

// The median milliseconds of each. They take turns, so that a busy moment of the machine hits all alike.
// Throws BackendError.
std::vector<double> time_in_turns(std::span<const Contender> contenders, int runs);

}  // namespace onnxvet::validate
