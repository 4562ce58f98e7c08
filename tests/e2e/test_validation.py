"""Test inputs, verdicts, `compare` and `bench`, on the CPU."""

import numpy as np
import onnx
import pytest
from conftest import HEADER, NO_GPU

DOUBLE = "(float[N,4] x) => (float[N,4] y) { a = Identity(x) y = Add(a, a) }"


def verified_shapes(report):
    assert report["verdict"]["status"] == "verified", report["verdict"]["reason"]
    assert not [rejection for rejection in report["rejections"] if rejection["by"] == "execution"]
    return report["verdict"]["test_shapes"]


def test_without_a_gpu_the_verdict_says_so(onnxvet, save_model):
    assert "verified, CPU only" in onnxvet(save_model(HEADER + DOUBLE), "out.onnx", env=NO_GPU).stdout


@pytest.mark.parametrize("flags", [["--require", "gpu"], ["--device", "cuda"], ["--backend", "ort-cuda"]])
def test_a_missing_gpu_that_was_asked_for_writes_nothing(optimize, tmp_path, flags):
    assert optimize(DOUBLE, *flags, status=3)["verdict"]["status"] == "not checked"
    assert not (tmp_path / "out.onnx").exists()


def test_a_model_that_cannot_run_is_not_checked(optimize):
    custom = "(float[2] x) => (float[2] y) { y = custom.Thing(x) }"
    verdict = optimize(custom)["verdict"]
    assert verdict["status"] == "not checked"
    assert "Thing" in verdict["reason"]
    optimize(custom, "--require", "cpu", status=3)


def test_a_missing_worker_is_not_checked(onnxvet, save_model):
    report = onnxvet.json(save_model(HEADER + DOUBLE), "out.onnx", env={"ONNXVET_WORKER": "./gone", **NO_GPU})
    assert report["verdict"]["status"] == "not checked"
    assert "./gone" in report["verdict"]["reason"]


def test_nans_prove_nothing(optimize):
    verdict = optimize("(float[4] x) => (float[4] y) { a = Exp(x) b = Neg(a) y = Sqrt(b) }")["verdict"]
    assert verdict["status"] == "not checked"
    assert "proves nothing" in verdict["reason"]


def test_dynamic_axes_get_distinct_sizes(optimize):
    shapes = verified_shapes(optimize("(float[N,3,H,W] x) => (float[N,3,H,W] y) { y = Relu(x) }"))
    assert shapes == ["x:[1,3,45,52]", "x:[2,3,52,59]", "x:[3,3,59,66]"]


@pytest.mark.parametrize(
    ("past", "mask", "axes"),
    [("past_key", "attention_mask", ("past_length", "length", "total_length")), ("p", "m", ("a", "b", "c"))],
)
def test_a_mask_covers_past_and_new(optimize, past, mask, axes):
    graph = f"""(float[N,{axes[0]}] {past}, float[N,{axes[1]}] x, float[N,{axes[2]}] {mask}) => (float[N,T] y) {{
        all = Concat <axis = 1> ({past}, x) y = Add(all, {mask}) }}"""
    shapes = verified_shapes(optimize(graph))
    assert len(shapes) >= 2
    for line in shapes[:2]:
        past, new, total = (int(part.rstrip("]").rpartition(",")[2]) for part in line.split())
        assert total == past + new


def test_an_axis_that_is_dynamic_in_name_only(optimize):
    graph = "(float[N,C] x, float[19,2] w) => (float[N,2] y) { y = MatMul(x, w) }"
    assert verified_shapes(optimize(graph))[0] == "x:[1,19] w:[19,2]"


def test_a_batch_that_the_original_refuses_is_a_note(optimize):
    report = optimize("(float[N,4] x) => (float[4] y) <int64[1] s = {4}> { y = Reshape(x, s) }")
    assert set(verified_shapes(report)) == {"x:[1,4]"}
    assert "does not run with x:[2,4]" in report["notes"][0]


def test_indices_reach_every_row_of_their_table(compare):
    graph = "(int64[200] i) => (float[200] y) <float[5] table = {{1, 2, 3, 4, {}}}> {{ y = Gather(table, i) }}"
    compare(graph.format(5), graph.format(6), status=1)


def test_random_operators_are_no_alarm(optimize):
    graph = """(float[N,64] x) => (float[N,64] y) {
        a = Identity(x) r = RandomNormalLike(a) u = RandomUniform <shape = [64]> () s = Add(r, u) y = Add(s, x) }"""
    assert verified_shapes(optimize(graph))


def test_overridable_initializers_are_noted(optimize):
    graph = "(float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add(x, w) }"
    assert "--freeze-initializers" in optimize(graph)["notes"][0]
    assert optimize(graph, "--freeze-initializers")["notes"] == []


def test_the_users_shapes_decide_the_tied_axes(optimize):
    graph = "(float[N,T] a, float[N,T] b) => (float[N,T] y) { y = Add(a, b) }"
    assert verified_shapes(optimize(graph, "--test-shape", "a:4,5")) == ["a:[4,5] b:[4,5]"]


CLIPPED = "(float[N,4] x) => (float[N,4] y) <float top = {5}> { a = Min(x, top) y = Add(a, a) }"


def test_the_users_range_is_used(compare):
    compare(DOUBLE, CLIPPED)
    compare(DOUBLE, CLIPPED, "--test-range", "x:0,255", status=1)


@pytest.mark.parametrize("path", ["data.npz", "packed.npz", "x.npy", "x=x.npy", "test_data_set_0"])
def test_the_users_data_is_used(compare, tmp_path, path):
    x = np.arange(24.0).reshape(6, 4)
    np.savez(tmp_path / "data.npz", x=x)
    np.savez_compressed(tmp_path / "packed.npz", x=x)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "test_data_set_0").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(x.astype(np.float32)), tmp_path / "test_data_set_0/input_0.pb")
    verdict = compare(DOUBLE, CLIPPED, "--test-data", path, status=1)["verdict"]
    assert verdict["test_shapes"] == ["x:[6,4]"]
    assert "10 instead of 46" in verdict["reason"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--test-shape", "x:2,5"], "axis 1 is 4"),
        (["--test-shape", "z:2,4"], "'z'"),
        (["--test-data", "cut.npy"], "cut.npy"),
        (["--test-data", "cut.npz"], "not a zip archive"),
        (["--test-data", "ints.npy"], "is int64, but the input is float"),
        (["--output-tolerance", "z:0.1"], "no output"),
        (["--device", "cpu", "--require", "gpu"], "both"),
        (["--ort-library", "./gone.so"], "does not exist"),
    ],
)
def test_options_that_do_not_fit_are_refused(onnxvet, save_model, tmp_path, flags, cause):
    np.save(tmp_path / "ints.npy", np.zeros((2, 4), np.int64))
    for name in ("cut.npy", "cut.npz"):
        (tmp_path / name).write_bytes((tmp_path / "ints.npy").read_bytes()[:-9])
    assert cause in onnxvet.error(save_model(HEADER + DOUBLE), "out.onnx", *flags)


def test_compare_names_the_first_value_that_differs(compare):
    graph = "(float[8] x) => (float[8] y) {{ a = Exp(x) [second] b = {}(a) c = Neg(b) y = Sin(c) }}"
    (finding,) = compare(graph.format("Tanh"), graph.format("Sigmoid"), status=1)["findings"]
    assert (finding["id"], finding["node"], finding["op"]) == ("values-differ", "second", "Sigmoid")
    assert "'b'" in finding["cause"]


def test_compare_holds_to_the_users_tolerance(compare):
    graph = "(float[8] x) => (float[8] y) <float k = {{{}}}> {{ y = Mul(x, k) }}"
    compare(graph.format(1), graph.format(1.01), status=1)
    compare(graph.format(1), graph.format(1.01), "--tolerance", "0.02")
    compare(graph.format(1), graph.format(1.01), "--output-tolerance", "y:0.02")


def test_a_tie_that_rounding_flips_is_no_alarm(compare):
    graph = """(float[256,1] x, float[256,1] z) => (int64[256] y) <float k = {{3}}> {{
        {} both = Concat <axis = 1> (x, same, z) y = ArgMax <axis = 1, keepdims = 0> (both) }}"""
    exact, rounded = graph.format("same = Identity(x)"), graph.format("up = Add(x, k) same = Sub(up, k)")
    assert "no more than rounding" in compare(exact, rounded)["verdict"]["reason"]
    compare(exact, rounded.replace("Sub(up, k)", "Identity(up)"), status=1)
    compare(exact, exact.replace("axis = 1, keepdims = 0", "axis = 1, keepdims = 0, select_last_index = 1"), status=1)


def test_compare_refuses_models_with_other_inputs(onnxvet, save_model):
    other = save_model(HEADER + DOUBLE.replace("x", "z"), "other.onnx")
    assert "different inputs" in onnxvet.error("compare", save_model(HEADER + DOUBLE), other)


def test_fp16_keeps_a_node_whose_values_leave_its_range(optimize):
    graph = """(float[N,8] x) => (float[N,8] y) <float k = {20}> {
        a = Mul(x, k) big = Exp(a) b = Log(big) y = Sigmoid(b) }"""
    assert verified_shapes(optimize(graph, "--fp16"))


def test_a_tie_that_half_precision_makes_is_no_alarm(compare):
    graph = """(float[64,300] x) => (float[64,300] v, int64[64,300] i) <int64[1] k = {{300}}> {{
        {} v, i = TopK <largest = {}> (scores, k) }}"""
    exact = graph.format("scores = Identity(x)", 1)
    rounding = "h = Cast <to = 10> (x) bits = Reshape(h, s) back = Cast <to = 1> (bits) scores = Identity(back)"
    assert "no more than rounding" in compare(exact, graph.format("s = Shape(x) " + rounding, 1))["verdict"]["reason"]
    compare(exact, graph.format("s = Shape(x) " + rounding, 0), status=1)


def test_measured_fusion_without_the_runtime_falls_back(optimize):
    assert "could not be timed" in optimize(DOUBLE, "--target", "ort-cuda", "--fuse", "measured")["notes"][0]


def test_a_fusion_that_cannot_be_timed_is_named(optimize):
    # Only the branch that is not taken has the value, and it is too large to invent.
    graph = """(float[1,1,2,2] x) => (float[1,1,H,W] y)
        <float[1,1,1,1] w = {2}, int64[4] wide = {1, 1, 2100, 2100}, float zero = {9}> {
        top = ReduceMax <keepdims = 0> (x) never = Greater(top, zero)
        y = If (never) <
            then_branch = a () => (float[1,1,H,W] r) { big = Tile(x, wide) [conv] c = Conv(big, w) r = Relu(c) },
            else_branch = b () => (float[1,1,H,W] n) { n = Neg(x) }> }"""
    (note,) = optimize(graph, "--target", "ort-cpu", "--fuse", "measured", "--no-validate")["notes"]
    assert "could not be timed" in note
    assert "fuse-conv/" in note


def test_bench_times_both_models_and_their_nodes(onnxvet, save_model):
    model = save_model(HEADER + "(float[N,64] x) => (float[N,64] y) { [only] y = Exp(x) }")
    report = onnxvet.json("bench", model, model, "--device", "cpu")
    assert [entry["median_ms"] > 0 for entry in report["models"]] == [True, True]
    assert [(node["node"], node["op"]) for node in report["models"][0]["slowest"]] == [("only", "Exp")]
