"""What `check` says of speed and range."""

import pytest
from reference import assert_equivalent

CPU = ["--device=cpu", "--ort-version=1.32"]


@pytest.fixture
def check(onnxvet, save_model):
    def run(graph, *flags, opset=17, status=0):
        model = save_model(f'<ir_version: 10, opset_import: ["" : {opset}]> g {graph}')
        return onnxvet.json("check", model, *CPU, *flags, status=status)

    return run


def found(report, kind):
    return [finding for finding in report["findings"] if finding["id"] == kind]


def ops(report, kind):
    return [finding["op"] for finding in found(report, kind)]


def test_arithmetic_on_sizes_stays_on_the_host_and_costs_no_copy(check):
    report = check("""(float[n,m,4] x) => (float[?,?,?] y) <int64[3] order = {1, 0, 2}> {
        sizes = Shape(x)  swapped = Gather(sizes, order)  r = Relu(x)  y = Reshape(r, swapped) }""")
    assert (report["findings"], report["cuda_graph"]) == ([], True)


def test_a_node_without_a_kernel_causes_a_copy_each_way(check):
    report = check(
        "(float[1,2,4,4] x) => (float[1,2,3,3] y) { a = Relu(x)  b = LpPool<kernel_shape = [2, 2]>(a)  y = Relu(b) }"
    )
    assert ops(report, "runs-on-cpu") == ops(report, "no-cuda-graph") == ["LpPool"]
    to_host, to_gpu = found(report, "host-copy")
    assert "'a'" in to_host["cause"] and "to the host" in to_host["cause"]
    assert "'b'" in to_gpu["cause"] and "to the GPU" in to_gpu["cause"]
    assert report["cuda_graph"] is False


def test_a_copy_names_the_type_that_would_avoid_it(check):
    report = check("(int32[4] x) => (int32[4] y) <int32 low = {0}> { a = Neg(x)  b = Clip(a, low)  y = Neg(b) }")
    assert {finding["fix"] for finding in found(report, "host-copy")} == {
        "There is a kernel with int64 in place of int32."
    }


SIZE_AS_DATA = "(float[{}] x) => (float[?] y) {{ s = Shape(x)  f = Cast<to = 1>(s)  r = Relu(x)  y = Div(r, f) }}"


def test_a_size_that_is_read_as_data_is_copied_unless_it_is_fixed(check):
    (copy,) = found(check(SIZE_AS_DATA.format("n")), "host-copy")
    assert copy["op"] == "Div" and "--input-shape" in copy["fix"]
    assert check(SIZE_AS_DATA.format(5))["cuda_graph"] is True


@pytest.mark.parametrize(
    ("op", "graph"),
    [
        ("NonZero", "(float[4] x) => (int64[1,?] y) { y = NonZero(x) }"),
        ("Shape", "(float[n] x) => (float[n] y, int64[1] s) { y = Relu(x)  s = Shape(y) }"),
        ("Concat", f"(float[1] x) => (float[33] y) {{ y = Concat<axis = 0>({', '.join(['x'] * 33)}) }}"),
        (
            "If",
            """(bool c, float[2] x) => (float[2] y) { y = If<then_branch = a () => (float[2] p) { p = Relu(x) },
                                                            else_branch = b () => (float[2] q) { q = Neg(x) }>(c) }""",
        ),
    ],
)
def test_what_blocks_a_cuda_graph_is_named(check, op, graph):
    report = check(graph)
    assert (ops(report, "no-cuda-graph"), ops(report, "host-copy"), report["cuda_graph"]) == ([op], [], False)


def test_only_the_cuda_provider_has_graphs(check):
    assert check("(float[4] x) => (float[4] y) { y = Relu(x) }", "--target=ort-cpu")["cuda_graph"] is None


def test_an_expanded_node_names_the_opset_that_has_a_kernel(check):
    report = check("(float[1,2,4,8] x) => (float[1,2,4,8] y) { y = Attention(x, x, x) }", opset=25)
    assert "--opset 24" in found(report, "expanded-at-load")[0]["fix"]


@pytest.mark.parametrize(("shape", "word"), [("n,1,4,4", "batch"), ("1,1,h,w", "size"), ("1,1,4,4", None)])
def test_convolutions_on_dynamic_sizes_are_noted_once(check, shape, word):
    report = check(f"(float[{shape}] x, float[1,1,1,1] k) => (float[?,?,?,?] y) {{ a = Conv(x, k)  y = Conv(a, k) }}")
    causes = [finding["cause"].partition(".")[0] for finding in found(report, "dynamic-convolution")]
    assert causes == ([f"2 convolutions have a dynamic {word}"] if word else [])


def test_repair_keeps_an_stft_on_the_gpu(check, tmp_path):
    graph = """(float[1,64,1] x) => (float[1,15,5,2] y) <int64 step = {4}, int64 length = {8}> {
        a = Neg(x)  b = STFT(a, step, "", length)  y = Neg(b) }"""
    report = check(graph, "--repair=out.onnx")
    assert [finding["repaired"] for finding in found(report, "host-copy")] == [True, True]
    assert (report["cuda_graph"], report["verdict"]["status"]) == (True, "verified")
    repaired = assert_equivalent(tmp_path / "model.onnx", tmp_path / "out.onnx", {})
    assert "STFT" not in {node.op_type for node in repaired.graph.node}


def test_a_node_that_cannot_be_kept_on_the_gpu_is_written_as_it_is(check, tmp_path):
    report = check("(float[2,2] x) => (float y) { y = Det(x) }", "--repair=out.onnx")
    assert "written as it is" in report["notes"][0]
    assert not found(report, "runs-on-cpu")[0]["repaired"]
    assert (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[n,1,s] x) => (float[n,s,s] y) { t = Transpose<perm = [0,2,1]>(x)  y = MatMul(t, x) }", "reach 46341"),
        ("(float[n,1] x) => (float[n,65536] y) <int64[1] wide = {65536}> { y = Expand(x, wide) }", "batch of 32768"),
        ("(float[n,s] x) => (float[n,s] y) { y = Relu(x) }", None),
    ],
)
def test_the_size_from_which_a_tensor_is_too_large_is_noted(check, graph, words):
    notes = found(check(graph), "tensor-too-large")
    assert [words in note["cause"] for note in notes] == ([True] if words else [])


# 22080 is 100 in float16, and 15360 is 1.
NORM = """(float16[2,256] x) => (float16[2,256] y) <float16 gain = {{{}}}, int64[1] last = {{-1}}> {{
    a = Mul(x, gain)  squares = Mul(a, a)  sum = ReduceSum(squares, last)  norm = Sqrt(sum)  y = Div(a, norm) }}"""
# 64511 is -65504.
MASKED = """(float16[2,2] x) => (float16[2,2] y) <float16[2] mask = {{{}, 64511}}> {{
    once = Add(x, mask)  twice = Add(once, mask)  y = Softmax(twice) }}"""


def test_an_overflow_that_the_cpu_provider_hides_is_an_error_at_its_node(check):
    assert ops(check(NORM.format(22080), status=1), "float16-overflow") == ["ReduceSum"]
    assert not check(NORM.format(15360))["findings"]
    assert not found(check(NORM.format(22080), "--target=ort-cpu", status=None), "float16-overflow")


def test_a_mask_that_overflows_is_an_error_only_if_it_leaves_no_key(check):
    assert not check(MASKED.format(0))["findings"]
    assert ops(check(MASKED.format(64511), status=1), "float16-overflow") == ["Add"]


def test_a_last_index_along_an_axis_of_unknown_size_stays(optimize):
    graph = """(float[n,4] x, int64[k] sizes) => (int64[?] y) {
      r = Reshape(x, sizes) y = ArgMax<axis = 1, keepdims = 0, select_last_index = 1>(r) }"""
    assert optimize(graph, "--target=ort-cuda", "--no-validate")["after"]["operators"] == {"ArgMax": 1, "Reshape": 1}
