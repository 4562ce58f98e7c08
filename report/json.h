#pragma once

#include <string>

#include "onnxvet/folder.h"

namespace onnxvet::report {

// to_json without the white space.
std::string compact_json(const Report& report);
std::string compact_json(const FolderReport& report);
std::string compact_json(const TuneReport& report);

}  // namespace onnxvet::report
