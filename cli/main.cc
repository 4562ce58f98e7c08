#include <new>
#include <system_error>

#include "cli/arguments.h"
#include "cli/terminal.h"
#include "commands/common/session_file.h"
#include "onnxvet/folder.h"
#include "support/error.h"
#include "support/file.h"
#include "support/interrupt.h"

namespace onnxvet::cli {
namespace {

constexpr int kBadUsageOrInput = 2;

Settings settings_of(const Invocation& invocation) {
  Settings settings = invocation.config.empty() ? Settings() : Settings::from_config_file(invocation.config);
  settings.override_with(invocation.flags);
  return settings;
}

class Run {
 public:
  explicit Run(const Invocation& invocation)
      : paths_(invocation.paths), settings_(settings_of(invocation)), request_(settings_.request(invocation.command)) {
    std::vector<std::string> models = paths_;
    if (invocation.command == Command::Tune) models.push_back(commands::session_file_for(paths_[1]));
    request_.require_writable(std::move(models));
    if (!request_.presentation.quiet)
      request_.run.progress = [this](const std::string& stage) { progress_.show(stage); };
  }

  int execute(Command command) {
    switch (command) {
      case Command::Optimize:
        if (is_folder(paths_[0])) return deliver(optimize_folder(paths_[0], paths_[1], request_.for_optimize()));
        return deliver(optimize({paths_[0]}, paths_[1], request_.for_optimize()));
      case Command::Tune:
        return deliver(tune({paths_[0]}, paths_[1], request_.for_tune()));
      case Command::Check:
        if (is_folder(paths_[0])) return deliver(check_folder(paths_[0], request_.for_check()));
        return deliver(check({paths_[0]}, request_.for_check()));
      case Command::Compare:
        return deliver(compare({paths_[0]}, {paths_[1]}, request_.run));
      case Command::Reduce:
        return deliver(reduce({paths_[0]}, paths_[1], request_.for_check()));
      case Command::Bench:
        return conclude(bench(models(), request_.for_bench()));
      case Command::Doctor:
        return conclude(doctor(request_.run));
      case Command::Info:
        print(info({paths_[0]}));
        break;
      case Command::Passes:
        print(rules());
        break;
    }
    return 0;
  }

 private:
  std::vector<ModelSource> models() const {
    std::vector<ModelSource> sources;
    for (const std::string& path : paths_) sources.push_back({path});
    return sources;
  }

  bool writes_model_to_stdout() const {
    const std::string& out = paths_.size() == 2 ? paths_[1] : request_.check.repair_path;
    return same_file(out, "/dev/stdout") && !same_file(out, "/dev/null");
  }

  template <class Result>
  void print(const Result& result) {
    std::FILE* stream = writes_model_to_stdout() ? stderr : stdout;
    TextStyle style = style_of(stream);
    style.everything = request_.presentation.verbose;
    print_result(request_.presentation.json ? to_json(result) : to_text(result, style), stream);
  }

  template <class Result>
  int conclude(const Result& result) {
    progress_.clear();
    const int status = exit_status(result);
    if (!request_.presentation.quiet || request_.presentation.json || status != 0) print(result);
    return status;
  }

  // The files come first: a reader that closes the pipe early must not cost them.
  int deliver(const Report& report) {
    request_.presentation.write_files(report, settings_);
    return conclude(report);
  }

  int deliver(const FolderReport& report) {
    request_.presentation.write_files(report);
    return conclude(report);
  }

  int deliver(const TuneReport& report) {
    request_.presentation.write_tuning_files(report, settings_);
    return conclude(report);
  }

  std::vector<std::string> paths_;
  Settings settings_;
  Request request_;
  ProgressLine progress_;
};

int run(const Invocation& invocation) {
  if (!invocation.answer) return Run(invocation).execute(invocation.command);
  print_result(*invocation.answer);
  return 0;
}

}  // namespace
}  // namespace onnxvet::cli

int main(int argc, char** argv) {
  using namespace onnxvet::cli;
  onnxvet::handle_interrupts();
  try {
    return run(parse_arguments({argv + 1, argv + argc}));
  } catch (const onnxvet::Error& error) {
    print_error(error.what());
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::system_error& error) {
    // That is how a thread fails that gets no stack.
    const bool is_shortage = error.code() == std::errc::resource_unavailable_try_again;
    print_error(is_shortage ? "out of memory, or of threads" : onnxvet::text("internal error: {}", error.what()));
  } catch (const std::exception& error) {
    print_error(onnxvet::text("internal error: {}", error.what()));
  }
  return kBadUsageOrInput;
}
