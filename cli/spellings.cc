#include "cli/spellings.h"

namespace onnxvet::cli {

std::vector<std::string> in_our_spelling(const std::vector<std::string>& words) { return words; }

}  // namespace onnxvet::cli
