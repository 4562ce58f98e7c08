#pragma once

#include "commands/common/problem.h"

// How a run is joined with what was predicted.
namespace onnxvet::commands {

// Whether `seen`, a problem of Kind::Seen, is the very thing that `predicted` foretells. It must have the same effect,
// and agree in two of three: the node, the provider, and the symptom that a constraint lists. Another node never does.
bool reproduces(const Problem& seen, const Problem& predicted);

// Makes `seen` evidence for the error that foretold it. It stays a problem of its own if none did, or if it names no
// node and several did.
void join_with_predictions(Problem seen, Problems& problems);

}  // namespace onnxvet::commands
