#include "support/program_output.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>

#include "support/descriptor.h"
#include "support/spawn.h"
#include "support/text.h"

namespace onnxvet {
namespace {

std::string read_all(int descriptor, double seconds) {
  constexpr int kPollMs = 100;
  constexpr size_t kMostBytes = 1 << 20;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::string content;
  std::array<char, 4096> block{};
  while (std::chrono::steady_clock::now() < deadline && content.size() < kMostBytes) {
    pollfd wanted{descriptor, POLLIN, 0};
    if (poll(&wanted, 1, kPollMs) <= 0) continue;
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count <= 0) break;
    content.append(block.data(), count);
  }
  return content;
}

}  // namespace

std::vector<std::string> program_output(std::vector<std::string> arguments,
                                        const std::map<std::string, std::string>& variables, double seconds) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  std::vector<std::string> environment = environment_with(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0].c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return {};

  writing = Descriptor();
  const std::string output = read_all(reading.get(), seconds);
  kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return output.empty() ? std::vector<std::string>{} : split(output, '\n');
}

}  // namespace onnxvet
