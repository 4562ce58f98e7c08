#include "report/screen.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::report {
namespace {

constexpr size_t kWidestPaddedCell = 60;  // one long name must not push a whole column off the screen

size_t columns(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

}  // namespace

Ink ink(Verdict::Status status) {
  constexpr Ink kInks[] = {Ink::Green, Ink::Red, Ink::Yellow};
  return kInks[static_cast<size_t>(status)];
}

Ink ink(const Finding& finding) {
  if (finding.repaired) return Ink::Green;
  return finding.severity == Finding::Severity::Error ? Ink::Red : Ink::Yellow;
}

void Screen::write(Ink ink, std::string_view safe) {
  constexpr const char* kCodes[] = {"", "1", "2", "1;31", "1;32", "1;33"};
  if (style_.colour && ink != Ink::Plain && !safe.empty()) {
    out_ += text("\033[{}m{}\033[0m", kCodes[static_cast<size_t>(ink)], safe);
  } else {
    out_ += safe;
  }
}

void Screen::paragraph(size_t indent, Ink ink, std::string_view label, std::string_view body) {
  const std::string safe_label = printable(label);
  out_.append(indent, ' ');
  write(ink, safe_label);
  size_t column = indent + columns(safe_label);
  bool line_is_empty = label.empty();
  for (const std::string& word : split(printable(body), ' ')) {
    if (word.empty()) continue;
    if (!line_is_empty && column + 1 + columns(word) > style_.width) {
      column = indent + 2;
      out_.append("\n").append(column, ' ');
    } else if (!line_is_empty) {
      out_ += ' ';
      ++column;
    }
    out_ += word;
    column += columns(word);
    line_is_empty = false;
  }
  out_ += '\n';
}

void Screen::heading(std::string_view title) {
  blank_line();
  paragraph(0, Ink::Bold, title);
}

void Screen::table(const std::vector<Row>& rows, std::string_view alignment, bool titled) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(columns(printable(row[i])), kWidestPaddedCell));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - std::min(widths[i], columns(cell)), ' ');
      line.append("  ").append(alignment[i] == 'r' ? padding + cell : cell + padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    write(titled && &row == rows.data() ? Ink::Dim : Ink::Plain, line);
    out_ += '\n';
  }
}

void Screen::blank_line() {
  if (!out_.empty()) out_ += '\n';
}

std::string Screen::some_of(const std::vector<std::string>& names, size_t room) const {
  const size_t count = shown(names.size(), room);
  const std::string first = join(std::span(names).first(count), ", ");
  return count == names.size() ? first : text("{} and {} more", first, names.size() - count);
}

std::string counted(uint64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace onnxvet::report
