#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxvet/options.h"

// Parsers for the values of options. Each throws Error.
namespace onnxvet::settings {

using NamedShape = std::pair<std::string, std::vector<int64_t>>;

// `x:1,3,8,8`, `x:1x3x8x8`, `x:[1,3,8,8]` or a bare shape; several may follow each other after a comma or a space.
std::vector<NamedShape> parse_shapes(std::string_view value);
// `x:0,255`, `x:[0,255]` or a bare range.
std::pair<std::string, Range> parse_range(std::string_view value);
// `batch=4`, or `seq=1:128:2048` for the least, the usual and the largest size.
std::pair<std::string, DimRange> parse_dim(std::string_view value);
// `logits:1e-3`
std::pair<std::string, double> parse_named_tolerance(std::string_view value);
// A name as the reports print it: `\xNN` stands for a byte that cannot be printed.
std::string parse_name(std::string_view value);
double parse_tolerance(std::string_view value);
double parse_error_budget(std::string_view value);
double parse_seconds(std::string_view value);
uint64_t parse_count(std::string_view value);
// `4096`, `64KB`, `1.5 MB`
uint64_t parse_size(std::string_view value);
// `1.18` or `1.18.1`
std::string parse_version(std::string_view value);
bool parse_switch(std::string_view value);
// The position of `value` in `choices`.
uint8_t parse_choice(std::string_view value, const std::vector<std::string>& choices);

// "a/*, b" as "a/*" and "b".
std::vector<std::string> parse_globs(std::string_view list);

}  // namespace onnxvet::settings
