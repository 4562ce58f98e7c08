#pragma once

#include "commands/tune/entrant.h"

namespace onnxvet::commands::tuning {

// What became of each choice. A later word on a choice replaces the earlier one.
class Ledger {
 public:
  using Outcome = Tuning::Choice::Outcome;

  void write(Tuning::Choice entry);
  void write(const std::string& name, const Setback& setback) { write({name, setback.outcome, setback.reason}); }
  // The two ran in the same turns.
  void write(const std::string& name, Outcome outcome, const Laps& without, const Laps& with, std::string reason = {});

  // Just the choices that the winner has are called kept. `why_not` is for one that won at its time and is gone.
  std::vector<Tuning::Choice> close(const Entrant& winner, const std::string& why_not) &&;

 private:
  std::vector<Tuning::Choice> entries_;
};

}  // namespace onnxvet::commands::tuning
