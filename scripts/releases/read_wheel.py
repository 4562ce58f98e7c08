"""Print as JSON what an unpacked onnxruntime-gpu wheel loads and has kernels for.

    read_wheel.py FOLDER

tables.py runs it, in a process of its own for each release, with stand-ins for NVIDIA's libraries.
"""

import ctypes
import json
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import onnx
import onnx.parser

DOMAINS = {"": "", "ai.onnx.ml": "ai.onnx.ml.", "com.microsoft": "com.microsoft."}
PROVIDERS = {"CPUExecutionProvider": "cpu", "CUDAExecutionProvider": "cuda"}

# Python is not told which operands a kernel keeps in host memory, so they are read from the C++ object. These offsets
# are those of onnxruntime::KernelDef (kernel_def_builder.h) under libstdc++, and check_layout() tests them.
HOST_MAPS = {"host_inputs": 224, "host_outputs": 272}
DEFAULT_MEMORY = {"host_inputs": 324, "host_outputs": 328}
MOST_OPERANDS = 32


def pointer_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def map_entries(node: int) -> Iterator[tuple[int, int]]:
    """Of a std::map<size_t, OrtMemType>, from a node of its tree down."""
    if node:
        yield from map_entries(pointer_at(node + 16))
        yield pointer_at(node + 32), ctypes.c_int.from_address(node + 40).value
        yield from map_entries(pointer_at(node + 24))


def on_host(kernel: Any, side: str) -> list[int]:
    definition = pointer_at(id(kernel) + object.__basicsize__)  # where pybind11 keeps the C++ object
    memory = dict(map_entries(pointer_at(definition + HOST_MAPS[side] + 16)))
    default = ctypes.c_int.from_address(definition + DEFAULT_MEMORY[side]).value
    return [index for index in range(MOST_OPERANDS) if memory.get(index, default) < 0]


def check_layout(kernels: list[dict[str, Any]]) -> None:
    expected = {"Relu": ([], []), "Reshape": ([1], []), "Shape": ([], [0])}
    for kernel in kernels:
        known = kernel["provider"] == "cuda" and kernel["op"] in expected and kernel["versions"][0] >= 5
        if known and (kernel["host_inputs"], kernel["host_outputs"]) != expected[kernel["op"]]:
            sys.exit("KernelDef has another layout in this release: correct the offsets in read_wheel.py")


def kernels_of(state: Any) -> list[dict[str, Any]]:
    kernels = [
        {
            "op": DOMAINS[kernel.domain] + kernel.op_name,
            "provider": PROVIDERS[kernel.provider],
            "versions": kernel.version_range,
            "types": kernel.type_constraints,
            **{side: on_host(kernel, side) for side in HOST_MAPS},
        }
        for kernel in state.get_all_opkernel_def()
        if kernel.domain in DOMAINS and kernel.provider in PROVIDERS
    ]
    check_layout(kernels)
    return kernels


def schemas_of(state: Any) -> list[dict[str, Any]]:
    def operands(formal: list[Any]) -> list[tuple[str, str, str]]:
        return [(one.name, one.typeStr, one.option.name) for one in formal]

    return [
        {
            "op": DOMAINS[schema.domain] + schema.name,
            "since": schema.since_version,
            "deprecated": schema.deprecated,
            "inputs": operands(schema.inputs),
            "outputs": operands(schema.outputs),
            "most_inputs": schema.max_input,
            "most_outputs": schema.max_output,
            "attributes": sorted(schema.attributes),
        }
        for schema in state.get_all_operator_schema()
        if schema.domain in DOMAINS
    ]


def limits_of(runtime: Any) -> dict[str, int]:
    def loads(ir_version: int = 7, opset: int = 13, ml_opset: int = 1) -> bool:
        header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "ai.onnx.ml" : {ml_opset}]>'
        model = onnx.parser.parse_model(header + "g (float[1] x) => (float[1] y) { y = Neg(x) }")
        try:
            runtime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        except Exception:  # its exceptions have no common base of their own
            return False
        return True

    def highest(start: int, works: Callable[[int], bool]) -> int:
        return next(number for number in count(start) if not works(number + 1))

    return {
        "ir_version": highest(7, lambda number: loads(ir_version=number)),
        "opset": highest(13, lambda number: loads(opset=number)),
        "ml_opset": highest(1, lambda number: loads(ml_opset=number)),
    }


def main(folder: str) -> None:
    sys.path.insert(0, folder)
    import onnxruntime
    from onnxruntime.capi import _pybind_state as state

    json.dump({**limits_of(onnxruntime), "kernels": kernels_of(state), "schemas": schemas_of(state)}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
