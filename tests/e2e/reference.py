"""Holds a result to its original with the onnx and onnxruntime packages, apart from the program's own validation."""

import json

import numpy as np
import onnx
import onnxruntime

MASK_SIZE = 1e4  # attention masks add this much or more, which must not widen the tolerance


def load_case(path):
    """The model in a file of ONNX text, and the settings in the JSON file beside it (see tests/traps/README.md)."""
    settings = path.with_suffix(".json")
    return onnx.parser.parse_model(path.read_text()), json.loads(settings.read_text()) if settings.exists() else {}


def operators(model):
    """The operator of every node but Constant, in subgraphs too. A call of a local function counts as its body."""
    bodies = {(f.domain, f.name, f.overload): f.node for f in model.functions}
    found, pending = [], list(model.graph.node)
    while pending:
        node = pending.pop()
        pending += [inner for a in node.attribute for graph in (a.g, *a.graphs) for inner in graph.node]
        if (call := (node.domain, node.op_type, node.overload)) in bodies:
            pending += bodies[call]
        elif node.op_type != "Constant":
            found.append(node.op_type)
    return found


def make_input(info, settings, shapes, random):
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type))
    if info.name in settings.get("values", {}):
        return np.array(settings["values"][info.name], dtype=object).astype(dtype)
    shape = shapes.get(info.name, [dim.dim_value for dim in info.type.tensor_type.shape.dim])
    if dtype.kind == "f":
        return np.asarray(random.uniform(*settings.get("ranges", {}).get(info.name, (-1, 1)), shape), dtype)
    low, high = settings.get("ranges", {}).get(info.name, (0, 1))
    return np.asarray(random.integers(low, high, shape, endpoint=True)).astype(dtype)


def make_feeds(model, settings, seeds=4):
    """Seeded sets of inputs, `seeds` of them for each set of shapes."""
    defaulted = {tensor.name for tensor in model.graph.initializer} - set(settings.get("values", {}))
    inputs = [info for info in model.graph.input if info.name not in defaulted]
    feeds = []
    for seed, shapes in enumerate(settings.get("shapes", [{}]) * seeds):
        random = np.random.default_rng(seed)
        feeds.append({info.name: make_input(info, settings, shapes, random) for info in inputs})
    return feeds


def run(path, feeds):
    """The outputs for each set of inputs, from ONNX Runtime's CPU provider with its own rewrites off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return [session.run(None, one) for one in feeds]


def assert_close(expected, actual):
    """Compares two arrays, or nested lists of them."""
    if isinstance(expected, list):
        for one, other in zip(expected, actual, strict=True):
            assert_close(one, other)
        return
    expected, actual = np.asarray(expected), np.asarray(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = 1e-2 if expected.dtype == np.float16 else 1e-3
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    ordinary = np.abs(expected[(expected != 0) & (np.abs(expected) < MASK_SIZE)])
    typical = np.median(ordinary) if ordinary.size else 0
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * typical)


def passes_full_check(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def assert_same_interface(before, after):
    def required(model):
        defaulted = {tensor.name for tensor in model.graph.initializer}
        return [(info.name, info.type) for info in model.graph.input if info.name not in defaulted]

    assert required(after) == required(before)
    for old, new in zip(before.graph.output, after.graph.output, strict=True):
        assert (new.name, new.type.tensor_type.elem_type) == (old.name, old.type.tensor_type.elem_type)
        if old.type.tensor_type.shape.dim:
            sizes = zip(old.type.tensor_type.shape.dim, new.type.tensor_type.shape.dim, strict=True)
            assert all(was == now for was, now in sizes if was.dim_value > 0)


def assert_equivalent(original, result, settings=None):
    """Holds the model file `result` to the validity, interface and values of `original`, and returns it loaded."""
    settings = settings or {}
    before, after = onnx.load(original), onnx.load(result)
    if settings.get("checks", True):
        onnx.checker.check_model(result, full_check=passes_full_check(original))
    assert_same_interface(before, after)
    if settings.get("runs", True):
        feeds = make_feeds(before, settings)
        expected, actual = run(original, feeds), run(result, feeds)
        if not settings.get("random"):
            assert_close(expected, actual)
    return after
