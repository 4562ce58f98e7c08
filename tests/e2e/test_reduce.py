"""`reduce` keeps the failure, and nothing else that is the owner's."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from reference import operators, run

SECRET = "acme"


def layers(spoil):
    """A small 3-D U-Net whose names, weights and metadata are all recognizable. `spoil` edits its nodes and weights."""
    random = np.random.default_rng(7)
    nodes, weights = [], {}

    def add(op, inputs, **attributes):
        name = f"{SECRET}_{op}_{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [f"{name}_out"], name=name, doc_string=SECRET, **attributes))
        return f"{name}_out"

    def weight(*shape):
        weights[f"{SECRET}_w{len(weights)}"] = random.uniform(-1, 1, shape).astype(np.float32)
        return list(weights)[-1]

    def block(x, before, after, stride):
        conv = add("Conv", [x, weight(after, before, 3, 3, 3), weight(after)], pads=[1] * 6, strides=[stride] * 3)
        return add("PRelu", [conv, weight(1)])

    skip = block(f"{SECRET}_scan", 1, 16, 1)
    low = block(block(skip, 16, 32, 2), 32, 32, 1)
    up = add("ConvTranspose", [low, weight(32, 16, 2, 2, 2), weight(16)], strides=[2] * 3)
    last = block(add("Concat", [skip, up], axis=1), 32, 2, 1)
    spoil({node.op_type: node for node in nodes}, weights)
    graph = helper.make_graph(
        nodes,
        SECRET,
        [helper.make_tensor_value_info(f"{SECRET}_scan", onnx.TensorProto.FLOAT, [f"{SECRET}_batch", 1, 8, 8, 8])],
        [helper.make_tensor_value_info(last, onnx.TensorProto.FLOAT, [f"{SECRET}_batch", 2, 8, 8, 8])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
        doc_string=SECRET,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8, producer_name=SECRET)
    helper.set_model_props(model, {"owner": SECRET})
    return model, weights


def lengthen_bias(nodes, weights):
    weights[nodes["ConvTranspose"].input[2]] = np.linspace(0.123, 0.789, 32, dtype=np.float32)


def errors(report):
    return [(finding["id"], finding["op"]) for finding in report["findings"] if finding["severity"] == "error"]


def test_a_faulty_node_is_cut_out_of_a_unet(onnxvet, save_model, tmp_path):
    model, weights = layers(lengthen_bias)

    report = onnxvet.json("reduce", save_model(model), "small.onnx")

    written = (tmp_path / "small.onnx").read_bytes()
    assert operators(onnx.load(tmp_path / "small.onnx")) == ["ConvTranspose"]
    assert len(written) < 1000
    assert SECRET.encode() not in written
    assert not any(array.tobytes()[:8] in written for array in weights.values())
    assert errors(report)[0] in errors(onnxvet.json("check", "small.onnx", status=1))


def test_a_contradiction_between_dynamic_sizes_needs_one_node(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[n,1,h] x, float[1,1,3] w) => (float[n,2,?] y) {
          a = Relu(x)
          shorter = Conv(a, w)
          b = Tanh(shorter)
          y = Concat<axis = 1>(a, b)
        }""")

    onnxvet("reduce", path, "small.onnx")

    assert operators(onnx.load(tmp_path / "small.onnx")) == ["Concat"]
    assert errors(onnxvet.json("check", "small.onnx", status=1))[0] == ("shape-contradiction", "Concat")


def test_a_model_that_works_is_not_reduced(onnxvet, save_model, tmp_path):
    model, _ = layers(lambda nodes, weights: None)

    report = onnxvet.json("reduce", save_model(model), "small.onnx", status=1)

    assert "does not fail" in report["notes"][0]
    assert not (tmp_path / "small.onnx").exists()


def test_a_failure_at_run_time_keeps_the_index_that_causes_it(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[n,4] acme_x) => (float[1,4] acme_y) <float[1] far = {50}> {
          positive = Sigmoid(acme_x)
          top = ReduceMax<keepdims = 0>(positive)
          real = Add(top, far)
          index = Cast<to = 7>(real)
          row = Gather(positive, index)
          acme_y = Neg(row)
        }""")

    report = onnxvet.json("reduce", path, "small.onnx", "--device", "cpu")

    small = onnx.load(tmp_path / "small.onnx")
    assert errors(report) == [("cpu-failure", "Gather")]
    assert operators(small) == ["Gather"]
    shape = [dim.dim_value for dim in small.graph.input[0].type.tensor_type.shape.dim]
    with pytest.raises(Exception, match="out of data bounds"):
        run(tmp_path / "small.onnx", [{"input0": np.zeros(shape, np.float32)}])


def test_a_test_shape_shows_the_failure(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[1,1,h,4] x) => (float[1,1,h,4] y) <float[4] twice = {1,1,2,2}> {
          low = MaxPool<kernel_shape = [2,2], strides = [2,2]>(x)
          high = Resize(low, "", twice)
          sum = Add(high, x)
          y = Relu(sum)
        }""")

    onnxvet("reduce", path, "small.onnx", "--test-shape", "x:1,1,5,4")

    assert operators(onnx.load(tmp_path / "small.onnx")) == ["Add"]


def test_a_node_is_lifted_out_of_its_function(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 8, opset_import: ["" : 17, "acme" : 1]>
        g (float[1,2,4,4] x, float[2,3,2,2] w, float[2] b) => (float[1,3,5,5] y) { y = acme.Up(x, w, b) }
        <domain: "acme", opset_import: ["" : 17]>
        Up (acme_x, acme_w, acme_b) => (acme_y) {
          acme_t = ConvTranspose(acme_x, acme_w, acme_b)
          acme_y = Relu(acme_t)
        }""")

    onnxvet("reduce", path, "small.onnx")

    assert operators(onnx.load(tmp_path / "small.onnx")) == ["ConvTranspose"]
    assert SECRET.encode() not in (tmp_path / "small.onnx").read_bytes()


def test_the_nodes_that_the_runtime_fuses_stay_together(onnxvet, save_model, tmp_path):
    path = save_model("""
        <ir_version: 7, opset_import: ["" : 13]>
        g (float[1,2,1,1] x, float[2,2,1,1] w, float[2] b, float[1,2,4,4] z) => (float[1,2,4,4] y) {
          before = Tanh(x)
          conv = Conv(before, w, b)
          sum = Add(conv, z)
          relu = Relu(sum)
          y = Neg(relu)
        }""")

    onnxvet("reduce", path, "small.onnx", "--ort-version", "1.9")

    assert sorted(operators(onnx.load(tmp_path / "small.onnx"))) == ["Add", "Conv", "Relu"]
