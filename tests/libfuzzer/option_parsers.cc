// Any text is refused with an Error or accepted, as a command line with a word on each line, and as a config file.
#include <string_view>

#include "cli/arguments.h"
#include "onnxvet/error.h"
#include "support/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace onnxvet;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (input.starts_with('#')) {
      (void)Settings::from_config_text(input, "onnxvet.toml").request(Command::Optimize);
    } else if (input.starts_with('=') && size > 2) {
      // One value, without the cost of setting the whole command line up.
      Settings settings;
      settings.add(options()[data[1] % options().size()].name, std::string(input.substr(2)));
      (void)settings.request(Command::Optimize);
    } else {
      const cli::Invocation invocation = cli::parse_arguments(split(input, '\n'));
      (void)invocation.flags.request(invocation.command);
    }
  } catch (const Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
