#include "validate/symptom.h"

#include "support/text.h"

namespace onnxvet::validate {

std::string describe(const Symptom& symptom) {
  if (symptom.kind != Symptom::Kind::Differs) return symptom.failure.message;
  if (!symptom.divergence) return text("{} differs from the CPU: {}", symptom.executor_name, symptom.difference);
  return text("from the same inputs, {} and the CPU compute different values for '{}': {}", symptom.executor_name,
              symptom.divergence->value, symptom.divergence->how);
}

}  // namespace onnxvet::validate
