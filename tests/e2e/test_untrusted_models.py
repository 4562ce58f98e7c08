"""A hostile model gets a quick refusal, or is left as it is, under a cap on memory and time."""

import os
import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

HEADER = '<ir_version: 10, opset_import: ["": 17, "local": 1]>\n'
LOCAL = '<domain: "local", opset_import: ["": 17, "local": 1]>\n'


@pytest.fixture
def capped(onnxvet):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        if "ASAN_OPTIONS" not in os.environ:  # the sanitizer reserves terabytes of addresses
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    def run(path, status):
        command = [onnxvet.path, path, "out.onnx", "--no-validate"]
        done = subprocess.run(command, cwd=onnxvet.folder, preexec_fn=cap, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        assert (onnxvet.folder / "out.onnx").exists() == (status == 0)
        return done.stderr

    return run


def with_weight(**fields):
    model = onnx.parser.parse_model(HEADER + "g (float[4] x) => (float[4] y) { y = Add(x, w) }")
    model.graph.initializer.append(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, "dims": [4]} | fields))
    return model


def write_with_external(path, **entries):
    external = [onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in entries.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(with_weight(data_location=TensorProto.EXTERNAL, external_data=external).SerializeToString())
    return path


@pytest.mark.parametrize("location", ["../secret", "sub/../../secret", "{root}/secret", "link", "linked_folder/secret"])
def test_external_data_cannot_leave_the_folder(capped, tmp_path, location):
    (tmp_path / "secret").write_bytes(bytes(16))
    model = write_with_external(tmp_path / "model/m.onnx", location=location.format(root=tmp_path))
    (model.parent / "sub").mkdir()
    (model.parent / "link").symlink_to("../secret")
    (model.parent / "linked_folder").symlink_to("..")
    assert "outside the model's folder" in capped(model, 2)


def test_a_hugging_face_cache_opens_as_it_is(capped, tmp_path):
    write_with_external(tmp_path / "blobs/aaaa", location="model.onnx_data")
    (tmp_path / "blobs/bbbb").write_bytes(np.float32([1, 2, 3, 4]).tobytes())
    snapshot = tmp_path / "snapshots/1234/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/aaaa")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/bbbb")
    capped(snapshot / "model.onnx", 0)
    assert onnx.numpy_helper.to_array(onnx.load(tmp_path / "out.onnx").graph.initializer[0]).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"offset": 4}, "has only 16"),
        ({"offset": 2**64 - 1, "length": 16}, "has only 16"),
        ({"length": 2**63}, "has only 16"),
        ({"length": 8}, "needs 16 bytes"),
        ({"offset": -4}, "not a size"),
        ({"location": "pipe"}, "not a regular file"),
    ],
)
def test_external_ranges_are_checked(capped, tmp_path, entries, words):
    (tmp_path / "data").write_bytes(bytes(16))
    os.mkfifo(tmp_path / "pipe")
    assert words in capped(write_with_external(tmp_path / "m.onnx", **{"location": "data"} | entries), 2)


@pytest.mark.parametrize("dims", [[-4], [2**32, 2**32], [2**62, 4, 0], [5], [1] * 100])
def test_dimensions_are_checked(capped, save_model, dims):
    assert "the tensor 'w'" in capped(save_model(with_weight(dims=dims, raw_data=bytes(16))), 2)


def call_chain(length, calls):
    body = " ".join(f"t{i} = local.F{{next}}(v)" for i in range(calls))
    functions = [LOCAL + f"F{n} (v) => (t0) {{ {body.format(next=n + 1)} }}" for n in range(length)]
    return "g (float x) => (float y) { y = local.F0(x) }" + "".join(functions)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g (float x) => (float y) { a = Add(x, y) y = Relu(a) }", "cycle"),
        ("g (float x) => (float y) { y = Relu(x) y = Neg(x) }", "'y' is defined twice"),
        ("g (float x, float x) => (float y) { y = Relu(x) }", "'x' is defined twice"),
        ("g (float x) => (float y) { y = Relu(ghost) }", "'ghost', which nothing produces"),
        (call_chain(1, 1) + LOCAL + "F1 (v) => (r) { r = local.F0(v) }", "is recursive"),
        (
            "g (bool c) => (bool y) { y = If <then_branch = a () => (bool p) { p = Not(c) },"
            " then_branch = b () => (bool q) { q = Not(c) }> (c) }",
            "the subgraph 'then_branch' twice",
        ),
        (call_chain(200, 1), "nested deeper"),
        (call_chain(40, 2), "expand to more than"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_structure_is_refused(capped, save_model, text, words):
    assert words in capped(save_model(HEADER + text), 2)


def test_deep_nesting_is_refused(capped, tmp_path):
    def field(number, payload):
        size, length = len(payload), b""
        while size >= 128:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + payload

    graph = b""
    for _ in range(5000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    (tmp_path / "deep.onnx").write_bytes(helper.make_model(onnx.GraphProto()).SerializeToString()[:2] + field(7, graph))
    assert "nested deeper" in capped("deep.onnx", 2)
    (tmp_path / "deep.onnxtxt").write_text(HEADER + "g (" + "seq(" * 100_000)
    assert "nested deeper" in capped("deep.onnxtxt", 2)


@pytest.mark.parametrize(
    ("body", "survivor"),
    [
        ("big = ConstantOfShape(huge)", "ConstantOfShape"),
        ("big = Expand(two, huge)", "Expand"),
        ("big = Tile(pair, huge)", "Tile"),
        ("big = Range(two, far, two)", "Range"),
        ("big = Pad(cell, pads)", "Pad"),
        ('big = Resize(cell, "", "", huge)', "Resize"),
        (
            """big = Loop("", yes, two) <body = b (int64 i, bool c, float s) => (bool d, float t) {
                 d = Identity(c) t = Add(s, two) }>""",
            "Loop",
        ),
    ],
)
def test_a_constant_beyond_reach_is_left_unfolded(capped, save_model, tmp_path, body, survivor):
    constants = """int64[2] huge = {1000000, 1000000}, int64[4] pads = {0, 0, 1000000, 1000000}, float two = {2},
                   float far = {1e13}, float[1,1] cell = {3}, float[1,2] pair = {3, 4}, bool yes = {1}"""
    text = f"g (float x) => (float y) <{constants}> {{ {body} m = Mul(big, x) y = ReduceMax<keepdims=0>(m) }}"
    capped(save_model(HEADER + text), 0)
    assert survivor in [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node]


def test_no_library_is_loaded_from_the_current_folder(onnxvet, save_model, tmp_path):
    for name in ("libonnx.so", "libstdc++.so.6", "libz.so.1"):
        (tmp_path / name).write_text("came with the model")
    model = save_model(HEADER + "g (float[2] x) => (float[2] y) { y = Relu(x) }")
    assert onnxvet.json(model, "out.onnx", "--device", "cpu")["verdict"]["status"] == "verified"
