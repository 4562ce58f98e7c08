"""The outputs decide. For each thing that passes as rounding, a real fault that looks like it fails."""

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import HEADER, NO_GPU


def only_output(report):
    (output,) = report["verdict"]["outputs"]
    return output


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "(float[N,4] x) => (float[N,4] output) { h = Tanh(x) output = Relu(h) }",
            "(float[N,4] x) => (float[N,4] output0) { h = Tanh(x) output0 = Neg(h) }",
        ),
        (
            "(float[N,4] x) => (float[N,4] logits) { logits = Tanh(x) }",
            "(float[N,4] x) => (float[N,4] probs) { logits = Tanh(x) probs = Softmax(logits) }",
        ),
        (
            "(float[N,10] x) => (int64[N,1] label) { h = Tanh(x) label = ArgMax<axis=1>(h) }",
            "(float[N,10] x) => (int64[N,1] label) { c = Cast<to=10>(x) h16 = Tanh(c) label = ArgMin<axis=1>(h16) }",
        ),
    ],
    ids=["renamed output", "appended softmax", "ArgMin for ArgMax"],
)
def test_other_names_and_types_excuse_nothing(compare, first, second):
    assert compare(first, second, status=1)["findings"][0]["id"] == "values-differ"


AMPLIFIER = "(float[1,4096] x) => (float[1,4096] y) <float k = {{{}}}, float three = {{3}}> {{ {} y = Sin(m) }}"
DIRECT = "m = Mul(x, k)"


def test_amplified_rounding_passes_with_both_numbers(compare):
    detour = "a = Mul(x, three) b = Mul(a, k) m = Div(b, three)"
    report = compare(AMPLIFIER.format(20000, DIRECT), AMPLIFIER.format(20000, detour))
    verdict, output = report["verdict"], only_output(report)
    assert verdict["tolerance"] < verdict["largest_error"] == output["largest_error"] < 2 * output["noise_floor"]
    assert verdict["noise_floor"] == output["noise_floor"]
    # A tolerance that the user sets is not widened.
    compare(AMPLIFIER.format(20000, DIRECT), AMPLIFIER.format(20000, detour), "--tolerance", "1e-4", status=1)


@pytest.mark.parametrize("factor", [1000.05, 1000.005])
def test_more_than_rounding_fails_though_each_step_is_within_the_tolerance(compare, factor):
    compare(AMPLIFIER.format(1000, DIRECT), AMPLIFIER.format(factor, DIRECT), status=1)


TIE = """(float[64,1] x, float[64,8] z) => (int64[128] top, float[64,8] y) <float k = {{3}}, float g = {{{gain}}}> {{
    {same} both = Concat<axis=1>(x, same) tied = ArgMax<axis=1, keepdims=0>(both)
    clear = {pick}<axis=1, keepdims=0>(z) top = Concat<axis=0>(tied, clear) y = Mul(z, g) }}"""


def test_a_tie_excuses_only_what_lies_behind_it(compare):
    exact = TIE.format(same="same = Identity(x)", pick="ArgMax", gain=2)
    # Other names, so that no step can be followed.
    rounded = TIE.replace("clear", "other").replace("y = Mul(z, g)", "w = Mul(z, g) y = Identity(w)")
    same = "up = Add(x, k) same = Sub(up, k)"
    top, y = compare(exact, rounded.format(same=same, pick="ArgMax", gain=2))["verdict"]["outputs"]
    assert top["noise_floor"] > 0
    assert y["noise_floor"] is None
    compare(exact, rounded.format(same=same, pick="ArgMin", gain=2), status=1)
    compare(exact, rounded.format(same=same, pick="ArgMax", gain=2.01), status=1)


def test_noise_does_not_hide_a_node_that_is_wrong_by_itself(compare):
    graph = """(float[4096] x) => (float[4096] y, float[4096] t) <float k = {{3e7}}> {{
        t = Tanh(x) a = {}(x) m = Mul(a, k) y = Sin(m) }}"""
    (finding,) = compare(graph.format("Exp"), graph.format("Cosh"), status=1)["findings"]
    assert finding["op"] == "Cosh"


def test_an_output_that_is_all_noise_proves_nothing(compare):
    graph = (
        "(float[4096] x) => (float[4096] y) <float k = {{3e8}}> {{ {0} = {1}(x) {0}{0} = Mul({0}, k) y = Sin({0}{0}) }}"
    )
    compare(graph.format("a", "Exp"), graph.format("b", "Cosh"), status=3)


@pytest.mark.skipif(not onnxruntime.__version__.startswith("1.26"), reason="only release 1.26 has this fault")
def test_a_wrong_fusion_at_load_is_no_rounding(onnxvet, save_model):
    graph = """(float[4,4] x, float[4,4] w, float[4] b) => (float[4,4] y) {
        t = Transpose<perm=[0,1]>(x) m = MatMul(t, w) y = Add(m, b) }"""
    report = onnxvet.json("check", save_model(HEADER + graph), "--target", "ort-cpu", status=1)
    assert report["findings"][0]["id"] == "cpu-differs"


DETECTOR = """(float[N,4,50] b, float[N,1,50] s) => (float[N,5,50] y) <float k = {{640}}, float z = {{{}}}> {{
    a = Sigmoid(b) p = Mul(a, k) {} y = Concat<axis=1>(p, q) }}"""


@pytest.mark.parametrize(
    ("constant", "scores", "status"),
    [
        (0, "t = Mul(s, z) h = Cast<to=10>(t) q = Cast<to=1>(h)", 1),
        (0.02, "t = Sigmoid(s) q = Add(t, z)", 1),
        (0, "t = Sigmoid(s) h = Cast<to=10>(t) q = Cast<to=1>(h)", 0),
    ],
    ids=["lost", "shifted", "rounded"],
)
def test_scores_beside_boxes_are_judged_at_their_own_size(compare, constant, scores, status):
    compare(DETECTOR.format(0, "q = Sigmoid(s)"), DETECTOR.format(constant, scores), status=status)


PROBABILITIES = """(float[1,4096] x) => (float[1,4096] y) <float k = {{{}}}, float b = {{{}}}> {{
    m = Mul(x, k) a = Add(m, b) y = Sigmoid(a) }}"""


def test_what_a_sigmoid_cannot_resolve_is_no_difference(compare):
    compare(PROBABILITIES.format(20, -18), PROBABILITIES.format(20, -18.002), "--tolerance", "0.02")
    compare(PROBABILITIES.format(20, -18), PROBABILITIES.format(20, -18.2), "--tolerance", "0.02", status=1)


def test_probabilities_that_are_all_unresolved_prove_nothing(compare):
    flags = "--tolerance", "0.02", "--test-range", "x:-1,1"
    report = compare(PROBABILITIES.format(3, -18), PROBABILITIES.format(3, -18.002), *flags, status=3)
    assert "too little to resolve" in report["verdict"]["reason"]


TINY = "(float[64] x) => (float[64] y) <float k = {{{}}}> {{ y = Mul(x, k) }}"


def test_small_values_of_other_kernels_get_no_absolute_tolerance(compare):
    compare(TINY.format(1e-9), TINY.format(1.01e-9), status=1)


@pytest.mark.parametrize("flag", ["--atol", "--check-atol"])
def test_the_users_absolute_tolerance(compare, flag):
    assert only_output(compare(TINY.format(1), TINY.format(1.001), flag, "0.002"))["absolute_tolerance"] == 0.002
    compare(TINY.format(1), TINY.format(1.01), flag, "0.002", status=1)


def test_each_output_gets_its_figures(onnxvet, save_model, tmp_path):
    graph = """(float[N,3] x, float t) => (float[N,3] logits) <float[3] d = {{0, 0, {}}}> {{
        s = Mul(x, t) logits = Add(s, d) }}"""
    paths = [save_model(HEADER + graph.format(shift), f"{shift}.onnx") for shift in (0, 0.5)]
    x = np.array([[3, 0, 1], [1, 2, 1.75]], np.float32)
    np.savez(tmp_path / "data.npz", x=x, t=np.float32(1))
    flags = "--test-data", "data.npz", "--tolerance", "0.5"
    verdict = onnxvet.json("compare", *paths, *flags, env=NO_GPU)["verdict"]
    (output,), other = verdict["outputs"], x + np.array([0, 0, 0.5])
    assert output["l2_error"] == pytest.approx(np.linalg.norm(other - x) / np.linalg.norm(x))
    assert output["cosine"] == pytest.approx(np.vdot(x, other) / np.linalg.norm(x) / np.linalg.norm(other))
    assert output["top_class_agreement"] == 0.5
    assert verdict["test_shapes"] == ["x:[2,3] t:[]=1"]
    assert "output logits: error 0.18, L2 0.17, cosine 0.9" in onnxvet("compare", *paths, *flags, env=NO_GPU).stdout


IN_HALF = "h = Cast<to=10>(x) k = Constant<value = float16 {26624}>() "  # 2048
CANCELS = "a = Add(h, k) b = Sub(a, k)"


@pytest.mark.parametrize(
    "body",
    [
        CANCELS,
        "t = Constant<value = bool {1}>() b = If(t) <then_branch = t () => (float16[64] b1) { a1 = Add(h, k) "
        "b1 = Sub(a1, k) }, else_branch = e () => (float16[64] b2) { b2 = Identity(h) }>",
        "a = Mul(k, k) c = Mul(a, h) b = Div(c, a)",
    ],
    ids=["cancellation", "in a subgraph", "overflow"],
)
def test_half_precision_is_really_rounded(compare, body):
    exact = "(float[64] x) => (float[64] y) { y = Identity(x) }"
    compare(exact, f"(float[64] x) => (float[64] y) {{ {IN_HALF} {body} y = Cast<to=1>(b) }}", status=1)
    compare(exact, f"(float[64] x) => (float[64] y) {{ {IN_HALF} a = Neg(h) b = Neg(a) y = Cast<to=1>(b) }}")


def test_half_precision_is_rounded_in_functions(onnxvet, save_model):
    exact = save_model(HEADER + "(float[64] x) => (float[64] y) { y = Identity(x) }", "exact.onnx")
    rounded = save_model(f"""{HEADER} (float[64] x) => (float[64] y) {{
        {IN_HALF} b = custom.F(h, k) y = Cast<to=1>(b) }}
        <domain: "custom", opset_import: ["" : 17]> F (h, k) => (b) {{ {CANCELS} }}""")
    assert "differs" in onnxvet.json("compare", exact, rounded, status=1, env=NO_GPU)["verdict"]["reason"]


def test_a_difference_is_located_in_a_long_model(onnxvet, save_model):
    def chain(wrong):
        nodes = [onnx.helper.make_node("Cos" if i == wrong else "Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(700)]
        model = onnx.parser.parse_model(HEADER + "(float[N,8] v0) => (float[N,8] v700) {}")
        model.graph.node.extend(nodes)
        return save_model(model, f"{wrong}.onnx")

    (finding,) = onnxvet.json("compare", chain(None), chain(650), status=1, env=NO_GPU)["findings"]
    assert finding["node"] == "Cos:v651"


@pytest.mark.parametrize("opset", [17, 23])
def test_noise_is_measured_in_every_opset(onnxvet, save_model, opset):
    graph = f"""<ir_version: 10, opset_import: ["" : {opset}]> g (float[4096] x) => (float[4096] y)
        <float k = {{{{3e3}}}}, float c = {{{{{{}}}}}}> {{{{ e = Exp(x) {{}} y = Sin(m) }}}}"""
    first = save_model(graph.format(0.7, "a = Mul(e, c) m = Mul(a, k)"), "a.onnx")
    for constant, status in [(0.7, 0), (0.701, 1)]:
        second = save_model(graph.format(constant, "b = Mul(e, k) m = Mul(b, c)"), "b.onnx")
        verdict = onnxvet.json("compare", first, second, "--test-range=x:-1,1", "--device=cpu", status=status)[
            "verdict"
        ]
        assert verdict["noise_floor"] > verdict["tolerance"]


def test_a_tolerance_of_zero_passes_no_error_however_small(compare):
    graph = "(double[8] x) => (double[9] y) <double[1] last = {{{}}}> {{ y = Concat <axis = 0> (x, last) }}"
    compare(graph.format(0), graph.format(1e-300), "--tolerance", "0", "--atol", "0", status=1)
