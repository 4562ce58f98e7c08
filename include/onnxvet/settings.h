#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxvet/bench.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"
#include "onnxvet/tune.h"

// Options as people write them. One table serves the flags, onnxvet.toml and Python's keywords.
#pragma GCC visibility push(default)
namespace onnxvet {

enum class Command : uint8_t { Optimize, Check, Compare, Reduce, Bench, Info, Passes, Doctor, Tune };

class Settings;
struct FolderReport;

// What becomes of a report.
struct Presentation {
  std::vector<std::string> reports;  // .json or .html files
  std::string write_config;
  bool json = false;
  bool quiet = false;
  bool verbose = false;

  void write_files(const Report& report, const Settings& settings) const;
  void write_files(const FolderReport& report) const;
  void write_tuning_files(const TuneReport& report, const Settings& settings) const;
};

// Everything that options can set, in the form that each function takes.
struct Request {
  RunOptions run;
  Deployment deployment;
  OptimizeOptions optimize;
  CheckOptions check;
  BenchOptions bench;
  Presentation presentation;
  TuneOptions tune = {};  // but for its `optimize`, of which only the target counts

  // Each with `run` and `deployment` filled in.
  OptimizeOptions for_optimize() const;
  CheckOptions for_check() const;
  BenchOptions for_bench() const;
  TuneOptions for_tune() const;
  // Throws Error, before the long work, if a report could not be written or would replace one of `models`.
  void require_writable(std::vector<std::string> models) const;
};

struct Option {
  enum class Kind : uint8_t {
    Switch,  // --name and --no-name
    Value,
    List,  // repeatable; flags replace the config's list
    Set,   // repeatable; flags add to the config's list
  };
  const char* name;
  Kind kind;
  const char* placeholder;
  const char* group;
  unsigned commands;  // a bit for each Command
  const char* help;
  void (*apply)(Request&, const std::string& value);

  bool serves(Command command) const { return (commands >> static_cast<unsigned>(command) & 1U) != 0; }
  bool repeats() const { return kind == Kind::List || kind == Kind::Set; }
};

std::span<const Option> options();

// Option values as text, by option name. Each member throws Error on an unknown name or a bad value.
class Settings {
 public:
  static Settings from_config_file(const std::string& path);
  static Settings from_config_text(std::string_view toml, const std::string& path);

  // A switch takes "true" or "false". `_` in the name stands for `-`.
  void add(std::string_view name, const std::string& value);
  void override_with(const Settings& stronger);
  Request request(Command command) const;
  // The config file at `path` that repeats the run of `report` on any machine.
  std::string to_config_text(const Report& report, const std::string& path) const;
  // Those with which `optimize` makes the model that `tune` chose with these.
  Settings for_tuned_model(const TuneReport& report) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace onnxvet
#pragma GCC visibility pop
