#pragma once

#include <functional>
#include <vector>

#include "ir/model.h"
#include "onnxvet/options.h"

namespace onnxvet::validate {

// One way to size the dynamic axes.
struct Recipe {
  enum class Scale : uint8_t { Odd, Round, Usual, Large, Tiny, One, Long, Longer };
  enum class Ties : uint8_t {
    ByName,      // axes of one name are equal, and a mask covers the past and the new positions
    SingleStep,  // likewise, with one new position
    AsBatch,     // like ByName, and beside an unnamed batch, each input's first unnamed axis is the batch too
    ByRole,      // all sequences are equally long, and all images equally large
  };
  Scale scale = Scale::Odd;
  Ties ties = Ties::AsBatch;
  int64_t batch = 1;
  int64_t variant = 0;  // each gives other sizes at the same scale
  bool fitted = false;  // to what inference finds that the model demands
  bool empty_past = false;
  int halvings = 0;  // of images and sequences, to make a run cheaper
};

// Whether `given` has a size for that axis, and not -1.
bool is_settled(const Shapes& given, const std::string& input, size_t axis);

// Proposes input shapes. Whether the model accepts them shows only when it runs.
class Sizer {
 public:
  explicit Sizer(const ir::Model& model);

  // A shape for each required input. Those in `given` stay, and decide the axes that are tied to theirs.
  Shapes propose(const Recipe& recipe, const Shapes& given = {}) const;
  // It takes a cache of keys and values.
  bool has_past() const { return first(Role::Past) && first(Role::Sequence); }
  bool has_sequence() const { return first(Role::Sequence); }
  int64_t past_length(const Shapes& shapes) const;
  // How long the first sequence in `shapes` is.
  int64_t sequence_length(const Shapes& shapes) const;

  enum class Role : uint8_t { Batch, Channel, Spatial, Sequence, Past, Total };
  struct Axis {
    std::string input;
    size_t index;
    size_t rank;
    Role role;
    std::string variable;  // the declared name, or else one made of the position
    int64_t ordinal;       // of the variable, among those of its role
    bool may_be_batch;
  };
  // The dynamic ones.
  const std::vector<Axis>& axes() const { return axes_; }

 private:
  void add_axes(const ir::Value& input);
  void cover_past(Shapes& shapes, const Shapes& given) const;
  const Axis* first(Role role) const;

  Shapes declared_;  // dynamic axes are -1
  std::vector<std::string> unranked_;
  std::vector<Axis> axes_;
};

}  // namespace onnxvet::validate
