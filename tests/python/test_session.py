"""`onnxvet.tune` and `onnxvet.session`."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxvet
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/gated_block.onnxtxt"
HAS_GPU = "CUDAExecutionProvider" in onnxruntime.get_available_providers() and Path("/dev/nvidiactl").exists()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU and onnxruntime-gpu")


@pytest.fixture
def model(tmp_path):
    onnx.save(onnx.parser.parse_model(EXAMPLE.read_text()), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def write_settings(model, **settings):
    model.with_suffix(".session.json").write_text(json.dumps(settings))


def assert_right(session, model, batches):
    original = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    for seed, batch in enumerate(batches):
        inputs = {"x": np.random.default_rng(seed).normal(size=(batch, 2, 8, 8)).astype(np.float32)}
        np.testing.assert_allclose(session.run(None, inputs)[0], original.run(None, inputs)[0], rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("target", ["ort-cpu", pytest.param("ort-cuda", marks=needs_gpu)])
def test_a_tuned_model_is_right_at_any_shape(model, tmp_path, target):
    shapes = [{"x": [1, 2, 8, 8]}, {"x": [4, 2, 8, 8]}]
    report = onnxvet.tune(model.read_bytes(), tmp_path / "fast.onnx", target=target, test_shape=shapes)
    assert report.verdict.status == "verified"
    assert [workload.sizes for workload in report.tuning.workloads] == shapes
    assert "Tuned on" in str(report)
    session = onnxvet.session(tmp_path / "fast.onnx")
    assert session.get_providers()[0] == report.tuning.provider
    assert_right(session, model, [1, 4, 3, 1, 4])


def test_tune_raises_where_it_cannot_measure(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(onnxvet.ValidationError) as raised:
        onnxvet.tune(model, tmp_path / "fast.onnx")
    assert raised.value.report.exit_status == 3


def test_the_session_gets_the_settings(model):
    config = {"session.disable_prepacking": 1}
    write_settings(
        model, provider="CPUExecutionProvider", session_config=config, graph_optimization_level="ORT_ENABLE_BASIC"
    )
    options = onnxvet.session(model).get_session_options()
    assert options.graph_optimization_level == onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    assert options.get_session_config_entry("session.disable_prepacking") == "1"


def test_settings_for_another_model_are_ignored_aloud(model):
    write_settings(model, graph_optimization_level="ORT_DISABLE_ALL", model_xxh3="0")
    with pytest.warns(UserWarning, match="has changed"):
        options = onnxvet.session(model).get_session_options()
    assert options.graph_optimization_level == onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL


def test_a_session_needs_a_file(model):
    for given, cause in (model.read_bytes(), "path"), (model.with_name("other.onnx"), "other.onnx"):
        with pytest.raises(onnxvet.Error, match=cause):
            onnxvet.session(given)


def test_a_half_input_takes_float32(tmp_path):
    graph = '<ir_version: 8, opset_import: ["" : 17]> g (float16[2] x) => (float16[2] y) { y = Add (x, x) }'
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "half.onnx")
    assert onnxvet.session(tmp_path / "half.onnx").run(["y"], {"x": np.float32([1, 2])})[0].tolist() == [2, 4]


@pytest.mark.filterwarnings("ignore:overflow")
def test_float32_is_rounded_as_numpy_does(tmp_path):
    graph = '<ir_version: 8, opset_import: ["" : 17]> g (float16[a,b] x) => (float16[a,b] y) { y = Identity (x) }'
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "half.onnx")
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    exact = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = (exact[1:] + exact[:-1]) / 2
    edges = np.float32([np.nan, np.inf, -np.inf, 65519, 65520, 1e30, 1e-30])
    row = np.concatenate([edges, exact, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), edges])
    session = onnxvet.session(tmp_path / "half.onnx")
    for x in row[None], np.stack([row, -row]).T, row[None, ::-3], row[None, :0]:
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x.astype(np.float16))


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="needs a CPU build")
def test_settings_for_a_gpu_need_its_provider(model):
    write_settings(model, provider="CUDAExecutionProvider")
    with pytest.raises(onnxvet.Error, match="onnxruntime-gpu"):
        onnxvet.session(model)


@needs_gpu
def test_threads_share_the_graphs(model):
    workloads = [{"shapes": {"x": [batch, 2, 8, 8]}} for batch in (1, 4)]
    write_settings(model, provider_options={"enable_cuda_graph": 1}, measured_on={"workloads": workloads})
    session = onnxvet.session(model)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_right(session, model, [1, 4, 3] * 10), range(4)))
    with pytest.raises(Exception, match="Unexpected input data type"):
        session.run(None, {"x": np.zeros((1, 2, 8, 8), np.int32)})


@needs_gpu
def test_a_graph_with_a_half_input_takes_either_type_in_any_layout(tmp_path):
    graph = '<ir_version: 8, opset_import: ["" : 17]> g (float16[3,3] x) => (float16[3,3] y) { y = Add (x, x) }'
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "half.onnx")
    workloads = [{"shapes": {"x": [3, 3]}}]
    write_settings(
        tmp_path / "half.onnx", provider_options={"enable_cuda_graph": 1}, measured_on={"workloads": workloads}
    )
    session = onnxvet.session(tmp_path / "half.onnx")
    x = np.arange(9, dtype=np.float32).reshape(3, 3)
    inputs = [x, x + 1, x.T, x.astype(np.float16) + 2, x.astype(np.float16).T, x[::-1]]
    outputs = [session.run(None, {"x": one})[0] for one in inputs]
    np.testing.assert_array_equal(outputs, 2 * np.array(inputs))


@needs_gpu
def test_a_rule_that_is_off_is_tried_where_it_finds_something(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1,2,4] x) => (float[1,2,4] y)'
        " <float[4] scale = {1, 2, 3, 4}> { y = LayerNormalization(x, scale) }"
    )
    tried = {choice.name for choice in onnxvet.tune(model, tmp_path / "fast.onnx").tuning.choices}
    assert "with fuse-ort/lone-layer-norm" in tried
    assert "with fuse-ort/swiglu" not in tried
