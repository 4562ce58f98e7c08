#pragma once

#include "validate/baseline.h"

namespace onnxvet::validate {

// Why a witness does not accept a model.
struct Objection {
  size_t witness = 0;
  size_t case_index = 0;
  std::string reason;
  std::optional<runtime::Failure> failure = {};
  std::optional<Divergence> divergence = {};
};

// What one witness says about a model.
struct Testimony {
  std::vector<Objection> objections;
  std::string abstention;  // why it cannot tell
  Agreement agreement;
  double tolerance = 0;
  std::vector<std::string> nodes_on_cpu;
  bool lacked_gpu_memory = false;
};

// That of a witness which could not try.
Testimony abstain(const Witness& witness, const runtime::Failure& failure);

// One testimony for each witness of the panel.
Verdict reach_verdict(const Panel& panel, const Baseline& baseline, std::span<const Testimony> testimonies);

}  // namespace onnxvet::validate
