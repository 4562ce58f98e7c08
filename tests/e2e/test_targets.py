"""What each target lets a rewrite do, and what `check` says of dynamic axes, placement and invalid models."""

import numpy as np
import onnx
import onnxruntime
import pytest
from reference import operators

HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>\n'
BATCH_NORM = (
    HEADER
    + """g (float[batch,2,1,1] x) => (float[batch,2,1,1] y) <float[2] s = {1, 2}> {
      [norm] y = BatchNormalization(x, s, s, s, s)
    }"""
)


def residual(attributes="", size="8,8", kernel="3,3"):
    return (
        HEADER
        + f"""g (float[N,2,{size}] x, float[2,2,{kernel}] w, float[2] b) => (float[N,2,{size}] y) {{
          c = Conv{attributes}(x, w, b)
          s = Add(c, x)
          y = Relu(s)
        }}"""
    )


@pytest.fixture
def optimize(onnxvet, save_model, tmp_path):
    """Gives the result's operators, and the constraints for which a rewrite was refused."""

    def run(model, *flags):
        report = onnxvet.json("optimize", save_model(model), "out.onnx", "--no-validate", *flags)
        refused = {rejection.get("constraint") for rejection in report["rejections"]}
        return sorted(operators(onnx.load(tmp_path / "out.onnx"))), refused

    return run


@pytest.fixture
def check(onnxvet, save_model):
    def run(model, *flags, status):
        return onnxvet.json("check", save_model(model), "--device", "cpu", *flags, status=status)["findings"]

    return run


@pytest.mark.parametrize("size", ["8,8", "H,W"])
def test_a_dynamic_axis_that_may_be_empty_does_not_stop_a_fusion(optimize, size):
    assert optimize(residual("<pads = [1,1,1,1]>", size), "--target=ort-cuda", "--fuse=always")[0] == ["FusedConv"]


@pytest.mark.parametrize("operands", ["x, w, b, w", "w, x, b, x"])
def test_a_fused_conv_that_cannot_run_is_not_written_out(onnxvet, save_model, operands):
    model = save_model(f"""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[1,2,2,6] x, float[2,2,3,3] w, float[2] b, bool c) => (float[?,?,?,?] y) {{
          y = If(c) <else_branch = e () => (q) {{ q = Relu(x) }}, then_branch = t () => (p) {{
            p = com.microsoft.FusedConv <activation = "Tanh", pads = [0, 1, 1, 1]> ({operands}) }}> }}""")
    report = onnxvet.json(model, "out.onnx", "--no-validate")
    assert "repair/unfuse-conv" in [rejection["rule"] for rejection in report["rejections"]]
    assert "Conv" not in report["after"]["operators"]


def test_a_conv_that_is_sure_to_fail_is_not_fused(onnxvet, save_model):
    model = save_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[1,0,4,m] x, float[2,0,1,1] w, float[2] b) => (float[1,2,4,m] y) { c = Conv(x, w, b) y = Relu(c) }""")
    report = onnxvet.json(model, "out.onnx", "--target=ort-cuda", "--fuse=always", "--no-validate")
    assert "fuse-conv/activation" in [rejection["rule"] for rejection in report["rejections"]]
    assert report["rewrites"] == []


def test_fused_conv_is_declined_only_where_it_is_slower(optimize):
    model = residual("<pads = [1,1,1,1]>")
    assert optimize(model, "--target=ort-cuda")[0] == ["Add", "Conv", "Relu"]
    assert optimize(model, "--target=ort-cuda", "--ort-version=1.16")[0] == ["FusedConv"]
    assert optimize(model, "--target=ort-cpu")[0] == ["FusedConv"]


@pytest.mark.parametrize(
    ("model", "constraint"),
    [
        (residual("<pads = [0,0,2,2]>"), "fusedconv-addend-pads"),
        (residual('<auto_pad = "SAME_UPPER">', "H,W", "2,2"), "fusedconv-addend-pads"),
        (residual("<pads = [1,1]>", "8", "3"), "fusedconv-addend-1d"),
    ],
)
def test_a_rewrite_may_not_add_a_hazard(optimize, model, constraint):
    result, refused = optimize(model, "--target=ort-cuda", "--fuse=always")
    assert "Add" in result
    assert constraint in refused
    assert optimize(model, "--target=ort-cuda", "--fuse=always", "--no-constraints")[0] == ["FusedConv"]
    assert optimize(model, "--target=ort-cpu")[0] == ["FusedConv"]


def test_a_rewrite_may_not_add_a_condition(optimize):
    model = (
        HEADER
        + """g (float[N,2,H,H] x, float[2,2,3,3] w, float[2,2,1,1] v, float[2] b) => (float[N,2,?,?] y) {
          c = Conv<auto_pad = "SAME_UPPER", strides = [2,2]>(x, w, b)
          d = MaxPool<kernel_shape = [1,1], strides = [2,2]>(x)
          s = Add(c, d)
          y = Relu(s)
        }"""
    )
    assert "fusedconv-addend-pads" in optimize(model, "--target=ort-cuda", "--fuse=always")[1]
    odd = optimize(model, "--target=ort-cuda", "--fuse=always", "--input-shape=x:1,2,7,7")
    assert odd[0] == ["FusedConv", "MaxPool"]


def test_a_hazard_that_the_input_has_does_not_stop_a_rewrite(optimize):
    model = (
        HEADER
        + """g (float[1,1,2,2,2,2] x) => (float[1,1,2,2,2,2] y) <float[1,1,1,1,1,1] w = {2}, float k = {3}> {
          c = Conv(x, w)
          y = Mul(c, k)
        }"""
    )
    assert optimize(model)[0] == ["Conv"]


def test_a_condition_on_a_dynamic_axis_is_a_note(check):
    (note,) = [finding for finding in check(BATCH_NORM, status=0) if finding["id"] == "batchnorm-batch"]
    assert (note["severity"], note["node"]) == ("note", "norm")
    assert "batch > 65535" in note["cause"]


def test_a_test_shape_that_meets_it_makes_an_error_that_is_repaired(check, tmp_path):
    check(BATCH_NORM, "--test-shape=x:65535,2,1,1", status=0)
    finding = check(BATCH_NORM, "--test-shape=x:65536,2,1,1", status=1)[0]
    assert (finding["id"], finding["severity"]) == ("batchnorm-batch", "error")
    check(BATCH_NORM, "--test-shape=x:65536,2,1,1", "--repair", "out.onnx", status=0)
    assert "BatchNormalization" not in operators(onnx.load(tmp_path / "out.onnx"))


def test_a_repaired_lrn_takes_every_size_that_the_original_takes(check, tmp_path):
    model = HEADER + "g (float[1,c,h,2] x) => (float[1,c,h,2] y) { y = LRN<size = 17, alpha = 0.5>(x) }"
    check(model, "--repair", "out.onnx", status=0)
    original, repaired = (onnxruntime.InferenceSession(tmp_path / name) for name in ("model.onnx", "out.onnx"))
    for shape in [(1, 0, 3, 2), (1, 3, 3, 2), (1, 20, 1, 2)]:
        feeds = {"x": np.random.default_rng(0).normal(size=shape).astype("f")}
        np.testing.assert_allclose(repaired.run(None, feeds)[0], original.run(None, feeds)[0], rtol=1e-5)


def test_a_sound_model_is_written_unchanged(check, tmp_path):
    check(BATCH_NORM, "--repair", "out.onnx", status=0)
    written, given = (onnx.printer.to_text(onnx.load(tmp_path / name)) for name in ("out.onnx", "model.onnx"))
    assert written == given


@pytest.mark.parametrize(
    ("test", "branch", "is_noted"),
    [
        ("Equal(count, zero)", "else", False),
        ("Equal(count, zero)", "then", True),
        ("Greater(count, zero)", "then", False),
        ("Greater(count, zero)", "else", True),
        ("Cast<to = 9>(count)", "then", False),
        ("Equal(count, one)", "else", True),
    ],
)
def test_an_if_that_skips_an_empty_tensor_silences_the_note(check, test, branch, is_noted):
    other = "then" if branch == "else" else "else"
    model = (
        HEADER
        + f"""g (float[6] x) => (int64 y) <int64 zero = {{0}}, int64 one = {{1}}> {{
          found = NonZero(x)
          count = Size(found)
          c = {test}
          y = If(c) <{branch}_branch = a () => (int64 p) {{ p = ReduceMax<keepdims = 0>(found) }},
                     {other}_branch = b () => (int64 q) {{ q = Identity(zero) }}>
        }}"""
    )
    assert ("reduce-empty-axis" in [finding["id"] for finding in check(model, status=0)]) == is_noted


def test_a_failure_that_only_a_run_shows_has_its_path_shapes_and_a_fix(check):
    model = (
        HEADER
        + """g (float[4] x) => (float[1] y) <bool c = {1}, float[1] far = {50}> {
          t = Add(x, far)
          top = ReduceMax(t)
          i = Cast<to = 7>(top)
          [choice] y = If(c) <then_branch = a () => (float[1] p) { [pick] p = Gather(x, i) },
                              else_branch = b () => (float[1] q) { q = Identity(far) }>
        }"""
    )
    (finding,) = check(model, "--test-range", "x:0,1", status=1)
    assert (finding["id"], finding["node"]) == ("cpu-failure", "choice/then_branch/pick")
    assert finding["shapes"] == "float[4], int64[1] -> float[1]"
    assert finding["fix"]


def test_all_findings_are_reported_with_their_paths(check):
    model = (
        HEADER
        + """g (float[1,20,2,2] x, bool c) => (float[1,20,2,2] y) {
          [first] a = LRN<size = 17>(x)
          [choice] y = If(c) <then_branch = t () => (float[1,20,2,2] p) { [second] p = LRN<size = 19>(a) },
                              else_branch = e () => (float[1,20,2,2] q) { [third] q = Atan(a) }>
        }"""
    )
    assert [(finding["id"], finding["node"]) for finding in check(model, status=1)] == [
        ("lrn-parameters", "first"),
        ("lrn-parameters", "choice/then_branch/second"),
        ("runs-on-cpu", "choice/else_branch/third"),
        ("no-cuda-graph", "choice"),
    ]
    assert check(model, "--target=ort-cpu", status=0) == []


def test_every_node_that_the_checker_refuses_is_named(check):
    model = HEADER + "g (float[2] x) => (float[2] y) { [a] t = Relu<beta = 1>(x)\n [b] y = Add(t) }"
    invalid = [finding for finding in check(model, status=1) if finding["id"] == "invalid-model"]
    assert [finding["node"] for finding in invalid] == ["a", "b"]
    assert "beta" in invalid[0]["cause"]


def test_a_batch_that_was_traced_into_a_constant_is_found(check):
    model = HEADER + "g (float[batch,4] x) => (float[?,2,2] y) <int64[3] s = {1,2,2}> { [traced] y = Reshape(x, s) }"
    finding = check(model, status=1)[0]
    assert (finding["severity"], finding["node"]) == ("error", "traced")


@pytest.mark.parametrize(
    ("node", "constraint"),
    [
        (
            "(float[3,0,2] x, float[1,8,2] w) => (float[3,1,0,2] y) { y = LSTM<hidden_size = 2>(x, w, w) }",
            "cpu-lstm-no-batch",
        ),
        (
            """(float[1,2,3,3] x, float[2,2,1,1] w, float[2] b, float[1,2,1,1] z) => (float[1,2,3,3] y) {
              y = com.microsoft.FusedConv<activation = "Relu">(x, w, b, z) }""",
            "cpu-fusedconv-addend-shape",
        ),
    ],
)
def test_the_cpu_provider_proves_its_own_constraints(check, node, constraint):
    (finding,) = check(f"{HEADER}g {node}", "--target=ort-cpu", status=1)
    assert finding["id"] == constraint
    assert "reproduced on this CPU" in finding["evidence"]


def test_an_empty_topk_fails_on_the_cpu_provider_until_it_was_mended(check):
    model = HEADER + "g (float[0,4] x) => (float[0,2] y) <int64[1] k = {2}> { y, i = TopK(x, k) }"
    assert [one["id"] for one in check(model, "--target=ort-cpu", "--ort-version=1.30", status=1)] == ["cpu-topk-empty"]
    assert check(model, "--target=ort-cpu", status=0) == []


def test_the_cpu_provider_gets_no_addend_that_its_default_session_would_misplace(optimize, tmp_path):
    model = onnx.parser.parse_model(residual("<pads = [1,1,1,1]>"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((2, 2, 3, 3), "f"), "w"))
    del model.graph.input[1]
    feeds = {"x": np.ones((1, 2, 8, 8), "f"), "b": np.ones(2, "f")}
    assert "cpu-fusedconv-addend-layout" in optimize(model, "--target=ort-cpu", "--ort-version=1.26")[1]
    assert onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, feeds)[0].max() == 20
    assert optimize(model, "--target=ort-cpu", "--ort-version=1.30")[0] == ["FusedConv"]


def test_the_cpu_provider_gets_no_addend_where_it_would_fold_the_weight_itself(optimize):
    model = residual("<pads = [1,1,1,1]>").replace("c = Conv", "v = Neg(w)\nc = Conv").replace("(x, w, b)", "(x, v, b)")
    assert "cpu-fusedconv-addend-layout" in optimize(model, "--target=ort-cpu", "--ort-version=1.26")[1]


def test_a_result_for_cuda_says_that_the_cpu_provider_would_misplace_its_addend(onnxvet, save_model):
    model = onnx.parser.parse_model(residual("<pads = [1,1,1,1]>"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((2, 2, 3, 3), "f"), "w"))
    del model.graph.input[1]
    flags = ["--no-validate", "--target=ort-cuda", "--fuse=always", "--ort-version=1.26"]
    report = onnxvet.json(save_model(model), "out.onnx", *flags)
    assert any("cpu-fusedconv-addend-layout" in note for note in report["notes"])


def test_a_version_that_cannot_be_read_is_refused(onnxvet, save_model):
    assert "'new'" in onnxvet.error("check", save_model(BATCH_NORM), "--ort-version", "new")


@pytest.mark.parametrize(
    ("dtype", "block", "rows", "found"),
    [
        (onnx.TensorProto.INT8, 32, 1, [("quantize-blocks", "note")]),
        (onnx.TensorProto.INT8, 8, 1, [("quantize-blocks", "error")]),
        (onnx.TensorProto.INT4, 256, 1, [("matmulnbits-block-size", "error")]),
        (onnx.TensorProto.INT4, 256, 2, []),
        (onnx.TensorProto.INT4, 128, 1, []),
    ],
)
def test_blocked_weights_are_judged_as_a_session_fuses_them(onnxvet, save_model, dtype, block, rows, found):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        g (float[{rows},256] x) => (float[{rows},8] y) {{
          w = DequantizeLinear<axis = 0, block_size = {block}>(codes, scales) y = MatMul(x, w) }}""")
    model.graph.initializer.append(onnx.helper.make_tensor("codes", dtype, [256, 8], [i % 7 for i in range(2048)]))
    scales = [0.5] * (2048 // block)
    model.graph.initializer.append(onnx.helper.make_tensor("scales", onnx.TensorProto.FLOAT, [256 // block, 8], scales))
    report = onnxvet.json("check", save_model(model), "--device", "cpu", status=None)
    assert [(finding["id"], finding["severity"]) for finding in report["findings"]] == found


def test_a_form_that_only_the_cpu_provider_lacks_is_an_error_only_there(onnxvet, save_model):
    model = save_model("""<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        g (float16[1,4,2,3,8] x) => (float16[1,4,16] y) { y = com.microsoft.MultiHeadAttention<num_heads = 2>(x) }""")
    assert onnxvet.json("check", model, "--device", "cpu")["verdict"]["status"] == "not checked"
    onnxvet("check", model, "--target", "ort-cpu", status=1)
