"""What a release of ONNX Runtime loads, as `check` and `optimize` hold a model to it."""

import re
import shutil
from pathlib import Path

import onnx
import onnxruntime
import pytest
from conftest import ROOT
from reference import assert_equivalent

INSTALLED = ".".join(onnxruntime.__version__.split(".")[:2])
LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*"))
RELU = "g (float[2,8] x) => (float[2,8] y) { y = Relu(x) }"
POOL = "g (float[1,2,8,8] x) => (float[1,2,4,4] y) { y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) }"
SILU = "g (float[2,8] x) => (float[2,8] y) { s = Sigmoid(x)  y = Mul(x, s) }"
ROI_ALIGN = """g (float[1,2,6,6] x) => (float[2,2,2,2] y)
    <float[2,4] boxes = {0,0,4,4,1,1,5,5}, int64[2] image = {0,0}> {
    y = RoiAlign<output_height=2, output_width=2>(x, boxes, image) }"""
ATTENTION = """g (float[1,2,8,8] q, float[1,2,8,8] kt, float[1,2,8,8] v) => (float[1,2,8,8] y) <float s = {0.125}> {
    a = MatMul(q, kt)  b = Mul(a, s)  p = Softmax<axis=-1>(b)  y = MatMul(p, v) }"""


def model(graph, opset=17, ir_version=8):
    return f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "com.microsoft" : 1]> {graph}'


def ids(report, severity="error"):
    return [finding["id"] for finding in report["findings"] if finding["severity"] == severity]


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def check(onnxvet, path, release, *flags, status=0):
    return onnxvet.json("check", path, "--device=cpu", f"--ort-version={release}", *flags, status=status)


@pytest.mark.parametrize(
    ("opset", "ir_version", "refuses", "loads", "finding"),
    [(17, 10, "1.17", "1.18", "ir-version-too-new"), (23, 7, "1.22", "1.23", "opset-too-new")],
)
def test_a_header_that_is_too_new_fails(onnxvet, save_model, opset, ir_version, refuses, loads, finding):
    path = save_model(model(RELU, opset, ir_version))
    report = check(onnxvet, path, refuses, status=1)
    assert ids(report) == [finding]
    assert f"ONNX Runtime {loads} or later" in report["findings"][0]["fix"]
    check(onnxvet, path, loads)
    check(onnxvet, path, "1.99")


def test_repair_lowers_a_stamp_that_the_model_does_not_need(onnxvet, save_model, tmp_path):
    report = check(onnxvet, save_model(model(RELU, ir_version=13)), "1.20", "--repair=out.onnx")
    assert report["findings"][0]["repaired"]
    assert onnx.load(tmp_path / "out.onnx").ir_version == 10


def test_repair_keeps_a_stamp_that_a_type_needs(onnxvet, save_model, tmp_path):
    graph = "g (float[2] x) => (float[2] y) { small = Cast<to=17>(x)  y = Cast<to=1>(small) }"
    check(onnxvet, save_model(model(graph, 19, 10)), "1.14", "--repair=out.onnx", status=1)
    assert not (tmp_path / "out.onnx").exists()


def test_a_node_without_a_kernel_fails_and_the_fix_names_an_opset(onnxvet, save_model):
    path = save_model(model(ROI_ALIGN, 22, 10))
    report = check(onnxvet, path, "1.32", "--target=ort-cpu", status=1)
    assert ids(report) == ["no-kernel"]
    assert "--opset 21" in report["findings"][0]["fix"]
    assert not ids(check(onnxvet, path, "1.32", "--target=ort-cuda"))


def test_a_kernel_is_found_by_the_operand_that_types_it(onnxvet, save_model):
    graph = """g (int32[1,2] ids) => (float[1,2,2] y) <float[2,2] table = {1,2,3,5}, float[2] gain = {1,2}> {
        y, lengths = com.microsoft.EmbedLayerNormalization(ids, "", table, table, "", gain, gain) }"""
    assert "runs-on-cpu" not in ids(check(onnxvet, save_model(model(graph)), "1.32"), "note")


@pytest.mark.parametrize(
    ("graph", "flags", "cause"),
    [
        (ROI_ALIGN, ["--opset=23", "--target=ort-cpu", "--no-validate"], "no kernel for RoiAlign in opset 23"),
        (RELU, ["--opset=23", "--ort-version=1.22"], "the release takes up to 22"),
    ],
)
def test_a_conversion_that_would_not_load_is_not_written(onnxvet, save_model, tmp_path, graph, flags, cause):
    path = save_model(model(graph))
    assert cause in onnxvet.error(path, "out.onnx", *flags)
    assert not (tmp_path / "out.onnx").exists()
    onnxvet(path, "out.onnx", *flags, "--no-constraints", "--no-validate")


def test_a_conversion_says_what_it_moves_to_the_cpu(onnxvet, save_model):
    flags = ["out.onnx", "--target=ort-cuda", "--ort-version=1.30"]
    assert ids(onnxvet.json(save_model(model(POOL)), *flags, "--opset=23"), "note") == ["runs-on-cpu"]
    assert not onnxvet.json(save_model(model(POOL)), *flags, "--opset=21")["findings"]
    assert not onnxvet.json(save_model(model(POOL, 22, 10)), *flags, "--opset=23")["findings"]


@pytest.mark.parametrize(("release", "fused"), [("1.13", False), ("1.14", True)])
def test_a_fusion_waits_for_the_release_that_brought_it(onnxvet, save_model, tmp_path, release, fused):
    path = save_model(model(SILU, 13, 7))
    onnxvet(path, "out.onnx", "--target=ort-cpu", "--fuse=always", f"--ort-version={release}")
    assert ("QuickGelu" in operators(tmp_path / "out.onnx")) == fused
    assert_equivalent(path, tmp_path / "out.onnx", {})


@pytest.mark.parametrize(("opset", "release", "fused"), [(24, "1.32", True), (25, "1.32", False), (24, "1.24", False)])
def test_no_operator_is_added_that_is_expanded_or_left_to_the_cpu(onnxvet, save_model, tmp_path, opset, release, fused):
    flags = ["--target=ort-cuda", f"--ort-version={release}", "--no-validate", "--disable=attention/*"]
    onnxvet(save_model(model(ATTENTION, opset, 13)), "out.onnx", *flags)
    assert any(op.endswith("Attention") for op in operators(tmp_path / "out.onnx")) == fused


@pytest.mark.parametrize("flags", [[], ["--no-validate"]])
def test_the_default_release_is_the_one_that_is_loaded(onnxvet, save_model, tmp_path, flags):
    path = save_model(model(RELU))
    assert onnxvet.json(path, "out.onnx", *flags)["ort_version"] == INSTALLED
    shutil.copy(LIBRARY, tmp_path / "libonnxruntime.so.1.21.1")
    assert onnxvet.json(path, "out.onnx", *flags, "--ort-library", tmp_path)["ort_version"] == "1.21"


def test_without_a_library_the_default_is_the_newest_known(onnxvet, save_model):
    newest = re.findall(r"onnxruntime-gpu (\d+\.\d+)", (ROOT / "target/ort/tables/releases.inc").read_text())[-1]
    report = onnxvet.json(save_model(model(RELU)), "out.onnx", "--no-validate", env={"ONNXVET_ORT_LIBRARY": "none.so"})
    assert report["ort_version"] == newest


def test_a_written_config_holds_the_default_release(onnxvet, save_model, tmp_path):
    path, old = save_model(model(SILU, 13, 7)), tmp_path / "libonnxruntime.so.1.13.1"
    old.touch()
    flags = ["--target=ort-cpu", "--no-validate", "--write-config=run.toml"]
    onnxvet(path, "first.onnx", *flags, env={"ONNXVET_ORT_LIBRARY": str(old)})
    onnxvet(path, "second.onnx", "--config=run.toml")
    assert operators(tmp_path / "first.onnx") == operators(tmp_path / "second.onnx") == ["Sigmoid", "Mul"]


ATTENTION_25 = """<ir_version: 13, opset_import: ["" : 25]>
    g (float[1,2,4,8] q) => (float[1,2,4,8] y) { y = Attention<%s>(q, q, q) }"""


@pytest.mark.parametrize("target", ["ort-cuda", "ort-cpu"])
def test_a_version_that_came_to_an_old_opset_later_leaves_the_releases_before_their_kernel(onnxvet, save_model, target):
    flags = ("--target", target, "--ort-version", "1.31", "--device", "cpu")
    causal = onnxvet.json("check", save_model(ATTENTION_25 % "is_causal = 1"), *flags)
    assert causal["findings"] == []
    window = save_model(ATTENTION_25 % "left_window_size = 1")
    report = onnxvet.json("check", window, *flags, "--repair", "out.onnx")
    assert [finding["id"].removeprefix("cpu-") for finding in report["findings"]] == ["attention-window"]
    assert onnxvet.json("check", "out.onnx", *flags)["findings"] == []
