// onnxvet._core. Paths and option values arrive as bytes, because a name need not be UTF-8. Results leave as JSON.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "commands/common/session_file.h"
#include "ir/halves.h"
#include "onnxvet/folder.h"
#include "onnxvet/settings.h"
#include "support/text.h"

namespace nb = nanobind;

namespace onnxvet {
namespace {

using Source = std::pair<nb::bytes, std::optional<nb::bytes>>;  // a path, or an encoded model
using Keywords = std::vector<std::pair<std::string, nb::bytes>>;
using Inputs =
    std::vector<std::map<std::string, std::tuple<int32_t, std::vector<int64_t>, nb::bytes, std::vector<std::string>>>>;

std::string from_python(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

ModelSource from_python(const Source& source) {
  if (source.second) return {.bytes = from_python(*source.second)};
  return {from_python(source.first)};
}

// Progress is when a long call can see Ctrl-C.
void raise_if_interrupted(const std::string& /*stage*/) {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// One call of a command, with its options.
class Call {
 public:
  Call(Command command, const nb::bytes& config, const Keywords& keywords, const Inputs& inputs) {
    Settings given;
    for (const auto& [name, value] : keywords) given.add(name, from_python(value));
    if (config.size() > 0) settings_ = Settings::from_config_file(from_python(config));
    settings_.override_with(given);
    request_ = settings_.request(command);
    for (const auto& arrays : inputs) {
      auto& run = request_.run.test_inputs.emplace_back();
      for (const auto& [name, array] : arrays)
        run[name] = {get<0>(array), get<1>(array), from_python(get<2>(array)), get<3>(array)};
    }
    request_.run.progress = raise_if_interrupted;
  }

  Report optimize(const Source& model, const nb::bytes& output) {
    const ModelSource source = from_python(model);
    const std::string path = from_python(output);
    return report({source.path, path}, [&] { return onnxvet::optimize(source, path, request_.for_optimize()); });
  }

  std::pair<Report, nb::bytes> optimize_to_bytes(const Source& model) {
    const ModelSource source = from_python(model);
    std::string encoded;
    Report made =
        report({source.path}, [&] { return onnxvet::optimize_to_bytes(source, encoded, request_.for_optimize()); });
    return {std::move(made), nb::bytes(encoded.data(), encoded.size())};
  }

  std::pair<std::string, std::string> tune(const Source& model, const nb::bytes& output) const {
    const ModelSource source = from_python(model);
    const std::string path = from_python(output);
    const nb::gil_scoped_release released;
    request_.require_writable({source.path, path, commands::session_file_for(path)});
    const TuneReport made = onnxvet::tune(source, path, request_.for_tune());
    request_.presentation.write_tuning_files(made, settings_);
    return {to_json(made), to_text(made)};
  }

  Report check(const Source& model) {
    const ModelSource source = from_python(model);
    return report({source.path}, [&] { return onnxvet::check(source, request_.for_check()); });
  }

  FolderReport optimize_folder(const nb::bytes& folder, const nb::bytes& output) {
    const std::vector paths{from_python(folder), from_python(output)};
    return folder_report(paths, [&] { return onnxvet::optimize_folder(paths[0], paths[1], request_.for_optimize()); });
  }

  FolderReport check_folder(const nb::bytes& folder) {
    const std::string path = from_python(folder);
    return folder_report({path}, [&] { return onnxvet::check_folder(path, request_.for_check()); });
  }

  Report compare(const Source& first, const Source& second) {
    const ModelSource a = from_python(first);
    const ModelSource b = from_python(second);
    return report({a.path, b.path}, [&] { return onnxvet::compare(a, b, request_.run); });
  }

  Report reduce(const Source& model, const nb::bytes& output) {
    const ModelSource source = from_python(model);
    const std::string path = from_python(output);
    return report({source.path, path}, [&] { return onnxvet::reduce(source, path, request_.for_check()); });
  }

  std::pair<std::string, std::string> doctor() const {
    const nb::gil_scoped_release released;
    const Diagnosis diagnosis = onnxvet::doctor(request_.run);
    return {to_json(diagnosis), to_text(diagnosis)};
  }

 private:
  Report report(std::vector<std::string> models, const std::function<Report()>& work) const {
    const nb::gil_scoped_release released;
    request_.require_writable(std::move(models));
    Report made = work();
    request_.presentation.write_files(made, settings_);
    return made;
  }

  FolderReport folder_report(std::vector<std::string> folders, const std::function<FolderReport()>& work) const {
    const nb::gil_scoped_release released;
    request_.require_writable(std::move(folders));
    FolderReport made = work();
    request_.presentation.write_files(made);
    return made;
  }

  Settings settings_;
  Request request_;
};

std::string info_json(const Source& model) {
  const ModelSource source = from_python(model);
  const nb::gil_scoped_release released;
  return to_json(info(source));
}

// As JSON, and the notes on them.
std::pair<std::string, std::vector<std::string>> session_settings(const nb::bytes& model) {
  std::vector<std::string> notes;
  const std::optional<commands::SessionFile> file = commands::read_session_file({from_python(model)}, notes);
  for (std::string& note : notes) note = printable(note);
  return {file ? to_json(*file) : "{}", notes};
}

void narrow(const nb::ndarray<const float, nb::c_contig, nb::device::cpu>& floats,
            const nb::ndarray<uint16_t, nb::c_contig, nb::device::cpu>& halves) {
  if (floats.size() != halves.size()) throw nb::value_error("the arrays differ in size");
  const nb::gil_scoped_release released;
  ir::narrow_to_halves(std::as_bytes(std::span(floats.data(), floats.size())), {halves.data(), halves.size()});
}

std::vector<std::string> option_names(Command command) {
  std::vector<std::string> names;
  for (const Option& option : options()) {
    if (option.serves(command)) names.emplace_back(option.name);
  }
  return names;
}

// nanobind's own translation would fail on a message that is not UTF-8.
void translate_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(static_cast<PyObject*>(type), printable(error.what()).c_str());
  }
}

void define(nb::module_& module) {
  const nb::exception<Error> error(module, "Error");
  error.attr("__module__") = "onnxvet";
  error.attr("__doc__") = "Bad input, a bad option value, or a file that cannot be written.";
  nb::register_exception_translator(translate_error, error.ptr());

  nb::enum_<Command>(module, "Command")
      .value("optimize", Command::Optimize)
      .value("tune", Command::Tune)
      .value("check", Command::Check)
      .value("compare", Command::Compare)
      .value("reduce", Command::Reduce)
      .value("doctor", Command::Doctor);
  nb::class_<Report>(module, "Report")
      .def("json", [](const Report& report) { return to_json(report); })
      .def("text", [](const Report& report) { return to_text(report); });
  nb::class_<FolderReport>(module, "FolderReport")
      .def("json", [](const FolderReport& report) { return to_json(report); })
      .def("text", [](const FolderReport& report) { return to_text(report); })
      .def("models", [](const FolderReport& report) {
        std::vector<std::optional<Report>> reports;
        for (const FolderReport::Model& model : report.models) reports.push_back(model.report);
        return reports;
      });
  nb::class_<Call>(module, "Call")
      .def(nb::init<Command, const nb::bytes&, const Keywords&, const Inputs&>())
      .def("optimize", &Call::optimize)
      .def("optimize_to_bytes", &Call::optimize_to_bytes)
      .def("tune", &Call::tune)
      .def("check", &Call::check)
      .def("optimize_folder", &Call::optimize_folder)
      .def("check_folder", &Call::check_folder)
      .def("compare", &Call::compare)
      .def("reduce", &Call::reduce)
      .def("doctor", &Call::doctor);
  module.def("info", info_json);
  module.def("rules", [] { return to_json(rules()); });
  module.def("session_settings", session_settings);
  module.def("narrow", narrow);
  module.def("option_names", option_names);
  module.def("version", version);
}

}  // namespace
}  // namespace onnxvet

NB_MODULE(_core, module) { onnxvet::define(module); }
