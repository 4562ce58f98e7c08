"""One function for each command."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from . import _core
from ._arguments import Model, encoded_path, prepare, source
from .options import CheckOptions, CompareOptions, DoctorOptions, FilePath, OptimizeOptions, ReduceOptions, TuneOptions
from .results import Diagnosis, FolderReport, ModelSummary, Report, Rule, TuneReport, ValidationError, _decode

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _report(made: _core.Report, model_bytes: bytes | None = None) -> Report:
    return _decode(Report, made.json(), text=made.text(), model_bytes=model_bytes)


def optimize(model: Model, output: FilePath | None = None, **options: Unpack[OptimizeOptions]) -> Report:
    """Writes the optimized model to `output`. Without one, it is the report's `model` and `model_bytes`.

    Raises ValidationError, and makes no model, if the result fails validation or `require` is not met.
    """
    call = prepare(_core.Command.optimize, options)
    if output is None:
        if options.get("external_data"):
            raise _core.Error("external_data needs an output path")
        report = _report(*call.optimize_to_bytes(source(model)))
    else:
        report = _report(call.optimize(source(model), encoded_path(output)))
    if not report.ok:
        raise ValidationError(report)
    return report


def tune(model: Model, output: FilePath, **options: Unpack[TuneOptions]) -> TuneReport:
    """Writes the fastest model that is right to `output`, and its session's settings beside it.

    Raises ValidationError, and writes nothing, if the target's runtime is not here or gives no right result.
    """
    document, text = prepare(_core.Command.tune, options).tune(source(model), encoded_path(output))
    report = _decode(TuneReport, document, text=text, model_bytes=None)
    if not report.ok:
        raise ValidationError(report)
    return report


def check(model: Model, **options: Unpack[CheckOptions]) -> Report:
    """Tells whether a model will run on the GPU and give the CPU's numbers. The report is false if not."""
    return _report(prepare(_core.Command.check, options).check(source(model)))


def _folder_report(made: _core.FolderReport) -> FolderReport:
    document = json.loads(made.json())
    models = list(zip(document["models"], made.models(), strict=True))
    reports = {model["name"]: _report(report) for model, report in models if report}
    return FolderReport(
        exit_status=document["exit_status"],
        findings=[finding for report in reports.values() for finding in report.findings],
        json=made.json(),
        text=made.text(),
        reports=reports,
        errors={model["name"]: model["error"] for model, report in models if not report},
        copied=document["copied"],
    )


def optimize_folder(folder: FilePath, output: FilePath, **options: Unpack[OptimizeOptions]) -> FolderReport:
    """Optimizes every .onnx file in and below `folder`, and copies the rest. The report is false if one failed."""
    call = prepare(_core.Command.optimize, options)
    return _folder_report(call.optimize_folder(encoded_path(folder), encoded_path(output)))


def check_folder(folder: FilePath, **options: Unpack[CheckOptions]) -> FolderReport:
    """Checks every .onnx file in and below `folder`."""
    return _folder_report(prepare(_core.Command.check, options).check_folder(encoded_path(folder)))


def compare(first: Model, second: Model, **options: Unpack[CompareOptions]) -> Report:
    """Runs two models on the same inputs. The report is true only if they were seen to be equal."""
    return _report(prepare(_core.Command.compare, options).compare(source(first), source(second)))


def reduce(model: Model, output: FilePath, **options: Unpack[ReduceOptions]) -> Report:
    """Writes the smallest model that fails as `model` does, with generated weights and neutral names."""
    return _report(prepare(_core.Command.reduce, options).reduce(source(model), encoded_path(output)))


def doctor(**options: Unpack[DoctorOptions]) -> Diagnosis:
    """Finds the GPUs and the libraries that would load, and runs a small convolution on each backend."""
    document, text = prepare(_core.Command.doctor, options).doctor()
    return _decode(Diagnosis, document, text=text)


def info(model: Model) -> ModelSummary:
    """Inputs, outputs, opsets, operators, parameters and size."""
    return _decode(ModelSummary, _core.info(source(model)), "model")


def passes() -> list[Rule]:
    """Every rule."""
    return _decode(list[Rule], _core.rules(), "rules")
