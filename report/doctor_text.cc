#include "report/screen.h"
#include "report/words.h"
#include "support/text.h"

namespace onnxvet {
namespace {

using report::Ink;
using report::Screen;

std::string version_text(const LibraryChoice& library, const LibraryFile& file) {
  if (file.path.empty()) return "not found";
  if (file.version.empty()) return "unknown";
  return library.name == "driver" ? "CUDA " + file.version : file.version;
}

void print_libraries(Screen& screen, const std::vector<LibraryChoice>& libraries, const std::string& user) {
  std::vector<Screen::Row> rows = {{"", "loads", "built against", "from"}};
  for (const LibraryChoice& library : libraries) {
    if (library.user != user) continue;
    rows.push_back({library.name, version_text(library, library.loaded), library.built_against, library.loaded.path});
    for (const LibraryFile& copy : library.shadowed)
      rows.push_back({"  not used", version_text(library, copy), "", copy.path});
  }
  if (rows.size() == 1) return;
  screen.heading("Libraries of " + user);
  screen.table(rows, "llll", true);
}

}  // namespace

std::string to_text(const Diagnosis& diagnosis, const TextStyle& style) {
  Screen screen(style);
  if (diagnosis.gpus.empty()) screen.paragraph(0, Ink::Bold, "GPU:", "none");
  for (const std::string& gpu : diagnosis.gpus) screen.paragraph(0, Ink::Bold, "GPU:", gpu);
  print_libraries(screen, diagnosis.libraries, "onnxvet");
  print_libraries(screen, diagnosis.libraries, "ONNX Runtime");
  screen.heading("A small convolution");
  for (const Trial& trial : diagnosis.trials) {
    screen.paragraph(2, report::ink(trial.status), text("{:<9}{}:", trial.backend, report::word(trial.status)),
                     trial.detail);
  }
  if (!diagnosis.findings.empty()) screen.heading("Findings");
  for (const Finding& finding : diagnosis.findings) {
    screen.paragraph(2, report::ink(finding), text("{} {}:", report::word(finding.severity), finding.id),
                     finding.cause);
    screen.paragraph(4, Ink::Dim, "fix:", finding.fix);
  }
  return std::move(screen).finish();
}

}  // namespace onnxvet
