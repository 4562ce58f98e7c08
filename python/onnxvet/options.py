"""The types of the keywords. Each is the command line's option of that name, with `_` for `-`."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

FilePath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Collection[str]
# {"x": [1, 3, 8, 8]}, the bare shape of a model's only input, or the flag's own spelling.
Shapes: TypeAlias = Mapping[str, Sequence[int | None]] | Sequence[int | None] | str


class Array(Protocol):
    """A numpy array, without a dependency on numpy."""

    def __array__(self) -> Any: ...


# A file or folder as for --test-data, numpy arrays by input name, or the array of a model's only input.
TestData: TypeAlias = FilePath | Mapping[str, Any] | Array


class DoctorOptions(TypedDict, total=False):
    config: FilePath | None
    ort_library: FilePath | None
    timeout: float | None


class CompareOptions(DoctorOptions, total=False):
    device: Literal["auto", "cuda", "cpu"] | None
    backend: Literal["auto", "cuda", "ort-cuda", "ort-cpu"] | None
    require: Literal["nothing", "cpu", "gpu"] | None
    cpu_reference: bool | None
    custom_ops: FilePath | Sequence[FilePath] | None
    dim: Mapping[str, int | Sequence[int]] | Names | None
    test_shape: Shapes | Sequence[Shapes] | None
    test_range: Mapping[str, Sequence[float]] | Sequence[float] | None
    assume: Names | None
    test_data: TestData | Sequence[TestData] | None
    tolerance: float | None
    output_tolerance: Mapping[str, float] | None
    atol: float | None
    seed: int | None
    report: FilePath | Sequence[FilePath] | None


class ReduceOptions(CompareOptions, total=False):
    target: Literal["onnx", "ort-cuda", "ort-cpu"] | None
    ort_version: str | None
    cudnn_version: str | None


class CheckOptions(ReduceOptions, total=False):
    repair: FilePath | None


class OptimizeOptions(ReduceOptions, total=False):
    fuse: Literal["faster", "measured", "always"] | None
    constraints: bool | None
    only: Names | None
    enable: Names | None
    disable: Names | None
    skip_optimization: Names | None
    keep_node: Names | None
    reject: Names | None
    explain: Names | None
    stop_after: int | None
    fold_limit: int | str | None
    input_shape: Shapes | None
    fix_dim: Mapping[str, int] | Names | None
    dynamic_batch: bool | None
    opset: int | Literal["latest"] | None
    inputs: Names | None
    outputs: Names | None
    fp16: bool | None
    bf16: bool | None
    error_budget: float | None
    half_io: bool | None
    keep_float32: Names | None
    keep_io_type: Names | None
    freeze_initializers: bool | None
    trust_dim_names: bool | None
    external_data: bool | None
    validate: bool | None
    write_config: FilePath | None


class TuneOptions(OptimizeOptions, total=False):
    time_limit: float | None
    varying_shapes: bool | None
