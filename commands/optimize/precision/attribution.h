#pragma once

#include <functional>
#include <optional>
#include <vector>

// Finds, in few trials, the cheapest units of a model whose rounding must go for the rest to fit the budget.
namespace onnxvet::commands {

// Units that follow each other, and the load of the model with only them in half precision.
struct Stretch {
  size_t begin;
  size_t end;
  double load = 0;
};

struct Attribution {
  std::vector<double> costs;  // of keeping each unit in float32; all the nodes' together are about 1
  // A trial: the load with just these units in half precision.
  std::function<double(const std::vector<bool>& half)> load_with;
  double aim;  // the load to get down to
  int trials;  // to spend on splitting stretches
};

// `stretches` cover the units, and have their loads. Gives those to keep in float32, for which a trial met the aim;
// or nothing, if none did.
std::optional<std::vector<Stretch>> choose_float32(const Attribution& attribution, std::vector<Stretch> stretches);

}  // namespace onnxvet::commands
