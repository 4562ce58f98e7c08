#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/infer/engine.h"
#include "support/text.h"

namespace onnxvet::ir {

using Dims = std::vector<Dim>;

inline Dims to_dims(const Ints& values) { return {values.begin(), values.end()}; }

// Thrown to end one node's inference. The results that were set before stay.
struct Undecided {};

// One node under inference: what its operator's function reads, demands and concludes.
class Site {
 public:
  Site(Engine& engine, Node& node, const Scope& scope)
      : engine_(engine), node_(node), scope_(scope), results_(std::max<size_t>(node.outputs().size(), 1)) {}

  Engine& engine() const { return engine_; }
  Node& node() const { return node_; }
  const Scope& scope() const { return scope_; }
  int64_t opset() const { return scope_.opset; }

  size_t input_count() const { return node_.inputs().size(); }
  size_t output_count() const { return node_.outputs().size(); }
  bool has(size_t input) const { return node_.input(input) != nullptr; }
  // Empty facts for an omitted input.
  const Facts& facts(size_t input) const;
  DType dtype(size_t input) const { return facts(input).dtype; }
  // These end the inference where the rank is unknown, and contradict where it is not as demanded.
  const Shape& shape(size_t input) const;
  const Shape& shape(size_t input, size_t rank, std::string_view role) const;
  const Shape& shape_of_at_least(size_t input, size_t rank, std::string_view role) const;
  // Null where they are unknown.
  const Dims* elements(size_t input) const;
  std::optional<Ints> ints(size_t input) const;
  // The only element of an input.
  std::optional<Dim> scalar(size_t input) const;
  // From an attribute or else an input. Empty where both are absent, nothing where the input is unknown.
  std::optional<Dims> list(std::string_view attribute, size_t input) const;
  std::optional<Ints> int_list(std::string_view attribute, size_t input) const;
  // The length of a one-dimensional input that has an entry for each axis. Ends the inference if it is unknown.
  size_t length(size_t input) const;
  // Counts a negative axis from the end, and contradicts where it is out of range.
  size_t axis(int64_t axis, size_t rank) const;
  std::vector<size_t> axes(const Ints& axes, size_t rank) const;

  // Results past the node's outputs are discarded.
  Facts& result(size_t output = 0);
  void set_type(DType dtype, size_t output = 0);
  void set_shape(Shape shape, size_t output = 0);
  // After the type and the shape. Elements that the type cannot hold are dropped.
  void set_elements(std::optional<Dims> elements, size_t output = 0);

  Dim unknown_size(Bounds range = kAnySize) const;
  Shape unknown_shape(size_t rank) const;
  // A size that the data decides.
  Dim found_size(const Dim& at_most = INT64_MAX) const;

  // Each returns false where the demand can never be met.
  bool demand_equal(const Dim& a, const Dim& b) const;
  bool demand_at_most(const Dim& a, const Dim& b) const;
  bool demand_broadcast(const Dim& a, const Dim& b) const;
  // For what ONNX demands and a runtime may overlook: it guides the choice of test sizes, but is no fact.
  void expect_equal(const Dim& a, const Dim& b) const;
  // The shape that both broadcast to.
  Shape broadcast(const Shape& a, const Shape& b) const;

  // Records that the node cannot run. `contradict` also ends its inference.
  void report(std::string cause) const;
  [[noreturn]] void contradict(std::string cause) const;

 private:
  Engine& engine_;
  Node& node_;
  const Scope& scope_;
  std::vector<Facts> results_;
  Facts discarded_;
};

}  // namespace onnxvet::ir
