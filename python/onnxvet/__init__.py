"""Optimizes ONNX models, and checks every rewrite by running it.

A model is a path, bytes or an onnx.ModelProto. Keywords are the command line's options. Bad input raises Error.
"""

from ._commands import check, check_folder, compare, doctor, info, optimize, optimize_folder, passes, reduce, tune
from ._core import Error
from ._core import version as _version
from ._onnxsim import simplify
from ._session import Session, session
from .results import (
    Assumption,
    Diagnosis,
    Fault,
    Finding,
    FolderReport,
    LibraryChoice,
    LibraryFile,
    ModelSummary,
    Port,
    Rejection,
    Report,
    Rewrite,
    Rule,
    Trial,
    TuneReport,
    Tuning,
    ValidationError,
    Verdict,
)

__version__ = _version()
__all__ = [
    "Assumption", "Diagnosis", "Error", "Fault", "Finding", "FolderReport", "LibraryChoice", "LibraryFile",
    "ModelSummary", "Port", "Rejection", "Report", "Rewrite", "Rule", "Session", "Trial", "TuneReport", "Tuning",
    "ValidationError", "Verdict",
    "check", "check_folder", "compare", "doctor", "info", "optimize", "optimize_folder", "passes", "reduce", "session",
    "simplify", "tune",
]  # fmt: skip
