#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/spellings.h"
#include "onnxvet/onnxvet.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::cli {
namespace {

struct CommandInfo {
  Command command;
  const char* name;
  const char* paths;  // an optional one is in brackets
  const char* summary;
};

constexpr CommandInfo kCommands[] = {
    {Command::Optimize, "optimize", "IN OUT",
     "Rewrite a model or a folder of them, and keep the rewrites that hold when run"},
    {Command::Tune, "tune", "IN OUT", "Find the fastest model and session settings that give the right result"},
    {Command::Check, "check", "MODEL", "Tell whether a model will run on the GPU and give the CPU's numbers"},
    {Command::Compare, "compare", "A B", "Tell whether two models are equal, and where they first differ"},
    {Command::Reduce, "reduce", "MODEL OUT",
     "Cut a failing model to the smallest that still fails, without its weights"},
    {Command::Bench, "bench", "A [B] [C]", "Time one model, or up to three side by side"},
    {Command::Doctor, "doctor", "", "Show the GPU and the libraries that would load, and try them"},
    {Command::Info, "info", "MODEL", "Show inputs, outputs, opsets, operators and size"},
    {Command::Passes, "passes", "", "List the rules"},
};

const CommandInfo* find_command(const std::string& name) {
  for (const CommandInfo& command : kCommands) {
    if (name == command.name) return &command;
  }
  return nullptr;
}

std::string overview() {
  std::string help = "onnxvet optimizes ONNX models, and checks every rewrite by running it.\n\nUsage:\n";
  for (const CommandInfo& command : kCommands) {
    help += text("  onnxvet {:<18}{}\n", text("{} {}", command.name, command.paths), command.summary);
  }
  return help +
         "  onnxvet IN OUT            The same as optimize\n\n"
         "`onnxvet COMMAND --help` lists a command's options, and `onnxvet --version` shows the version.\n"
         "Exit status: 0 done, 1 a finding, 2 bad usage or input, 3 could not be checked here.\n";
}

std::vector<std::string> path_names(const CommandInfo& command) {
  return *command.paths == '\0' ? std::vector<std::string>{} : split(command.paths, ' ');
}

// Without this, a mistyped command would be reported as a model that is missing.
void refuse_mistyped_command(const std::string& word) {
  if (is_flag(word) || word.find_first_of("./") != std::string::npos || is_folder(word)) return;
  std::vector<std::string> names;
  for (const CommandInfo& command : kCommands) names.emplace_back(command.name);
  if (const auto meant = closest(word, names)) fail("unknown command '{}'; did you mean '{}'?", word, *meant);
}

void declare(CLI::App& app, const Option& option) {
  const std::string name = option.name;
  CLI::Option* declared = nullptr;
  if (option.kind == Option::Kind::Switch) {
    const char* letter = name == "quiet" ? "-q," : name == "verbose" ? "-v," : "";
    declared = app.add_flag(text("{0}--{1}{{true}},--no-{1}{{false}}", letter, name));
  } else {
    declared = app.add_option("--" + name);
  }
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::string option_help(const Option& option) {
  const bool is_switch = option.kind == Option::Kind::Switch;
  const std::string flag =
      is_switch ? text("--[no-]{}", option.name) : text("--{} {}", option.name, option.placeholder);
  constexpr size_t kColumn = 30;
  const std::string gap =
      flag.size() + 2 <= kColumn ? std::string(kColumn - flag.size(), ' ') : "\n  " + std::string(kColumn, ' ');
  return text("  {}{}{}{}\n", flag, gap, option.help, option.repeats() ? " (repeatable)" : "");
}

std::string command_help(const CommandInfo& command) {
  std::string help = text("{}.\n\nUsage: onnxvet {} {} [OPTIONS]\n", command.summary, command.name, command.paths);
  std::string_view group;
  for (const Option& option : options()) {
    if (!option.serves(command.command)) continue;
    if (group != option.group) help += text("\n{}:\n", option.group);
    group = option.group;
    help += option_help(option);
  }
  return help + "\n  --config FILE                 Read options from a TOML file; flags win\n";
}

[[noreturn]] void refuse_flag(const CommandInfo& command, const std::string& word) {
  const std::string flag = word.substr(0, word.find('='));
  if (const char* advice = advice_for(flag)) fail("{} does not apply to {}; {}", flag, command.name, advice);
  std::vector<std::string> known = {"--config", "--help"};
  for (const Option& option : options()) {
    for (const char* prefix : {"--", "--no-"}) {
      const std::string spelling = text("{}{}", prefix, option.name);
      if (spelling == flag && !option.serves(command.command)) fail("{} does not apply to {}", flag, command.name);
      if (option.serves(command.command)) known.push_back(spelling);
      if (option.kind != Option::Kind::Switch) break;
    }
  }
  if (const auto meant = closest(flag, known)) fail("unknown option {}; did you mean {}?", flag, *meant);
  fail("unknown option {}; see `onnxvet {} --help`", flag, command.name);
}

std::vector<std::string> take_paths(const CommandInfo& command, const std::vector<std::string>& words) {
  std::vector<std::string> paths;
  bool flags_ended = false;
  for (const std::string& word : words) {
    if (!flags_ended && word == "--") {
      flags_ended = true;
      continue;
    }
    if (!flags_ended && is_flag(word)) refuse_flag(command, word);
    paths.push_back(word);
  }
  const std::vector<std::string> names = path_names(command);
  const std::string usage = text("usage: onnxvet {} {}", command.name, command.paths);
  if (paths.size() > names.size()) fail("unexpected argument '{}'; {}", paths[names.size()], usage);
  if (paths.size() < names.size() && names[paths.size()][0] != '[')
    fail("{} is missing; {}", names[paths.size()], usage);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].empty()) fail("{} is empty; {}", names[i], usage);
    if (paths[i] == "-") fail("{} cannot be '-'; write /dev/stdin or /dev/stdout for a pipe", names[i]);
  }
  return paths;
}

Invocation parse_command(const CommandInfo& command, const std::vector<std::string>& typed) {
  std::vector<std::string> words = in_our_spelling(typed, path_names(command).size());
  CLI::App app;
  app.allow_extras();
  const CLI::Option* config = app.add_option("--config");
  for (const Option& option : options()) {
    if (option.serves(command.command)) declare(app, option);
  }
  std::reverse(words.begin(), words.end());  // as CLI11 wants them
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return {.answer = command_help(command)};
  } catch (const CLI::Error& error) {
    fail("{}", error.what());
  }
  Invocation invocation{.command = command.command, .paths = take_paths(command, app.remaining())};
  if (!config->empty()) invocation.config = config->results().back();
  if (!config->empty() && invocation.config.empty()) fail("--config: the value is empty");
  for (const Option& option : options()) {
    if (!option.serves(command.command)) continue;
    for (const std::string& value : app.get_option(text("--{}", option.name))->results()) {
      try {
        invocation.flags.add(option.name, value);
      } catch (const Error& error) {
        fail("--{}", error.what());
      }
    }
  }
  return invocation;
}

}  // namespace

Invocation parse_arguments(std::vector<std::string> words) {
  if (words.empty()) fail("no command; see `onnxvet --help`");
  const std::string first = words[0];
  if (first == "--version" || first == "-V" || (first == "-v" && words.size() == 1))
    return {.answer = text("onnxvet {}\n", version())};
  if (first == "--help" || first == "-h" || first == "help") {
    const CommandInfo* asked = words.size() > 1 ? find_command(words[1]) : nullptr;
    return {.answer = asked != nullptr ? command_help(*asked) : overview()};
  }
  const CommandInfo* command = find_command(first);
  if (command != nullptr) {
    words.erase(words.begin());
  } else {
    refuse_mistyped_command(first);
  }
  return parse_command(command != nullptr ? *command : kCommands[0], words);
}

}  // namespace onnxvet::cli
