"""What is written has been loaded by ONNX Runtime, as it is. What does not load is not written."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

HEADER = '<ir_version: 10, opset_import: ["": 17, "local": 1, "ai.onnx.ml": 4]>'
SCALED = f"{HEADER} g (float[2,600] x) => (float[2,600] y) {{ m = Mul(x, w) y = Identity(m) }}"
# ONNX Runtime has no kernel for the RoiAlign of opset 22.
ROI_ALIGN = f"""{HEADER} g (float[1,2,6,6] x) => (float[2,2,2,2] y)
    <float[2,4] boxes = {{0,0,4,4,1,1,5,5}}, int64[2] image = {{0,0}}>
    {{ y = RoiAlign<output_height=2, output_width=2>(x, boxes, image) }}"""
TOO_NEW = 99


def weighted(text=SCALED, ir_version=None):
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(numpy_helper.from_array(np.linspace(1, 2, 600, dtype="f"), "w"))
    model.ir_version = ir_version or model.ir_version
    return model


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def listed(item, count):
    return ", ".join(item.replace("#", str(i)) for i in range(count))


def ones(count):
    return "{" + listed("1", count) + "}"


def split(count, data="m"):
    return f"{listed('p#', count)} = Split<axis=0>({data}, sizes) y = Max({listed('p#', count)})"


def rows(count, constants, nodes, inputs=""):
    signature = f"(float[{count},600] x{inputs}) => (float[1,600] y)"
    return f"{HEADER} g {signature} <{constants}> {{ m = Mul(x, w) {nodes} }}"


READ_AT_LOAD = {
    "constant-node": rows(130, "", f"sizes = Constant<value = int64[130] {ones(130)}>() {split(130)}"),
    "initializer": rows(300, f"int64[300] sizes = {ones(300)}", split(300)),
    "sequence": rows(
        300, f"int32[300] sizes = {ones(300)}, int64 i = {{7}}", "s = SplitToSequence(m, sizes) y = SequenceAt(s, i)"
    ),
    "function": rows(130, f"int64[130] k = {ones(130)}", "y = local.f(m, k)")
    + f'<domain: "local", opset_import: ["": 17]> f (a, sizes) => (y) {{ {split(130, "a")} }}',
    "branch": rows(
        130,
        "int64[1] first = {0}",
        f"""y = If(c) <else_branch = e () => (float[1,600] z) {{ z = Gather(m, first) }}, then_branch =
            t () => (float[1,600] z) <int64[130] sizes = {ones(130)}> {{ {split(130).replace("y =", "z =")} }}>""",
        ", bool c",
    ),
    "attribute": f"""{HEADER} g (int64[600] x) => (float[600] y) {{ y = Mul(m, w)
        m = ai.onnx.ml.LabelEncoder<keys_int64s = [{listed("#", 300)}],
            values_tensor = float[300] {ones(300)}>(x) }}""",
    "one-hot": f"""<ir_version: 7, opset_import: ["": 9]> g (float[2] x) => (float[20,10,600] y)
        <int64[20,10] i = {ones(200)}, int64 depth = {{600}}> {{ m = OneHot(i, depth, x) y = Mul(m, w) }}""",
}


@pytest.mark.parametrize("flags", [["--disable", "*"], ["--target", "ort-cpu"]])
@pytest.mark.parametrize("case", READ_AT_LOAD)
def test_what_is_read_at_load_stays_in_the_model(onnxvet, save_model, tmp_path, case, flags):
    report = onnxvet.json(save_model(weighted(READ_AT_LOAD[case])), "out.onnx", "--external-data", *flags)
    assert (report["verdict"]["status"], report["findings"]) == ("verified", [])
    assert (tmp_path / "out.onnx.data").stat().st_size == 600 * 4
    onnxruntime.InferenceSession(tmp_path / "out.onnx")


@pytest.mark.parametrize("out", ["out.onnx", "out.onnxtxt", "/dev/null"])
def test_a_conversion_that_loses_a_kernel_fails(onnxvet, save_model, tmp_path, out):
    save_model(ROI_ALIGN)
    onnxvet("model.onnx", out)
    before = snapshot(tmp_path)
    report = onnxvet.json("model.onnx", out, "--opset", 23, "--target", "ort-cpu", status=1)
    assert (report["verdict"]["status"], report["after"]) == ("failed", None)
    assert "RoiAlign" in report["verdict"]["reason"]
    assert snapshot(tmp_path) == before


# ONNX Runtime takes a file named *.ORT for one in its own format: the graph is right, and only the file is not.
@pytest.mark.parametrize(
    ("command", "ir_version"),
    [
        (["model.onnx", "out.ORT"], 10),
        (["model.onnx", "out.ORT"], TOO_NEW),
        (["check", "model.onnx", "--repair", "out.ORT"], 10),
    ],
)
def test_a_file_that_does_not_load_replaces_nothing(onnxvet, tmp_path, command, ir_version):
    onnx.save(weighted(ir_version=ir_version), tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    onnxvet("model.onnx", "out.ORT", "--no-validate", "--disable", "*")
    before = snapshot(tmp_path)
    assert "out.ORT.data" in before
    report = onnxvet.json(*command, "--device", "cpu", status=1)
    assert (report["verdict"]["status"], report["after"]) == ("failed", None)
    assert "does not load" in report["verdict"]["reason"]
    assert not any("was written as it is" in note for note in report["notes"])
    assert snapshot(tmp_path) == before


def test_a_repair_that_is_not_written_repairs_nothing(onnxvet, save_model, tmp_path):
    save_model(f"""{HEADER} g (float[2,1,3,4] a, float[1,2,4,5] b) => (float[2,2,3,5] y) {{ y = MatMul(a, b) }}""")
    for out, status in (("out.onnx", 0), ("out.ORT", 1)):
        report = onnxvet.json("check", "model.onnx", "--repair", out, "--device", "cpu", status=status)
        errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
        assert [finding["repaired"] for finding in errors] == [status == 0]
        assert (tmp_path / out).exists() == bool(report["rewrites"]) == (status == 0)
    assert any("does not load" in note for note in report["notes"])


@pytest.mark.parametrize("flags", [[], ["--external-data"]])
def test_an_ir_version_that_the_input_has_too_is_no_fault(onnxvet, save_model, tmp_path, flags):
    report = onnxvet.json(save_model(weighted(ir_version=TOO_NEW)), "out.onnx", *flags)
    assert report["verdict"]["status"] == "verified"
    assert any(f"IR version {TOO_NEW}" in note for note in report["notes"])
    assert onnx.load(tmp_path / "out.onnx").ir_version == TOO_NEW
    assert {path.name for path in tmp_path.iterdir()} <= {"model.onnx", "out.onnx", "out.onnx.data"}


def test_a_model_that_never_loaded_is_still_written(onnxvet, save_model, tmp_path):
    report = onnxvet.json(save_model(weighted(SCALED.replace("Mul", "local.Unknown"))), "out.onnx")
    assert report["verdict"]["status"] == "not checked"
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["Unknown"]
