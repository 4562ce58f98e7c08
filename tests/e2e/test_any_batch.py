"""--dynamic-batch, and --input-shape on a fixed size. Each result is held to its original, row by row."""

import numpy as np
import onnx
import pytest
from conftest import NO_GPU
from reference import assert_close, make_feeds, run


def model(graph, opset=17):
    return f'<ir_version: 8, opset_import: ["" : {opset}]> g {graph}'


def numbers(count):
    return ",".join(f"{value:.3f}" for value in np.random.default_rng(count).normal(size=count))


INDEPENDENT = {
    "reshape": "(float[1,2,6] x) => (float[1,12] y) <int64[2] s = {1,12}> { t = Tanh(x) y = Reshape(t, s) }",
    "reshape beside a dynamic axis": """(float[1,n,6] x) => (float[1,n,2,3] y) <int64[4] s = {1,-1,2,3}>
        { r = Reshape(x, s) y = Softmax(r) }""",
    "target computed from the shape": """(float[1,n,6] x) => (float[1,n,2,3] y) <int64[2] t = {2,3}>
        { s = Shape<end=2>(x) c = Concat<axis=0>(s, t) r = Reshape(x, c) y = Softmax(r) }""",
    "class token": """(float[1,3,2] x) => (float[1,4,2] y) <float[1,1,2] t = {1,2}>
        { c = Concat<axis=1>(t, x) y = Softmax<axis=1>(c) }""",
    "sequence first, with merged heads": f"""(float[1,3,4] x) => (float[1,3,4] y)
        <int64[3] heads = {{3,2,2}}, int64[2] rows = {{3,4}}, int64[3] back = {{3,1,4}},
         float[4,4] w = {{{numbers(16)}}}>
        {{ t = Transpose<perm=[1,0,2]>(x) h = Reshape(t, heads) q = Transpose<perm=[1,0,2]>(h)
           k = Transpose<perm=[1,2,0]>(h) s = MatMul(q, k) p = Softmax(s) a = MatMul(p, q)
           b = Transpose<perm=[1,0,2]>(a) f = Reshape(b, rows) g = Gemm(f, w) u = Reshape(g, back)
           y = Transpose<perm=[1,0,2]>(u) }}""",
    "windows with a mask for each": f"""(float[1,6,2] x) => (float[1,6,2] y)
        <int64[3] windows = {{3,2,2}}, int64[3] back = {{1,6,2}}, float[3,2,2] m = {{{numbers(12)}}}>
        {{ w = Reshape(x, windows) a = Add(w, m) p = Softmax(a) y = Reshape(p, back) }}""",
    "squeezed away and back": """(float[1,3,2] x) => (float[1,3,2] y) <int64[1] z = {0}>
        { s = Squeeze(x, z) p = Softmax(s) y = Unsqueeze(p, z) }""",
    "expand": """(float[1,1,2] x) => (float[1,3,2] y) <int64[3] s = {1,3,2}> { t = Tanh(x) y = Expand(t, s) }""",
    "slice that ends at the batch": """(float[1,4] x) => (float[1,2] y) <int64[2] b = {0,1}, int64[2] e = {1,3}>
        { y = Slice(x, b, e) }""",
    "resize to sizes": """(float[1,1,2,2] x) => (float[1,1,3,5] y) <int64[4] s = {1,1,3,5}>
        { y = Resize<mode="linear">(x, "", "", s) }""",
    "gather from the flattened batch": """(float[1,4] x) => (float[1,3] y)
        <int64[1] flat = {4}, int64[1,3] i = {3,0,-2}> { f = Reshape(x, flat) y = Gather(f, i) }""",
    "gather with the batch among the indices": """(float[1,4] x) => (float[1,2] y) <int64[1,2,2] i = {0,3,0,-3}>
        { y = GatherND(x, i) }""",
    "scatter with the batch among the indices": """(float[1,4] x, float[1,2] u) => (float[1,4] y)
        <int64[1,2,2] i = {0,3,0,1}> { y = ScatterND(x, i, u) }""",
    "recurrent layer with a constant state": f"""(float[1,3,2] x) => (float[1,2] y)
        <float[1,2,2] w = {{{numbers(4)}}}, float[1,1,2] h = {{0.5,-1}}, int64[1] z = {{0}}>
        {{ t = Transpose<perm=[1,0,2]>(x) all, last = RNN<hidden_size=2>(t, w, w, "", "", h) y = Squeeze(last, z) }}""",
    "size of the input": """(float[1,n] x) => (float[1,n] y) { s = Size(x) f = Cast<to=1>(s) y = Div(x, f) }""",
    "branches": """(float[1,4] x, bool[1] c) => (float[1,2,2] y) <int64[3] s = {1,2,2}> { y = If(c) <
        then_branch = t () => (float[1,2,2] a) { a = Reshape(x, s) },
        else_branch = e () => (float[1,2,2] b) { n = Neg(x) b = Reshape(n, s) }> }""",
    "a batch of two": """(float[2,3,2] x) => (float[2,8] y) <float[2,1,2] t = {1,2,1,2}, int64[2] s = {2,8}>
        { c = Concat<axis=1>(t, x) y = Reshape(c, s) }""",
}

MIXING = {
    "ReduceMean": "(float[2,3] x) => (float[2,3] y) { [it] m = ReduceMean<axes=[0]>(x) y = Sub(x, m) }",
    "Softmax": "(float[1,3] x) => (float[1,3] y) { [it] y = Softmax<axis=0>(x) }",
    "MatMul": "(float[2,3] x) => (float[2,2] y) { t = Transpose(x) [it] y = MatMul(x, t) }",
    "Concat": "(float[1,3] x) => (float[2,3] y) { n = Neg(x) [it] y = Concat<axis=0>(x, n) }",
    "Gather": "(float[1,3] x) => (float[3] y) <int64 i = {0}> { [it] y = Gather(x, i) }",
    "Add": "(float[1,3] x) => (float[1,3] y) { r = RandomNormal<shape=[1,3]>() [it] y = Add(x, r) }",
    "NonZero": "(float[1,3] x) => (int64[2,n] y) { [it] y = NonZero(x) }",
    "DynamicQuantizeLinear": "(float[1,3] x) => (uint8[1,3] y) { [it] y, s, z = DynamicQuantizeLinear(x) }",
}


def sizes_of(port):
    return [dim.dim_param or dim.dim_value for dim in port.type.tensor_type.shape.dim]


def assert_rows_are_the_originals(original, result, batches):
    given = onnx.load(original)
    shapes = {port.name: [5 if size == "n" else size for size in sizes_of(port)] for port in given.graph.input}
    parts = make_feeds(given, {"shapes": [shapes]}, seeds=batches)
    flags = {name: value for name, value in parts[0].items() if value.dtype == bool}
    parts = [part | flags for part in parts]
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | flags
    expected = [np.concatenate(outputs) for outputs in zip(*run(original, parts), strict=True)]
    for wanted, got in zip(expected, run(result, [whole])[0], strict=True):
        assert_close(wanted, got)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_each_row_gets_what_the_original_gave_it(onnxvet, save_model, tmp_path, name):
    original = save_model(model(INDEPENDENT[name]))
    report = onnxvet.json(original, "out.onnx", "--dynamic-batch", env=NO_GPU)
    assert report["verdict"]["status"] == "verified"
    assert any("each row of a batch" in note for note in report["notes"])
    assert sizes_of(onnx.load(tmp_path / "out.onnx").graph.output[0])[0] == "batch"
    for batches in (1, 4):
        assert_rows_are_the_originals(original, tmp_path / "out.onnx", batches)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_input_shape_gives_another_fixed_batch(onnxvet, save_model, tmp_path, name):
    original = save_model(model(INDEPENDENT[name]))
    ports = [port for port in onnx.load(original).graph.input if port.name != "c"]
    shapes = {port.name: [-1 if size == "n" else size for size in sizes_of(port)] for port in ports}
    flags = [f"--input-shape={name}:{[4 * shape[0], *shape[1:]]}" for name, shape in shapes.items()]
    onnxvet(original, "out.onnx", *flags, env=NO_GPU)
    assert sizes_of(onnx.load(tmp_path / "out.onnx").graph.output[0])[0] == 4 * shapes["x"][0]
    assert_rows_are_the_originals(original, tmp_path / "out.onnx", 4)


@pytest.mark.parametrize("op", MIXING)
def test_mixed_rows_are_refused_by_the_node(onnxvet, save_model, tmp_path, op):
    assert f"{op} 'it'" in onnxvet.error(save_model(model(MIXING[op])), "out.onnx", "--dynamic-batch")
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize(
    "graph",
    [
        "(float[2,3] x) => (float[2,3] y) <float[2,1] for_each_row = {1,2}> { y = Mul(x, for_each_row) }",
        """(float[2,3] x) => (float[2,3] y) <int64[1] b = {-1}, int64[1] e = {-9}, int64[1] a = {0}>
           { y = Slice(x, b, e, a, b) }""",
    ],
)
def test_what_only_looks_independent_fails_validation(onnxvet, save_model, tmp_path, graph):
    report = onnxvet.json(save_model(model(graph)), "out.onnx", "--dynamic-batch", status=1, env=NO_GPU)
    assert "rows of a larger batch" in report["verdict"]["reason"]
    assert not (tmp_path / "out.onnx").exists()


def test_a_dynamic_batch_stays_as_it_is(optimize):
    report = optimize("(float[n,3] x) => (float[n,3] y) { y = Relu(x) }", "--dynamic-batch")
    assert "dynamic already" in report["notes"][0]
    assert report["after"]["inputs"][0]["type"] == "float[n,3]"


def test_another_fixed_size_is_taken_where_no_node_was_made_for_it(onnxvet, save_model):
    pool = "(float[1,1,4,4] x) => (float[1,1,2,2] y) { y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) }"
    report = onnxvet.json(save_model(model(pool)), "out.onnx", "--input-shape", "x:2,1,8,6", env=NO_GPU)
    assert report["after"]["outputs"][0]["type"] == "float[2,1,4,3]"
    assert any("nothing tells whether its values are meant" in note for note in report["notes"])
    flat = "(float[1,4] x) => (float[1,2,2] y) <int64[3] s = {1,2,2}> { [it] y = Reshape(x, s) }"
    assert "Reshape 'it'" in onnxvet.error(save_model(model(flat)), "out.onnx", "--input-shape", "x:1,6")


@pytest.mark.parametrize(
    ("graph", "flags", "ports"),
    [
        (
            "(float[1,2,4,4] x) => (float[1,2,16] y) <int64[3] s = {1,2,-1}> { y = Reshape(x, s) }",
            ["--input-shape=x:3,2,8,8"],
            ["float[3,2,8,8]", "float[3,2,64]"],
        ),
        (
            """(float[1,1,3] x, float[2,1,4,3] past) => (float[2,1,5,3] y) <int64[4] s = {2,1,1,3}>
               { e = Expand(x, s) y = Concat<axis=2>(past, e) }""",
            ["--dynamic-batch"],
            ["float[batch,1,3]", "float[2,batch,4,3]", "float[2,batch,5,3]"],
        ),
        (
            "(float[1,3] x, float[1] t) => (float[1,3] y) { y = Mul(x, t) }",
            ["--dynamic-batch"],
            ["float[batch,3]", "float[1]", "float[batch,3]"],
        ),
        (
            """(float[5,1,2] x, float[1,1,2] h) => (float[1,1,2] y) <float[1,2,2] w = {1,-1,0.5,0.2}>
               { all, y = RNN<hidden_size=2>(x, w, w, "", "", h) }""",
            ["--dynamic-batch"],
            ["float[5,batch,2]", "float[1,batch,2]", "float[1,batch,2]"],
        ),
    ],
)
def test_the_batch_is_found_in_each_input_that_has_it(optimize, graph, flags, ports):
    report = optimize(graph, *flags)
    assert report["verdict"]["status"] == "verified"
    assert [port["type"] for port in report["after"]["inputs"] + report["after"]["outputs"]] == ports
