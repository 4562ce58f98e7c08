"""A rewrite that narrows the inputs which the model takes is listed as an assumption, and no other is."""

import numpy as np
import onnx
import onnxruntime
import pytest


def model(graph, opset=17):
    return f'<ir_version: 11, opset_import: ["" : {opset}]> g {graph}'


def attention(batch, queries, keys):
    return model(
        f"""(float[{batch},2,{queries},4] q, float[{batch},2,{keys},4] k) => (float[{batch},2,{queries},4] y) {{
        kt = Transpose<perm = [0,1,3,2]>(k) [scores] s = MatMul(q, kt) p = Softmax(s) [mix] y = MatMul(p, k) }}""",
        23,
    )


def assumed(onnxvet, path, *flags):
    return onnxvet.json(path, "out.onnx", "--no-validate", *flags)["assumptions"]


@pytest.mark.parametrize(
    "flags", [[], *([f"--target=ort-{on}", "--disable=attention/*"] for on in ("cpu", "cuda")), ["--no-constraints"]]
)
@pytest.mark.parametrize(("queries", "keys"), [("length", 3), (3, "length")])
def test_attention_on_an_empty_sequence(onnxvet, save_model, tmp_path, flags, queries, keys):
    source = save_model(attention(1, queries, keys))
    (assumption,) = assumed(onnxvet, source, *flags)
    assert "length = 0" in assumption["condition"]
    assert "attention-empty" in assumption["condition"]
    assert assumption["rules"] == ["recognize/attention"]
    assert {"scores", "mix"} <= set(assumption["nodes"])
    # It does narrow them.
    feeds = {name: np.ones((1, 2, 3 * (size == 3), 4), "f") for name, size in (("q", queries), ("k", keys))}
    onnxruntime.InferenceSession(source).run(None, feeds)
    with pytest.raises(Exception, match="greater than 0"):
        onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, feeds)


def test_nothing_is_assumed_of_fixed_sizes_or_of_a_rewrite_that_was_not_made(onnxvet, save_model):
    report = onnxvet.json(save_model(attention(1, 3, 3)), "out.onnx")
    assert "Attention" in report["after"]["operators"]
    assert report["assumptions"] == []
    source = save_model(attention(1, "length", 3))
    assert assumed(onnxvet, source, "--reject", "recognize/attention@mix") == []
    assert assumed(onnxvet, source, "--keep-node", "scores") == []


def test_a_hazard_that_the_input_had_is_no_assumption(onnxvet, save_model, tmp_path):
    graph = """(float[n,3,8] x) => (float[n,3,8] y) <int64[4] heads = {0,3,2,4}, int64[3] whole = {0,3,8}> {
        r = Reshape(x, heads) h = Transpose<perm = [0,2,1,3]>(r) a = Attention(h, h, h)
        t = Transpose<perm = [0,2,1,3]>(a) y = Reshape(t, whole) }"""
    assert assumed(onnxvet, save_model(model(graph, 23))) == []
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["Attention"]


def test_the_terminal_shows_them(onnxvet, save_model):
    text = onnxvet(save_model(attention(1, "length", 3)), "out.onnx").stdout
    section = " ".join(text[text.index("Assumed") :].split())
    assert "length = 0" in section
    assert "by: recognize/attention at" in section
    assert "Assumed" not in onnxvet(save_model(attention(1, 3, 3)), "out.onnx").stdout


def test_trusted_names(onnxvet, save_model):
    def reshaped(name):
        graph = f"(float[n,4] x, float[{name},4] z) => (float[n,4] y) {{ s = Shape(z) [r] r = Reshape(x, s) "
        return save_model(model(graph + "c = Identity(r) y = Sin(c) }"))

    (assumption,) = assumed(onnxvet, reshaped("n"), "--trust-dim-names")
    assert assumption["condition"].endswith("--trust-dim-names says: n")
    assert "r" in assumption["nodes"]
    assert assumed(onnxvet, reshaped("n")) == []
    assert assumed(onnxvet, reshaped("m"), "--trust-dim-names") == []


def through(cast):
    return f"""(float[n,4] x) => (float[n,4] y) {{
        s = Shape(x) c = Cast<to = {cast}>(s) w = Cast<to = 7>(c) r = Reshape(x, w) y = Sin(r) }}"""


def sliced(end):
    return f"""(float[n] x) => (float[n] y) <int64[1] start = {{0}}, int64[1] end = {{{end}}}> {{
        s = Slice(x, start, end) y = Sin(s) }}"""


def neutral(op, number):
    return f"(float[2] x) => (float[2] y) <float k = {{{number}}}> {{ s = {op}(x, k) y = Sin(s) }}"


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (through(6), "below 2^31"),
        (through(1), "below 2^24"),
        (through(7), None),
        (through(6).replace("[n,", "[3,"), None),
        (through(1).replace("[n,", "[3,"), None),
        (sliced(2**31 - 1), "below 2^31"),
        (sliced(2**63 - 1), None),
        ("(int64 x) => (bool y) <int64 one = {1}> { s = Add(x, one) y = Greater(s, x) }", "does not overflow"),
        (neutral("Add", 0), "sign of a zero"),
        (neutral("Mul", 1), None),
    ],
)
def test_what_inference_and_the_rules_take_for_granted(onnxvet, save_model, graph, words):
    report = onnxvet.json(save_model(model(graph)), "out.onnx", "--no-validate")
    assert report["after"]["nodes"] < report["before"]["nodes"]
    assert [words in assumption["condition"] for assumption in report["assumptions"]] == ([True] if words else [])


def test_half_precision(onnxvet, save_model):
    source = save_model(model("(float[2,2] x) => (float[2,2] y) { m = MatMul(x, x) y = Relu(m) }"))
    assert [assumption["rules"] for assumption in assumed(onnxvet, source, "--fp16")] == [["half/convert"]]


def test_a_mean_without_a_deviation(onnxvet, save_model):
    def centered(weight):
        graph = f"""(float[1,1,4] x) => (float[1,1,3] y) <float mean = {{120}}, float[1,1,2] w = {{{weight}, {weight}}}>
            {{ c = Sub(x, mean) y = Conv(c, w) }}"""
        report = onnxvet.json(save_model(model(graph)), "out.onnx")
        return report["after"]["nodes"], [assumption["rules"] for assumption in report["assumptions"]]

    assert centered(0.02) == (1, [])
    assert centered(1) == (1, [["fuse-conv/input-affine"]])
    assert centered(100) == (2, [])
