#pragma once

#include <random>
#include <string>
#include <vector>

#include "ir/model.h"
#include "runtime/backend.h"

namespace onnxvet::fuzz {

using ir::DType;
using ir::Ints;
using ir::Node;
using ir::Tensor;
using ir::Value;
using Values = std::vector<Value*>;

// The standard distributions differ between libraries, and a seed must give the same graph everywhere.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  double real(double low, double high) { return low + (static_cast<double>(engine_() >> 11) * 0x1p-53 * (high - low)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class List>
  const auto& pick(const List& list) {
    return *(std::begin(list) + between(0, std::ssize(list) - 1));
  }
  template <class T>
  T pick(std::initializer_list<T> list) {
    return *(list.begin() + between(0, std::ssize(list) - 1));
  }
  Ints permutation(int64_t count);
  Tensor tensor(DType dtype, const Ints& dims);

 private:
  std::mt19937_64 engine_;
};

// With another size on one axis. Repeats or cuts the elements, so that they stay within what a model takes.
Tensor resized(const Tensor& tensor, size_t axis, int64_t size);

// A model with the inputs of its runs.
struct Sample {
  std::string ancestor;
  ir::Model model;
  std::vector<runtime::Feeds> runs;

  Sample copy() const;
};

// Changes a sample at random. Its values have their facts, and `names` counts the new ones.
struct Workbench {
  Sample& sample;
  Dice& dice;
  const std::vector<Sample>& corpus;
  int& names;

  ir::Graph& graph() const { return *sample.model.graph; }
  int64_t opset() const { return sample.model.opset(); }
  std::string new_name() const { return "v" + std::to_string(names++) + "_"; }
  Value* constant(Tensor tensor) const { return graph().add_initializer(new_name(), std::move(tensor)); }
  Value* ints(const Ints& list) const { return constant(Tensor::list(list)); }
  // Appends a node to the main graph, which is sorted afterwards.
  Value* add(const std::string& op, const Values& inputs, ir::Attributes attributes = {}) const;
  // With `axes` as the opset wants them.
  Value* add_with_axes(const std::string& op, Value* data, const Ints& axes, ir::Attributes attributes = {}) const;
};

// Random operators on a numeric value of known rank. The first keeps its type and, mostly, its shape.
Value* add_elementwise(const Workbench& bench, Value* data);
Value* add_any_operator(const Workbench& bench, Value* data);

// Each makes one small change, or none if it finds no place. The result need not be valid.
void mutate_node(const Workbench& bench);
void mutate_structure(const Workbench& bench);

// The rule cases, and the models in `folders`.
std::vector<Sample> read_corpus(const std::vector<std::string>& folders);
// A model of the corpus after a few changes, or a few random operators on one input.
Sample generate(const std::vector<Sample>& corpus, Dice& dice);

}  // namespace onnxvet::fuzz
