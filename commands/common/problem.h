#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxvet/report.h"
#include "target/constraint.h"
#include "validate/symptom.h"

namespace onnxvet::commands {

// A node, as reports show it.
struct Place {
  std::string origin;  // its label, which stays the same through copies and rewrites
  std::string path;    // the label, behind those of the nodes whose subgraphs hold it
  std::string op;
  std::string shapes = {};
  Sketch sketch = {};
  std::string short_shapes = {};
};
Place place_of(const ir::Node& node);

// A finding before it is rendered. Code decides by its types, and only passes its words on.
struct Problem {
  enum class Kind : uint8_t {
    // Predicted, without a run:
    InvalidModel,
    ShapeContradiction,
    FixedDynamicAxis,
    Hazard,
    IrVersionTooNew,
    OpsetTooNew,
    NoKernel,
    CannotBeCopied,
    TensorTooLarge,
    // Seen in a run that rounds as a GPU does:
    HalfOverflow,
    // Predicted, and only about speed:
    RunsOnCpu,
    Expanded,
    HostCopy,
    NoCudaGraph,
    DynamicConvolution,
    // Seen in a run, and foretold by none of those:
    Seen,
  };
  Kind kind;
  Finding::Severity severity = Finding::Severity::Error;
  Place place = {};
  std::string cause = {};
  std::string fix = {};
  std::string evidence = {};
  std::optional<target::Hazard> hazard = {};     // for Kind::Hazard
  std::vector<validate::Symptom> symptoms = {};  // the runs that show it; one, for Kind::Seen
  bool is_located = false;  // for Kind::Seen: `place` is a node of the model, and not just what a backend called it
  std::string excuse = {};  // why it is only a note
  bool repaired = false;
  bool minor = false;  // see Finding

  bool is_error() const { return severity == Finding::Severity::Error; }
  // The runtime refuses the whole model for it.
  bool prevents_loading() const;
  bool is_about_speed() const { return kind >= Kind::RunsOnCpu && kind < Kind::Seen; }
  // The public id of its finding.
  std::string id() const;
  // The same in every check of one model, or of what was made from it.
  std::pair<std::string, std::string> key() const { return {id(), place.path}; }
  void excuse_as_note(std::string why);
};
using Problems = std::vector<Problem>;

// The one node that has the symptom's name and operator. Null if there is none, or several.
const ir::Node* node_named_by(const validate::Symptom& symptom, const ir::Model& model);
// Null if there is none.
const ir::Node* node_at(const Place& place, const ir::Model& model);

// `node` is where it showed, in an inferred model, or null if that is not known.
Problem problem_seen(validate::Symptom symptom, const ir::Node* node);

bool has_error(const Problems& problems);
void append(Problems& problems, Problems more);
void put_errors_first(Problems& problems);

std::vector<Finding> to_findings(const Problems& problems, bool with_sketches = true);

}  // namespace onnxvet::commands
