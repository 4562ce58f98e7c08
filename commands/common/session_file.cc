#include "commands/common/session_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "onnxvet/onnxvet.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::commands {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kFormatVersion = 1;

constexpr std::array kKeys = {"format_version",           "provider",   "provider_options", "session_config",
                              "graph_optimization_level", "model_xxh3", "measured_on"};

std::string hash_of_file(const std::string& path) {
  const Bytes content = Bytes::map_file(path);
  return text("{:016x}", XXH3_64bits(content.view().data(), content.size()));
}

Json json_of(const std::string& provider, const SessionSettings& settings) {
  return {{"provider", provider},
          {"provider_options", settings.provider_options},
          {"session_config", settings.session_config},
          {"graph_optimization_level", settings.graph_optimization_level}};
}

// ONNX Runtime takes only strings, but people also write 1 and true.
std::map<std::string, std::string> read_options(const Json& file, const char* key) {
  std::map<std::string, std::string> options;
  if (!file.contains(key)) return options;
  if (!file[key].is_object()) fail("{} must be an object", key);
  for (const auto& [name, value] : file[key].items()) {
    if (value.is_structured() || value.is_null()) fail("{}: '{}' must be a string or a number", key, name);
    if (value.is_boolean()) {
      options[name] = value.get<bool>() ? "1" : "0";
    } else {
      options[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return options;
}

std::string read_choice(const Json& file, const char* key, const std::vector<std::string>& choices) {
  const Json value = file.value(key, Json(choices.front()));
  if (value.is_string() && std::ranges::count(choices, value.get<std::string>()) > 0) return value;
  fail("{} must be one of {}", key, join(choices, ", "));
}

SessionFile read(const Json& file) {
  if (!file.is_object()) fail("it holds no JSON object");
  const Json version = file.value("format_version", Json(kFormatVersion));
  if (!version.is_number_integer() || version < 1) fail("format_version must be a whole number from 1");
  if (version > kFormatVersion)
    fail("its format version is {}, but this onnxvet reads only {}; upgrade onnxvet", version.dump(), kFormatVersion);
  SessionFile result{
      .for_gpu = read_choice(file, "provider", {kCudaProvider, kCpuProvider}) == kCudaProvider,
      .settings = {read_options(file, "provider_options"), read_options(file, "session_config"),
                   read_choice(file, "graph_optimization_level",
                               {"ORT_ENABLE_ALL", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_BASIC", "ORT_DISABLE_ALL"})}};
  for (const Json& workload : file.value(Json::json_pointer("/measured_on/workloads"), Json::array()))
    result.tuned_shapes.push_back(workload.at("shapes").get<Shapes>());
  const Json ranges = file.value(Json::json_pointer("/measured_on/ranges"), Json::object());
  for (const auto& [name, ends] : ranges.items()) {
    if (!ends.is_array() || ends.size() != 2) fail("the range of '{}' must be two numbers, as in [0, 1]", name);
    result.tuned_ranges[name] = {ends[0], ends[1]};
  }
  result.full_masks = file.value(Json::json_pointer("/measured_on/full_masks"), std::set<std::string>());
  return result;
}

// Without the library's "[json.exception.parse_error.101] ".
std::string_view cause_of(const Json::exception& error) {
  const std::string_view what = error.what();
  return what.substr(what.find("] ") + 2);
}

}  // namespace

std::string session_file_for(const std::string& model_path) {
  constexpr std::string_view kEnding = ".onnx";
  return model_path.substr(0, model_path.size() - (model_path.ends_with(kEnding) ? kEnding.size() : 0)) +
         ".session.json";
}

void write_session_file(const std::string& model_path, const Tuning& tuning, const RunOptions& run,
                        const std::set<std::string>& full_masks) {
  Json ranges = Json::object();
  for (const auto& [name, range] : run.test_ranges) ranges[name] = {range.low, range.high};
  Json workloads = Json::array();
  for (const Tuning::Workload& workload : tuning.workloads) {
    workloads.push_back({{"shapes", workload.sizes},
                         {"new_sizes", workload.new_sizes},
                         {"before_ms", workload.before_ms ? Json(*workload.before_ms) : Json()},
                         {"after_ms", workload.after_ms}});
  }
  Json file = {{"format_version", kFormatVersion}};
  file.update(json_of(tuning.provider, tuning.settings));
  file["model_xxh3"] = hash_of_file(model_path);
  file["measured_on"] = {
      {"device", tuning.device}, {"onnxvet_version", version()}, {"varying_shapes", tuning.varying_shapes},
      {"ranges", ranges},        {"full_masks", full_masks},     {"workloads", workloads}};
  write_file(session_file_for(model_path), file.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

std::optional<SessionFile> read_session_file(const ModelSource& model, std::vector<std::string>& notes) {
  const std::string path = session_file_for(model.path);
  if (model.bytes || !is_regular_file(path)) return std::nullopt;
  const Bytes content = Bytes::map_file(path);
  try {
    if (content.view().starts_with("\xFF\xFE") || content.view().starts_with("\xFE\xFF"))
      fail("it is UTF-16; save it as UTF-8");
    const Json file = Json::parse(content.view());
    SessionFile result = read(file);
    result.path = path;
    for (const auto& [key, value] : file.items()) {
      if (std::ranges::count(kKeys, key) == 0)
        notes.push_back(text("{}: the key '{}' is not known, and ignored", path, key));
    }
    if (!file.contains("model_xxh3") || file["model_xxh3"] == hash_of_file(model.path)) return result;
  } catch (const Json::exception& error) {
    fail("{}: {}", path, cause_of(error));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  notes.push_back(
      text("{} is ignored, since the model has changed after it was tuned; run `onnxvet tune` again", path));
  return std::nullopt;
}

void use_tuned_inputs(const SessionFile& file, RunOptions& run) {
  if (run.test_ranges.empty()) run.test_ranges = file.tuned_ranges;
  if (run.test_shapes.empty() && run.test_data.empty() && run.test_inputs.empty() && run.dims.empty())
    run.test_shapes = file.tuned_shapes;
}

void note_outdated_session_file(const std::string& model_path, std::vector<std::string>& notes) {
  try {
    read_session_file({model_path}, notes);
  } catch (const Error& error) {
    notes.emplace_back(error.what());
  }
}

std::string to_json(const SessionFile& file) {
  Json fields = json_of(file.for_gpu ? kCudaProvider : kCpuProvider, file.settings);
  fields["tuned_shapes"] = file.tuned_shapes;
  return fields.dump();
}

}  // namespace onnxvet::commands
