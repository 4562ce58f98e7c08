"""The Python package, in one process with onnx and onnxruntime."""

import dataclasses
import json
import os
import pickle
import threading
import typing
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxvet
import pytest
from onnxvet import _arguments, _core, options

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/gated_block.onnxtxt"
HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>'
X = np.random.default_rng(0).normal(size=(3, 2, 8, 8)).astype(np.float32)
# ONNX Runtime's CUDA provider takes no activation but Relu.
HAZARD = (
    HEADER + "g (float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] w = {2}> {"
    ' a = Sin (x) b = com.microsoft.FusedConv <activation = "Tanh"> (a, w) y = Cos (b) }'
)


@pytest.fixture
def model():
    return onnx.parser.parse_model(EXAMPLE.read_text())


def run(model):
    """Without the CPU provider's own optimizations, which mishandle the addend of a FusedConv meant for CUDA."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {"x": X})


def operators(model):
    return [node.op_type for node in model.graph.node]


def test_a_path_bytes_and_a_proto_give_the_same_model(model, tmp_path):
    onnx.save(model, tmp_path / "é in.onnx")
    sources = (model, model.SerializeToString(), tmp_path / "é in.onnx", str(tmp_path / "é in.onnx"))
    assert len({onnxvet.optimize(source, validate=False).model_bytes for source in sources}) == 1


def test_optimize_reports_and_keeps_the_values(model):
    report = onnxvet.optimize(model, target="ort-cuda", fuse="always", device="cpu")
    assert (report.verdict.status, report.verdict.on_gpu) == ("verified", False)
    assert (report.before.nodes, report.after.nodes) == (8, 5)
    assert report.rejections[0].nodes == ["gate_conv", "gate_add", "gate_relu"]
    assert "verified, CPU only" in str(report)
    np.testing.assert_allclose(run(report.model), run(model), atol=1e-5)


def test_files_are_written(model, tmp_path):
    (tmp_path / "onnxvet.toml").write_text('disable = "*/batch-norm"\nopset = 19')
    report = onnxvet.optimize(
        model, tmp_path / "out.onnx", config=tmp_path / "onnxvet.toml", opset=18, report=[tmp_path / "r.json"]
    )
    written = onnx.load(tmp_path / "out.onnx")
    assert "BatchNormalization" in operators(written)
    assert written.opset_import[0].version == 18
    assert (tmp_path / "r.json").read_text() == report.json
    with pytest.raises(onnxvet.Error, match="holds no model"):
        _ = report.model


@pytest.mark.parametrize("data", [{"x": X}, X, [{"x": X.astype(">f4")}], {"x": np.asfortranarray(X)}])
def test_arrays_are_the_test_inputs(model, data):
    assert "3,2,8,8" in onnxvet.optimize(model, test_data=data).verdict.test_shapes[0]


def test_the_values_of_arrays_arrive():
    identity, relu = (
        onnx.parser.parse_model(HEADER + f"g (float[2] x) => (float[2] y) {{ y = {op} (x) }}")
        for op in ("Identity", "Relu")
    )
    assert onnxvet.compare(identity, relu, test_data={"x": np.array([1, 2], ">f4")})
    assert not onnxvet.compare(identity, relu, test_data={"x": np.array([1, -2], "f4")})
    assert onnxvet.compare(identity, relu, test_range={"x": (0.5, 1)})


@pytest.mark.parametrize("shape", [{"x": (4, 2, 8, 8)}, [4, 2, 8, 8], "x:4x2x8x8", {None: np.array([4, 2, 8, 8])}])
def test_shapes(model, shape):
    assert onnxvet.optimize(model, input_shape=shape, validate=False).after.inputs[0].type == "float[4,2,8,8]"


def test_bad_input_raises(model):
    with pytest.raises(onnxvet.Error, match="No such file"):
        onnxvet.optimize("missing\udcff.onnx")
    with pytest.raises(onnxvet.Error, match="empty"):
        onnxvet.check(b"")
    with pytest.raises(onnxvet.Error, match="fuse-conv/batch-norm"):
        onnxvet.optimize(model, disable="fuse-conv/batchnorm")
    with pytest.raises(TypeError, match="did you mean 'disable'"):
        onnxvet.optimize(model, disabel="x")
    with pytest.raises(TypeError, match="must be a string"):
        onnxvet.check(model, ort_version=1.20)
    with pytest.raises(TypeError, match="not int"):
        onnxvet.info(3)


def test_an_unmet_requirement_raises_with_the_report(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(onnxvet.ValidationError) as raised:
        onnxvet.optimize(model, tmp_path / "out.onnx", require="gpu")
    assert pickle.loads(pickle.dumps(raised.value)).report.exit_status == 3
    assert not (tmp_path / "out.onnx").exists()
    assert onnxvet.simplify(model, require="gpu") == (model, False)


def test_check_repair_and_reduce(tmp_path):
    hazard = onnx.parser.parse_model(HAZARD)
    report = onnxvet.check(hazard, device="cpu")
    assert not report
    assert report.findings[0].op == "FusedConv"
    assert onnxvet.check(hazard, device="cpu", repair=tmp_path / "repaired.onnx")
    assert onnxvet.compare(hazard, tmp_path / "repaired.onnx", device="cpu")
    assert onnxvet.reduce(hazard, tmp_path / "small.onnx", device="cpu").after.nodes == 1


def test_doctor_info_and_passes(model):
    assert onnxvet.doctor().trials[0].status == "verified"
    assert onnxvet.info(model).operators["Conv"] == 2
    assert "fuse-conv/batch-norm" in {rule.name for rule in onnxvet.passes()}


def test_simplify_takes_onnxsims_keywords(model):
    simple, ok = onnxvet.simplify(model, 3, overwrite_input_shapes={"x": [3, 2, 8, 8]}, include_subgraph=True)
    assert ok is True
    assert "BatchNormalization" not in operators(simple)
    assert simple.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 3
    for keywords in (
        {"skip_fuse_bn": True},
        {"perform_optimization": False},
        {"skipped_optimizers": ["fuse_bn_into_conv"]},
    ):
        assert "BatchNormalization" in operators(onnxvet.simplify(model, validate=False, **keywords)[0])
    model.graph.output.append(onnx.helper.make_tensor_value_info("convolved", onnx.TensorProto.FLOAT, ["N", 2, 8, 8]))
    assert operators(onnxvet.simplify(model, unused_output=["y"])[0]) == ["Conv"]


def test_other_threads_run_during_a_call(model, tmp_path, monkeypatch):
    """The worker's start waits on a pipe that only another Python thread can open."""
    worker = Path(onnxvet.__file__).parent / "bin/onnxvet-worker"
    os.mkfifo(tmp_path / "gate")
    (tmp_path / "worker").write_text(f'#!/bin/sh\ncat "{tmp_path}/gate" >/dev/null\nexec "{worker}" "$@"\n')
    (tmp_path / "worker").chmod(0o755)
    monkeypatch.setenv("ONNXVET_WORKER", str(tmp_path / "worker"))
    reports = []
    call = threading.Thread(target=lambda: reports.append(onnxvet.compare(model, model, device="cpu", timeout=30)))
    call.start()
    while call.is_alive():
        try:
            os.close(os.open(tmp_path / "gate", os.O_WRONLY | os.O_NONBLOCK))
        except OSError:  # no worker waits now
            call.join(0.01)
    assert reports[0].verdict.status == "verified"


@pytest.mark.parametrize("command", list(_core.Command))
def test_the_typed_keywords_are_the_option_tables(command):
    typed = getattr(options, f"{command.name.capitalize()}Options")
    assert set(typing.get_type_hints(typed)) == _arguments.keyword_names(command)


def test_a_report_has_every_field_of_the_json(model):
    report = onnxvet.optimize(model)
    document = json.loads(report.json)
    assert set(document) - {field.name for field in dataclasses.fields(report)} == {"format_version", "onnxvet_version"}
    assert set(document["verdict"]) == set(dataclasses.asdict(report.verdict))


def test_simplify_takes_onnxsims_whole_signature(model, tmp_path):
    positional = (0, True, False, None, None, None, False, False, None, False, None, False, None, "1.5GB", False)
    keywords = {"providers": ["CPUExecutionProvider"], "input_fill": "ones", "initializers_as_constants": True}
    simple, ok = onnxvet.simplify(model, *positional, output_path=tmp_path / "out.onnx", **keywords)
    assert ok
    assert simple == onnx.load(tmp_path / "out.onnx")
    assert "BatchNormalization" not in operators(simple)
    with pytest.raises(onnxvet.Error, match="takes only True"):
        onnxvet.simplify(model, initializers_as_constants=False)


def test_values_come_as_python_programs_have_them(model):
    report = onnxvet.optimize(
        model, validate=np.False_, input_shape={"x": [None, 2, 8, 8]}, disable=(name for name in ["fuse-conv/*"])
    )
    assert (report.verdict.status, report.rewrites) == ("not checked", [])
    assert report.after.inputs[0].type == "float[N,2,8,8]"


def test_slips_are_named(model, tmp_path):
    with pytest.raises(TypeError, match="not GraphProto"):
        onnxvet.info(model.graph)
    with pytest.raises(onnxvet.Error, match="Git LFS"):
        onnxvet.info(b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(onnxvet.Error, match="needs an output path"):
        onnxvet.optimize(model, external_data=True)
    with pytest.raises(onnxvet.Error, match="null character"):
        onnxvet.optimize(model, f"{tmp_path}/a\0b")
    assert not list(tmp_path.iterdir())


def test_external_data_needs_the_path(model, tmp_path):
    original = run(model)
    model = onnxvet.optimize(model, disable="*", validate=False).model  # onnx moves only raw data out
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    np.testing.assert_allclose(run(onnxvet.optimize(tmp_path / "in.onnx").model), original, atol=1e-5)
    with pytest.raises(onnxvet.Error, match="'weights'; pass the model's path"):
        onnxvet.optimize(model)


def test_bytes_that_do_not_load_are_not_returned():
    """ONNX Runtime has no kernel for the RoiAlign of opset 22."""
    model = onnx.parser.parse_model(
        HEADER + "g (float[1,2,6,6] x) => (float[1,2,1,1] y) <float[1,4] boxes = {0,0,4,4}, int64[1] image = {0}>"
        "{ y = RoiAlign (x, boxes, image) }"
    )
    assert onnxvet.optimize(model).model.graph.node[0].op_type == "RoiAlign"
    with pytest.raises(onnxvet.ValidationError, match=r"failed: .*RoiAlign") as raised:
        onnxvet.optimize(model, opset=23, target="ort-cpu")
    assert raised.value.report.after is None


def test_bytes_keep_an_ir_version_that_is_too_new_for_the_runtime(model):
    model.ir_version = 99
    report = onnxvet.optimize(model)
    assert (report.verdict.status, report.model.ir_version) == ("verified", 99)


def test_assumptions_are_in_the_report():
    model = onnx.parser.parse_model(
        HEADER + "g (float[2] x) => (float[2] y) <float k = {0}> { [plus] s = Add (x, k) y = Sin (s) }"
    )
    (assumption,) = onnxvet.optimize(model).assumptions
    assert isinstance(assumption, onnxvet.Assumption)
    assert (assumption.rules, assumption.nodes) == (["clean/neutral"], ["plus"])


def test_simplify_takes_custom_operators_and_strings():
    library = Path(__file__).resolve().parents[2] / "build/release/lib/libcube_operator.so"
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17, "example" : 1]>
        g (string[n] x) => (float[n] y) { f = Cast<to=1>(x) a = Identity(f) y = example.Cube(a) }""")
    words = {"x": np.array(["1.5", "-2"], dtype=object)}
    result, is_equal = onnxvet.simplify(model, custom_lib=str(library), input_data=words, require="cpu")
    assert is_equal
    assert [node.op_type for node in result.graph.node] == ["Cast", "Cube"]


def test_a_folder_has_a_report_for_each_model(model, tmp_path):
    (tmp_path / "in").mkdir()
    onnx.save(model, tmp_path / "in/good.onnx")
    (tmp_path / "in/bad.onnx").touch()
    report = onnxvet.optimize_folder(tmp_path / "in", tmp_path / "out", device="cpu", dim={"*": (1, 2, 3)})
    assert (report.exit_status, report.copied) == (2, ["bad.onnx"])
    assert "empty" in report.errors["bad.onnx"]
    assert len(report.reports["good.onnx"].verdict.test_shapes) == 3
    assert not onnxvet.check_folder(tmp_path / "out", device="cpu")


def test_half_precision_is_reported():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[4,4] x) => (float[4,4] y) { [square] m = MatMul(x, x) y = Tanh(m) }""")
    report = onnxvet.optimize(
        model, error_budget=0.02, half_io=True, keep_float32="m", keep_io_type=["x"], device="cpu"
    )
    precision = report.precision
    assert (precision.type, precision.budget, precision.float32_ports) == ("float16", 0.02, ["x"])
    assert [(kept.reason, kept.nodes) for kept in precision.kept] == [("user", ["square"])]
    assert 0 < precision.error < 0.02
    assert onnxvet.optimize(model, device="cpu").precision is None
