"""The forms that are off by default and that `tune` tries, where one rule's cases cannot show all."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import HEADER, NO_GPU, rules

DECODER = """(float[batch,4,sequence,16] q, float[batch,2,sequence,16] k, float[batch,2,past_length,16] past_key,
   float[batch,2,past_length,16] past_value, int64[batch,total_length] attention_mask)
  => (float[batch,4,sequence,16] y, float[batch,2,?,16] keys, float[batch,2,?,16] values)
  <int64[2] axes = {1,2}, int64[1] column = {1}, int64 start = {0}, int64 step = {1}, int64 length_axis = {2},
   float zero = {0}, float low = {-inf}, int64[4] owners = {0,0,1,1}> {
  keys = Concat<axis = 2>(past_key, k) values = Concat<axis = 2>(past_value, k)
  k4 = Gather<axis = 1>(keys, owners) v4 = Gather<axis = 1>(values, owners) kt = Transpose<perm = [0,1,3,2]>(k4)
  before = Shape(past_key) past = Gather(before, length_axis) fresh = Shape(k) count = Gather(fresh, length_axis)
  total = Add(past, count)
  own = Range(past, total, step) rows = Unsqueeze(own, column) all = Range(start, total, step)
  earlier = LessOrEqual(all, rows) lifted = Unsqueeze(attention_mask, axes) real = Cast<to = 9>(lifted)
  seen = And(real, earlier) bias = Where(seen, zero, low)
  p = MatMul(q, kt) m = Add(p, bias) u = Softmax(m) nan = IsNaN(u) w = Where(nan, zero, u) y = MatMul(w, v4) }"""
UNPADDED = ["--target=ort-cuda", "--fp16", "--enable=attention/unpadded"]
CENTERED = ["--target=ort-cuda", "--enable=fuse-ort/centered-stream"]


def run_both(folder, feeds):
    return (onnxruntime.InferenceSession(folder / name).run(None, feeds) for name in ("model.onnx", "out.onnx"))


OWN_HEADS = DECODER.replace("batch,2,", "batch,4,").replace("{0,0,1,1}", "{0,1,2,3}")
OWN_HEADS = OWN_HEADS.replace("k4 = Gather<axis = 1>(keys, owners) v4 = Gather<axis = 1>(values, owners)", "")
OWN_HEADS = OWN_HEADS.replace("(k4)", "(keys)").replace("v4)", "values)")


@pytest.mark.parametrize(
    ("graph", "heads"),
    [(DECODER, 2), (OWN_HEADS, 4), (OWN_HEADS.replace("-inf", "-3.4e38"), 4)],
    ids=["shared heads", "own heads", "lowest float"],
)
def test_a_decoder_that_skips_a_full_mask_is_right_for_every_mask(optimize, tmp_path, graph, heads):
    report = optimize(graph, *UNPADDED)
    assert "attention/unpadded" in rules(report)
    assert (report["verdict"]["status"], report["verdict"]["not_covered"]) == ("verified", [])
    random = np.random.default_rng(0)
    (choice,) = (node for node in onnx.load(tmp_path / "out.onnx").graph.node if node.op_type == "If")
    unpadded = onnx.helper.get_node_attr_value(choice, "else_branch").node
    assert not any(node.op_type == "Mul" or "attention_mask" in node.input for node in unpadded)
    past = (1, heads, 2, 16)
    shapes = {"q": (1, 4, 3, 16), "k": (1, heads, 3, 16), "past_key": past, "past_value": past}
    feeds = {name: random.uniform(-1, 1, shape).astype("f") for name, shape in shapes.items()}
    for bits in range(32):
        mask = np.array([[bits >> key & 1 for key in range(5)]])
        expected, actual = run_both(tmp_path, feeds | {"attention_mask": mask})
        np.testing.assert_allclose(actual[0], expected[0], atol=1e-2, err_msg=str(mask))


@pytest.mark.parametrize("branch", ["then_branch", "else_branch"])
def test_a_fault_in_either_of_its_branches_shows(onnxvet, optimize, save_model, tmp_path, branch):
    optimize(DECODER, *UNPADDED)
    onnxvet("compare", "model.onnx", "out.onnx", env=NO_GPU)
    result = onnx.load(tmp_path / "out.onnx")
    (choice,) = (node for node in result.graph.node if node.op_type == "If")
    (attention,) = (node for node in onnx.helper.get_node_attr_value(choice, branch).node if node.domain)
    next(attribute for attribute in attention.attribute if attribute.name == "scale").f = 0.5
    onnxvet("compare", "model.onnx", save_model(result, "wrong.onnx"), env=NO_GPU, status=1)


@pytest.mark.parametrize(
    "scores",
    ["slope = Cast<to = 1>(all) near = Add(bias, slope) m = Add(p, near)", "m = Add(p, extra)"],
    ids=["position bias", "the caller's bias"],
)
def test_a_bias_that_is_more_than_a_mask_is_never_skipped(optimize, scores):
    graph = OWN_HEADS.replace("m = Add(p, bias)", scores).replace("(float[", "(float[1,1,1,1] extra, float[", 1)
    assert "attention/unpadded" not in rules(optimize(graph, *UNPADDED))


def test_a_second_run_adds_no_further_branch(onnxvet, optimize):
    optimize(DECODER, *UNPADDED)
    assert "attention/unpadded" not in rules(onnxvet.json("optimize", "out.onnx", "again.onnx", *UNPADDED, env=NO_GPU))


FOLDED_IF = """result = MatMul(w, v4) always = Constant<value = bool {1}>()
  y = If(always) <then_branch = a () => (float[?,?,?,?] kept) { kept = Relu(result) },
                  else_branch = b () => (float[?,?,?,?] lost) { lost = Neg(result) }>"""


@pytest.mark.parametrize("graph", [DECODER, DECODER.replace("y = MatMul(w, v4)", FOLDED_IF)], ids=["alone", "folded"])
def test_a_new_branch_that_never_ran_is_named(optimize, graph):
    gaps = optimize(graph, *UNPADDED, "--test-range=attention_mask:1,1")["verdict"]["not_covered"]
    assert sum("then_branch of If" in gap["what"] for gap in gaps) == 1


def test_tune_times_a_decoder_without_padding_and_checks_it_with(onnxvet, save_model, tmp_path):
    shapes = ["q:2,4,3,16", "k:2,2,3,16", "past_key:2,2,5,16", "past_value:2,2,5,16", "attention_mask:2,8"]
    flags = [f"--test-shape={shape}" for shape in shapes]

    def count_checked(*more):
        report = onnxvet.json("tune", save_model(HEADER + DECODER), "out.onnx", "--target=ort-cpu", *flags, *more)
        assert len(report["tuning"]["workloads"]) == 2
        return len(report["verdict"]["test_shapes"])

    def full_masks():
        return json.loads((tmp_path / "out.session.json").read_text())["measured_on"]["full_masks"]

    with_padding = count_checked("--test-range=attention_mask:0,1")
    assert full_masks() == []
    assert count_checked() > with_padding
    assert full_masks() == ["attention_mask"]


def test_bench_times_the_masks_that_were_tuned_for(onnxvet, save_model, tmp_path):
    # It runs only with a mask of ones.
    model = save_model(
        HEADER
        + """(int64[1,9] mask) => (float[1,1] y) <float[1] table = {1}, int64 one = {1}, int64 far = {5}> {
        least = ReduceMin(mask) missing = Sub(one, least) row = Mul(missing, far) y = Gather(table, row) }"""
    )
    assert onnxvet("bench", model, "--backend=ort-cpu", status=None).returncode != 0
    settings = {"format_version": 1, "provider": "CPUExecutionProvider", "measured_on": {"full_masks": ["mask"]}}
    (tmp_path / "model.session.json").write_text(json.dumps(settings))
    onnxvet("bench", model, "--backend=ort-cpu")


def pre_norm_network(layers, extra_output=None, shares_weight=False):
    random, width = np.random.default_rng(1), 8
    weights, lines = {}, ["sum0 = Add(x, positions)"]
    weights["positions"] = random.uniform(0, 2, (3, width))
    for i in range(layers + 1):
        weights |= {f"{name}{i}": random.uniform(0.5, 1.5, width) for name in ("gain", "shift", "second")}
        lines.append(f"normed{i} = LayerNormalization(sum{i}, gain{i}, shift{i})")
        weights |= {f"up{i}": random.normal(0, 0.3, (width, 16)), f"down{i}": random.normal(0.1, 0.3, (16, width))}
        weights[f"first{i}"] = random.normal(size=16)
        lines.append(f"p{i} = MatMul(normed{i}, up{i}) b{i} = Add(p{i}, first{i}) h{i} = Tanh(b{i})")
        lines.append(f"q{i} = MatMul(h{i}, down{0 if shares_weight else i}) c{i} = Add(q{i}, second{i})")
        lines.append(f"sum{i + 1} = Add(sum{i}, c{i})")
    outputs = ", ".join(f"float[n,3,8] {name}" for name in (f"normed{layers}", extra_output) if name)
    model = onnx.parser.parse_model(f"{HEADER}(float[n,3,8] x) => ({outputs}) {{ {' '.join(lines)} }}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w.astype("f"), name) for name, w in weights.items())
    return model


@pytest.mark.parametrize(
    ("network", "rms_norms"),
    [
        (pre_norm_network(6), 5),
        (pre_norm_network(4), 0),  # too few to pay for the centering
        (pre_norm_network(7, extra_output="sum2"), 0),  # the stream is read, and too little of it is left
        (pre_norm_network(8, extra_output="sum1"), 5),
        (pre_norm_network(6, extra_output="q4"), 0),
        (pre_norm_network(6, extra_output="normed3"), 4),
        (pre_norm_network(6, shares_weight=True), 0),
    ],
)
def test_a_stream_is_centered_only_where_nothing_else_sees_it(onnxvet, save_model, tmp_path, network, rms_norms):
    report = onnxvet.json("optimize", save_model(network), "out.onnx", *CENTERED, env=NO_GPU)
    assert report["verdict"]["status"] == "verified"
    assert report["after"]["operators"].get("com.microsoft.SkipSimplifiedLayerNormalization", 0) == rms_norms
    expected, actual = run_both(tmp_path, {"x": np.random.default_rng(2).normal(3, 1, (2, 3, 8)).astype("f")})
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    onnx.checker.check_model(tmp_path / "out.onnx")


@pytest.mark.parametrize("flags", [["--keep-node=MatMul:q4"], ["--fp16", "--keep-float32=normed4"]])
def test_a_stream_is_not_centered_through_what_the_user_keeps(onnxvet, save_model, flags):
    report = onnxvet.json("optimize", save_model(pre_norm_network(6)), "out.onnx", *CENTERED, *flags, env=NO_GPU)
    assert "fuse-ort/centered-stream" not in rules(report)


@pytest.mark.parametrize(
    ("rule", "formula", "op"),
    [
        ("fuse-ort/lone-layer-norm", "kept = LayerNormalization(x, gain)", "SkipLayerNormalization"),
        ("channels-last/stem", "kept = Conv<strides = [2,2]>(x, w)", "NhwcConv"),
        ("channels-last/network", "kept = Conv(x, w)", "NhwcConv"),
    ],
)
def test_keep_float32_reaches_the_computation_behind_new_views(optimize, tmp_path, rule, formula, op):
    graph = f"""(float[n,1,4,4] x) => (float[n,1,?,?] kept, float[n,1,4,4] y)
      <float[4] gain = {{1,2,3,4}}, float[1,1,2,2] w = {{1,2,3,4}}> {{ {formula} y = Tanh(x) }}"""
    report = optimize(graph, "--target=ort-cuda", "--fp16", f"--enable={rule}", "--keep-float32=kept")
    assert rule in rules(report)
    result = onnx.load(tmp_path / "out.onnx").graph
    (node,) = (node for node in result.node if node.op_type == op)
    (weight,) = (tensor for tensor in result.initializer if tensor.name == node.input[1])
    assert weight.data_type == onnx.TensorProto.FLOAT


def test_a_mean_behind_a_conv_of_unknown_shape_stays(optimize):
    graph = """(float[2,1,5,6] x) => (float[2,1,1,1] y) <float[1,1,1,2] w = {1,2}> {
      c = Conv<pads = [1,-1,0,1]>(x, w) y = GlobalAveragePool(c) }"""
    report = optimize(graph, "--target=ort-cuda", "--enable=channels-last/network", "--no-validate")
    assert report["after"]["operators"]["GlobalAveragePool"] == 1
