// Preloaded into the program: sends it SIGNAL_NUMBER just before its SIGNAL_AT_STEP-th change to a folder.
#include <dlfcn.h>

#include <csignal>
#include <cstdlib>
#include <string>

namespace {

int setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoi(value) : 0;
}

void count_step() {
  static int steps = 0;
  if (++steps == setting("SIGNAL_AT_STEP")) (void)std::raise(setting("SIGNAL_NUMBER"));
}

template <class... Arguments>
int forward(const char* name, Arguments... arguments) {
  count_step();
  return reinterpret_cast<int (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

extern "C" {
int rename(const char* from, const char* to) noexcept { return forward("rename", from, to); }
int unlink(const char* path) noexcept { return forward("unlink", path); }
int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return forward("linkat", from_folder, from, to_folder, to, flags);
}
}
