#pragma once

#include <chrono>

#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// Announces a stage, and adds the time until its own end to that stage's seconds in the report.
class Stage {
 public:
  Stage(const char* name, Report& report, const RunOptions& options) : name_(name), report_(report) {
    if (options.progress) options.progress(name);
  }
  ~Stage() {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    for (auto& [stage, seconds] : report_.seconds) {
      if (stage != name_) continue;
      seconds += elapsed.count();
      return;
    }
    report_.seconds.emplace_back(name_, elapsed.count());
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

 private:
  const char* name_;
  Report& report_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace onnxvet::commands
