"""Makes an installed package self-contained: `bundle_libraries.py PACKAGE ENVIRONMENT`.

The environment's libraries are copied in under new names, and so is every symbol that they define. In a process
with onnx, onnxruntime or torch, neither side can then bind to the other's protobuf or C++ library.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PREFIX = "onnxvet_"
# One process must have one unwinder, or an exception cannot cross it.
LEFT_TO_THE_SYSTEM = ("libgcc_s.",)
TOOLS = "x86_64-conda-linux-gnu-"


def run(*command: str | Path, **variables: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | variables).stdout


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed_libraries(binaries: list[Path], environment: Path) -> dict[str, Path]:
    listing = run("ldd", *binaries, LD_LIBRARY_PATH=str(environment / "lib"))
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
    return {
        name: path
        for name, path in found.items()
        if path.is_relative_to(environment) and not name.startswith(LEFT_TO_THE_SYSTEM)
    }


def defined_symbols(library: Path) -> set[str]:
    rows = (line.split() for line in run(TOOLS + "nm", "--dynamic", "--defined-only", library).splitlines())
    return {name.split("@")[0] for _, kind, name in rows if kind != "A"}  # A: the name of a symbol version


def bundle(package: Path, environment: Path) -> None:
    binaries = [path for path in package.rglob("*") if path.is_file() and is_binary(path)]
    libraries = needed_libraries(binaries, environment)
    folder = package / "lib"
    folder.mkdir(exist_ok=True)
    renamed = {name: f"lib{PREFIX}{name.removeprefix('lib')}" for name in libraries}
    copies = [Path(shutil.copy(path, folder / renamed[name])) for name, path in libraries.items()]
    symbols = set().union(*map(defined_symbols, copies))
    replacements = [word for old, new in renamed.items() for word in ("--replace-needed", old, new)]

    with tempfile.NamedTemporaryFile("w") as symbol_map:
        symbol_map.writelines(f"{symbol} {PREFIX}{symbol}\n" for symbol in sorted(symbols))
        symbol_map.flush()
        for binary in binaries + copies:
            run(TOOLS + "strip", "--strip-unneeded", binary)
            run("patchelf", "--rename-dynamic-symbols", symbol_map.name, binary)
            soname = ["--set-soname", binary.name] if binary in copies else []
            search_path = f"$ORIGIN/{os.path.relpath(folder, binary.parent)}"
            run("patchelf", *replacements, *soname, "--set-rpath", search_path, binary)


if __name__ == "__main__":
    bundle(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
