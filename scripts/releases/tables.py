#!/usr/bin/env python3
"""Write the tables of what each release of ONNX Runtime loads and has kernels for, from its wheels. No GPU is needed.

    scripts/releases/tables.py [VERSION...]

It writes target/ort/tables/ anew, for the releases that are listed there and for each VERSION, such as 1.33.0.
That takes the place of another patch level of its release. What was read from a wheel is kept in build/releases/.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import combinations, groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import stand_in

HERE = Path(__file__).resolve().parent
TABLES = HERE.parents[1] / "target/ort/tables"
CACHE = HERE.parents[1] / "build/releases"
LAST = 99  # for an opset or a release: all later ones
VARIADIC = 2**31 - 1
Release = dict[str, Any]  # as read_wheel.py prints it
Value = TypeVar("Value", bound=Hashable)

# As target/ort/kernels.cc spells them.
ELEMENTS = {"float16": "F16", "bfloat16": "BF16", "float": "F32", "double": "F64", "bool": "BOOL", "string": "STRING"}
ELEMENTS |= {f"{kind}int{bits}": f"{kind.upper() or 'I'}{bits}" for kind in ("", "u") for bits in (2, 4, 8, 16, 32, 64)}
ELEMENTS |= {f"float8{form}": form.upper() for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0")}
ELEMENTS |= {"float4e2m1": "E2M1"}
GROUPS = {
    "FLOATS": {"F16", "F32", "F64"},
    "SIGNED": {"I8", "I16", "I32", "I64"},
    "UNSIGNED": {"U8", "U16", "U32", "U64"},
}
GROUPS |= {"FLOAT8": {"E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ"}, "PLAIN": {"BF16", "BOOL", *GROUPS}}


class Kernel(NamedTuple):
    types: tuple[tuple[str, frozenset[str]], ...]  # the operands that share a type, and the types that they may have
    host_inputs: tuple[int, ...]
    host_outputs: tuple[int, ...]


def read_release(version: str) -> Release:
    cached = CACHE / f"{version}.json"
    if not cached.exists():
        with tempfile.TemporaryDirectory() as scratch:
            wanted = f"onnxruntime-gpu=={version}"
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch, wanted], check=True
            )
            zipfile.ZipFile(next(Path(scratch).glob("*.whl"))).extractall(scratch)
            stand_in.build(list(Path(scratch).glob("onnxruntime/capi/*_providers_*.so")), Path(scratch, "nvidia"))
            environment = {**os.environ, "LD_LIBRARY_PATH": f"{scratch}/nvidia"}
            command = [sys.executable, str(HERE / "read_wheel.py"), scratch]
            printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
        CACHE.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(printed)
    release: Release = json.loads(cached.read_text())
    return release


def operands_named(name: str, schema: dict[str, Any]) -> str:
    """The operands of which the first one present gives the type `name`."""
    found = []
    for side in ("input", "output"):
        for index, (operand, variable, option) in enumerate(schema[side + "s"]):
            if name in (operand, variable):
                found.append(f"{side}({index})")
                if option == "Single":
                    return " | ".join(found)
    return " | ".join(found)


def merged(kernels: set[Kernel]) -> frozenset[Kernel]:
    """Join kernels that differ in the types of one operand, until none do."""
    while True:
        for a, b in combinations(sorted(kernels, key=spell_kernel), 2):
            if a[1:] != b[1:] or [operands for operands, _ in a.types] != [operands for operands, _ in b.types]:
                continue
            if sum(x != y for x, y in zip(a.types, b.types, strict=True)) == 1:
                types = tuple((x[0], x[1] | y[1]) for x, y in zip(a.types, b.types, strict=True))
                kernels = kernels - {a, b} | {a._replace(types=types)}
                break
        else:
            return frozenset(kernels)


def kernels_by_version(release: Release) -> dict[tuple[str, str], dict[int, frozenset[Kernel]]]:
    """For each operator and provider, the kernels of each version of the operator that the release loads."""
    schemas, listed = defaultdict(list), defaultdict(list)
    for schema in release["schemas"]:
        if schema["since"] <= release["opset"]:
            schemas[schema["op"]].append(schema)
    for kernel in release["kernels"]:
        listed[kernel["op"], kernel["provider"]].append(kernel)

    def serving(kernels: list[dict[str, Any]], schema: dict[str, Any]) -> Iterator[Kernel]:
        for kernel in kernels:
            first, last = kernel["versions"]
            # A kernel without a last version serves its first one only.
            if first == schema["since"] or first <= schema["since"] <= last < VARIADIC:
                types = [(operands_named(name, schema), frozenset(types)) for name, types in kernel["types"].items()]
                known = sorted((pair for pair in types if pair[0]), key=lambda pair: pair[0])
                yield Kernel(tuple(known), tuple(kernel["host_inputs"]), tuple(kernel["host_outputs"]))

    return {
        (op, provider): {one["since"]: merged(set(serving(listed[op, provider], one))) for one in schemas[op]}
        for op in schemas
        for provider in ("cpu", "cuda")
    }


def runs(values: dict[int, Value]) -> Iterator[tuple[int, int, Value]]:
    """The first key, the last key and the value of each stretch of equal values. Each reaches up to the next."""
    stretches = [(next(keys), value) for value, keys in groupby(sorted(values), key=lambda key: values[key])]
    ends = [first - 1 for first, _ in stretches[1:]] + [LAST]
    return ((first, last, value) for (first, value), last in zip(stretches, ends, strict=True))


def spell_types(types: frozenset[str]) -> str:
    def spell(pattern: str) -> str:
        found = (re.fullmatch(pattern, name.lower()) for name in types)
        names = {ELEMENTS[match[1]] for match in found if match}
        for group, members in GROUPS.items():
            names = names - members | {group} if members <= names else names
        return " | ".join(sorted(names))

    tensors, sequences = spell(r"tensor\((\w+)\)"), spell(r"seq\(tensor\((\w+)\)\)")
    others = any(not name.startswith(("tensor(", "seq(tensor(")) for name in types)
    return " | ".join(filter(None, [tensors, sequences and f"sequences({sequences})", "OTHER" * others])) or "0"


def spell_kernel(kernel: Kernel) -> str:
    types = ", ".join(f"{{{operands}, {spell_types(types)}}}" for operands, types in kernel.types)
    host = [f"input({i})" for i in kernel.host_inputs] + [f"output({i})" for i in kernel.host_outputs]
    return f"{{{types}}}" + (f", {' | '.join(host)}" if host else "")


def kernel_rows(releases: dict[int, Release]) -> Iterator[str]:
    tables = {minor: kernels_by_version(release) for minor, release in releases.items()}
    for key in sorted({key for table in tables.values() for key in table}):
        by_release: dict[int, dict[int, frozenset[Kernel]]] = defaultdict(dict)
        for minor, table in tables.items():
            for since, kernels in table.get(key, {}).items():
                by_release[since][minor] = kernels
        # ONNX adds versions to old opsets too. A release from before that serves the opset with the version before.
        for since in sorted(by_release):
            for minor, table in tables.items():
                older = [version for version in table.get(key, {}) if version < since]
                if older and since <= releases[minor]["opset"]:
                    by_release[since].setdefault(minor, table[key][max(older)])
        # Any other release that lacks a version does not load its opset, so the first stretch may begin before it.
        histories = {
            since: tuple((0 if first == min(cells) else first, last, kernels) for first, last, kernels in runs(cells))
            for since, cells in by_release.items()
        }
        for first_opset, last_opset, history in runs(histories):
            for first, last, kernels in history:
                place = f'"{key[0]}", k{key[1].title()}, {{{first_opset}, {last_opset}}}, {{{first}, {last}}}'
                yield from (f"{{{place}, {kernel}}}," for kernel in sorted(map(spell_kernel, kernels)))


def contrib_rows(releases: dict[int, Release]) -> Iterator[str]:
    forms: dict[str, dict[int, str]] = defaultdict(lambda: dict.fromkeys(releases, ""))
    for minor, release in releases.items():
        for schema in release["schemas"]:
            if schema["op"].startswith("com.microsoft."):
                counts = (schema["most_inputs"], schema["most_outputs"])
                limits = ", ".join("kAny" if count == VARIADIC else str(count) for count in counts)
                forms[schema["op"]][minor] = f'{limits}, "{" ".join(schema["attributes"])}"'
    for op in sorted(forms):
        yield from (f'{{"{op}", {{{first}, {last}}}, {form}}},' for first, last, form in runs(forms[op]) if form)


def write(name: str, about: str, rows: Iterator[str]) -> None:
    (TABLES / name).write_text("\n".join([f"// Written by scripts/releases/tables.py. {about}", *rows, ""]))


def main(added: list[str]) -> None:
    listed = re.findall(r"// onnxruntime-gpu (\S+)", (TABLES / "releases.inc").read_text())
    versions = dict(sorted({int(version.split(".")[1]): version for version in listed + added}.items()))
    releases = {minor: read_release(version) for minor, version in versions.items()}
    row = "{{{{1, {0}}}, {ir_version}, {opset}, {ml_opset}}},  // onnxruntime-gpu {1}"
    limits = (row.format(minor, versions[minor], **release) for minor, release in releases.items())
    write("releases.inc", "Each row is a Release.", limits)
    write("kernels.inc", "Each row is a Kernel. Sorted by operator.", kernel_rows(releases))
    write("contrib.inc", "Each row is a ContribOperator. Sorted by operator.", contrib_rows(releases))


if __name__ == "__main__":
    if not all(re.fullmatch(r"1\.\d+\.\d+", version) for version in sys.argv[1:]):
        sys.exit(__doc__)
    main(sys.argv[1:])
