#include <new>

#include "cli/arguments.h"
#include "cli/terminal.h"
#include "onnxvet/onnxvet.h"
#include "onnxvet/render.h"
#include "support/error.h"
#include "support/file.h"
#include "support/interrupt.h"

namespace onnxvet::cli {
namespace {

constexpr int kBadUsageOrInput = 2;

template <class Result>
void print(const Result& result, const Presentation& presentation) {
  TextStyle style = output_style();
  style.everything = presentation.verbose;
  print_result(presentation.json ? to_json(result) : to_text(result, style));
}

Report make_report(const Invocation& invocation, Request request) {
  ProgressLine progress;
  if (!request.presentation.quiet) {
    request.optimize.run.progress = request.check.run.progress = [&](const std::string& stage) { progress.show(stage); };
  }
  const std::vector<std::string>& paths = invocation.paths;
  switch (invocation.command) {
    case Command::Check:
      return check({paths[0]}, request.check);
    case Command::Compare:
      return compare({paths[0]}, {paths[1]}, request.optimize.run);
    case Command::Reduce:
      return reduce({paths[0]}, paths[1], request.check);
    default:
      return optimize({paths[0]}, paths[1], request.optimize);
  }
}

int run(const Invocation& invocation) {
  if (invocation.answer) {
    print_result(*invocation.answer);
    return 0;
  }
  const Request request = invocation.flags.request(invocation.command);
  const Presentation& presentation = request.presentation;
  if (invocation.command == Command::Passes) {
    print(rules(), presentation);
    return 0;
  }
  if (invocation.command == Command::Info) {
    print(info({invocation.paths[0]}), presentation);
    return 0;
  }
  const Report report = make_report(invocation, request);
  const int status = exit_status(report);
  if (!presentation.quiet || presentation.json || status != 0) print(report, presentation);
  for (const std::string& path : presentation.reports) write_file(path, to_json(report));
  return status;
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
  } catch (const std::exception& error) {
    print_error(onnxvet::text("internal error: {}", error.what()));
  }
  return kBadUsageOrInput;
}
