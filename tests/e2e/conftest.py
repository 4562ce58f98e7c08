"""Fixtures for the tests that run the program. ONNXVET_BIN picks another build of it."""

import json
import os
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("ONNXVET_BIN", ROOT / "build/release/bin/onnxvet")).resolve()
HEADER = '<ir_version: 8, opset_import: ["" : 17, "custom" : 1]> g '
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def rules(report):
    return {rewrite["rule"] for rewrite in report["rewrites"]}


class Program:
    """Runs onnxvet in a test's own folder."""

    path = PROGRAM

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, env=None):
        """Returns the finished process, after checking its exit status unless `status` is None."""
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            # A shell starts background jobs with Ctrl-C ignored, and the program would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, status=0, env=None):
        """Returns the report, as docs/reports.md describes it."""
        return json.loads(self(*arguments, "--json", status=status, env=env).stdout)

    def error(self, *arguments, env=None):
        """Returns the one line with which bad usage or input is refused."""
        done = self(*arguments, status=2, env=env)
        assert done.stdout == ""
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr


@pytest.fixture
def onnxvet(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def save_model(tmp_path):
    """Saves a ModelProto, or a model in ONNX's text format, in the test's folder and returns its path."""

    def save(model, name="model.onnx"):
        onnx.save(onnx.parser.parse_model(model) if isinstance(model, str) else model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def optimize(onnxvet, save_model):
    """Optimizes a graph in ONNX's text format on the CPU, and returns the report."""

    def run(graph, *flags, status=0):
        return onnxvet.json("optimize", save_model(HEADER + graph), "out.onnx", *flags, status=status, env=NO_GPU)

    return run


@pytest.fixture
def compare(onnxvet, save_model):
    """Likewise for comparing two graphs."""

    def run(first, second, *flags, status=0):
        paths = save_model(HEADER + first, "a.onnx"), save_model(HEADER + second, "b.onnx")
        return onnxvet.json("compare", *paths, *flags, status=status, env=NO_GPU)

    return run
