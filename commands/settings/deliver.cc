// The files that a run writes besides its model.
#include <algorithm>

#include "onnxvet/folder.h"
#include "onnxvet/settings.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet {
namespace {

bool same_place(const std::string& first, const std::string& second) {
  return same_file(first, second) ||
         (name_in_folder(first) == name_in_folder(second) && same_file(folder_of(first), folder_of(second)));
}

template <class AnyReport>
void write_reports(const std::vector<std::string>& paths, const AnyReport& report) {
  for (const std::string& path : paths) write_file(path, path.ends_with(".json") ? to_json(report) : to_html(report));
}

}  // namespace

void Request::require_writable(std::vector<std::string> models) const {
  if (!presentation.write_config.empty() && !models.empty() && is_folder(models.front()))
    fail("--write-config repeats the run of one model, not of a folder");
  std::vector<std::string> files = presentation.reports;
  if (!presentation.write_config.empty()) files.push_back(presentation.write_config);
  if (!check.repair_path.empty()) models.push_back(check.repair_path);
  for (const std::string& file : files) {
    for (const std::string& other : models) {
      if (same_place(file, other)) fail("{} is named for two different files", file);
    }
    // The result of a folder is made only later.
    const auto is_its_folder = [&](const std::string& result) {
      return !file_exists(result) && file.starts_with(result.ends_with('/') ? result : result + "/");
    };
    if (models.empty() || !is_folder(models.front()) || std::ranges::none_of(models, is_its_folder))
      onnxvet::require_writable(file);
    models.push_back(file);
  }
}

void Presentation::write_files(const Report& report, const Settings& settings) const {
  write_reports(reports, report);
  if (!write_config.empty()) write_file(write_config, settings.to_config_text(report, write_config));
}

void Presentation::write_files(const FolderReport& report) const { write_reports(reports, report); }

void Presentation::write_tuning_files(const TuneReport& report, const Settings& settings) const {
  write_reports(reports, report);
  if (write_config.empty() || !report.tuning) return;
  write_file(write_config, settings.for_tuned_model(report).to_config_text(report, write_config));
}

}  // namespace onnxvet
