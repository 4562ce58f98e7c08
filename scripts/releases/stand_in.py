"""Stand-ins for NVIDIA's libraries, on which ONNX Runtime's GPU providers start far enough to list their kernels."""

import os
import re
import subprocess
from pathlib import Path

NVIDIA = r"_*cu[A-Za-z]+\w*|nv\w+|create(?:Infer|Nv)\w+|getInferLibVersion|(?:init|get)\w*Plugin\w*"
# Every other function reports success and does nothing.
DEFINED = {
    "cudaGetDeviceCount": "int cudaGetDeviceCount(int* count) { *count = 1; return 0; }",
    "cudaGetDevice": "int cudaGetDevice(int* device) { *device = 0; return 0; }",
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build(providers: list[Path], folder: Path) -> None:
    """Fill `folder` with every library of NVIDIA's that the providers link."""
    functions, names = set(), {"libcuda.so.1"}
    for provider in providers:
        # Some releases open the driver as they are loaded, and look its functions up by name.
        functions |= {name.decode() for name in re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", provider.read_bytes())}
        functions |= set(re.findall(rf" U ({NVIDIA})\b", output_of("nm", "-D", "--undefined-only", provider)))
        names |= set(re.findall(r"NEEDED.*\[(lib(?:cu|nv).*)\]", output_of("readelf", "-d", provider)))
    folder.mkdir()
    source = folder / "stand_in.c"
    source.write_text("\n".join(DEFINED.get(name, f"long {name}() {{ return 0; }}") for name in sorted(functions)))
    for name in names:
        link = f"-Wl,-soname={name},--default-symver"  # the providers ask for symbols of that version
        subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", link, "-o", folder / name, source], check=True)
