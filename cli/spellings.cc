#include "cli/spellings.h"

#include <algorithm>
#include <string_view>

#include "onnxvet/settings.h"
#include "support/error.h"

namespace onnxvet::cli {
namespace {

using Words = std::vector<std::string>;

struct Alias {
  std::string_view theirs;
  const char* ours;            // empty where onnxvet does that anyway
  const char* bare = nullptr;  // the value, if none follows
};

constexpr Alias kAliases[] = {
    {"--check-rtol", "--tolerance"},
    {"--cuda", "--device=cuda"},
    {"--dynamic-input-shape", ""},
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

// Two of the peers' flags mean one of ours or another, by their value.
Words with_value(const std::string& flag, std::string value) {
  if (flag == "--dtype") {
    if (value != "fp16") fail("--dtype: only fp16 can be converted to");
    return {"--fp16"};
  }
  if (flag != "--input-data-path") return {flag, std::move(value)};
  if (!value.ends_with(".npy")) return {"--test-shape", std::move(value)};
  if (const size_t colon = value.rfind(':'); colon != std::string::npos) value[colon] = '=';
  return {"--test-data", std::move(value)};
}

class Translation {
 public:
  Translation(const Words& words, size_t path_count) : words_(words), paths_missing_(path_count) {}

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
    const bool is_check_count = next_ == 3 && result_.size() == 2 && paths_missing_ == 0 && !is_flag(words_[1]) &&
                                !word.empty() && word.find_first_not_of("0123456789") == std::string::npos;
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
      } while (arity == Arity::Several && paths_missing_ == 0 && value_follows());
    }
  }

  // In `--skip-optimization IN OUT` the word after the flag is a path; in `--skip-optimization NAME IN OUT` it is not.
  bool model_follows() const { return words_[next_].ends_with(".onnx") || words_[next_].ends_with(".onnxtxt"); }

  void add(const std::string& flag, const std::string& value) {
    for (std::string& word : with_value(flag, value)) result_.push_back(std::move(word));
  }

  const Words& words_;
  size_t paths_missing_;
  size_t next_ = 0;
  Words result_;
};

}  // namespace

bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

Words in_our_spelling(const Words& words, size_t path_count) { return Translation(words, path_count).run(); }

}  // namespace onnxvet::cli
