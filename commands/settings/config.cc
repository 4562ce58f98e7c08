// onnxvet.toml: reading it, and writing the one that repeats a run.
#include <algorithm>
#include <filesystem>

#include "commands/settings/lookup.h"
#include "commands/settings/toml.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

// A file without the key is of version 1.
constexpr int64_t kFormatVersion = 1;

bool takes(const Option& option, std::string_view placeholder) { return option.placeholder == placeholder; }

bool takes_path(const Option& option) { return takes(option, "FILE") || takes(option, "PATH") || takes(option, "OUT"); }

bool takes_named_values(const Option& option) {
  const std::string_view placeholder = option.placeholder;
  return placeholder.starts_with("NAME:") || placeholder.starts_with("NAME=");
}

// Splits test data such as `x=data/x.npy` into `x=` and the path.
std::pair<std::string, std::string> split_path(const Option& option, const std::string& value) {
  const size_t equals = takes(option, "PATH") && !value.ends_with(".npz") ? value.find('=') : std::string::npos;
  if (equals == std::string::npos || file_exists(value)) return {"", value};
  return {value.substr(0, equals + 1), value.substr(equals + 1)};
}

// Paths in a config file start at its folder, so that it works from anywhere.
std::string from_folder(const Option& option, const std::string& value, const std::string& config) {
  if (!takes_path(option) || value.empty()) return value;
  const auto [name, path] = split_path(option, value);
  return name + (fs::path(config).parent_path() / path).string();
}

std::string to_folder(const Option& option, const std::string& value, const std::string& config) {
  if (!takes_path(option)) return value;
  const auto [name, path] = split_path(option, value);
  std::error_code error;
  const fs::path relative = fs::relative(fs::absolute(path), fs::absolute(config).parent_path(), error);
  return name + (error ? path : relative.string());
}

std::string scalar_text(const Option& option, const toml::node& node) {
  if (const auto* string = node.as_string()) return string->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (node.is_boolean() && option.kind == Option::Kind::Switch) return node.as_boolean()->get() ? "true" : "false";
  if (!node.is_floating_point())
    fail("{}: expected {}", option.name, *option.placeholder ? option.placeholder : "true or false");
  if (takes(option, "VERSION")) fail("{}: put the version in quotes, or 1.20 would be read as 1.2", option.name);
  return text("{}", node.as_floating_point()->get());
}

// A shape, a range or a tolerance.
std::string numbers_text(const Option& option, const toml::node& node) {
  if (!node.is_array()) return scalar_text(option, node);
  Texts numbers;
  for (const toml::node& number : *node.as_array()) numbers.push_back(scalar_text(option, number));
  return text("[{}]", join(numbers, ","));
}

// `{x = [1, 3]}` gives `'x':[1,3]`.
Texts named_texts(const Option& option, const toml::table& table) {
  Texts texts;
  for (const auto& [name, value] : table) {
    if (value.is_table()) fail("{}: put a name that holds a dot in quotes", option.name);
    texts.push_back(text("'{}':{}", name.str(), numbers_text(option, value)));
  }
  // The shapes of one table are one run.
  return option.name == std::string_view("test-shape") && !texts.empty() ? Texts{join(texts, " ")} : texts;
}

Texts item_texts(const Option& option, const toml::node& item) {
  if (!takes_named_values(option)) return {scalar_text(option, item)};
  return item.is_table() ? named_texts(option, *item.as_table()) : Texts{numbers_text(option, item)};
}

Texts value_texts(const Option& option, const toml::node& value) {
  const toml::array* items = value.as_array();
  const bool is_list = items != nullptr && option.repeats();
  const bool is_bare_shape = is_list && takes_named_values(option) && !items->empty() && items->front().is_number();
  if (!is_list || is_bare_shape) return item_texts(option, value);
  Texts texts;
  for (const toml::node& item : *items) {
    for (std::string& one : item_texts(option, item)) texts.push_back(std::move(one));
  }
  return texts;
}

toml::table parse_toml(std::string_view content, const std::string& path) {
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")) fail("{}: is UTF-16; save it as UTF-8", path);
  try {
    return toml::parse(content);
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {}", path, error.source().begin.line, error.description());
  }
}

// Before any other key is read, since a newer file would otherwise be refused for one of those.
void take_format_version(toml::table& table, const std::string& path) {
  for (const char* key : {"format-version", "format_version"}) {
    if (!table.contains(key)) continue;
    const int64_t version = table[key].value_exact<int64_t>().value_or(0);
    if (version < 1) fail("{}: {} must be a whole number from 1", path, key);
    if (version > kFormatVersion)
      fail("{}: its format version is {}, but this onnxvet reads only {}; upgrade onnxvet", path, version,
           kFormatVersion);
    table.erase(key);
  }
}

// TOML holds only Unicode. Names come back from `printable`'s escapes through parse_name.
std::string quoted_value(const std::string& value) {
  std::string result = "\"";
  for (const char c : printable(value)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::string config_line(const Option& option, const Texts& values, const std::string& path) {
  const bool bare = option.kind == Option::Kind::Switch || (takes(option, "N") && values[0] != "latest");
  if (!option.repeats()) return text("{} = {}\n", option.name, bare ? values[0] : quoted_value(values[0]));
  std::string lines = text("{} = [\n", option.name);
  for (const std::string& value : values) lines += text("  {},\n", quoted_value(to_folder(option, value, path)));
  return lines + "]\n";
}

// These say how this machine was used or what was shown, not which model was made.
bool belongs_to_this_run(const Option& option) {
  constexpr std::string_view kNames[] = {"device", "backend", "require", "cpu-reference", "ort-library", "explain"};
  return option.group == std::string_view("Output") ||
         std::find(std::begin(kNames), std::end(kNames), option.name) != std::end(kNames);
}

}  // namespace

Settings Settings::from_config_file(const std::string& path) {
  return from_config_text(Bytes::map_file(path).view(), path);
}

Settings Settings::from_config_text(std::string_view toml, const std::string& path) {
  Settings result;
  toml::table table = parse_toml(toml, path);
  take_format_version(table, path);
  for (const auto& [key, value] : table) {
    try {
      const Option& option = settings::find_option(key.str());
      if (result.values_.contains(option.name)) fail("{} is given twice", option.name);
      for (const std::string& one : value_texts(option, value)) result.add(option.name, from_folder(option, one, path));
    } catch (const Error& error) {
      fail("{}:{}: {}", path, key.source().begin.line, error.what());
    }
  }
  return result;
}

std::string Settings::to_config_text(const Report& report, const std::string& path) const {
  auto values = values_;
  // The default follows what is installed.
  if (values["ort-version"].empty() && !report.ort_version.empty()) values["ort-version"] = {report.ort_version};
  // The stopwatch's decisions become rejections.
  const bool measured = request(Command::Optimize).optimize.fuse == Fuse::Measured;
  if (measured) values["fuse"] = {"always"};
  Texts& rejected = values["reject"];
  for (const Rejection& rejection : report.rejections) {
    const bool found_here =
        rejection.by == Rejection::By::Execution || (measured && rejection.by == Rejection::By::Cost);
    if (found_here) rejected.push_back(rejection.key);
  }
  std::sort(rejected.begin(), rejected.end());
  rejected.erase(std::unique(rejected.begin(), rejected.end()), rejected.end());
  if (report.precision) {
    values["keep-float32"] = report.precision->keep_float32;
    values["keep-io-type"] = report.precision->keep_io_type;
  }

  std::string config =
      "# Written by `onnxvet optimize --write-config`. Pass it as --config to make the same model again.\n";
  config += text("format-version = {}\n", kFormatVersion);
  for (const Option& option : options()) {
    const Texts& given = values[option.name];
    if (!given.empty() && !belongs_to_this_run(option)) config += config_line(option, given, path);
  }
  return config;
}

}  // namespace onnxvet
