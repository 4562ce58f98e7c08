#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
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

TextStyle style_of(std::FILE* stream) {
  const int descriptor = fileno(stream);
  // Lines stay whole in a pipe or a log, where they are searched.
  const size_t width = isatty(descriptor) != 0 ? width_of(descriptor) : std::numeric_limits<size_t>::max();
  return {.width = width, .colour = has_colour(descriptor)};
}

void print_result(std::string_view result, std::FILE* stream) {
  (void)std::signal(SIGPIPE, SIG_IGN);  // after `| head`, the exit status is still the command's own
  if (std::fwrite(result.data(), 1, result.size(), stream) == result.size() && std::fflush(stream) == 0) return;
  if (errno != EPIPE) fail("cannot print the result: {}", std::strerror(errno));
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
