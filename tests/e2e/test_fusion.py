"""What reports and files say of the fusions for ONNX Runtime. tests/passes/cases/ has the rules' own cases."""

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import rules

MASKED = """(float[b,2,s,8] q, int64[b,s] attention_mask) => (float[b,2,s,8] y)
  <int64[2] axes = {1,2}, float zero = {0}, float lowest = {-3.4028235e38}> {
  lifted = Unsqueeze(attention_mask, axes) seen = Cast<to = 9>(lifted) bias = Where(seen, zero, lowest)
  k = Tanh(q)
  kt = Transpose<perm = [0,1,3,2]>(k) p = MatMul(q, kt) m = Add(p, bias) w = Softmax(m) y = MatMul(w, k) }"""
GROUP_NORM = """(float[2,{0},4,4] x) => (float[2,{0},4,4] y)
  <int64[3] cut = {{0,2,-1}}, float[2] gain = {{1,2}}, float[2] bias = {{0,1}}> {{
  grouped = Reshape(x, cut) normed = InstanceNormalization(grouped, gain, bias) whole = Shape(x)
  y = Reshape(normed, whole) }}"""
SHARED_CACHE = """(float[1,4,2,16] q, float[1,2,2,16] k, float[1,2,3,16] past_key, float[1,2,3,16] past_value)
  => (float[1,4,2,16] y, float[1,2,5,16] keys, float[1,2,5,16] values)
  <int64[4] owners = {0,0,1,1}, float[2,5] causal = {0,0,0,0,-inf, 0,0,0,0,0}> {
  keys = Concat<axis = 2>(past_key, k) values = Concat<axis = 2>(past_value, k)
  k4 = Gather<axis = 1>(keys, owners) v4 = Gather<axis = 1>(values, owners) kt = Transpose<perm = [0,1,3,2]>(k4)
  p = MatMul(q, kt) m = Add(p, causal) w = Softmax(m) y = MatMul(w, v4) }"""
HALF_ON_CUDA = ["--target=ort-cuda", "--fp16"]


def metadata(path):
    return [(entry.key, entry.value) for entry in onnx.load(path).metadata_props]


@pytest.mark.parametrize("target", ["ort-cuda", "ort-cpu"])
def test_every_mask_gives_the_originals_result(optimize, tmp_path, target):
    assert "attention/multi-head" in rules(optimize(MASKED, "--target", target))
    masks = np.array([[bits >> key & 1 for key in range(4)] for bits in range(16)])
    q = np.random.default_rng(0).normal(size=(16, 2, 4, 8)).astype("f")
    expected, actual = (
        onnxruntime.InferenceSession(tmp_path / name).run(None, {"q": q, "attention_mask": masks})[0]
        for name in ("model.onnx", "out.onnx")
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_the_report_names_the_flag_that_would_allow_lengths(optimize, tmp_path):
    report = optimize(MASKED, *HALF_ON_CUDA)
    assert "attention/lengths" not in rules(report)
    assert any("--assume right-padded" in rejection["reason"] for rejection in report["rejections"])
    assert metadata(tmp_path / "out.onnx") == []


def test_the_promise_of_right_padding_is_recorded(optimize, tmp_path):
    report = optimize(MASKED, *HALF_ON_CUDA, "--assume=right-padded")
    assert report["verdict"]["status"] == "verified"
    assert "attention/lengths" in rules(report)
    assert any("--assume right-padded" in assumption["condition"] for assumption in report["assumptions"])
    assert metadata(tmp_path / "out.onnx") == [("onnxvet.assume", "right-padded")]


def test_lengths_are_wrong_without_the_promise(onnxvet, optimize):
    optimize(MASKED, *HALF_ON_CUDA, "--assume=right-padded")
    compare = ["compare", "model.onnx", "out.onnx", "--device=cpu"]
    onnxvet(*compare, "--assume=right-padded")
    onnxvet(*compare, status=1)


def test_a_promise_that_nothing_rests_on_is_not_recorded(optimize, tmp_path):
    optimize(GROUP_NORM.format(8), *HALF_ON_CUDA, "--assume=right-padded")
    assert metadata(tmp_path / "out.onnx") == []


@pytest.mark.parametrize(("budget", "is_kept"), [(0.01, True), (2e-6, False)])
def test_a_form_for_half_precision_is_kept_only_where_the_layer_ends_up_half(optimize, tmp_path, budget, is_kept):
    report = optimize(SHARED_CACHE, *HALF_ON_CUDA, "--error-budget", budget)
    assert report["verdict"]["status"] == "verified"
    assert any(node.op_type == "GroupQueryAttention" for node in onnx.load(tmp_path / "out.onnx").graph.node) == is_kept


def test_the_report_says_that_shared_heads_need_half_precision(optimize):
    report = optimize(SHARED_CACHE, "--target=ort-cuda")
    assert any("--fp16" in rejection["reason"] for rejection in report["rejections"])


def test_an_operator_without_a_cpu_kernel_is_verified_through_its_expansion(optimize):
    report = optimize(GROUP_NORM.format(8), "--target=ort-cuda")
    assert report["verdict"]["status"] == "verified"
    assert "no kernel for GroupNorm" in report["verdict"]["reason"]
    assert any("needs the CUDA provider" in note for note in report["notes"])


def test_the_expansion_shows_a_fault_in_such_an_operator(onnxvet, optimize, save_model, tmp_path):
    optimize(GROUP_NORM.format(8), "--target=ort-cuda")
    result = onnx.load(tmp_path / "out.onnx")
    (norm,) = (node for node in result.graph.node if node.op_type == "GroupNorm")
    next(attribute for attribute in norm.attribute if attribute.name == "groups").i = 4
    onnxvet("compare", "model.onnx", save_model(result, "wrong.onnx"), "--device=cpu", status=1)


def test_groups_that_the_kernel_refuses_stay_spelled_out(optimize):
    report = optimize(GROUP_NORM.format(6), "--target=ort-cuda")
    assert "channels-last/group-norm" not in rules(report)
    assert "groupnorm-group-size" in {rejection["constraint"] for rejection in report["rejections"]}


def test_explain_finds_a_block_by_its_softmax_and_gives_the_first_reason(optimize):
    guarded = MASKED.replace("w = Softmax(m)", "[weigh] u = Softmax(m) nan = IsNaN(u) w = Where(nan, zero, u)")
    report = optimize(guarded.replace("b,2,s,8", "b,h,s,8"), "--target", "ort-cuda", "--explain", "weigh")
    reasons = {entry["rule"]: entry["reason"] for entry in report["explanations"]}
    assert reasons["attention/multi-head"] == "the heads are not of fixed number and size"


def test_the_report_names_the_flag_that_would_fuse_two_weak_masks(optimize):
    graph = MASKED.replace("-3.4028235e38", "-10000").replace(",s", ",3").replace("m = Add(p, bias)", "%s")
    graph %= (
        "earlier = Constant<value = bool[3,3] {1,0,0, 1,1,0, 1,1,1}>() c = Where(earlier, p, lowest) m = Add(c, bias)"
    )
    report = optimize(graph, "--target", "ort-cuda")
    assert "Softmax" in report["after"]["operators"]
    assert any("--assume right-padded" in rejection["reason"] for rejection in report["rejections"])
    assert "Softmax" not in optimize(graph, "--target", "ort-cuda", "--assume", "right-padded")["after"]["operators"]


@pytest.mark.parametrize("flags", [["--target=ort-cpu"], HALF_ON_CUDA])
def test_shared_heads_take_no_empty_batch_and_the_report_says_so(optimize, flags):
    report = optimize(SHARED_CACHE.replace("float[1,", "float[n,"), *flags)
    assert "attention/grouped-query" in rules(report)
    assert any("not run when n = 0" in assumption["condition"] for assumption in report["assumptions"])
