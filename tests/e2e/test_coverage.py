"""Generated inputs reach every part of a model, and the verdict names what they did not."""

import itertools
import re

import pytest
from conftest import HEADER, NO_GPU


def branching(inputs, constants, condition, taken="Relu", other="Tanh"):
    return f"""(float[N,T] x{inputs}) => (float[N,T] y) <{constants}> {{ {condition}
        y = If(c) <then_branch = t () => (float[N,T] a) {{ a = {taken}(x) }},
                   else_branch = e () => (float[N,T] b) {{ b = {other}(x) }}> }}"""


CONDITIONS = {
    "a value": (", int64 rate", "int64 k = {16000}", "c = Equal(rate, k)"),
    "a computed value": (", int64 rate", "int64 k = {8000}, int64 two = {2}", "h = Div(rate, two) c = Equal(h, k)"),
    "a flag": (", bool[1] flag", "", "c = Identity(flag)"),
    "a float": (", float level", "float k = {300}", "c = Greater(level, k)"),
    "a length": ("", "int64[1] k = {512}", "s = Shape<start=1>(x) c = Greater(s, k)"),
    "a single element": ("", "int64 k = {1}", "s = Size(x) c = Equal(s, k)"),
    "a batch": ("", "int64[1] k = {5}", "s = Shape<end=1>(x) c = Equal(s, k)"),
    "the data": ("", "float k = {40}", "m = ReduceMax<keepdims=0>(x) c = Greater(m, k)"),
    "two at once": (
        ", int64 rate, bool flag",
        "int64 k = {8000}",
        "e = Equal(rate, k) n = Not(e) c = And(n, flag)",
    ),
}


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("name", CONDITIONS)
def test_both_branches_run(compare, name, seed):
    right, flags = branching(*CONDITIONS[name]), ("--seed", seed)
    assert compare(right, right, *flags)["verdict"]["not_covered"] == []
    compare(right, branching(*CONDITIONS[name], taken="Neg"), *flags, status=1)
    compare(right, branching(*CONDITIONS[name], other="Neg"), *flags, status=1)


def merged_decoder(later="p = Identity(x)", first="p = Identity(x)"):
    return f"""(float[batch,sequence,4] x, float[batch,past_length,4] past, bool[1] use_cache_branch)
        => (float[batch,?,4] y) {{ y = If(use_cache_branch) <
        then_branch = t () => (float[batch,?,4] a) {{ {later} a = Concat<axis=1>(past, p) }},
        else_branch = e () => (float[batch,?,4] p) {{ {first} }}> }}"""


WRONG_ONLY_WITH = {
    "a batch": "m = ReduceMax<axes=[0]>(x) p = Max(x, m)",
    "several tokens": "m = ReduceMax<axes=[1]>(x) p = Max(x, m)",
    "a single token": "s = Shape<start=1, end=2>(x) n = Cast<to=1>(s) r = Reciprocal(n) one = Floor(r) p = Add(x, one)",
    "large values": "most = Constant<value_float=6.0>() p = Min(x, most)",
    "a long text": "s = Shape<start=1, end=2>(x) k = Constant<value_int=64>() d = Div(s, k) f = Cast<to=1>(d)"
    " p = Add(x, f)",
}


@pytest.mark.parametrize("branch", ["later", "first"])
@pytest.mark.parametrize("sizes", WRONG_ONLY_WITH)
def test_each_branch_of_a_merged_decoder_runs_at_several_sizes(compare, branch, sizes):
    compare(merged_decoder(), merged_decoder(**{branch: WRONG_ONLY_WITH[sizes]}), status=1)


@pytest.mark.parametrize("branch", ["later", "first"])
def test_each_branch_of_a_merged_decoder_runs_at_each_of_the_users_sizes(compare, branch):
    wrong = merged_decoder(**{branch: WRONG_ONLY_WITH["a single token"]})
    compare(merged_decoder(), wrong, "--test-shape", "x:2,5,4", "--test-shape", "x:1,1,4", status=1)


def test_a_flag_that_means_the_opposite_still_meets_a_past(compare):
    resetting = merged_decoder().replace("then_branch", "other").replace("else_branch", "then_branch")
    resetting = resetting.replace("other", "else_branch").replace("use_cache_branch", "reset_cache")
    compare(resetting, resetting.replace("(past, p)", "(p, past)"), status=1)


@pytest.mark.parametrize("branch", ["taken", "other"])
def test_any_switch_gets_a_batch_on_both_sides(compare, branch):
    right = branching(*CONDITIONS["a value"], taken="Identity", other="Identity")
    wrong = branching(
        *CONDITIONS["a value"], **{"taken": "Identity", "other": "Identity", branch: "ReduceMax<axes=[0]>"}
    )
    compare(right, wrong.replace("float[N,T] a", "float[?,T] a").replace("float[N,T] b", "float[?,T] b"), status=1)


def test_a_merged_decoder_that_refuses_every_past_is_still_compared(compare):
    refusing = merged_decoder(later="p = Reshape(x, odd)").replace("{ y = If", "<int64[3] odd = {-1,1009,4}> { y = If")
    verdict = compare(refusing, refusing)["verdict"]
    assert verdict["status"] == "verified"
    assert any("then_branch" in gap["what"] for gap in verdict["not_covered"])


def test_a_branch_that_only_the_second_model_has_runs(compare):
    plain = "(float[N,T] x) => (float[N,T] y) { y = Tanh(x) }"
    compare(plain, branching(*CONDITIONS["a length"], taken="Tanh"))
    compare(plain, branching(*CONDITIONS["a length"]), status=1)


def test_a_branch_within_a_branch_runs(compare):
    graph = """(float[4] x, int64 rate, int64 mode) => (float[4] y) <int64 k = {{16000}}, int64 m = {{7}}> {{
        c = Equal(rate, k) y = If(c) <then_branch = t () => (float[4] a) {{ a = Relu(x) }},
        else_branch = e () => (float[4] b) {{ d = Equal(mode, m) b = If(d) <
            then_branch = t2 () => (float[4] p) {{ p = Sin(x) }},
            else_branch = e2 () => (float[4] q) {{ q = {}(x) }}> }}> }}"""
    assert compare(graph.format("Cos"), graph.format("Cos"))["verdict"]["not_covered"] == []
    compare(graph.format("Cos"), graph.format("Neg"), status=1)


LOOP = """(float[4] x, int64 n) => (float[4] y) <bool go = {{1}}> {{ y = Loop(n, go, x) <body =
    b (int64 i, bool c, float[4] v) => (bool again, float[4] w) {{ again = Identity(c) w = {}(v) }}> }}"""


def test_a_loop_body_runs(compare):
    compare(LOOP.format("Sin"), LOOP.format("Cos"), status=1)
    report = compare(LOOP.format("Sin"), LOOP.format("Cos"), "--test-range", "n:0,0", status=3)
    assert "the body of Loop 'Loop:y' never ran" in report["verdict"]["not_covered"][0]["what"]


# No hint leads there: a sine is never above 2.
NEVER = ("", "float k = {2}", "s = Sin(x) m = ReduceMax<keepdims=0>(s) c = Greater(m, k)")


def test_models_that_differ_only_where_nothing_ran_are_not_checked(compare):
    assert compare(branching(*NEVER), branching(*NEVER))["verdict"]["not_covered"][0]["node"] == "If:y"
    verdict = compare(branching(*NEVER), branching(*NEVER, taken="Neg"), status=3)["verdict"]
    assert (verdict["status"], "Relu 'Relu:a'" in verdict["reason"]) == ("not checked", True)


def test_other_names_are_no_difference_where_nothing_ran(compare):
    compare(branching(*NEVER), branching(*NEVER).replace(" a)", " z)").replace("{ a =", "{ z ="))


def test_what_never_ran_is_in_every_report(onnxvet, save_model, tmp_path):
    done = onnxvet(save_model(HEADER + branching(*NEVER)), "out.onnx", "--report", "r.html", env=NO_GPU)
    assert "not covered: the then_branch of If 'If:y' never ran" in done.stdout
    assert "never ran" in (tmp_path / "r.html").read_text()


def test_optimize_runs_rewrites_alone_where_nothing_ran_and_still_writes(optimize, tmp_path):
    graph = branching(*NEVER).replace("a = Relu(x)", "p = Transpose(x) q = Transpose(p) a = Relu(q)")
    report = optimize(graph)
    assert report["verdict"]["status"] == "verified"
    assert (tmp_path / "out.onnx").exists()
    assert report["rewrites"]
    assert all(rewrite["error"] == 0 for rewrite in report["rewrites"])


PADDED = """(float[N,4] x) => (float[N,4] y) <float t = {{{}}}, float z = {{0}}, float k = {{{}}}> {{
    s = {}(x) hit = Greater(s, t) box = Mul(x, k) y = Where(hit, box, z) }}"""


def test_an_output_that_is_constant_is_brought_to_life(compare):
    compare(PADDED.format(5, 2, "Identity"), PADDED.format(5, -7, "Identity"), status=1)


def test_an_output_that_stays_constant_proves_nothing(compare):
    report = compare(PADDED.format(5, 2, "Sin"), PADDED.format(5, -7, "Sin"), status=3)
    assert "it is constant" in report["verdict"]["reason"]


def test_an_output_that_is_meant_to_be_constant_is_compared(compare):
    graph = "(float[3] x) => (float[3] y) {{ s = Shape(x) y = ConstantOfShape<value = float[1] {{{}}}>(s) }}"
    compare(graph.format(1), graph.format(1))
    compare(graph.format(1), graph.format(2), status=1)


@pytest.mark.parametrize(
    "tail",
    [
        "w = Where(hit, box, z) y = Add(w, x)",
        "w = Compress<axis=0>(box, hit) y = Concat<axis=0>(w, x)",
    ],
    ids=["never chosen", "always empty"],
)
def test_a_value_that_cannot_reach_a_live_output_is_not_covered(compare, tail):
    graph = """(float[8] x) => (float[M] y) <float t = {{2}}, float z = {{0}}, float k = {{{}}}> {{
        s = Sin(x) hit = Greater(s, t) box = Mul(x, k) {} }}"""
    assert compare(graph.format(2, tail), graph.format(2, tail))["verdict"]["not_covered"]
    compare(graph.format(2, tail), graph.format(3, tail), status=3)


def test_integers_behind_a_where_are_reached(compare):
    graph = """(int64[8] x, int64 k) => (int64[8] y) <int64 c = {{77}}, int64 factor = {{{}}}> {{
        hit = Equal(k, c) product = Mul(x, factor) y = Where(hit, product, x) }}"""
    assert not compare(graph.format(2), graph.format(2))["verdict"]["not_covered"]
    compare(graph.format(2), graph.format(3), status=1)


@pytest.mark.parametrize("dtype", ["int64", "float"])
@pytest.mark.parametrize("sides", list(itertools.product([False, True], repeat=3)), ids=str)
def test_a_side_counts_only_if_the_wheres_behind_it_pass_it_on(compare, dtype, sides):
    steps = " ".join(
        f"hit{i} = Equal(k{i}, c{i}) v{i + 1} = Where(hit{i}, " + (f"v{i}, other)" if on_hit else f"other, v{i})")
        for i, on_hit in enumerate(sides)
    )
    graph = f"""({dtype}[8] x, int64 k0, int64 k1, int64 k2) => ({dtype}[8] v3)
        <int64 c0 = {{77}}, int64 c1 = {{91}}, int64 c2 = {{55}}, {dtype} factor = {{FACTOR}}> {{
        v0 = Mul(x, factor) other = Neg(x) {steps} }}"""
    assert not compare(graph.replace("FACTOR", "2"), graph.replace("FACTOR", "2"))["verdict"]["not_covered"]
    compare(graph.replace("FACTOR", "2"), graph.replace("FACTOR", "3"), status=1)


def test_a_side_that_is_always_dropped_is_not_covered(compare):
    graph = """(float[8] x, bool k) => (float[8] y) <float factor = {{{}}}> {{
        product = Mul(x, factor) other = Neg(x) inner = Where(k, product, other) y = Where(k, other, inner) }}"""
    (gap,) = compare(graph.format(2), graph.format(2))["verdict"]["not_covered"]
    assert "dropped its result" in gap["what"]


def test_a_constant_behind_a_switch_is_reached(compare):
    graph = """(float[8] x, int64 k) => (float[8] y) <int64 c = {{77}}, float fill = {{{}}}> {{
        hit = Equal(k, c) y = Where(hit, fill, x) }}"""
    compare(graph.format(2), graph.format(3), status=1)


def test_the_wrap_of_an_index_that_is_never_negative_is_no_gap(compare):
    graph = """(float[4,50] x) => (int64[4,1] y) <int64 zero = {0}, int64 size = {50}> {
        at = ArgMax<axis = 1>(x) is_negative = Less(at, zero) wrapped = Add(at, size)
        y = Where(is_negative, wrapped, at) }"""
    assert not compare(graph, graph)["verdict"]["not_covered"]


@pytest.mark.parametrize("name", ["position_ids", "numbers"])
def test_integers_go_into_the_thousands(compare, name):
    graph = "(int64[N,64] {0}) => (float[N,64] y) <int64 top = {{{1}}}> {{ m = Min({0}, top) y = Cast<to=1>(m) }}"
    compare(graph.format(name, 100000), graph.format(name, 1500), status=1)


def test_integers_that_the_model_refuses_give_way(compare):
    graph = "(float[T] x, int64[8] i) => (float[8] y) { y = Gather(x, i) }"
    assert compare(graph, graph)["notes"] == []


def test_masks_have_holes_and_padding_on_either_side(compare):
    graph = (
        "(float[N,T] x, int64[N,T] mask) => (float[N,T] y) <int64 one = {{1}}> {{ {} f = Cast<to=1>(m) y = Mul(x, f) }}"
    )
    exact = graph.format("m = Identity(mask)")
    for reverse in (0, 1):  # exact only for padding on one side
        compare(exact, graph.format(f"c = CumSum<reverse={reverse}>(mask, one) m = Min(c, one)"), status=1)
    # Wrong only where padding is at least 2 long and nothing follows it.
    tail = "c = CumSum<reverse=1>(mask, one) n = Sub(one, mask) z = Min(c, one) e = Sub(n, z) m = Max(mask, e)"
    compare(exact, graph.format(tail), status=1)


def test_a_decoder_gets_an_empty_past_and_a_single_token(optimize):
    graph = """(float[N,past_length,4] past_key, float[N,length,4] x) => (float[N,T,4] y) {
        y = Concat<axis=1>(past_key, x) }"""
    shapes = optimize(graph)["verdict"]["test_shapes"]
    assert any(line.startswith("past_key:[2,0,4]") for line in shapes)
    assert any(line.endswith("x:[3,1,4]") for line in shapes)


def test_sizes_are_chosen_by_their_cost(optimize):
    # Every pixel attends to every other: 45 by 52 of them would take 1.3 GB.
    graph = """(float[N,64,H,W] x) => (float[N,64,P,1] y) <int64[4] rows = {0, 64, -1, 1}> {
        q = Reshape(x, rows) k = Transpose<perm=[0,1,3,2]>(q) s = MatMul(q, k) p = Softmax(s) y = MatMul(p, q) }"""
    assert optimize(graph)["verdict"]["test_shapes"][0] == "x:[1,64,22,26]"


@pytest.mark.parametrize(
    "graph",
    [
        "(float[?,4] x, float[2,?,4] state) => (float[?,4] y) <int64 i = {0}> { h = Gather(state, i) y = Add(x, h) }",
        "(float[A,4] x, float[2,B,4] state) => (float[A,4] y) <int64 i = {0}> { h = Gather(state, i) y = Add(x, h) }",
    ],
    ids=["unnamed", "named apart"],
)
def test_axes_that_must_be_equal_are_tied(onnxvet, save_model, graph):
    report = onnxvet.json("check", save_model(HEADER + graph), env=NO_GPU)
    assert report["findings"] == []
    assert re.fullmatch(r"x:\[([2-9]),4\] state:\[2,\1,4\]", report["verdict"]["test_shapes"][1])


@pytest.mark.parametrize(
    "graph",
    [
        "(float[5,7] x, int64[1,2] d) => (float[7,5] y) <int64[1] two = {2}> { t = Reshape(d, two) y = Reshape(x, t) }",
        "(float[37,2] w, int64[1] n) => (float[2] y) { z = ConstantOfShape(n) y = MatMul(z, w) }",
        """(float[T] x) => (int64[A,997] y) <int64[2] rows = {-1, 997}> { n = NonZero(x) y = Reshape(n, rows) }""",
    ],
    ids=["a target shape", "a size further up", "a size"],
)
def test_a_failure_of_our_own_inputs_is_no_error(onnxvet, save_model, graph):
    report = onnxvet.json("check", save_model(HEADER + graph), env=NO_GPU)
    assert report["verdict"]["status"] == "not checked"
    assert [finding["severity"] for finding in report["findings"] if finding["id"] == "cpu-failure"] == ["note"]


def test_a_failure_that_no_input_could_avoid_is_an_error(onnxvet, save_model):
    graph = """(float[4] x) => (float[1] y) <float[1] far = {90}> {
        t = Sqrt(far) i = Cast<to=7>(t) y = Gather(x, i) }"""
    assert onnxvet.json("check", save_model(HEADER + graph), status=1, env=NO_GPU)["verdict"]["status"] == "failed"


STRIDED = "(float[1,1,h,w] x) => (float[1,1,?,?] y) {{ y = MaxPool<kernel_shape=[3,3], strides=[2,2], {}>(x) }}"
CLIPPED = "(float[64] x) => (float[64] y) <float low = {{0}}, float high = {{{}}}> {{ y = Clip(x, low, high) }}"
WITH_PADDING_ID = """(int64[b,s] ids) => (float[b,s] y) <int64 pad = {{{}}}> {{ e = Equal(ids, pad) k = Cast<to=1>(e)
    f = Cast<to=1>(ids) y = Add(f, k) }}"""
CUT = """(float[1,s] x) => (float[1,?] y) <int64[1] b = {{0}}, int64[1] e = {{{}}}, int64[1] a = {{1}}>
    {{ y = Slice(x, b, e, a) }}"""
NOISY = "(float[64] x) => (float[64] y) {{ a = RandomNormalLike(x) {} s = Add(x, a) y = Mul(s, b) }}"


@pytest.mark.parametrize(
    ("graph", "first", "second", "status"),
    [
        (STRIDED, 'auto_pad="SAME_UPPER"', "pads=[1,1,1,1]", 1),
        (CLIPPED, 6, 1e30, 1),
        (WITH_PADDING_ID, 1, 2, 1),
        (CUT, 512, 128, 1),
        (NOISY, "b = RandomNormalLike(x)", "b = Identity(a)", 3),
    ],
)
def test_what_differs_only_at_some_sizes_or_values_is_seen(compare, graph, first, second, status):
    compare(graph.format(first), graph.format(second), status=status)
    compare(graph.format(first), graph.format(first))


def test_outputs_of_one_name_are_compared_though_another_was_renamed(compare):
    first = "(float[8] x) => (float[8] p, float[8] q) { p = Relu(x) q = Neg(x) }"
    compare(first, "(float[8] x) => (float[8] q, float[8] r) { q = Relu(x) r = Neg(x) }", status=1)
    compare(first, "(float[8] x) => (float[8] q, float[8] r) { r = Relu(x) q = Neg(x) }")


def test_a_difference_that_a_selection_drops_is_not_verified(compare):
    graph = """(float[8] x) => (float[2] y) <float far = {{{}}}, int64[1] k = {{2}}>
        {{ s = Sin(x) low = Add(s, far) all = Concat<axis=0>(s, low) y, places = TopK(all, k) }}"""
    compare(graph.format(-5), graph.format(-5))
    assert "Add" in compare(graph.format(-5), graph.format(-4), status=3)["verdict"]["reason"]
    renamed = graph.replace("low", "under").replace("all", "joined")
    rounded = graph.replace("y, places", "top, places").replace(
        "k) }}", "k) h = Cast<to = 10>(top) y = Cast<to = 1>(h) }}"
    )
    for guise in renamed, rounded:
        compare(graph.format(-5), guise.format(-5))
        compare(graph.format(-5), guise.format(-4.99), status=3)
