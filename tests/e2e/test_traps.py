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

    done = onnxvet(original, result, "--no-validate", *conversion, status=None)

    if settings.get("may_refuse") and done.returncode == 2:
        assert not result.exists()
        return
    assert done.returncode == 0, done.stderr
    optimized = assert_equivalent(original, result, settings)
    left = operators(optimized)
    assert Counter(settings.get("keep_ops", [])) <= Counter(left)
    if "max_nodes" in settings:
        assert len(left) <= settings["max_nodes"], left
    if "max_bytes" in settings:
        assert result.stat().st_size <= settings["max_bytes"]
    if conversion:
        assert [opset.version for opset in optimized.opset_import if not opset.domain] == [settings["opset"]]
