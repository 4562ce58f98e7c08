"""Failures that ONNX Runtime's users reported. docs/troubleshooting.md has an entry for each."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

TROUBLESHOOTING = (Path(__file__).resolve().parents[2] / "docs/troubleshooting.md").read_text()
HEADER = '<ir_version: 7, opset_import: ["" : 13]>\n'

# The first block's addend fits. The second one's Conv gives [N,4,1,1], which the Add broadcasts.
GATED_BLOCKS = (
    HEADER
    + """g (float[N,4,6,6] x, float[4,4,1,1] w, float[4] b) => (float[N,4,6,6] y) {
      c = Conv(x, w, b)
      [residual] s = Add(c, x)
      r = Relu(s)
      p = GlobalAveragePool(r)
      e = Conv(p, w, b)
      [gate] t = Add(r, e)
      y = Relu(t)
    }"""
)

DYNAMO_EXPORT = """<ir_version: 8, opset_import: ["" : 18, "torch" : 1]>
    g (float[1,6,4,4] x, float[6,2,2,2] w) => (float[1,2,8,8] y) { [up3] y = torch.Up(x, w) }
    <domain: "torch", opset_import: ["" : 18, "torch" : 1]>
    Up (x, w) => (y) { [conv] y = torch.aten_convolution(x, w) }
    <domain: "torch", opset_import: ["" : 18]>
    aten_convolution (x, w) => (y) {
      length = Shape<start = 0, end = 1>(w)
      zero = Constant<value = float {FILL}>()
      typed = CastLike(zero, x)
      bias = Expand(typed, length)
      [transposed] y = ConvTranspose<strides = [2, 2]>(x, w, bias)
    }"""

UNET_3D = (
    HEADER
    + """g (float[1,2,4,4,4] x, float[4,2,2,2,2] down, float[4,2,2,2,2] up) => (float[1,4,4,4,4] y) {
      d = Conv<strides = [2, 2, 2]>(x, down)
      r = Relu(d)
      [upsample] u = ConvTranspose<strides = [2, 2, 2]>(r, up)
      y = Concat<axis = 1>(x, u)
    }"""
)

DETECTOR = (
    HEADER
    + """g (float[20,4] boxes, float[20] scores) => (float[K,2] best)
    <int64 classes = {2}, bool go = {1}, float[0,2] none = {}, float limit = {0.5}, int64[1] k = {2}> {
      [per_class] best = Loop(classes, go, none) <body = step (int64 i, bool more, float[?,2] before)
                                                        => (bool again, float[?,2] after) {
        again = Identity(more)
        above = Greater(scores, limit)
        [search] found = NonZero(above)
        rows = Transpose(found)
        [pick] picked = GatherND(boxes, rows)
        [largest] top, where = TopK(picked, k)
        after = Concat<axis = 0>(before, top)
      }>
    }"""
)

NORMALIZATIONS = (
    HEADER
    + """g (float[2,3,4,4] x) => (float[2,3,4,4] y) <float[3] s = {1, 2, 3}, float[3] v = {0.5, 1, 0.0001}> {
      [default] a = BatchNormalization(x, s, s, s, v)
      [tiny] b = BatchNormalization<epsilon = 1e-7>(a, s, s, s, v)
      [enough] c = BatchNormalization<epsilon = 1e-3>(b, s, s, s, v)
      [instance] y = InstanceNormalization<epsilon = 1e-3>(c, s, s)
    }"""
)


def check(onnxvet, path, *flags, status):
    return onnxvet.json("check", path, "--device", "cpu", *flags, status=status)


def errors(report):
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def places(findings):
    return [(finding["id"], finding["node"]) for finding in findings]


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize(
    "error_text",
    [
        "expr=cudnnAddTensor",
        "Non-zero status code returned while running FusedConv node",
        "Non-zero status code returned while running ConvTranspose node",
        "Input X must be 3- or 4-dimensional",
        "cudaErrorInvalidConfiguration",
        "expr=cudnnBatchNormalizationForwardInference",
        "X num_dims does not match W num_dims",
    ],
)
def test_troubleshooting_is_found_by_the_error_text(error_text):
    assert error_text in TROUBLESHOOTING


def test_fusion_at_load_is_predicted_for_the_releases_that_make_it(onnxvet, save_model):
    model = save_model(GATED_BLOCKS)
    assert not errors(check(onnxvet, model, status=0))
    assert not errors(check(onnxvet, model, "--ort-version", "1.7", status=0))
    (finding,) = errors(check(onnxvet, model, "--ort-version", "1.9", status=1))
    assert (finding["id"], finding["node"]) == ("load-fusion-addend", "gate")
    assert "[N,4,1,1]" in finding["cause"]
    assert "not run" in finding["evidence"]


def test_repair_keeps_just_that_fusion_from_firing(onnxvet, save_model, tmp_path):
    report = check(onnxvet, save_model(GATED_BLOCKS), "--ort-version", "1.9", "--repair", "out.onnx", status=0)
    assert report["verdict"]["status"] == "verified"
    assert operators(tmp_path / "out.onnx") == ["Conv", "Add", "Relu", "GlobalAveragePool", "Conv", "Sum", "Relu"]


def test_optimize_does_not_undo_that_repair(onnxvet, save_model, tmp_path):
    onnxvet("optimize", save_model(GATED_BLOCKS), "out.onnx", "--ort-version", "1.9", "--device", "cpu")
    assert operators(tmp_path / "out.onnx").count("Sum") == 1
    check(onnxvet, "out.onnx", "--ort-version", "1.9", status=0)


def test_unfusing_does_not_invite_the_same_fusion_at_load(onnxvet, tmp_path):
    model = Path(__file__).parents[1] / "hazards/fusedconv-1d-addend.onnxtxt"
    check(onnxvet, model, "--ort-version", "1.16", "--repair", "out.onnx", status=0)
    assert operators(tmp_path / "out.onnx") == ["Conv", "Sum", "Relu"]


def test_size_at_which_two_branches_no_longer_broadcast(onnxvet, save_model):
    model = save_model(
        HEADER
        + """g (float[1,2,H,8] x) => (float[1,2,H,8] y) <float[4] twice = {1, 1, 2, 2}> {
          down = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
          up = Resize(down, "", twice)
          [skip] y = Add(x, up)
        }"""
    )
    check(onnxvet, model, status=0)
    (finding,) = errors(check(onnxvet, model, "--test-shape", "x:1,2,9,8", status=1))
    assert (finding["id"], finding["node"]) == ("shape-contradiction", "skip")
    assert "[1,2,9,8]" in finding["shapes"]
    assert "[1,2,8,8]" in finding["shapes"]
    assert "broadcast" in finding["cause"]


def test_conv_weight_of_rank_1(onnxvet, save_model):
    model = save_model(HEADER + "g (float[1,2,4,4] x, float[2] w) => (float[1,2,4,4] y) { y = Conv(x, w) }")
    (finding,) = errors(check(onnxvet, model, status=1))
    assert finding["id"] == "conv-weight-rank"
    assert "of rank 1" in finding["cause"]


def test_zero_bias_of_the_wrong_length_is_found_inside_functions(onnxvet, save_model):
    (finding,) = errors(check(onnxvet, save_model(DYNAMO_EXPORT.replace("FILL", "0")), status=1))
    assert finding["id"] == "conv-bias-length"
    assert finding["node"].startswith("up3/")
    assert finding["node"].endswith("/transposed")
    assert "the bias is [6], but there are 2 output channels" in finding["cause"]


def test_zero_bias_is_dropped_and_the_repair_is_not_called_verified(onnxvet, save_model, tmp_path):
    report = check(onnxvet, save_model(DYNAMO_EXPORT.replace("FILL", "0")), "--repair", "out.onnx", status=0)
    assert report["verdict"]["status"] != "verified"
    assert "runs" in report["verdict"]["reason"]
    assert "not compared" in report["verdict"]["reason"]
    assert operators(tmp_path / "out.onnx") == ["ConvTranspose"]
    feeds = {"x": np.ones((1, 6, 4, 4), "f"), "w": np.ones((6, 2, 2, 2), "f")}
    (y,) = onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, feeds)
    assert np.array_equal(y, np.full((1, 2, 8, 8), 6))


def test_other_bias_of_the_wrong_length_is_not_dropped(onnxvet, save_model, tmp_path):
    report = check(onnxvet, save_model(DYNAMO_EXPORT.replace("FILL", "1")), "--repair", "out.onnx", status=1)
    assert "not all zeros" in report["rejections"][0]["reason"]
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize(
    ("version", "constraint"), [("1.7", "convtranspose-3d-refused"), ("1.8.1", "convtranspose-3d-crash")]
)
def test_3d_transposed_convolution_on_old_releases(onnxvet, save_model, version, constraint):
    model = save_model(UNET_3D)
    assert check(onnxvet, model, status=0)["verdict"]["status"] == "verified"
    assert places(errors(check(onnxvet, model, "--ort-version", version, status=1))) == [(constraint, "upsample")]


@pytest.mark.parametrize("flags", [[], ["--ort-version", "1.6"], ["--ort-version", "1.8"]])
def test_data_can_empty_a_detectors_tensors(onnxvet, save_model, flags):
    notes = {note["id"]: note for note in check(onnxvet, save_model(DETECTOR), *flags, status=0)["findings"]}
    assert notes["gathernd-empty"]["node"] == "per_class/body/pick"
    assert "the node 'search' finds nothing" in notes["gathernd-empty"]["cause"]
    assert "up to 1.8" in notes["gathernd-empty"]["evidence"]
    assert notes["topk-empty"]["node"] == "per_class/body/largest"
    assert "up to 1.17" in notes["topk-empty"]["evidence"]


def test_empty_tensors_do_not_hurt_a_named_newer_release(onnxvet, save_model):
    findings = check(onnxvet, save_model(DETECTOR), "--ort-version", "1.20", status=0)["findings"]
    assert not {"gathernd-empty", "topk-empty"} & {finding["id"] for finding in findings}


def test_epsilon_under_an_old_cudnns_minimum(onnxvet, save_model):
    model = save_model(NORMALIZATIONS)
    check(onnxvet, model, "--cudnn-version", "7.5", status=0)
    found = errors(check(onnxvet, model, "--cudnn-version", "7.1", status=1))
    assert places(found) == [("cudnn-minimum-epsilon", node) for node in ("default", "tiny", "instance")]


def test_epsilon_is_repaired_for_that_cudnn(onnxvet, save_model):
    report = check(onnxvet, save_model(NORMALIZATIONS), "--cudnn-version", "7.1", "--repair", "out.onnx", status=0)
    assert report["verdict"]["status"] == "verified"
    check(onnxvet, "out.onnx", "--cudnn-version", "7.1", status=0)
