#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "onnxvet/render.h"

namespace onnxvet::cli {

// The width and colours that suit `stream`.
TextStyle style_of(std::FILE* stream);
// Throws Error if the stream cannot take it. A reader that has gone is no error.
void print_result(std::string_view result, std::FILE* stream = stdout);
void print_error(std::string_view message);

// One line on standard error that says what is going on, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void show(const std::string& stage);
  void clear();

 private:
  bool visible_ = false;
};

}  // namespace onnxvet::cli
