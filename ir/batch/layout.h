#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "ir/model.h"

namespace onnxvet::ir {

// A batch that a model's inputs fix.
struct FixedBatch {
  int64_t size = 1;
  std::map<std::string, int64_t> axes;  // by the name of each input that has it
};

// Where a tensor holds the batch. Along `axis`, each row has `run` positions that follow each other. If the axis is
// longer than all rows together, that pattern repeats.
struct BatchPlace {
  int64_t axis = 0;
  Dim run = 1;
};

// What a node needs, beside larger operands, to take any number of rows.
struct BatchStep {
  enum class Kind : uint8_t {
    Plain,
    ReadsShape,   // what it gives must stay as it is for the fixed batch
    Reshapes,     // a view that needs another target
    PicksPerRow,  // its indices are meant for each row, and hold the place of the first
  };
  Kind kind = Kind::Plain;
  // The operands that are the same for all rows and do not broadcast, each with the axis that is to hold the rows.
  std::vector<std::pair<size_t, BatchPlace>> repeated = {};
};

struct BatchLayout {
  std::unordered_map<const Value*, BatchPlace> places;  // of the values that depend on the rows
  std::vector<std::pair<Node*, BatchStep>> steps;       // of the nodes that read one
};

// Follows the batch through an inferred model without functions. Throws Error, naming the node, where rows are mixed or
// the batch cannot be followed.
BatchLayout find_batch_layout(const Model& model, const FixedBatch& batch);

}  // namespace onnxvet::ir
