"""The terminal report says what matters, and the JSON keeps the rest."""

import numpy as np
import onnx
import pytest
from conftest import HEADER, NO_GPU

CONV = """(float[n,1,h,w] x) => (float[n,1,?,?] y) <float[1,1,3,3] k = {1,2,3,4,5,6,7,8,9}>
    { one = Constant<value=float[1] {1}>() [conv] c = Conv<strides=[2,2], pads=[1,1,1,1]>(x, k, one) r = Relu(c)
      y = BatchNormalization(r, one, one, one, one) }"""


@pytest.fixture
def model(save_model):
    return save_model(HEADER + CONV)


def test_a_slower_fusion_is_one_quiet_line(onnxvet, model):
    command = (model, "out.onnx", "--target", "ort-cuda", "--no-validate")
    screen = onnxvet(*command).stdout
    assert "would be slower on this target" in screen
    assert not any(word in screen for word in ("Rejected", "fuse-conv/activation", "fold/constant-node"))
    assert "fuse-conv/activation" in onnxvet(*command, "--verbose").stdout
    report = onnxvet.json(*command)
    assert [(one["by"], one["would_break"]) for one in report["rejections"]] == [("cost", False)]
    assert report["rewrites"][0]["rule"] == "fold/constant-node"


def test_notes_on_absurd_sizes_are_left_to_verbose(onnxvet, model):
    assert "batchnorm-batch" not in onnxvet("check", model, env=NO_GPU).stdout
    screen = onnxvet("check", model, "--verbose", env=NO_GPU).stdout
    assert "batchnorm-batch" in screen
    assert "float[n,1,~h/2,~w/2]" in screen
    note = next(one for one in onnxvet.json("check", model, env=NO_GPU)["findings"] if one["id"] == "batchnorm-batch")
    assert note["minor"]
    assert "floor((h+1)/2)" in note["shapes"]


def test_explain_leaves_out_the_rules_that_look_at_every_node(onnxvet, model):
    command = (model, "out.onnx", "--explain", "conv", "--no-validate")
    assert "clean/zero-bias" in onnxvet(*command).stdout
    assert "clean/dead-node" not in onnxvet(*command).stdout
    assert "clean/dead-node" in [one["rule"] for one in onnxvet.json(*command)["explanations"]]


def test_every_failure_ends_with_what_to_try(onnxvet, save_model, model):
    bad = save_model(HEADER + "(float[2,3] x) => (float[4,4] y) <int64[2] s = {4,4}> { y = Reshape(x, s) }", "bad.onnx")
    other = save_model(HEADER + CONV.replace("Relu", "Neg"), "other.onnx")
    for command, status in [
        (("check", bad), 1),
        (("compare", model, other), 1),
        (("reduce", model, "out.onnx"), 1),
        ((model, "out.onnx", "--require", "gpu"), 3),
    ]:
        assert onnxvet(*command, status=status, env=NO_GPU).stdout.splitlines()[-1].startswith("next: ")
    assert "next:" not in onnxvet(model, "out.onnx", env=NO_GPU).stdout


def test_characters_that_turn_the_text_are_escaped(onnxvet, save_model):
    proto = onnx.parser.parse_model(HEADER + "(float[n] x) => (float[n] y) { y = Relu(x) }")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "a\u202eb\u2066c\u200fd\u061ce\u05d0"
    screen = onnxvet("info", save_model(proto)).stdout
    assert "a\\xe2\\x80\\xaeb\\xe2\\x81\\xa6c\\xe2\\x80\\x8fd\\xd8\\x9ce\u05d0" in screen


@pytest.mark.parametrize("ending", [".ort", ".json", ".textproto"])
def test_a_name_that_promises_another_format_is_refused(onnxvet, model, tmp_path, ending):
    for command in [(model,), ("reduce", model), ("check", model, "--repair")]:
        assert f"not {ending}" in onnxvet.error(*command, f"out{ending}")
    assert not (tmp_path / f"out{ending}").exists()


def test_onnxsims_input_data_has_any_name(onnxvet, model, tmp_path):
    with (tmp_path / "data.bin").open("wb") as file:
        np.save(file, np.random.default_rng(0).normal(size=(3, 1, 4, 6)))
    report = onnxvet.json(model, "out.onnx", "--input-data-path", "x:data.bin", env=NO_GPU)
    assert report["verdict"]["test_shapes"] == ["x:[3,1,4,6]"]
    assert "missing.bin" in onnxvet.error(model, "out.onnx", "--input-data-path", "x:missing.bin")
