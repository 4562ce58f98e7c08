"""onnxsim's `simplify`, so that switching is a one-word change."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._arguments import Model, source
from ._commands import info, optimize
from ._core import Error
from .options import FilePath
from .results import ValidationError

if TYPE_CHECKING:
    import onnx

# onnxvet always does what these ask for, or has no need of it.
_WITHOUT_EFFECT = {
    "certify", "external_data_threshold", "gemm_fusion_backend", "import_custom_schemas",
    "inline_functions", "input_fill", "providers",
}  # fmt: skip
# onnxvet cannot do what these ask for, so they are taken only at onnxsim's default.
_ONLY_AT_DEFAULT = {
    "check_gradients": False, "check_hazards": False, "custom_rewriter": None, "extra_optimizers": None,
    "function_rewrite_rules": None, "gradient_precision": "fp32", "initializers_as_constants": True,
    "merge_ort_profile": False, "ort_profile": None, "profile": None, "range_opt": False,
}  # fmt: skip


def simplify(
    model: Model,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Mapping[Any, Sequence[int]] | None = None,
    test_input_shapes: Mapping[Any, Sequence[int]] | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, Any] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str | None = None,
    mutable_initializer: bool = False,
    *,
    input_shapes: Mapping[Any, Sequence[int]] | None = None,
    target_opset_version: int | str | None = None,
    check_rtol: float | None = None,
    check_atol: float | None = None,
    output_path: FilePath | None = None,
    **options: Any,
) -> tuple[onnx.ModelProto, bool]:
    """Returns the optimized model and True, or the original and False if the result failed validation.

    Validation runs whatever `check_n` is. Other keywords go to `optimize`, such as `validate=False`.
    """
    del check_n, dynamic_input_shape, include_subgraph
    for name, default in _ONLY_AT_DEFAULT.items():
        if options.pop(name, default) != default:
            raise Error(f"{name}: onnxvet has nothing like it, and takes only {default!r}")
    skips = {
        "all": not perform_optimization,
        "fuse_bn_into_conv": skip_fuse_bn,
        "constant_folding": skip_constant_folding,
        "shape_inference": skip_shape_inference,
    }
    translated: dict[str, Any] = {
        "skip_optimization": [*(skipped_optimizers or ()), *(name for name, skipped in skips.items() if skipped)],
        "input_shape": overwrite_input_shapes or input_shapes,
        "test_shape": test_input_shapes,
        "test_data": input_data or None,
        "outputs": _outputs_without(model, unused_output) if unused_output else None,
        "custom_ops": custom_lib,
        "fold_limit": tensor_size_threshold,
        "freeze_initializers": not mutable_initializer,
        "opset": target_opset_version,
        "tolerance": check_rtol,
        "atol": check_atol,
    }
    translated |= {name: value for name, value in options.items() if name not in _WITHOUT_EFFECT}
    try:
        report = optimize(model, output_path, **translated)
    except ValidationError:
        return _as_proto(model), False
    return (report.model if output_path is None else _as_proto(output_path, load_external_data=False)), True


def _outputs_without(model: Model, unused: Sequence[str]) -> list[str]:
    outputs = [port.name for port in info(model).outputs]
    for name in set(unused) - set(outputs):
        raise Error(f"unused_output: the model has no output {name!r}")
    if set(unused) == set(outputs):
        raise Error("unused_output: no output would be left")
    return [name for name in outputs if name not in unused]


def _as_proto(model: Model, load_external_data: bool = True) -> onnx.ModelProto:
    import onnx

    path, encoded = source(model)
    if encoded is not None:
        return onnx.load_model_from_string(encoded)
    return onnx.load(os.fsdecode(path), load_external_data=load_external_data)
