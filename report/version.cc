#include "onnxvet/onnxvet.h"

namespace onnxvet {

std::string version() { return ONNXVET_VERSION; }

}  // namespace onnxvet
