"""ONNX's node tests keep their values when they are optimized, folded and converted.

By default, these are the tests of the newest opsets and a sample of the others. ONNXVET_ALL_NODE_TESTS=1 takes all.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

NEWEST = onnx.defs.onnx_opset_version()
SHARDS = 4
RANDOM = {"Bernoulli", "Dropout", "RandomUniformLike"}
UNTYPED_BRANCHES = {"test_affine_grid_3d_align_corners_expanded"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class NodeTest:
    def __init__(self, folder):
        self.name = folder.name
        self.model = onnx.load(folder / "model.onnx")
        self.opset = max((one.version for one in self.model.opset_import if one.domain == ""), default=NEWEST)
        self.data = folder / "test_data_set_0"

    def tensors(self, role):
        values = getattr(self.model.graph, role)
        return {value.name: onnx.load_tensor(self.data / f"{role}_{i}.pb") for i, value in enumerate(values)}

    def frozen(self):
        """The model with its inputs as constants."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.ir_version = max(model.ir_version, 4)
        for name, tensor in self.tensors("input").items():
            tensor.name = name
            model.graph.initializer.append(tensor)
        del model.graph.input[:]
        return model

    def outputs(self, model, run):
        """None if `run` cannot run the model."""
        names = {value.name for value in model.graph.input}
        feeds = {name: numpy_helper.to_array(one) for name, one in self.tensors("input").items() if name in names}
        try:
            return [np.asarray(output) for output in run(model, feeds)]
        except Exception:  # each runtime has its own kinds
            return None

    def is_kept(self, result):
        """It gives the stored outputs, or, where a runtime misses those with the original too, the original's."""
        stored = list(map(numpy_helper.to_array, self.tensors("output").values()))
        original_runs = False
        for run in (run_onnxruntime, run_reference):
            after = self.outputs(result, run)
            if are_close(stored, after):
                return True
            before = self.outputs(self.model, run)
            if are_close(before, after):
                return True
            original_runs |= are_close(stored, before)
        return not original_runs


def are_close(expected, actual):
    return expected is not None and actual is not None and all(map(is_close, expected, actual))


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def run_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def is_close(expected, actual):
    actual = np.asarray(actual)
    if expected.shape != actual.shape:
        return False
    if "float" not in expected.dtype.name:
        return np.array_equal(expected, actual)
    relative = {"bfloat16": 2**-6, "float16": 2e-3}.get(expected.dtype.name, 1e-3)
    # No absolute tolerance for tiny values: that they stay precise is what Expm1 and Log1p are for.
    wanted = expected.astype(np.float64)
    absolute = 1e-6 * min(1, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    return np.allclose(actual.astype(np.float64), wanted, rtol=relative, atol=absolute, equal_nan=True)


def node_tests(shard):
    folders = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())
    assert len(folders) > 2000
    for index, folder in list(enumerate(folders))[shard::SHARDS]:
        test = NodeTest(folder)
        graph = test.model.graph
        if any(not value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
            continue
        is_new = test.opset >= 28 or "window" in test.name or "tensorscatter" in test.name
        is_chosen = (is_new and "expanded" not in test.name) or index % 21 == 0 or test.name in UNTYPED_BRANCHES
        if (is_chosen or os.environ.get("ONNXVET_ALL_NODE_TESTS")) and not RANDOM & {n.op_type for n in graph.node}:
            yield test


@pytest.fixture
def optimize(onnxvet, save_model, tmp_path):
    """Gives the result, or the message with which a conversion was refused."""

    def optimized(model, *flags):
        done = onnxvet(save_model(model), "out.onnx", "--no-validate", "--no-constraints", *flags, status=None)
        if done.returncode == 2 and "cannot convert" in done.stderr:
            return done.stderr
        assert done.returncode == 0, model.graph.name + done.stderr
        return onnx.load(tmp_path / "out.onnx")

    return optimized


@pytest.mark.parametrize("shard", range(SHARDS))
def test_optimized_and_folded(optimize, shard):
    lost = []
    for test in node_tests(shard):
        for variant, model in {"as it is": test.model, "frozen": test.frozen()}.items():
            if not test.is_kept(optimize(model)):
                lost.append((test.name, variant))
    assert not lost, str(lost)


def may_be_refused(test, message):
    """No older opset has these types, nor an equal of these operators. CumProd's axis is an input in these tests."""
    has_no_equal = any(part in test.name for part in ("bitcast", "dequantizepacked", "cumprod", "mean_integer"))
    return "does not take" in message or has_no_equal or test.opset < 7


@pytest.mark.parametrize("shard", range(SHARDS))
def test_converted(optimize, shard):
    lost = []
    for test in node_tests(shard):
        opset = 23 if test.opset > 23 else NEWEST
        result = optimize(test.model, "--opset", opset)
        if isinstance(result, str):
            if not may_be_refused(test, result):
                lost.append((test.name, result))
            continue
        onnx.checker.check_model(result, full_check=True)
        if not test.is_kept(result):
            lost.append((test.name, opset))
    assert not lost, str(lost)
