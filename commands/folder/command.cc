#include <algorithm>
#include <filesystem>

#include "commands/common/models.h"
#include "commands/folder/contents.h"
#include "commands/folder/own_options.h"
#include "onnxvet/folder.h"
#include "support/error.h"
#include "support/file.h"

namespace onnxvet {
namespace {

using namespace commands;

std::string within(const std::string& folder, const std::string& name) { return std::filesystem::path(folder) / name; }

// Runs a command on each model, and leaves an output folder that is whole whatever became of them.
template <class Options>
class FolderRun {
 public:
  // Takes the paths of a model and of its result.
  using Work = Report (*)(const std::string&, const std::string&, Options);

  explicit FolderRun(FolderReport report)
      : report_(std::move(report)), contents_(list_folder(report_.folder, report_.output)) {
    if (is_regular_file(report_.output)) fail("{} is a file, but the result of a folder is a folder", report_.output);
  }

  FolderReport run(const Options& options, Work work) && {
    prepare(options);
    for (size_t i = 0; i < jobs_.size(); ++i) {
      if (report_.models[i].error.empty()) process(report_.models[i], jobs_[i].options, work);
    }
    if (!report_.output.empty() && !same_file(report_.folder, report_.output)) copy_the_rest();
    return std::move(report_);
  }

 private:
  struct Job {
    Options options;
    std::vector<std::string> data_files;
  };

  // A mistyped name shows before the long work.
  void prepare(const Options& options) {
    OptionSharer sharer;
    for (const std::string& name : contents_.models) {
      FolderReport::Model& entry = report_.models.emplace_back(FolderReport::Model{name});
      Job& job = jobs_.emplace_back();
      std::optional<ir::Model> model;
      try {
        model = load({within(report_.folder, name)});
      } catch (const Error& error) {
        entry.error = error.what();
        continue;
      }
      job = {sharer.share(options, *model->graph), {model->source_files.begin() + 1, model->source_files.end()}};
    }
    sharer.require_all_taken();
    if (!report_.output.empty()) spare_borrowed_data_files();
  }

  // A result's data file is named after it. Where another model reads a file of that name, the result is not made.
  void spare_borrowed_data_files() {
    for (size_t owner = 0; owner < jobs_.size(); ++owner) {
      const std::string name = contents_.models[owner] + ".data";
      const auto is_it = [&](const std::string& file) { return same_file(file, within(report_.folder, name)); };
      for (size_t reader = 0; reader < jobs_.size(); ++reader) {
        if (reader == owner || std::ranges::none_of(jobs_[reader].data_files, is_it)) continue;
        report_.models[owner].error = text(
            "its result could replace {}, which {} reads; give that file another name, or take the models one by one",
            name, contents_.models[reader]);
      }
    }
  }

  void process(FolderReport::Model& entry, Options options, Work work) const {
    if (options.run.progress) {
      options.run.progress = [&entry, show = options.run.progress](const std::string& stage) {
        show(text("{}: {}", entry.name, stage));
      };
    }
    const std::string result = report_.output.empty() ? "" : within(report_.output, entry.name);
    if (!result.empty()) make_folders_for(result);
    try {
      entry.report = work(within(report_.folder, entry.name), result, std::move(options));
    } catch (const Error& error) {
      entry.error = error.what();
    } catch (const std::bad_alloc&) {
      entry.error = "out of memory";
    }
  }

  bool was_written(size_t model) const { return report_.models[model].report && report_.models[model].report->after; }

  // The weights of a model that was written anew are in its result.
  bool is_spent(const std::string& name) const {
    bool spent = false;
    for (size_t i = 0; i < jobs_.size(); ++i) {
      const auto is_it = [&](const std::string& file) { return same_file(file, within(report_.folder, name)); };
      if (std::ranges::none_of(jobs_[i].data_files, is_it)) continue;
      if (!was_written(i)) return false;
      spent = true;
    }
    return spent;
  }

  // A leftover in the input folder must not replace the data file of a result.
  bool belongs_to_a_result(const std::string& name) const {
    for (size_t i = 0; i < jobs_.size(); ++i) {
      if (!was_written(i) || !name.starts_with(contents_.models[i])) continue;
      const std::vector<std::string> files = load({within(report_.output, contents_.models[i])}).source_files;
      if (std::ranges::any_of(files,
                              [&](const std::string& file) { return same_file(file, within(report_.output, name)); }))
        return true;
    }
    return false;
  }

  void copy_the_rest() {
    for (size_t i = 0; i < jobs_.size(); ++i) {
      if (!was_written(i) && is_regular_file(within(report_.folder, contents_.models[i])))
        report_.copied.push_back(contents_.models[i]);
    }
    std::ranges::copy_if(contents_.others, std::back_inserter(report_.copied),
                         [&](const std::string& name) { return !is_spent(name) && !belongs_to_a_result(name); });
    for (const std::string& name : report_.copied)
      copy_content(within(report_.folder, name), within(report_.output, name));
  }

  FolderReport report_;
  FolderContents contents_;
  std::vector<Job> jobs_;  // one for each model
};

}  // namespace

FolderReport optimize_folder(const std::string& folder, const std::string& output, const OptimizeOptions& options) {
  if (output.empty() || output.ends_with(".onnx")) fail("{} is a folder, so its result must be one too", folder);
  const auto work = [](const std::string& model, const std::string& result, OptimizeOptions own) {
    return optimize({model}, result, own);
  };
  return FolderRun<OptimizeOptions>({"optimize", folder, output}).run(options, work);
}

FolderReport check_folder(const std::string& folder, const CheckOptions& options) {
  if (options.repair_path.ends_with(".onnx")) fail("{} is a folder, so --repair must name one too", folder);
  const auto work = [](const std::string& model, const std::string& result, CheckOptions own) {
    own.repair_path = result;
    return check({model}, own);
  };
  return FolderRun<CheckOptions>({"check", folder, options.repair_path}).run(options, work);
}

}  // namespace onnxvet
