"""The build backend: scikit-build-core, with the compiler and the C++ libraries of environment.yml.

ONNXVET_ENV names an existing environment. Without it, one is fetched from conda-forge for the time of the build.
ONNX's library is built into it, unless it is there.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

from conda_environment import create_environment
from libonnx import build_libonnx
from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]


def _activate(environment: Path) -> None:
    tools = environment / "bin"
    os.environ.update(
        ONNXVET_ENV=str(environment),
        CMAKE_PREFIX_PATH=str(environment),
        CC=str(tools / "x86_64-conda-linux-gnu-gcc"),
        CXX=str(tools / "x86_64-conda-linux-gnu-g++"),
        PATH=f"{tools}{os.pathsep}{os.environ['PATH']}",
    )


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory(prefix="onnxvet-") as scratch:
        environment = Path(os.environ.get("ONNXVET_ENV") or scratch).resolve()
        if not os.environ.get("ONNXVET_ENV"):
            create_environment(environment, build_only=True)
        build_libonnx(environment)
        _activate(environment)
        return str(build.build_wheel(wheel_directory, config_settings, metadata_directory))
