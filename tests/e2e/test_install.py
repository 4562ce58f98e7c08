"""`cmake --install`, and a C++ program that finds the library with find_package."""

import subprocess
from pathlib import Path

import onnx

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_builds_against_a_moved_installation(onnxvet, tmp_path):
    run("cmake", "--install", onnxvet.path.parents[1], "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    run("cmake", "-S", EXAMPLES / "cpp", "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")

    model, result = EXAMPLES / "gated_block.onnxtxt", tmp_path / "out.onnx"
    assert "\nverified" in run(tmp_path / "build/optimize_model", model, result)
    assert "FusedConv" in {node.op_type for node in onnx.load(result).graph.node}
    assert "\nverified" in run(prefix / "bin/onnxvet", "compare", model, result)
    missing = subprocess.run([tmp_path / "build/optimize_model", "none.onnx", result], capture_output=True, check=False)
    assert missing.returncode == 2
