#pragma once

#include "commands/optimize/blame.h"

// From the driver's journal to the report.
namespace onnxvet::commands {

Rejection rejection_of(const Attempt& attempt, const Blame& blame);

// `bans` are the patches that were taken back in earlier rounds. `errors` has one for each applied entry, or none.
void record(Attempt& attempt, const std::vector<Rejection>& bans, const std::vector<std::optional<double>>& errors,
            Report& report);

}  // namespace onnxvet::commands
