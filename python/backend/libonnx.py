"""Builds ONNX's C++ library into an environment, from ONNX's source package: `libonnx.py ENVIRONMENT`.

conda-forge's libonnx lags behind ONNX's releases. The compiler, protobuf and pip are the environment's.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "1.24.0"
SHA256 = "71c1e22aaca5228f64475bdc6b0ae95b71156967fcc0a0792df23ec186d46350"

OPTIONS = {
    "BUILD_SHARED_LIBS": "ON",  # protobuf aborts if the worker and the plug-in each bring ONNX's messages
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG -D__ONNX_NO_DOC_STRINGS",
    "CMAKE_INSTALL_LIBDIR": "lib",
    "CMAKE_INSTALL_MESSAGE": "NEVER",
    "CMAKE_INSTALL_RPATH": "$ORIGIN;$ORIGIN/../../lib",
    "CMAKE_RELEASE_POSTFIX": f"-{VERSION}",  # so that the loader takes no other libonnx for it
    "FETCHCONTENT_FULLY_DISCONNECTED": "ON",
    "ONNX_USE_PROTOBUF_SHARED_LIBS": "ON",
    "ONNX_USE_UNITY_BUILD": "ON",
}


def build_libonnx(environment: Path) -> None:
    """Installs into a folder where CMake's find_package looks. Does nothing if it is there."""
    prefix = environment / f"onnx-{VERSION}"
    if prefix.exists():
        return
    tools = environment / "bin"
    # In the build of a wheel, PYTHONPATH would hide the environment's pip.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
        "CXX": str(tools / "x86_64-conda-linux-gnu-g++"),
        "CMAKE_PREFIX_PATH": str(environment),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_BASEDIR": str(environment),  # with relative paths, one cache serves every environment
    }
    with tempfile.TemporaryDirectory(dir=environment) as scratch:

        def run(*command: str) -> None:
            subprocess.run(command, check=True, cwd=scratch, env=variables, stdout=sys.stderr)

        Path(scratch, "wanted.txt").write_text(f"onnx=={VERSION} --hash=sha256:{SHA256}\n")
        run("python", "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary=onnx", "-r", "wanted.txt")
        run("cmake", "-E", "tar", "xf", f"onnx-{VERSION}.tar.gz")
        # ONNX's build hides its printer and its checker of single nodes. These options come after its own.
        exports = Path(scratch, "exports.cmake")
        exports.write_text("add_compile_options(-fvisibility=default)\n")
        options = [f"-D{name}={value}" for name, value in (OPTIONS | {"CMAKE_PROJECT_INCLUDE": exports}).items()]
        run("cmake", "-S", f"onnx-{VERSION}", "-B", "build", "-G", "Ninja", "--log-level=WARNING", *options)
        run("cmake", "--build", "build", "--parallel", str(len(os.sched_getaffinity(0))))
        run("cmake", "--install", "build", "--strip", "--prefix", "installed")
        Path(scratch, "installed").rename(prefix)


if __name__ == "__main__":
    build_libonnx(Path(sys.argv[1]).resolve())
