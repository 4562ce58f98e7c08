"""Rules must be right by themselves, so the traps run without validation."""

from collections import Counter
from pathlib import Path

import pytest
from reference import assert_equivalent, load_case, operators

TRAPS = sorted((Path(__file__).parents[1] / "traps").glob("*.onnxtxt"))


@pytest.mark.parametrize("trap", TRAPS, ids=lambda path: path.stem)
def test_trap(trap, onnxvet, save_model, tmp_path):
    model, settings = load_case(trap)
    original, result = save_model(model), tmp_path / "result.onnx"
    conversion = ["--opset", settings["opset"]] if "opset" in settings else []

    onnxvet(original, result, "--no-validate", *conversion)

    optimized = assert_equivalent(original, result, settings)
    left = operators(optimized)
    assert Counter(settings.get("keep_ops", [])) <= Counter(left)
    if "max_nodes" in settings:
        assert len(left) <= settings["max_nodes"], left
    if "max_bytes" in settings:
        assert result.stat().st_size <= settings["max_bytes"]
    if conversion:
        assert [opset.version for opset in optimized.opset_import if not opset.domain] == [settings["opset"]]


def test_a_name_that_runtimes_read_differently_stops_the_rules(onnxvet, save_model, tmp_path):
    original = save_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x, bool c) => (float[2] y) <float[2] k = {1,2}> {'
        "  a = Identity(x)"
        "  y = If(c) <then_branch = t () => (float[2] p) <float[2] k = {5,6}> { p = Mul(a, k) },"
        "             else_branch = e () => (float[2] q) { q = Sub(a, k) }> }"
    )

    done = onnxvet(original, "out.onnx", "--no-validate")

    assert "'k' names both" in done.stdout
    assert_equivalent(original, tmp_path / "out.onnx", {"values": {"c": True}})
