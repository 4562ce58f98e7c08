#include "tests/passes/case_file.h"

#include <glob.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <utility>

#include "ir/io/io.h"
#include "support/error.h"
#include "support/file.h"
#include "target/registry.h"

namespace onnxvet::testing {
namespace {

bool is_directive(const std::string& key) {
  static const std::set<std::string> keys = {
      "rules", "opset", "target", "convert",  "fp16",      "fold-limit", "weights", "shapes",   "ranges", "values",
      "runs",  "ops",   "fires",  "declines", "unchanged", "contains",   "fails",   "violates", "assume"};
  return keys.contains(key);
}

std::vector<std::string> split_words(const std::string& line) {
  std::vector<std::string> words = split(line, ' ');
  std::erase(words, "");
  return words;
}

// NAME=VALUE, or NAME alone.
std::map<std::string, std::string> assignments(const std::vector<std::string>& words) {
  std::map<std::string, std::string> by_name;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    by_name[word.substr(0, equals)] = equals == std::string::npos ? "" : word.substr(equals + 1);
  }
  return by_name;
}

std::vector<double> parse_numbers(const std::string& list) {
  std::vector<double> numbers;
  for (const std::string& number : split(list, ',')) {
    if (!number.empty()) numbers.push_back(std::stod(number));
  }
  return numbers;
}

ir::Tensor random_tensor(ir::DType dtype, const ir::Ints& dims, const std::string& range, std::mt19937& random) {
  const bool real = ir::is_float(dtype);
  double low = real ? -1 : 0;
  double high = 1;
  if (const size_t dots = range.find(".."); dots != std::string::npos) {
    low = std::stod(range.substr(0, dots));
    high = std::stod(range.substr(dots + 2));
  }
  std::vector<double> values(static_cast<size_t>(ir::element_count(dims).value_or(0)));
  for (double& value : values) {
    const double unit = static_cast<double>(random()) * 0x1p-32;
    value = real ? low + (unit * (high - low)) : std::floor(low + (unit * (high - low + 1)));
  }
  return ir::Tensor::from_doubles(dtype, dims, values);
}

// Axes of one name get one size; unnamed ones share theirs by position.
ir::Ints default_dims(const ir::Declaration& declared, int64_t first_size, std::map<std::string, int64_t>& sizes) {
  ir::Ints dims;
  for (const ir::DeclaredDim& dim : declared.shape.value_or(std::vector<ir::DeclaredDim>())) {
    const std::string name = dim.name.empty() ? std::to_string(dims.size()) : dim.name;
    dims.push_back(dim.is_fixed()
                       ? dim.size.value_or(0)
                       : sizes.try_emplace(name, first_size + static_cast<int64_t>(sizes.size())).first->second);
  }
  return dims;
}

void read_file(const std::string& path, std::vector<RuleCase>& cases) {
  const std::string file_name = name_in_folder(path);
  RuleCase defaults{.file = file_name.substr(0, file_name.rfind('.')), .path = path};
  RuleCase* current = &defaults;
  int number = 0;
  for (const std::string& line : split(Bytes::map_file(path).view(), '\n')) {
    ++number;
    const std::string key = line.substr(0, line.find(": "));
    if (line.starts_with("=== ")) {
      current = &cases.emplace_back(defaults);
      current->name = line.substr(4);
      current->line = number;
    } else if (is_directive(key)) {
      // A case's own rules replace the file's.
      if (key == "rules") current->directives.erase(key);
      current->directives.emplace(key, line.substr(std::min(line.size(), key.size() + 2)));
    } else if (current != &defaults && !line.starts_with('#')) {
      current->source += line + "\n";
    }
  }
}

}  // namespace

std::vector<std::string> RuleCase::all(const std::string& key) const {
  std::vector<std::string> values;
  for (auto [entry, end] = directives.equal_range(key); entry != end; ++entry) values.push_back(entry->second);
  return values;
}

std::string RuleCase::last(const std::string& key, const std::string& fallback) const {
  return directives.contains(key) ? all(key).back() : fallback;
}

std::vector<std::string> RuleCase::words(const std::string& key) const { return split_words(join(all(key), " ")); }

ir::Model RuleCase::model() const {
  const bool has_header = source[source.find_first_not_of(" \n")] == '<';
  const bool microsoft = source.find("com.microsoft.") != std::string::npos;
  const std::string header = text("<ir_version: 10, opset_import: [\"\": {}{}]>\n", last("opset", "17"),
                                  microsoft ? ", \"com.microsoft\": 1" : "");
  ir::Model model = ir::parse_model(has_header ? source : header + source);
  std::mt19937 random(1);
  std::map<std::string, int64_t> sizes;
  std::vector<ir::Value*> inputs;
  const auto weights = assignments(words("weights"));
  for (ir::Value* input : model.graph->inputs()) {
    if (!weights.contains(input->name)) {
      inputs.push_back(input);
      continue;
    }
    const ir::Declaration declared = std::exchange(input->declared, {}).value_or(ir::Declaration());
    model.graph->set_initializer(
        input, random_tensor(declared.dtype, default_dims(declared, 2, sizes), weights.at(input->name), random));
  }
  model.graph->set_inputs(inputs);
  return model;
}

passes::Settings RuleCase::settings() const {
  passes::Settings settings{.fp16 = last("fp16") == "yes", .right_padded = last("assume") == "right-padded"};
  static const target::Spec cpu = target::spec_for(Target::OrtCpu);
  static const target::Spec cuda = target::spec_for(Target::OrtCuda);
  if (last("target") == cpu.name) settings.target = &cpu;
  if (last("target") == cuda.name) settings.target = &cuda;
  if (directives.contains("convert")) settings.opset = std::stoll(last("convert"));
  if (directives.contains("fold-limit")) settings.fold_growth_limit = std::stoull(last("fold-limit"));
  return settings;
}

passes::Rules RuleCase::rules() const {
  return passes::select_rules(passes::builtin_rules(), {.only = words("rules")}, *settings().target);
}

std::vector<runtime::Feeds> RuleCase::feeds(const ir::Model& model) const {
  auto ranges = assignments(words("ranges"));
  const auto values = assignments(words("values"));
  std::vector<std::string> shape_sets = all("shapes");
  shape_sets.resize(std::max<size_t>(shape_sets.size(), 2), last("shapes"));
  std::vector<runtime::Feeds> runs;
  std::mt19937 random(2);
  for (const std::string& shape_set : shape_sets) {
    const auto shapes = assignments(split_words(shape_set));
    const auto first_size = static_cast<int64_t>(2 + (3 * runs.size()));
    std::map<std::string, int64_t> sizes;
    runtime::Feeds& feeds = runs.emplace_back();
    for (const ir::Value* input : model.graph->inputs()) {
      if (input->initializer() && !values.contains(input->name)) continue;
      const ir::Declaration declared = input->declared.value_or(ir::Declaration());
      ir::Ints dims = default_dims(declared, first_size, sizes);
      if (shapes.contains(input->name)) {
        const std::vector<double> given = parse_numbers(shapes.at(input->name));
        dims.assign(given.begin(), given.end());
      }
      feeds[input->name].tensors = {
          values.contains(input->name)
              ? ir::Tensor::from_doubles(declared.dtype, dims, parse_numbers(values.at(input->name)))
              : random_tensor(declared.dtype, dims, ranges[input->name], random)};
    }
  }
  return runs;
}

std::vector<RuleCase> read_cases(const std::string& folder) {
  glob_t found{};
  if (::glob((folder + "/*.cases").c_str(), 0, nullptr, &found) != 0) fail("no case files in {}", folder);
  const std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  std::vector<RuleCase> cases;
  for (const std::string& path : paths) read_file(path, cases);
  return cases;
}

}  // namespace onnxvet::testing
