"""--fp16 and --bf16: the search within an error budget, held to ONNX's reference, which rounds every value."""

from itertools import pairwise

import numpy as np
import onnx
import pytest
from conftest import NO_GPU
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from reference import operators

RANDOM = np.random.default_rng(0)


def model_of(graph, opset=17, **weights):
    """Each keyword is a weight, as (deviation, *shape)."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]> g {graph}')
    random = np.random.default_rng(1)
    for name, (deviation, *shape) in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(random.normal(0, deviation, shape).astype("f"), name))
    return model


def noise(*shape):
    return RANDOM.uniform(-1, 1, shape).astype("f")


def type_of(port):
    return port.type.tensor_type.elem_type


class Converted:
    def __init__(self, original, report, path):
        self.original, self.report, self.precision, self.path = original, report, report["precision"], path
        self.model = onnx.load(path)
        onnx.checker.check_model(self.model, full_check=True)
        self.kept = {kept["reason"]: kept["nodes"] for kept in self.precision["kept"]}
        self.casts = operators(self.model).count("Cast")

    def error(self, **feeds):
        """The largest relative L2 error of an output."""
        types = {port.name: helper.tensor_dtype_to_np_dtype(type_of(port)) for port in self.model.graph.input}
        with np.errstate(all="ignore"):
            expected = ReferenceEvaluator(self.original).run(None, feeds)
            actual = ReferenceEvaluator(self.model).run(None, {k: v.astype(types[k]) for k, v in feeds.items()})
        pairs = zip(actual, expected, strict=True)
        return np.max([np.linalg.norm(a.astype("f") - e) / np.linalg.norm(e) for a, e in pairs])


@pytest.fixture
def convert(onnxvet, save_model, tmp_path):
    def run(model, *flags):
        report = onnxvet.json(save_model(model), "out.onnx", *flags, env=NO_GPU)
        assert "--no-validate" in flags or report["verdict"]["status"] == "verified"
        return Converted(model, report, tmp_path / "out.onnx")

    return run


def layers(source, result, count):
    names = [source, *(f"{result}{i}" for i in range(1, count)), result]
    return " ".join(f"{b}_m = MatMul({a}, w) {b} = Tanh({b}_m)" for a, b in pairwise(names))


# Between harmless layers, a large offset swallows the digits.
CANCELS = model_of(
    f"""(float[8,16] x) => (float[8,16] y) <float k = {{2048}}> {{ {layers("x", "h", 6)}
        [shift] a = Add(h, k) [mean] m = ReduceMean<axes = [1]>(a) [center] c = Sub(a, m) {layers("c", "y", 6)} }}""",
    w=(0.25, 16, 16),
)
# Each layer makes the error of those before it larger.
CHAOTIC = model_of(f"(float[64,16] x) => (float[64,16] y) {{ {layers('x', 'y', 24)} }}", w=(0.75, 16, 16))
CALM = model_of(f"(float[n,16] x) => (float[n,16] y) {{ {layers('x', 'y', 3)} }}", w=(0.25, 16, 16))


def test_what_fits_the_budget_is_converted_with_no_trial(convert):
    result = convert(CALM, "--fp16")
    assert (result.precision["trials"], result.kept, result.casts, result.precision["half_work"]) == (0, {}, 2, 1)
    assert result.precision["budget"] == 0.01
    assert result.precision["error"] == pytest.approx(result.error(x=noise(50, 16)), rel=0.5)


def test_only_the_nodes_at_fault_stay(convert):
    result = convert(CANCELS, "--fp16")
    # The sum of that mean is too near the end of the range.
    assert result.kept == {"budget": ["shift", "center"], "range": ["mean"]}
    assert result.casts == 4
    assert result.error(x=noise(8, 16)) < 0.01


def test_a_larger_budget_converts_more(convert):
    shares = []
    for budget in (0.002, 0.01, 0.5):
        result = convert(CHAOTIC, "--error-budget", budget)
        assert result.precision["error"] <= budget
        assert result.error(x=noise(64, 16)) <= 2 * budget
        shares.append(result.precision["half_work"])
    assert 0 < shares[0] < shares[1] < shares[2] == 1


def test_a_budget_that_allows_nothing_gives_the_float32_model(convert):
    result = convert(CALM, "--fp16", "--half-io", "--error-budget", 1e-6)
    assert (result.precision["half_nodes"], result.casts, result.precision["float32_ports"]) == (0, 0, ["x", "y"])
    assert result.report["verdict"]["tolerance"] == 1e-4


def test_a_tolerance_that_the_user_sets_still_holds(convert):
    assert convert(CALM, "--fp16").report["verdict"]["largest_error"] > 5e-4
    assert convert(CALM, "--fp16", "--tolerance", 5e-4).report["verdict"]["largest_error"] <= 5e-4


def test_an_overflow_inside_a_loop_is_found(convert):
    result = convert(
        model_of("""(float[100,4] x) => (float[100,4] y)
            <int64 n = {2}, bool t = {1}, float k = {20}, float one = {1}> {
            y = Loop(n, t, x) <body = b (int64 i, bool c, float[100,4] v) => (bool go, float[100,4] o) {
              go = Identity(c) s = Mul(v, k) [exp] e = Exp(s) d = Add(e, one) o = Div(e, d) }> }"""),
        "--fp16",
    )
    assert "exp" in result.kept["failure"]
    assert result.error(x=noise(100, 4)) < 0.02


def test_small_scores_beside_large_boxes_are_not_lost(convert):
    result = convert(
        model_of("""(float[64,4] x) => (float[64,8] y) <float wide = {640}, float k = {2048}> {
            boxes = Mul(x, wide) [shift] a = Add(x, k) m = ReduceMean<axes = [1]>(a) scores = Sub(a, m)
            y = Concat<axis = 1>(boxes, scores) }"""),
        "--fp16",
    )
    assert "shift" in result.kept["budget"]


def test_labels_may_differ_only_in_the_budgets_share(convert):
    graph = """(float[256,16] x) => (int64[256,1] y) <float k = {512}> { h = MatMul(x, w) t = Tanh(h)
        [shift] a = Add(t, k) y = ArgMax<axis = 1>(a) }"""
    result = convert(model_of(graph, w=(0.1, 16, 16)), "--fp16")
    assert "shift" in result.kept["budget"]
    feeds = {"x": noise(256, 16)}
    expected, actual = (ReferenceEvaluator(model).run(None, feeds)[0] for model in (result.original, result.model))
    assert np.mean(expected != actual) <= 0.02


def test_angles_are_known_with_no_run(convert):
    graph = """(float[1,T,4] x, int64[1,T] at) => (float[1,T,4] y)
        <float[4] rates = {1, 0.31, 0.1, 0.031}, int64[1] last = {-1}> {
        p = Cast<to = 1>(at) u = Unsqueeze(p, last) [angle] a = Mul(u, rates) [cos] c = Cos(a)
        h = MatMul(x, w) y = Mul(h, c) }"""
    result = convert(model_of(graph, w=(0.5, 4, 4)), "--fp16", "--no-validate")
    assert {"angle", "cos"} <= set(result.kept["angle"])
    assert result.error(x=noise(1, 50, 4), at=np.arange(30000, 30050)[None]) < 0.002


SLOPED = {
    "counted": "n = Shape<start = 1, end = 2>(k) count = Squeeze(n) place = Range(zero, count, one)"
    " far = Cast<to = 1>(place) bias = Mul(far, slope)",
    "table": "n = Shape<start = 1, end = 2>(k) bias = Slice(table, first, n)",
    "window": "n = Shape<start = 1, end = 2>(k) bias = Slice(shifted, first, n)",
    "mask": "n = Shape<start = 1, end = 2>(k) count = Squeeze(n) place = Range(zero, count, one)"
    " odd = Less(place, one) hidden = Cast<to = 1>(odd) bias = Mul(hidden, slope)",
}


@pytest.mark.parametrize("kind", SLOPED)
def test_a_bias_that_grows_with_the_position_holds_at_lengths_that_were_not_tried(convert, kind):
    graph = f"""(float[1,2,16] q, float[1,s,16] k) => (float[1,2,16] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] first = {{0}}, float slope = {{0.7}}> {{
        {SLOPED[kind]} kt = Transpose<perm = [0,2,1]>(k) p = MatMul(q, kt) b = Add(p, bias)
        [weigh] w = Softmax<axis = -1>(b) y = MatMul(w, k) }}"""
    model = model_of(graph)
    model.graph.initializer.append(numpy_helper.from_array(0.7 * np.arange(4096, dtype="f"), "table"))
    model.graph.initializer.append(
        numpy_helper.from_array(noise(4096) - 100 * (np.arange(4096, dtype="f") % 2), "shifted")
    )
    result = convert(model, "--fp16")
    assert ("weigh" in result.kept.get("position-bias", [])) == (kind in ("counted", "table"))
    assert result.error(q=noise(1, 2, 16), k=noise(1, 4000, 16)) < 0.01


def test_a_sum_holds_at_sizes_that_were_not_tried(convert):
    graph = """(float[n,4] x) => (float[1,4] y) <int64[1] rows = {0}> {
        e = Exp(x) [sum] s = ReduceSum(e, rows) f = Sigmoid(x) t = ReduceSum(f, rows) y = Div(s, t) }"""
    result = convert(model_of(graph), "--fp16")
    assert "sum" in result.kept["long-sum"]
    assert result.error(x=noise(200000, 4)) < 0.002


@pytest.mark.parametrize("flags", [["--fp16"], ["--bf16", "--error-budget", 0.05]])
def test_masked_scores_stay_half_even_where_a_row_is_all_padding(convert, flags):
    graph = """(float[2,6,8] x, int64[2,1,6] mask) => (float[2,6,8] y)
        <float one = {1}, float lowest = {-3.4028234e38}> {
        kept = Cast<to = 1>(mask) hidden = Sub(one, kept) [bias] b = Mul(hidden, lowest)
        k = Transpose<perm = [0,2,1]>(x) s = MatMul(x, k) masked = Add(s, b) p = Softmax(masked) y = MatMul(p, x) }"""
    result = convert(model_of(graph), *flags)
    assert result.kept["mask"] == ["bias"]
    assert result.error(x=noise(2, 6, 8), mask=np.array([[[1, 1, 1, 0, 0, 0]], [[0] * 6]])) < result.precision["budget"]


def test_half_io(convert):
    result = convert(CALM, "--fp16", "--half-io")
    ports = [*result.model.graph.input, *result.model.graph.output]
    assert [(port.name, type_of(port)) for port in ports] == [("x", TensorProto.FLOAT16), ("y", TensorProto.FLOAT16)]
    assert result.casts == 0
    assert result.error(x=noise(5, 16)) < 0.01


def test_half_io_can_be_timed_and_compared_beside_its_original(onnxvet, convert, save_model):
    convert(CALM, "--fp16", "--half-io")
    for pair in ("model.onnx", "out.onnx"), ("out.onnx", "model.onnx"):
        assert all(model["median_ms"] > 0 for model in onnxvet.json("bench", *pair, env=NO_GPU)["models"])
        report = onnxvet.json("compare", *pair, status=1, env=NO_GPU)
        assert [finding["id"] for finding in report["findings"]] == ["types-differ"]
        assert "the values agree" in report["verdict"]["reason"]
    other = save_model(model_of(f"(float[n,16] x) => (float[n,16] y) {{ {layers('x', 'y', 2)} }}", w=(0.25, 16, 16)))
    report = onnxvet.json("compare", other, "out.onnx", status=1, env=NO_GPU)
    assert [finding["id"] for finding in report["findings"]] == ["values-differ", "types-differ"]


def test_half_io_keeps_a_time_step_and_what_the_user_names(convert):
    graph = """(float[n,16] x, float[n,1] t) => (float[n,16] y, float[n,16] z) {
        a = Mul(t, rates) s = Sin(a) h = MatMul(x, w) y = Add(h, s) z = Tanh(y) }"""
    result = convert(model_of(graph, w=(0.25, 16, 16), rates=(1, 16)), "--fp16", "--half-io", "--keep-io-type", "z")
    assert result.precision["float32_ports"] == ["t", "z"]
    assert result.error(x=noise(3, 16), t=np.array([[999.3], [500.1], [0.5]], "f")) < 0.01


def test_a_cache_keeps_its_type_around_a_node_in_float32(convert):
    graph = """(float[p,16] past, float[1,16] x) => (float[q,16] present) {
        k = MatMul(x, w) present = Concat<axis = 0>(past, k) }"""
    result = convert(model_of(graph, w=(0.25, 16, 16)), "--fp16", "--half-io", "--keep-float32", "k")
    assert {type_of(port) for port in [*result.model.graph.input, *result.model.graph.output]} == {TensorProto.FLOAT16}
    assert list(result.kept) == ["user"]


def test_branches_take_no_casts(convert):
    graph = """(float[n,16] x, bool first) => (float[n,16] y) { h = Tanh(x)
        r = If(first) <then_branch = a () => (float[n,16] one) { one = MatMul(h, w) },
                       else_branch = b () => (float[n,16] two) { two = Sigmoid(h) }>
        y = MatMul(r, w) }"""
    result = convert(model_of(graph, w=(0.25, 16, 16)), "--fp16", "--half-io")
    assert result.casts == 0
    assert max(result.error(x=noise(3, 16), first=np.array(first)) for first in (True, False)) < 0.01


@pytest.mark.parametrize("target", ["onnx", "ort-cpu", "ort-cuda"])
def test_packed_weights_take_no_casts(convert, target):
    product = "com.microsoft.MatMulNBits<K = 32, N = 32, bits = 4, block_size = 32>"
    graph = f"(float[n,32] x) => (float[n,32] y) {{ a = {product}(x, w, s) t = Tanh(a) y = {product}(t, w, s) }}"
    model = model_of(graph, s=(0.03, 32))
    model.graph.initializer.append(numpy_helper.from_array(RANDOM.integers(0, 256, (32, 1, 16), np.uint8), "w"))
    assert convert(model, "--fp16", "--half-io", "--target", target).casts == 0


def test_bf16_is_really_rounded_on_the_cpu(convert):
    result = convert(CALM, "--bf16", "--error-budget", 0.05, "--target", "ort-cuda")
    assert {weight.data_type for weight in result.model.graph.initializer} == {TensorProto.BFLOAT16}
    assert "ran in float32" in result.report["verdict"]["reason"]
    assert "needs the CUDA provider" in result.report["notes"][-1]
    assert result.precision["error"] == pytest.approx(result.error(x=noise(50, 16)), rel=0.5)
    assert "shift" in convert(CANCELS, "--bf16", "--error-budget", 0.05).kept["budget"]


def test_no_cast_from_bf16_leads_into_a_spelled_out_normalization(convert):
    graph = """(float[n,16] x) => (float[n,16] y) <float two = {2}, float tiny = {1e-6}> {
        a = MatMul(x, w) h = Relu(a) s = Pow(h, two) m = ReduceMean<axes = [-1]>(s) e = Add(m, tiny) r = Sqrt(e)
        d = Div(h, r) g = Mul(gain, d) t = Tanh(g) y = MatMul(t, w) }"""
    result = convert(model_of(graph, w=(0.25, 16, 16), gain=(1, 16)), "--bf16", "--error-budget", "0.05")
    makers = {output: node.op_type for node in result.model.graph.node for output in node.output}
    assert [makers[node.input[0]] for node in result.model.graph.node if node.op_type == "Pow"] == ["Relu"]
    assert result.precision["half_nodes"] > 0


def test_bf16_asks_the_opset_and_the_target(convert):
    graph = "(float[1,2,8,8] x) => (float[1,2,6,6] y) { [conv] c = Conv(x, w) t = Tanh(c) [elu] y = Elu(t) }"
    model = model_of(graph, w=(0.3, 2, 2, 3, 3))
    assert convert(model, "--bf16", "--error-budget", 0.05).kept == {"newer-opset": ["conv", "elu"]}
    assert convert(model, "--bf16", "--error-budget", 0.05, "--opset", 22).kept == {"no-kernel": ["elu"]}


@pytest.mark.parametrize("validate", ["--validate", "--no-validate"])
def test_a_config_repeats_the_choice(convert, validate):
    written = convert(CHAOTIC, "--fp16", "--half-io", "--write-config", "repeat.toml")
    assert written.kept["budget"]
    again = convert(CHAOTIC, "--config", "repeat.toml", validate)
    assert again.model == written.model
    assert again.precision["trials"] == 0


def test_the_terminal_says_what_stayed_and_why(onnxvet, save_model):
    said = " ".join(onnxvet(save_model(CANCELS), "out.onnx", "--fp16", env=NO_GPU).stdout.split())
    assert "Precision: 24 of 27 float nodes in float16" in said
    assert "2 in float32, budget: its rounding" in said
    assert "(budget 0.01)" in said


def test_real_inputs_are_asked_for_where_noise_is_no_guide(convert, tmp_path):
    def asks(result):
        return any("--test-data" in note for note in result.report["notes"])

    assert not asks(convert(CALM, "--fp16"))
    assert asks(convert(CHAOTIC, "--fp16"))
    np.save(tmp_path / "x.npy", noise(64, 16))
    assert not asks(convert(CHAOTIC, "--fp16", "--test-data", "x.npy"))


def test_a_name_that_keeps_nothing_is_noted(convert):
    (note,) = convert(CALM, "--fp16", "--keep-float32", "y1_n").report["notes"]
    assert "did you mean 'y1_m'" in note


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--fp16 --bf16", "give one of them"),
        ("--half-io", "needs --fp16 or --bf16"),
        ("--bf16 --target ort-cpu", "no bfloat16 arithmetic"),
        ("--bf16 --opset 12", "opset 12 has no bfloat16"),
        ("--fp16 --error-budget 0", "between 0 and 1"),
        ("--fp16 --error-budget 1%", "write 0.01"),
    ],
)
def test_bad_options(onnxvet, save_model, flags, cause):
    assert cause in onnxvet.error(save_model(CALM), "out.onnx", *flags.split())


def decoder(logits):
    """Its cache holds its own embeddings, and `logits` is a formula in `x`, the cache's `mean` and the mask `seen`."""
    return model_of(
        f"""(int64[batch,seq] input_ids, int64[batch,total] attention_mask, float[batch,2,past,8] past_key)
            => (float[batch,T,8] logits, float[batch,2,total,8] present_key)
            <int64[1] head = {{1}}, int64[1] last = {{2}}, int64[4] twice = {{1,2,1,1}}, float one = {{1}},
             float far = {{4096}}, float steep = {{30}}> {{
            e = Gather(table, input_ids) key = Sigmoid(e) heads = Unsqueeze(key, head) fresh = Tile(heads, twice)
            present_key = Concat<axis = 2>(past_key, fresh) x = ReduceMax<axes = [1], keepdims = 0>(present_key)
            m = Cast<to = 1>(attention_mask) seen = Unsqueeze(m, last) {logits} }}""",
        table=(1, 50, 8),
    )


def test_a_decoder_is_measured_on_a_cache_of_its_own(convert):
    # Only a cache of noise has negative keys, at which an offset swallows the digits.
    model = decoder("""minus = Neg(x) r = Relu(minus) offset = Mul(r, far) up = Add(x, offset)
                       t = Sub(up, offset) logits = Tanh(t)""")
    assert convert(model, "--fp16", "--only", "half/*").precision["trials"] == 0
    assert convert(model, "--fp16", "--only", "half/*", "--test-range", "past_key:-1,1").precision["trials"] > 0


def test_a_decoders_left_padding_need_only_be_finite(convert, tmp_path):
    def trials(logits, mask):
        np.savez(tmp_path / "in.npz", input_ids=[[1, 2, 3, 4]], attention_mask=[mask], past_key=noise(1, 2, 0, 8))
        return convert(decoder(logits), "--fp16", "--only", "half/*", "--test-data", "in.npz").precision["trials"]

    inexact = "pad = Sub(one, seen) offset = Mul(pad, far) up = Add(x, offset) logits = Sub(up, offset)"
    assert trials(inexact, [0, 0, 1, 1]) == 0
    assert trials(inexact, [1, 0, 0, 1]) > 0
    # In a branch, where the run for the ranges does not look.
    overflows = """yes = Constant<value = bool {1}>() logits = If(yes) <else_branch = a () => (float[b,T,8] same) {
        same = Neg(x) }, then_branch = b () => (float[b,T,8] o) {
        pad = Sub(one, seen) power = Mul(pad, steep) huge = Exp(power) up = Mul(x, huge) o = Div(up, huge) }>"""
    assert trials(overflows, [0, 0, 1, 1]) > 0


def test_fused_layers_take_no_casts(convert):
    def layer(x, y):
        heads = " ".join(
            f"{y}{part} = MatMul({x}, w{part}) {y}{part}s = Reshape({y}{part}, split)"
            f" {y}{part}t = Transpose<perm = [0,2,{order}]>({y}{part}s)"
            for part, order in [("q", "1,3"), ("k", "3,1"), ("v", "1,3")]
        )
        return f"""{heads} {y}s = MatMul({y}qt, {y}kt) {y}p = Softmax({y}s) {y}a = MatMul({y}p, {y}vt)
            {y}b = Transpose<perm = [0,2,1,3]>({y}a) {y}j = Reshape({y}b, join) {y}o = MatMul({y}j, wq)
            {y}r = Add({x}, {y}o) {y} = LayerNormalization({y}r, gain, bias)"""

    graph = f"""(float[2,T,32] x) => (float[2,T,32] y) <int64[4] split = {{0,0,2,16}}, int64[3] join = {{0,0,32}}> {{
        {layer("x", "h")} {layer("h", "y")} }}"""
    weights = dict.fromkeys(("wq", "wk", "wv"), (0.1, 32, 32))
    result = convert(
        model_of(graph, **weights, gain=(1, 32), bias=(1, 32)), "--fp16", "--half-io", "--target", "ort-cuda"
    )
    assert sum(op.endswith("Attention") for op in operators(result.model)) == 2
    assert (result.casts, result.kept) == (0, {})


@pytest.mark.parametrize("validate", ["--validate", "--no-validate"])
def test_a_note_says_when_no_run_checked_the_budget(onnxvet, save_model, validate):
    model = model_of("(float[2,4] x) => (float[2,4] y) { h = MatMul(x, w) y = Relu(h) }", w=(0.5, 4, 4))
    report = onnxvet.json(save_model(model), "out.onnx", "--fp16", validate, env=NO_GPU)
    assert report["precision"]["half_nodes"] > 0
    assert any(note.startswith("with no run") for note in report["notes"]) == (validate == "--no-validate")
