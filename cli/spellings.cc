#include "cli/spellings.h"

#include <algorithm>
#include <string_view>

#include "onnxvet/settings.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet::cli {
namespace {

using Words = std::vector<std::string>;

struct Alias {
  std::string_view theirs;
  const char* ours;            // empty where onnxvet does that anyway
  const char* bare = nullptr;  // the value, if none follows
};

constexpr Alias kAliases[] = {
    {"--check-atol", "--atol"},
    {"--check-rtol", "--tolerance"},
    {"--cuda", "--device=cuda"},
    {"--custom-lib", "--custom-ops"},
    {"--dynamic-input-shape", ""},
    {"--enable-fuse-bn", ""},
    {"--include-subgraph", ""},
    {"--inline-functions", ""},
    {"--input-shapes", "--input-shape"},
    {"--model-check", "--validate"},
    {"--model-check-inputs", "--input-data-path"},
    {"--mutable-initializer", "--no-freeze-initializers"},
    {"--no-large-tensor", "--fold-limit", "1KB"},
    {"--no-shape-infer", "--skip-optimization=shape_inference"},
    {"--overwrite-input-shape", "--input-shape"},
    {"--save-as-external-data", "--external-data"},
    {"--size-threshold", "--fold-limit"},
    {"--skip-constant-folding", "--skip-optimization=constant_folding"},
    {"--skip-fuse-bn", "--skip-optimization=fuse_bn_into_conv"},
    {"--skip-fusion-patterns", "--skip-optimization"},
    {"--skip-optimization", "--skip-optimization", "all"},
    {"--skip-optimizations", "--skip-optimization"},
    {"--skip-optimizer", "--skip-optimization"},
    {"--skip-shape-inference", "--skip-optimization=shape_inference"},
    {"--target-opset", "--opset"},
    {"--test-input-shape", "--test-shape"},
};

// onnxslim's flags take `_` for `-`.
Alias alias_of(std::string& flag) {
  std::replace(flag.begin(), flag.end(), '_', '-');
  const auto* found =
      std::find_if(std::begin(kAliases), std::end(kAliases), [&](const Alias& a) { return a.theirs == flag; });
  return found != std::end(kAliases) ? *found : Alias{flag, flag.c_str()};
}

enum class Arity : uint8_t { None, One, Several };

Arity arity_of(const std::string& flag) {
  if (flag == "--config" || flag == "--dtype") return Arity::One;
  if (flag == "--input-data-path") return Arity::Several;
  for (const Option& option : options()) {
    if (flag != text("--{}", option.name) || option.kind == Option::Kind::Switch) continue;
    return option.repeats() ? Arity::Several : Arity::One;
  }
  return Arity::None;
}

bool is_array_file(const std::string& value) { return value.ends_with(".npy") || value.ends_with(".npz"); }

bool is_shape(const std::string& value) {
  return value.find_first_of("0123456789])", value.size() - 1) != std::string::npos;
}

// Some of the peers' flags mean one of ours or another, by their value.
Words with_value(const std::string& flag, std::string value) {
  if (flag == "--dtype") {
    if (value != "fp16") fail("--dtype: only fp16 can be converted to");
    return {"--fp16"};
  }
  if (flag != "--input-data-path" && flag != "--test-data") return {flag, std::move(value)};
  // NAME:FILE, as other options name an input. onnxsim reads NumPy's format from a file of any name.
  const size_t colon = value.rfind(':');
  const bool ends_in_file = value.ends_with(".npy") || is_regular_file(value.substr(colon + 1));
  if (flag == "--input-data-path" && !is_array_file(value) && !ends_in_file && is_shape(value))
    return {"--test-shape", std::move(value)};
  const bool is_named = (ends_in_file || flag == "--input-data-path") && !value.ends_with(".npz") &&
                        colon != std::string::npos && value.find('=') == std::string::npos;
  if (is_named && !file_exists(value)) value[colon] = '=';
  return {"--test-data", std::move(value)};
}

class Translation {
 public:
  Translation(const Words& words, size_t path_count)
      : words_(words), path_count_(path_count), paths_missing_(path_count) {}

  Words run() && {
    while (next_ < words_.size() && words_[next_] != "--") {
      const std::string& word = words_[next_++];
      if (is_flag(word)) {
        take_flag(word);
      } else {
        take_path(word);
      }
    }
    result_.insert(result_.end(), words_.begin() + static_cast<ptrdiff_t>(next_), words_.end());
    return std::move(result_);
  }

 private:
  // A negative number is a value too.
  bool value_follows() const {
    return next_ < words_.size() && !words_[next_].starts_with("--") && words_[next_] != "-q" &&
           words_[next_] != "-v" && words_[next_] != "-h";
  }

  void take_path(const std::string& word) {
    // onnxsim's third argument is how often to check. onnxvet always does.
    const bool is_check_count = ++positionals_ == 3 && paths_missing_ == 0 && path_count_ == 2 && !word.empty() &&
                                word.find_first_not_of("0123456789") == std::string::npos;
    if (!is_check_count) result_.push_back(word);
    if (paths_missing_ > 0) --paths_missing_;
  }

  void take_flag(const std::string& word) {
    const size_t equals = word.find('=');
    std::string typed = word.substr(0, equals);
    const Alias alias = alias_of(typed);
    const std::string flag = alias.ours;
    const Arity arity = arity_of(flag);
    if (arity == Arity::None) {
      if (!flag.empty()) result_.push_back(equals == std::string::npos ? flag : flag + word.substr(equals));
    } else if (equals != std::string::npos) {
      add(flag, word.substr(equals + 1));
    } else if (alias.bare != nullptr && (!value_follows() || model_follows())) {
      add(flag, alias.bare);
    } else if (!value_follows()) {
      fail("{} needs a value", typed);
    } else {
      do {
        add(flag, words_[next_++]);
      } while (arity == Arity::Several && value_follows() && (paths_missing_ == 0 || test_value_follows()));
    }
  }

  // In `--skip-optimization IN OUT` the word after the flag is a path; in `--skip-optimization NAME IN OUT` it is not.
  bool model_follows() const { return words_[next_].ends_with(".onnx") || words_[next_].ends_with(".onnxtxt"); }

  // Taken for a path, the second of `--test-data *.npz` would become OUT, and be overwritten.
  bool test_value_follows() const {
    const std::string& word = words_[next_];
    const bool is_named = word.find_first_of(":=") != std::string::npos && !file_exists(word);
    return is_array_file(word) || (is_named && (is_shape(word) || is_regular_file(word.substr(word.rfind(':') + 1))));
  }

  void add(const std::string& flag, const std::string& value) {
    for (std::string& word : with_value(flag, value)) result_.push_back(std::move(word));
  }

  const Words& words_;
  size_t path_count_;
  size_t paths_missing_;
  size_t positionals_ = 0;
  size_t next_ = 0;
  Words result_;
};

}  // namespace

bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

const char* advice_for(const std::string& flag) {
  constexpr std::pair<std::string_view, const char*> kAdvice[] = {
      {"--input-shape", "--test-shape says at which size to run a model"},
      {"--inspect", "use `onnxvet info MODEL`"},
      {"--unused-output", "name the outputs to keep with --outputs"},
      {"--providers", "use --device or --backend"},
      {"--input-fill", "use --test-range or --test-data"},
      {"--enable-optimization", "use --enable with a rule from `onnxvet passes`"},
      {"--output", "write OUT after IN, with no flag"},
      {"-o", "write OUT after IN, with no flag"},
  };
  const auto* found = std::ranges::find(kAdvice, flag, [](const auto& entry) { return entry.first; });
  return found != std::end(kAdvice) ? found->second : nullptr;
}

Words in_our_spelling(const Words& words, size_t path_count) { return Translation(words, path_count).run(); }

}  // namespace onnxvet::cli
