#!/usr/bin/env python3
"""List what ONNX Runtime's CPU provider has kernels for and its CUDA provider has not.

    scripts/cuda-kernel-gaps.py LIB_DIR > target/ort_cuda/kernel_gaps.inc

LIB_DIR holds libonnxruntime.so and libonnxruntime_providers_cuda.so, unstripped as conda-forge builds them. Each
kernel's registration leaves a symbol that names its operator, opsets and element type. No GPU is needed.
"""

import itertools
import mmap
import re
import sys
from collections import defaultdict
from pathlib import Path

import onnx.defs

Kernels = dict[str, list[tuple[int, int, str]]]  # by operator: first and last version, element type
DOMAINS = {"Onnx": "", "MS": "com.microsoft."}
ANY = "*"
TYPE_NAMES = {"MLFloat16": "float16", "BFloat16": "bfloat16"}
# Their symbols name another type than that of the data.
NOT_BY_DATA = {"Cast", "DequantizeLinear", "GatherND", "OneHot", "QuantizeLinear", "Slice"}
# Their symbols name no type. These were found by loading a model of each type with the CPU fallback off.
MEASURED: dict[str, str] = {}


def kernels(library: Path, provider: str) -> Kernels:
    pattern = rf"k{provider}ExecutionProvider_(\w+?)_k(Onnx|MS)Domain_ver(\d+)(?:_(\d+))?(?:_([A-Za-z0-9]+?))?(?:_|EE)"
    found: Kernels = defaultdict(list)
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        for groups in set(re.findall(pattern.encode(), content)):
            op, domain, first, last, element = (group.decode() for group in groups)
            element = ANY if op in NOT_BY_DATA or not element else TYPE_NAMES.get(element, element)
            found[DOMAINS[domain] + op].append((int(first), int(last or first), element))
    return found


def types_at(table: Kernels, op: str, opset: int) -> set[str]:
    version = 1
    if "." not in op:
        if not onnx.defs.has(op, opset):
            return set()
        version = onnx.defs.get_schema(op, opset).since_version
    return {element for first, last, element in table.get(op, []) if first <= version <= last}


def gap(cpu: Kernels, cuda: Kernels, op: str, opset: int) -> str | None:
    """The types that do run on the GPU, or None if there is nothing to say."""
    on_gpu = types_at(cuda, op, opset)
    if not types_at(cpu, op, opset):
        return None
    if ANY in on_gpu:
        return f" {MEASURED[op]} " if op in MEASURED else None
    return f" {' '.join(sorted(on_gpu))} " if on_gpu else ""


def main(folder: Path) -> None:
    cpu, cuda = (
        kernels(folder / "libonnxruntime.so", "Cpu"),
        kernels(folder / "libonnxruntime_providers_cuda.so", "Cuda"),
    )
    print("// Written by scripts/cuda-kernel-gaps.py. Sorted by operator.")
    for op in sorted(cpu):
        gaps = {opset: gap(cpu, cuda, op, opset) for opset in range(1, onnx.defs.onnx_opset_version() + 1)}
        for types, group in itertools.groupby(gaps, key=gaps.get):
            opsets = list(group)
            if types is not None:
                print(f'{{"{op}", {opsets[0]}, {opsets[-1]}, "{types}"}},')


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
