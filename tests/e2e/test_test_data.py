"""--test-data: the given values reach the model, and a file that does not fit is named."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

X = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)
SIGNATURE = '<ir_version: 8, opset_import: ["" : 17]> g (float[n,3,4] x) => (float[n,3,4] y)'


@pytest.fixture
def compare(onnxvet, save_model):
    """Runs two models that are equal only where the input is X."""
    numbers = ", ".join(map(str, X.flat))
    first = save_model(SIGNATURE + "{ y = Identity (x) }", "first.onnx")
    second = save_model(SIGNATURE + f"<float[2,3,4] k = {{{numbers}}}> {{ a = Add (k, k) y = Sub (a, x) }}")
    return ("compare", first, second, "--device", "cpu", "--test-data")


def save_set(folder, array):
    folder.mkdir(parents=True)
    onnx.save_tensor(numpy_helper.from_array(array), folder / "input_0.pb")


@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X.astype(">f8"))])
def test_every_layout_of_an_array(onnxvet, compare, tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    np.savez_compressed(tmp_path / "x.npz", x=array)
    verdict = onnxvet.json(*compare, "x.npy", "x=x.npy", "x:x.npy", "x.npz")["verdict"]
    assert (verdict["status"], len(verdict["test_shapes"])) == ("verified", 4)


def test_a_models_folder_gives_each_of_its_sets(onnxvet, compare, tmp_path):
    save_set(tmp_path / "data/test_data_set_0", X)
    save_set(tmp_path / "data/test_data_set_1", X + 1)
    onnxvet(*compare, "data/test_data_set_0")
    onnxvet(*compare, "data", status=1)


def test_a_file_that_does_not_fit_is_named(onnxvet, compare, tmp_path):
    np.save(tmp_path / "flat.npy", X.ravel())
    np.save(tmp_path / "record.npy", np.zeros(2, [("a", "f4")]))
    np.savez(tmp_path / "other.npz", image=X)
    np.savez(tmp_path / "none.npz")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/input_0.pb").write_text("no tensor")
    causes = {
        "flat.npy": "has rank 1",
        "record.npy": "structured",
        "other.npz": "no input 'image'",
        "none.npz": "holds no array",
        "set": "input_0.pb",
        "absent": "no such file",
    }
    for path, cause in causes.items():
        error = onnxvet.error(*compare, path)
        assert path in error
        assert cause in error
