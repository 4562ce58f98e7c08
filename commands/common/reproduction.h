#pragma once

#include "commands/common/problem.h"

// How a run is joined with what was predicted.
namespace onnxvet::commands {

// Whether `seen`, a problem of Kind::Seen, is the very thing that `predicted` foretells: the same effect, on the same
// provider, at the same node. A failure that names no node must show the very symptom that a constraint lists.
bool reproduces(const Problem& seen, const Problem& predicted);

// Makes `seen` evidence for the error that foretold it. It stays a problem of its own if none did, or if it names no
// node and several did.
void join_with_predictions(Problem seen, Problems& problems);

}  // namespace onnxvet::commands
