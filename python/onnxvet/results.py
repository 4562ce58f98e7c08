"""What the functions return. The fields are those of the JSON report: see docs/reports.md."""

from __future__ import annotations

import dataclasses
import functools
import json
import types
import typing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ._core import Error

if TYPE_CHECKING:
    import onnx

Status = Literal["verified", "failed", "not checked"]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Port:
    name: str
    type: str


@dataclass(frozen=True)
class ModelSummary:
    path: str
    bytes: int
    nodes: int
    parameters: int
    ir_version: int
    opsets: dict[str, int]
    operators: dict[str, int]
    inputs: list[Port]
    outputs: list[Port]


@dataclass(frozen=True)
class Fault:
    call: str
    status: str
    shapes: str


@dataclass(frozen=True)
class Rewrite:
    rule: str
    key: str
    nodes: list[str]
    error: float | None


@dataclass(frozen=True)
class Rejection:
    rule: str
    key: str
    nodes: list[str]
    by: Literal["rule", "constraint", "cost", "execution", "user"]
    constraint: str
    reason: str
    fault: Fault | None
    fused_ms: float | None
    unfused_ms: float | None
    would_break: bool = False
    minor: bool = False


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Literal["note", "error"]
    node: str
    op: str
    shapes: str
    cause: str
    fix: str
    evidence: str
    fault: Fault | None
    repaired: bool
    short_shapes: str = ""
    minor: bool = False


@dataclass(frozen=True)
class OutputVerdict:
    name: str
    largest_error: float
    tolerance: float
    absolute_tolerance: float
    l2_error: float | None
    cosine: float | None
    top_class_agreement: float | None
    noise_floor: float | None
    proves_nothing: str


@dataclass(frozen=True)
class Gap:
    node: str
    what: str


@dataclass(frozen=True)
class Assumption:
    condition: str
    rules: list[str]
    nodes: list[str]


@dataclass(frozen=True)
class KeptInFloat32:
    reason: str
    why: str
    nodes: list[str]


@dataclass(frozen=True)
class PrecisionStep:
    node: str
    op: str
    reason: str
    error: float | None


@dataclass(frozen=True)
class Precision:
    type: Literal["float16", "bfloat16"]
    budget: float
    error: float | None
    half_nodes: int
    float32_nodes: int
    half_work: float | None
    trials: int
    kept: list[KeptInFloat32]
    keep_float32: list[str]
    keep_io_type: list[str]
    float32_ports: list[str]
    steps: list[PrecisionStep]


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    backend: str
    device: str
    on_gpu: bool
    largest_error: float | None
    tolerance: float | None
    test_shapes: list[str]
    nodes_on_cpu: list[str]
    fragments_checked: int
    noise_floor: float | None = None
    outputs: list[OutputVerdict] = field(default_factory=list)
    not_covered: list[Gap] = field(default_factory=list)


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    on_by_default: bool
    ort_only: bool


@dataclass(frozen=True)
class _Outcome:
    exit_status: int
    findings: list[Finding]
    json: str = field(repr=False)
    text: str = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        return self.exit_status == 0

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Report(_Outcome):
    command: str
    target: str
    verdict: Verdict
    requirement_met: bool
    before: ModelSummary
    after: ModelSummary | None
    rewrites: list[Rewrite]
    rejections: list[Rejection]
    explanations: list[Rejection]
    notes: list[str]
    seconds: dict[str, float]
    model_bytes: bytes | None = field(repr=False)
    """The optimized model, if `optimize` was given no output path."""
    ort_version: str = ""
    assumptions: list[Assumption] = field(default_factory=list)
    precision: Precision | None = None
    next_step: str = ""
    cuda_graph: bool | None = None

    @functools.cached_property
    def model(self) -> onnx.ModelProto:
        """`model_bytes` as a ModelProto."""
        import onnx

        if self.model_bytes is None:
            raise Error("this report holds no model; call optimize() without an output path")
        return onnx.load_model_from_string(self.model_bytes)


@dataclass(frozen=True)
class FolderReport(_Outcome):
    """Its `findings` are those of all its models."""

    reports: dict[str, Report]
    """By each model's path within the folder."""
    errors: dict[str, str]
    """Likewise, for each model that has no report."""
    copied: list[str]


@dataclass(frozen=True)
class Workload:
    shapes: str
    sizes: dict[str, list[int]]
    new_sizes: bool
    before_ms: float | None
    after_ms: float


@dataclass(frozen=True)
class Choice:
    name: str
    outcome: Literal["kept", "no gain", "slower", "wrong", "failed", "not tried"]
    reason: str
    before_ms: list[float]
    after_ms: list[float]


@dataclass(frozen=True)
class Flag:
    name: str
    value: str


@dataclass(frozen=True)
class Tuning:
    provider: str
    device: str
    settings_path: str
    provider_options: dict[str, str]
    session_config: dict[str, str]
    graph_optimization_level: str
    workloads: list[Workload]
    choices: list[Choice]
    flags: list[Flag]
    varying_shapes: bool
    reached_time_limit: bool
    python: str
    cpp: str


@dataclass(frozen=True)
class TuneReport(Report):
    tuning: Tuning | None = None


@dataclass(frozen=True)
class LibraryFile:
    path: str
    version: str


@dataclass(frozen=True)
class LibraryChoice:
    name: str
    user: str
    loaded: LibraryFile
    built_against: str
    shadowed: list[LibraryFile]


@dataclass(frozen=True)
class Trial:
    backend: str
    status: Status
    detail: str


@dataclass(frozen=True)
class Diagnosis(_Outcome):
    gpus: list[str]
    libraries: list[LibraryChoice]
    trials: list[Trial]


class ValidationError(Error):
    """`optimize` or `tune` made no model: the result failed validation, or `require` was not met."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return f"{self.report.verdict.status}: {self.report.verdict.reason}"


_field_types = functools.cache(typing.get_type_hints)


def _convert(kind: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin is types.UnionType:
        return _convert(arguments[0], value)
    if origin is list:
        return [_convert(arguments[0], item) for item in value]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _convert(hint, value[name]) for name, hint in _field_types(kind).items()})
    return float(value) if kind is float else value  # JSON spells infinity as a string


def _decode(kind: type[_T], document: str, key: str | None = None, **more: Any) -> _T:
    fields = json.loads(document)
    return typing.cast(_T, _convert(kind, fields[key] if key else fields | more | {"json": document}))
