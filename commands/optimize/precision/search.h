#pragma once

#include "commands/optimize/precision/account.h"
#include "validate/validator.h"

namespace onnxvet::commands {

// Chooses, by runs, what a conversion to half precision leaves in float32. The choice only ever grows.
class PrecisionSearch {
 public:
  // `wide` is the validated model as it is ahead of the conversion. It begins by keeping what comes near the ends of
  // float16's range. All arguments but the settings must outlive it.
  PrecisionSearch(const ir::Model& wide, passes::Settings settings, const validate::Validator& validator,
                  const OptimizeOptions& options, Report& report);

  // Those that were given, with what was chosen.
  const passes::Settings& settings() const { return choice_.settings; }
  // For a converted model that is over the budget: keeps more, and in the end everything. Returns false, and changes
  // nothing, if the conversion alone is well within the budget there, so that a later rewrite is at fault.
  bool keep_more(const validate::Mismatch& mismatch);
  // Adds the choice to the report, which holds the verdict on `result`.
  void report_on(const ir::Model& result, bool is_converted) const;

 private:
  // A node that rounds, or an input or output.
  struct Unit {
    std::string name;
    bool is_port;
    double cost;
  };

  void keep_what_is_out_of_range();
  void keep_everything();
  std::vector<size_t> cases_by_cost() const;
  std::vector<size_t> cases_over(double aim, const validate::Mismatch& mismatch) const;
  std::vector<size_t> affordable(std::vector<size_t> cases) const;
  std::vector<Unit> list_units(const validate::TestCase& inputs) const;
  int affordable_trials(std::span<const size_t> cases) const;
  double try_conversion(std::span<const Unit> units, const std::vector<bool>& half, size_t executor,
                        std::span<const size_t> cases);
  void keep(const Unit& unit, passes::half::Reason reason);

  const ir::Model& wide_;
  const validate::Validator& validator_;
  const OptimizeOptions& options_;
  Report& report_;
  std::vector<double> case_costs_;
  Choice choice_;
  size_t rounds_ = 0;
};

}  // namespace onnxvet::commands
