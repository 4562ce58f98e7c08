"""Models with operators from a library of their own, which tests/custom_ops builds."""

import numpy as np
import pytest
from conftest import NO_GPU, PROGRAM
from onnxvet import session

LIBRARY = PROGRAM.parents[1] / "lib/libcube_operator.so"
MODEL = """<ir_version: 8, opset_import: ["" : 17, "example" : 1]> g (float[n,3] x) => (float[n,3] y)
    <float two = {2}, float half = {0.5}> { a = Identity(x) c = example.Cube(a) d = Mul(c, two) y = Mul(d, half) }"""


@pytest.mark.parametrize("target", ["onnx", "ort-cpu", "ort-cuda"])
def test_the_library_lets_the_model_be_validated(onnxvet, save_model, target):
    command = (save_model(MODEL), "out.onnx", "--target", target)
    assert onnxvet.json(*command, env=NO_GPU)["verdict"]["status"] == "not checked"
    report = onnxvet.json(*command, "--custom-ops", LIBRARY, env=NO_GPU)
    assert report["verdict"]["status"] == "verified"
    assert report["after"]["operators"]["example.Cube"] == 1
    assert "Identity" not in report["after"]["operators"]
    assert onnxvet.json("check", "out.onnx", "--custom-ops", LIBRARY, env=NO_GPU)["verdict"]["status"] == "verified"


@pytest.mark.parametrize(("power", "status"), [(3, 0), (5, 1)])
def test_the_operator_really_runs(onnxvet, save_model, power, status):
    plain = MODEL.replace("example.Cube(a)", "Pow(a, power)").replace(
        "<float two", f"<float power = {{{power}}}, float two"
    )
    models = save_model(MODEL, "a.onnx"), save_model(plain, "b.onnx")
    onnxvet("compare", *models, "--custom-ops", LIBRARY, status=status, env=NO_GPU)


def test_a_tuned_model_opens_with_the_library(onnxvet, save_model, tmp_path):
    report = onnxvet.json("tune", save_model(MODEL), "fast.onnx", "--target", "ort-cpu", "--custom-ops", LIBRARY)
    assert report["verdict"]["status"] == "verified"
    x = np.float32([[1, 2, 3]])
    assert session(tmp_path / "fast.onnx", custom_ops=[LIBRARY]).run(None, {"x": x})[0].tolist() == [[1, 8, 27]]


def test_a_library_that_does_not_load_is_named(onnxvet, save_model, tmp_path):
    assert "missing.so" in onnxvet.error(save_model(MODEL), "out.onnx", "--custom-ops", "missing.so")
    (tmp_path / "text.so").write_text("no library")
    assert "text.so" in onnxvet.error(save_model(MODEL), "out.onnx", "--custom-ops", "text.so")
    onnxvet("model.onnx", "out.onnx", "--custom-ops", LIBRARY, LIBRARY, "--require", "cpu", env=NO_GPU)
