"""--opset, --fp16 and cutting, through the program and with validation on."""

import numpy as np
import onnx
import onnxruntime
import pytest
from reference import assert_equivalent, operators, run

BLOCK = """
    <ir_version: 9, opset_import: ["" : 20]>
    g (float[n,4] x) => (float[n,2] y)
    <float[4] gain = {1,2,3,4}, float[4,2] w = {1,-2,0.5,1,-1,2,3,0.25}> {
      normal = LayerNormalization(x, gain)
      active = Gelu(normal)
      scores = MatMul(active, w)
      y = Softmax<axis = 0>(scores)
    }"""


@pytest.mark.parametrize(("opset", "ir_version"), [(10, 5), (13, 7), (17, 8), (23, 11)])
def test_opset(opset, ir_version, onnxvet, save_model, tmp_path):
    report = onnxvet.json(save_model(BLOCK), "out.onnx", "--opset", opset)

    result = assert_equivalent(tmp_path / "model.onnx", tmp_path / "out.onnx", {"shapes": [{"x": [3, 4]}]})
    assert (result.opset_import[0].version, result.ir_version) == (opset, ir_version)
    assert report["verdict"]["status"] == "verified"


def test_nothing_is_written_if_a_node_has_no_equal(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 8, opset_import: ["" : 18]>
        g (int32[2] a, int32[2] b) => (int32[2] y) {
          [both] c = BitwiseAnd(a, b)
          [either] y = BitwiseOr(c, b)
        }""")

    message = onnxvet.error(path, "out.onnx", "--opset", 17)

    assert "'both' (BitwiseAnd)" in message
    assert "'either' (BitwiseOr)" in message
    assert not (tmp_path / "out.onnx").exists()


def test_fp16_keeps_the_interface(onnxvet, save_model, tmp_path):
    report = onnxvet.json(save_model(BLOCK), "out.onnx", "--fp16")

    result = onnx.load(tmp_path / "out.onnx")
    ports = [*result.graph.input, *result.graph.output]
    assert {port.type.tensor_type.elem_type for port in ports} == {onnx.TensorProto.FLOAT}
    assert {weight.data_type for weight in result.graph.initializer} == {onnx.TensorProto.FLOAT16}
    assert operators(result).count("Cast") == 2
    assert report["verdict"]["status"] == "verified"


def test_fp16_spares_a_value_that_only_a_run_shows_to_be_large(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[8] x) => (float[8] y) <float shift = {13}> {
          raised = Add(x, shift)
          huge = Exp(raised)
          root = Sqrt(huge)
          y = Log(root)
        }""")

    onnxvet(path, "out.onnx", "--fp16")

    types = {info.name: info.type.tensor_type.elem_type for info in onnx.load(tmp_path / "out.onnx").graph.value_info}
    assert types["huge"] == onnx.TensorProto.FLOAT
    assert onnx.TensorProto.FLOAT16 in types.values()
    x = np.linspace(-1, 1, 8, dtype=np.float32)
    np.testing.assert_allclose(run(tmp_path / "out.onnx", [{"x": x}])[0][0], (x + 13) / 2, rtol=1e-2)


def test_fp16_of_a_spelled_out_normalization_loads_in_a_default_session(onnxvet, save_model, tmp_path):
    onnxvet(save_model(BLOCK), "out.onnx", "--opset", 13, "--fp16")

    feeds = {"x": np.random.default_rng(0).uniform(-1, 1, (3, 4)).astype(np.float32)}
    (actual,) = onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, feeds)
    np.testing.assert_allclose(actual, run(tmp_path / "model.onnx", [feeds])[0][0], atol=5e-3)


def test_cut(onnxvet, save_model, tmp_path):
    onnxvet(save_model(BLOCK), "out.onnx", "--inputs", "normal", "--outputs", "active", "--input-shape", "normal:5,4")

    result = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert operators(result) == ["Gelu"]
    assert [dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim] == [5, 4]


@pytest.mark.parametrize("opset", [13, 21])
def test_operators_of_the_runtime_in_the_standard_domain_stay(optimize, opset):
    graph = """(float[n,4] x) => (float[n] y) <float[4] gain = {1,2,3,4}>
        { s = SimplifiedLayerNormalization<axis=-1, epsilon=1e-5>(x, gain) y = ReduceMax<axes=[1], keepdims=0>(s) }"""
    report = optimize(graph, "--opset", opset)
    assert report["verdict"]["status"] == "verified"
    assert report["after"]["opsets"]["ai.onnx"] == opset
    assert "SimplifiedLayerNormalization" in report["after"]["operators"]
