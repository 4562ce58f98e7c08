#pragma once

#include "commands/tune/search.h"

namespace onnxvet::commands::tuning {

struct Winner {
  std::shared_ptr<Entrant> entrant;
  SharedForm form;  // the entrant's graph, with the report of its validation
  Laps laps;
  Laps laps_of_start;
  std::string why_not_the_leader = {};  // if it is not
};

// The search's leader, once its rewrites are validated as `optimize` validates them and a longer timing has confirmed
// that it is no slower than the start. Else a former leader, and in the end the start itself. Throws BackendError if
// that fails.
Winner confirm_winner(const Workshop& shop, const Search& search);

}  // namespace onnxvet::commands::tuning
