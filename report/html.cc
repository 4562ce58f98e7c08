// The page is the JSON report with a script that draws it. Model text reaches the document only as text nodes.
#include <string_view>

#include "onnxvet/folder.h"
#include "report/json.h"

namespace onnxvet {
namespace {

constexpr std::string_view kPage =
#include "report_page.inc"
    ;
constexpr std::string_view kMarker = "REPORT_JSON";

std::string page_of(const std::string& json) {
  const size_t marker = kPage.find(kMarker);
  std::string page(kPage.substr(0, marker));
  for (const char c : json) {
    if (c == '<') {
      page += "\\u003c";  // or a name could close the script element
    } else {
      page += c;
    }
  }
  return page.append(kPage.substr(marker + kMarker.size()));
}

}  // namespace

std::string to_html(const Report& report) { return page_of(report::compact_json(report)); }

std::string to_html(const FolderReport& report) { return page_of(report::compact_json(report)); }

std::string to_html(const TuneReport& report) { return page_of(report::compact_json(report)); }

}  // namespace onnxvet
