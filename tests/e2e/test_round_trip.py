"""With no rule enabled, a model comes back equal in content."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

BACKEND_MODELS = sorted((Path(onnx.__file__).parent / "backend/test/data").rglob("*.onnx"))
UNTOUCHED = ["--disable", "*", "--no-validate", "--no-constraints", "--quiet"]
SHARDS = 4


def canonical(message):
    """What a message means, whichever of the equivalent encodings it has."""
    if isinstance(message, onnx.TensorProto):
        array = numpy_helper.to_array(message)
        content = array.tolist() if array.dtype == object else array.tobytes()
        return message.name, message.data_type, list(message.dims), content, message.doc_string
    fields = {}
    for field, value in message.ListFields():
        if field.message_type is None:
            content = repr(list(value) if field.is_repeated else value)
        else:
            content = [canonical(item) for item in (value if field.is_repeated else [value])]
        if field.name in ("attribute", "value_info"):
            content = sorted(content, key=repr)
        if value != "":
            fields[field.name] = content
    return fields


@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_backend_test_model(onnxvet, tmp_path, shard):
    assert len(BACKEND_MODELS) > 1000
    changed = []
    for path in BACKEND_MODELS[shard::SHARDS]:
        onnxvet(path, "out.onnx", *UNTOUCHED)
        if canonical(onnx.load(tmp_path / "out.onnx")) != canonical(onnx.load(path)):
            changed.append(path.parent.name)
    assert changed == []


def annotated_model():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17, "local": 1, "acme": 3], doc_string: "about", producer_name: "us">
        g (float[n,2] x, seq(float[2]) s) => (float[n,2] y) <float[2] k = {1, 2}, float[n,2] a> {
          a = local.Twice<gain = 2.0>(x)
          y = acme.Mystery<words = ["a", "b"], ratios = [0.5, 1.5]>(a, , k, s, sparse)
        }
        <domain: "local", opset_import: ["": 17]>
        Twice <gain, spare: int = 3> (v) => (r) { r = Elu<alpha: float = @gain>(v) }""")
    helper.set_model_props(model, {"licence": "none"})
    values = numpy_helper.from_array(np.float32([5]), "sparse")
    indices = numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    model.graph.quantization_annotation.add(tensor_name="a")
    model.graph.node[1].metadata_props.add(key="stack", value="line 1")
    for message in (model.graph, model.graph.node[1], model.graph.initializer[0], model.graph.input[0]):
        message.doc_string = "kept"
    return model


def test_what_is_not_understood_survives(onnxvet, save_model, tmp_path):
    onnxvet(save_model(annotated_model()), "out.onnx", *UNTOUCHED)
    assert canonical(onnx.load(tmp_path / "out.onnx")) == canonical(annotated_model())


def test_text_keeps_every_digit(onnxvet, save_model, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17]>
        g (float[3] x) => (float[3] y) <float[3] k = {0.123456789, 1e-30, 16777215}> {
          a = Mul(x, k)
          y = Elu<alpha = 0.333333343>(a)
        }""")
    onnxvet(save_model(model), "out.onnxtxt", *UNTOUCHED)
    onnxvet("out.onnxtxt", "out.onnx", *UNTOUCHED)
    assert canonical(onnx.load(tmp_path / "out.onnx")) == canonical(model)
