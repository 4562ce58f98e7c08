#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxvet/render.h"

namespace onnxvet::report {

enum class Ink : uint8_t { Plain, Bold, Dim, Red, Green, Yellow };

Ink ink(Verdict::Status status);
Ink ink(const Finding& finding);

// Terminal text under construction. All that goes in is made printable, so no caller has to remember to.
class Screen {
 public:
  using Row = std::vector<std::string>;

  explicit Screen(const TextStyle& style) : style_(style) {}

  // One line of `label` and `body`, wrapped at spaces.
  void paragraph(size_t indent, Ink ink, std::string_view label, std::string_view body = {});
  // A blank line and a title.
  void heading(std::string_view title);
  // `alignment` has an `l` or an `r` for each column. With `titled`, the first row holds the titles.
  void table(const std::vector<Row>& rows, std::string_view alignment, bool titled = false);
  void blank_line();

  // How many of `count` items to show where `room` fit.
  size_t shown(size_t count, size_t room) const { return style_.everything || count <= room + 1 ? count : room; }
  // The first of `names` and how many more there are.
  std::string some_of(const std::vector<std::string>& names, size_t room) const;
  size_t width() const { return style_.width; }
  std::string finish() && { return std::move(out_); }

 private:
  void write(Ink ink, std::string_view safe);

  TextStyle style_;
  std::string out_;
};

// "1 node", "2 nodes"
std::string counted(uint64_t count, std::string_view noun);

}  // namespace onnxvet::report
