#pragma once

#include "runtime/backend.h"
#include "validate/inputs/sizes.h"
#include "validate/inputs/values.h"

namespace onnxvet::validate {

struct TestCase {
  runtime::Feeds feeds;
  Shapes sizes;
  std::string shapes;                       // "x:[2,3,45,51] rate:[]=16000"
  bool from_user = false;                   // its sizes, or some of them
  std::vector<std::string> generated = {};  // the inputs whose values we chose freely
};

// What is settled about some inputs. The rest is generated.
struct Given {
  Shapes shapes = {};  // -1 for an axis that is left open
  std::map<std::string, Range> ranges = {};
  runtime::Feeds feeds = {};
  bool from_user = false;
};

// In their shapes and ranges.
bool settle_alike(const Given& first, const Given& second);

// Makes inputs for a model: the user's, and seeded ones for the rest.
class InputPlan {
 public:
  // Throws Error for options that do not fit the model, which must outlive the plan.
  InputPlan(const ir::Model& model, const RunOptions& options);

  const ir::Model& model() const { return model_; }
  const Sizer& sizer() const { return sizer_; }
  // One for each run that the user asked for.
  const std::vector<Given>& users_cases() const { return given_; }
  bool has_users_range(const std::string& input) const { return ranges_.contains(input); }
  // Whether, beside `given`, it generates masks or integers, whose styles differ in kind.
  bool has_styled_inputs(const Given& given) const;
  // The names of the masks that neither the user nor `given` settles.
  std::vector<std::string> generated_masks(const Given& given) const;

  // Throws BackendError for an input that cannot be generated. Each `case_number` gives other values.
  TestCase fill(Shapes sizes, Style style, const Given& given, uint64_t case_number) const;
  // Without running anything: the user's first case, or the likeliest sizes.
  TestCase guess() const;

 private:
  bool has_values(const std::string& input, const Given& given) const;
  runtime::Datum generate(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw,
                          const Range* range) const;

  const ir::Model& model_;
  Sizer sizer_;
  std::vector<std::pair<const ir::Value*, Purpose>> inputs_;
  std::map<std::string, Range> ranges_;
  std::vector<Given> given_;
  uint64_t seed_;
  bool right_padded_;
};

}  // namespace onnxvet::validate
