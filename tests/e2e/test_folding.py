"""What folding may add to the file, and what it hands to ONNX Runtime."""

import numpy as np
import onnx
import pytest
from reference import assert_equivalent, operators

HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
FILL_BYTES = 64 * 64 * 4


def fills(count):
    """A model that adds `count` different tables of FILL_BYTES each, made by ConstantOfShape."""
    nodes = "".join(f"k{i} = ConstantOfShape<value = float[1] {{{i + 2}}}>(dims)\n" for i in range(count))
    tables = ", ".join(f"k{i}" for i in range(count))
    return onnx.parser.parse_model(
        f"{HEADER} g (float[1,64] x) => (float[?,64] y) <int64[2] dims = {{64,64}}>"
        f"{{ {nodes} y = Concat<axis = 0>(x, {tables}) }}"
    )


@pytest.mark.parametrize("tables", [0, 1, 3])
def test_the_limit_holds_for_all_folds_together(tables, onnxvet, save_model, tmp_path):
    original, limit = save_model(fills(5)), tables * FILL_BYTES + 1000

    onnxvet(original, "out.onnx", "--no-validate", "--fold-limit", limit)

    assert operators(assert_equivalent(original, tmp_path / "out.onnx")).count("ConstantOfShape") == 5 - tables
    assert (tmp_path / "out.onnx").stat().st_size <= original.stat().st_size + limit


@pytest.mark.parametrize(
    ("stored", "folded"), [(50, 12), (2000, 256), (6000, 300)], ids=["a quarter", "4 MB", "a twentieth"]
)
def test_the_default_limit_follows_the_weights(stored, folded, onnxvet, save_model, tmp_path):
    model = fills(folded + 3)
    weights = np.random.default_rng(0).random((stored * 64, 64), np.float32)  # as large as `stored` tables
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    model.graph.node[-1].input.insert(0, "weights")

    onnxvet(save_model(model), "out.onnx", "--no-validate")

    assert operators(onnx.load(tmp_path / "out.onnx")).count("ConstantOfShape") == 3


def test_other_operators_are_folded_by_onnx_runtime(onnxvet, save_model, tmp_path):
    original = save_model(
        HEADER + "g (float[2,1] x) => (float[2,1] y) <float[2,2] k = {1,2,3,4}, int64[1] one = {1}>"
        "{ m = MatMul(k, k) best, places = TopK(m, one) y = Add(x, best) }"
    )

    onnxvet(original, "out.onnx", "--no-validate")

    assert operators(assert_equivalent(original, tmp_path / "out.onnx")) == ["Add"]


def test_onnx_runtime_folds_through_a_table_that_is_too_large(onnxvet, save_model, tmp_path):
    original = save_model(
        HEADER + "g (float[1,1] x) => (float[1,1] y) <int64[2] dims = {100,100}>"
        "{ k = ConstantOfShape<value = float[1] {2}>(dims) m = MatMul(k, k) top = ReduceMax(m) y = Add(x, top) }"
    )

    onnxvet(original, "out.onnx", "--no-validate")

    assert operators(assert_equivalent(original, tmp_path / "out.onnx")) == ["Add"]


def test_unrolled_decoding_outgrows_inference_and_stays_right(onnxvet, save_model):
    step = "n# = Shape<start=1,end=2>(x#) m# = Sub(n#, one) l# = Slice(x#, m#, n#, one) x@ = Concat<axis=1>(x#, l#)"
    steps = "\n".join(step.replace("#", str(i)).replace("@", str(i + 1)) for i in range(200))
    model = save_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[b,t,4] x0) => (float[b,?,4] x200) <int64[1] one = {{1}}> {{ {steps} }}""")
    assert onnxvet.json(model, "out.onnx", "--device", "cpu")["verdict"]["status"] == "verified"
