"""The manual's generated tables are current, and its `sh` and `python` examples run."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_generated_tables_are_current(onnxvet):
    pages = runpy.run_path(str(ROOT / "scripts/update_docs.py"))["current_pages"](onnxvet.path)
    for path, content in pages.items():
        assert path.read_text() == content, "run scripts/update_docs.py"


@pytest.mark.parametrize(
    "page", ["command-line", "config", "migrating", "precision", "python", "reports", "rules", "tuning"]
)
def test_the_examples_run(onnxvet, save_model, tmp_path, page):
    save_model((ROOT / "examples/gated_block.onnxtxt").read_text())
    variables = os.environ | {
        "PATH": f"{onnxvet.path.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(onnxvet.path.parents[1] / "python"),
    }
    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    assert blocks
    for language, code in blocks:
        if language == "toml":
            (tmp_path / "onnxvet.toml").write_text(code)
            continue
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == 0, code + done.stdout + done.stderr


def test_the_report_page_names_every_field(onnxvet):
    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        if not isinstance(value, dict):
            return set()
        by_name = {"operators", "opsets", "seconds", "sizes"}
        return set(value).union(*(keys(item) for key, item in value.items() if key not in by_name))

    example = ROOT / "examples/gated_block.onnxtxt"
    documents = [
        onnxvet.json(example, "out.onnx", "--target", "ort-cuda", "--fuse", "always", "--report", "r.html"),
        onnxvet.json(example, "out.onnx", "--fp16", "--keep-node", "conv", "--report", "r.html"),
        onnxvet.json("bench", example, "--device", "cpu"),
        onnxvet.json("tune", example, "fast.onnx", "--target", "ort-cpu"),
        onnxvet.json("doctor"),
        onnxvet.json("passes"),
    ]
    assert keys(documents) - set(re.findall(r"`(\w+)`", (ROOT / "docs/reports.md").read_text())) == set()
