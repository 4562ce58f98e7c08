"""Models of the newest ONNX, and of one that is newer still."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from reference import assert_close, assert_equivalent, make_feeds, operators, run

NEWEST = onnx.defs.onnx_opset_version()


def model_of(graph, opset=NEWEST):
    return onnx.parser.parse_model(f'<ir_version: 14, opset_import: ["" : {opset}, "local": 1]> g {graph}')


def by_reference(model, feeds):
    return [ReferenceEvaluator(model).run(None, one) for one in feeds]


def test_a_flatten_after_a_gemm_of_rank_3_stays(onnxvet, save_model, tmp_path):
    model = model_of("""(float[2,3,4] x) => (float[a,b] y) <float[4,2] w = {1,-2,0.5,1,-1,2,3,0.25}> {
        e = Expm1(x)  g = Gemm(e, w)  f = Flatten<axis = 1>(g)  y = Softmax(f) }""")

    onnxvet(save_model(model), "out.onnx")

    feeds = make_feeds(model, {})
    assert_close(by_reference(model, feeds), by_reference(onnx.load(tmp_path / "out.onnx"), feeds))


@pytest.mark.parametrize(("opset", "is_wrong"), [(28, True), (29, False)])
def test_a_gemm_of_rank_3_is_a_contradiction_only_before_opset_29(onnxvet, save_model, opset, is_wrong):
    model = model_of("(float[2,3,4] x, float[4,2] w) => (float[2,3,2] y) { y = Gemm(x, w) }", opset)
    found = {finding["id"] for finding in onnxvet.json("check", save_model(model), status=None)["findings"]}
    assert found & {"shape-contradiction", "invalid-model"} == ({"shape-contradiction"} if is_wrong else set())


def test_down_from_the_newest_that_onnxruntime_loads(onnxvet, save_model, tmp_path):
    path = save_model(model_of("(float[1,1,4,4] x) => (float[1,1,3,3] y) { y = MaxPool<kernel_shape=[2,2]>(x) }", 28))

    report = onnxvet.json(path, "out.onnx", "--opset", 17)

    result = assert_equivalent(path, tmp_path / "out.onnx")
    assert (result.opset_import[0].version, result.ir_version, report["verdict"]["status"]) == (17, 8, "verified")


# What the rules for Gemm do to one whose left operand is no matrix.
@pytest.mark.parametrize("dims", ["4", "2,4,4", "2,1,4,4"])
@pytest.mark.parametrize(
    "nodes",
    [
        "g = Gemm(x, w, b)  y = Add(g, b)",
        "g = Gemm<transA = 1>(x, w)  y = Sub(x, g)",
        "s = Mul(x, b)  g = Gemm<transB = 1>(s, w, b)  y = Mul(g, b)",
        "s = Mul(x, b)  g = Gemm<transA = 1>(s, w, b)  y = Mul(g, k)",
        "t = Transpose(w)  g = Gemm(x, t)  y = Transpose(g)",
        "g = Gemm(x, w, b)  h = Gemm(x, v)  i = Gemm(x, u, b)  y = Sum(g, h, i)",
        "g = Gemm(x, w, b)  s = Shape(g)  y = Cast<to = 1>(s)",
    ],
)
def test_rules_keep_a_gemm_of_any_rank(onnxvet, save_model, tmp_path, dims, nodes):
    model = model_of(f"(float[{dims}] x) => (y) <float k = {{3}}> {{ {nodes} }}")
    random = np.random.default_rng(0)
    for name, shape in {"w": (4, 4), "v": (4, 4), "u": (4, 4), "b": (4,)}.items():
        model.graph.initializer.append(numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name))
    feeds = make_feeds(model, {}, seeds=1)

    onnxvet(save_model(model), "out.onnx", "--no-validate")

    assert_close(by_reference(model, feeds), by_reference(onnx.load(tmp_path / "out.onnx"), feeds))


@pytest.mark.parametrize(("op", "exact"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_an_expansion_stays_precise_near_zero(onnxvet, save_model, tmp_path, op, exact, name, dtype):
    sizes = np.concatenate([np.geomspace(1e-30, 0.99, 400), np.linspace(0.2, 0.3, 100)])
    x = np.concatenate([sizes, -sizes]).astype(dtype)

    onnxvet(save_model(model_of(f"({name}[n] x) => ({name}[n] y) {{ y = {op}(x) }}")), "out.onnx", "--opset", 17)

    (actual,) = run(tmp_path / "out.onnx", [{"x": x}])[0]
    np.testing.assert_allclose(actual, exact(x.astype(np.float64)), rtol=8 * np.finfo(dtype).eps, atol=0)


@pytest.mark.parametrize("count", [1, 4, 7])
@pytest.mark.parametrize("dtype", [TensorProto.FLOAT6E2M3, TensorProto.FLOAT6E3M2])
def test_six_bit_floats_are_read_in_both_encodings(onnxvet, save_model, tmp_path, count, dtype):
    listed = TensorProto(name="listed", data_type=dtype, dims=[count], int32_data=[63, 1, 42, 21, 32, 7, 56][:count])
    packed = numpy_helper.from_array(numpy_helper.to_array(listed), "packed")
    outputs = [helper.make_tensor_value_info(one.name, dtype, [count]) for one in (listed, packed)]
    model = helper.make_model(helper.make_graph([], "g", [], outputs, [listed, packed]))

    onnxvet(save_model(model), "out.onnx", "--disable", "*", "--no-validate")

    assert [one.raw_data for one in onnx.load(tmp_path / "out.onnx").graph.initializer] == [packed.raw_data] * 2


# Each of these nodes would be removed, folded or fused in a known opset.
WASTEFUL = """(float[2,4] x) => (float[2,4] y) <float[4,4] w = {1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1}, float k = {2}> {
    a = Identity(x)  b = Neg(k)  c = MatMul(a, w)  d = Add(c, b)  unused = Relu(x)  y = Flatten(d) }"""


@pytest.mark.parametrize("flags", [[], ["--fp16"], ["--target", "ort-cpu"]])
def test_nothing_is_rewritten_in_a_newer_opset(onnxvet, save_model, tmp_path, flags):
    model = model_of(WASTEFUL, NEWEST + 1)

    report = onnxvet.json(save_model(model), "out.onnx", *flags, status=None)

    written = onnx.load(tmp_path / "out.onnx")
    assert list(map(onnx.printer.to_text, written.graph.node)) == list(map(onnx.printer.to_text, model.graph.node))
    assert report["after"]["operators"]["MatMul"] == 1
    assert any(note.startswith("6 nodes are opaque (Add, Flatten, ") for note in report["notes"])
    assert report["verdict"]["status"] != "verified" or not report["rewrites"]


def test_a_newer_model_is_neither_invalid_nor_converted(onnxvet, save_model):
    path = save_model(model_of("(float[2,3] x) => (float[5] y) { a = Tomorrow(x)  y = MatMul(x, x) }", NEWEST + 1))

    report = onnxvet.json("check", path, status=None)

    assert not {"shape-contradiction", "invalid-model"} & {finding["id"] for finding in report["findings"]}
    assert any("newer than this onnxvet" in note for note in report["notes"])
    assert f"cannot convert from opset {NEWEST + 1}" in onnxvet.error(path, "out.onnx", "--opset", 17)


def test_a_node_with_a_newer_attribute_is_opaque_among_known_ones(onnxvet, save_model, tmp_path):
    nodes = "a = Relu(x)  b = Relu(a)  [new] y = Relu<floor = 1.0>(b)"
    path = save_model(model_of(f"(float[2] x) => (float[2] y) {{ {nodes} }}", 17))

    report = onnxvet.json(path, "out.onnx", "--no-validate")

    assert [len(node.attribute) for node in onnx.load(tmp_path / "out.onnx").graph.node] == [0, 1]
    assert any(note.startswith("1 node is opaque (Relu)") for note in report["notes"])
    assert "'new' (Relu): its version is newer" in onnxvet.error(path, "out.onnx", "--opset", 13)


@pytest.mark.parametrize(("outer", "inner"), [(NEWEST, NEWEST + 1), (NEWEST + 1, NEWEST)])
def test_a_function_is_not_inlined_across_the_newest_opset(onnxvet, save_model, tmp_path, outer, inner):
    function = f'<domain: "local", opset_import: ["": {inner}]> F (a) => (b) {{ b = Relu(a) }}'
    model = model_of(f"(float[2] x) => (float[2] y) {{ y = local.F(x) }} {function}", outer)

    onnxvet(save_model(model), "out.onnx", "--no-validate")

    result = onnx.load(tmp_path / "out.onnx")
    assert [node.op_type for node in result.graph.node] == ["F"]
    assert operators(result) == ["Relu"]


@pytest.mark.parametrize("name", ["uint2", "int2", "float8e8m0"])
def test_types_that_onnxruntime_numbers_in_its_own_way_are_validated(onnxvet, save_model, name):
    def cast_back(op):
        number = getattr(TensorProto, name.upper())
        nodes = f"a = Cast<to = 1>(x)  b = {op}(a)  y = Cast<to = {number}>(b)"
        return save_model(model_of(f"({name}[64] x) => ({name}[64] y) {{ {nodes} }}", 25), f"{op}.onnx")

    assert onnxvet.json("compare", cast_back("Identity"), cast_back("Sum"))["verdict"]["status"] == "verified"
    assert onnxvet.json("compare", cast_back("Identity"), cast_back("Cos"), status=1)["verdict"]["status"] == "failed"
