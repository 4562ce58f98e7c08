#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "support/error.h"

namespace onnxvet::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && environment("TERM") != "dumb"; }

bool has_colour(int descriptor) { return is_terminal(descriptor) && environment("NO_COLOR").empty(); }

size_t width_of(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

TextStyle output_style() {
  // Lines stay whole in a pipe or a log, where they are searched.
  const size_t width = isatty(STDOUT_FILENO) != 0 ? width_of(STDOUT_FILENO) : std::numeric_limits<size_t>::max();
  return {.width = width, .colour = has_colour(STDOUT_FILENO)};
}

void print_result(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) == result.size() && std::fflush(stdout) == 0) return;
  if (errno != EPIPE) fail("cannot write to standard output: {}", std::strerror(errno));
}

void print_error(std::string_view message) {
  const char* label = has_colour(STDERR_FILENO) ? "\033[1;31monnxvet:\033[0m" : "onnxvet:";
  std::fprintf(stderr, "%s %s\n", label, printable(message).c_str());
}

void ProgressLine::show(const std::string& stage) {
  if (!is_terminal(STDERR_FILENO)) return;
  const std::string line = printable(stage).substr(0, width_of(STDERR_FILENO) - 1);
  std::fprintf(stderr, "\r\033[K%s", line.c_str());
  visible_ = true;
}

void ProgressLine::clear() {
  if (visible_) std::fputs("\r\033[K", stderr);
  visible_ = false;
}

}  // namespace onnxvet::cli
