"""What ONNX Runtime takes, onnxvet takes, optimizes and verifies."""

import onnx
import pytest


def tidy_model():
    return onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        g (float[n,4] x) => (float[n,4] y) <float[4] k = {1, 2, 3, 4}> {
            a = Identity(x) bbbb = Add(a, k) y = Relu(bbbb) }""")


def unsorted(model):
    model.graph.node.reverse()


def ir_version_3(model):
    model.ir_version = 3
    model.opset_import[0].version = 8
    model.graph.input.append(onnx.helper.make_tensor_value_info("k", onnx.TensorProto.FLOAT, [4]))


def minus_one(model):
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = -1


def no_output_shape(model):
    model.graph.output[0].type.tensor_type.ClearField("shape")


def stale_shape(model):
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("bbbb", onnx.TensorProto.FLOAT, [7, 7, 7]))


def newer_ir_version(model):
    model.ir_version = 99


def spelled_out_domain(model):
    model.opset_import[0].domain = "ai.onnx"
    model.graph.node[0].domain = "ai.onnx"


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize(
    "untidy", [unsorted, ir_version_3, minus_one, no_output_shape, stale_shape, newer_ir_version, spelled_out_domain]
)
def test_it_is_optimized_and_verified(onnxvet, save_model, tmp_path, untidy):
    model = tidy_model()
    untidy(model)
    assert onnxvet.json(save_model(model), "out.onnx")["verdict"]["status"] == "verified"
    assert operators(tmp_path / "out.onnx") == ["Add", "Relu"]


def test_a_newer_opset_is_left_alone_and_said_to_be_unchecked(onnxvet, save_model, tmp_path):
    model = tidy_model()
    model.opset_import[0].version = 99
    verdict = onnxvet.json(save_model(model), "out.onnx")["verdict"]
    assert verdict["status"] != "verified"
    assert "99" in verdict["reason"]
    assert operators(tmp_path / "out.onnx") == ["Identity", "Add", "Relu"]


def test_names_that_are_not_utf8_survive(onnxvet, tmp_path):
    (tmp_path / "in.onnx").write_bytes(tidy_model().SerializeToString().replace(b"bbbb", b"\xff\xfe\x1b["))
    assert onnxvet.json("in.onnx", "out.onnx")["verdict"]["status"] == "verified"
    assert b"\xff\xfe\x1b[" in (tmp_path / "out.onnx").read_bytes()


def test_paths_with_spaces_and_accents(onnxvet, save_model, tmp_path):
    (tmp_path / "mes modèles").mkdir()
    source = save_model(tidy_model(), "mes modèles/été 1.onnx")
    assert onnxvet.json(source, "mes modèles/été 2.onnx", "--external-data")["verdict"]["status"] == "verified"
    assert operators(tmp_path / "mes modèles/été 2.onnx") == ["Add", "Relu"]
