// The page is the JSON report with a script that draws it. Model text reaches the document only as text nodes.
#include <string_view>

#include "onnxvet/render.h"
#include "report/json.h"

namespace onnxvet {
namespace {

constexpr std::string_view kPage =
#include "report_page.inc"
    ;
constexpr std::string_view kMarker = "REPORT_JSON";

}  // namespace

std::string to_html(const Report& report) {
  const size_t marker = kPage.find(kMarker);
  std::string page(kPage.substr(0, marker));
  for (const char c : report::compact_json(report)) {
    if (c == '<') {
      page += "\\u003c";  // or a name could close the script element
    } else {
      page += c;
    }
  }
  return page.append(kPage.substr(marker + kMarker.size()));
}

}  // namespace onnxvet
