"""--test-data: the given values reach the model, and a file that does not fit is named."""

import zipfile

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


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_zip64_archive(onnxvet, compare, tmp_path, monkeypatch, save):
    # With the limit lowered, a small archive is written as one of over 4 GB would be.
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    save(tmp_path / "x.npz", x=X)
    archive = (tmp_path / "x.npz").read_bytes()
    sizes = archive.index(b"PK\1\2") + 20
    assert b"PK\6\6" in archive
    assert archive[sizes : sizes + 8] == b"\xff" * 8
    assert onnxvet.json(*compare, "x.npz")["verdict"]["status"] == "verified"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_one_wrong_bit_in_an_archive_is_noticed(onnxvet, compare, tmp_path, compression):
    # Level 0 leaves the numbers as they are, so only the CRC can tell.
    with (
        zipfile.ZipFile(tmp_path / "x.npz", "w", compression, compresslevel=0) as archive,
        archive.open("x.npy", "w") as member,
    ):
        np.save(member, X)
    onnxvet(*compare, "x.npz")
    damaged = bytearray((tmp_path / "x.npz").read_bytes())
    damaged[damaged.index(X.tobytes())] ^= 1
    (tmp_path / "x.npz").write_bytes(damaged)
    assert "'x.npy' is damaged: CRC" in onnxvet.error(*compare, "x.npz")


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
    (tmp_path / "cut.npz").write_bytes((tmp_path / "other.npz").read_bytes()[:-30])
    (tmp_path / "empty.npz").touch()
    with zipfile.ZipFile(tmp_path / "bzip2.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.write(tmp_path / "flat.npy", "x.npy")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/input_0.pb").write_text("no tensor")
    causes = {
        "flat.npy": "has rank 1",
        "record.npy": "structured",
        "other.npz": "no input 'image'",
        "none.npz": "holds no array",
        "cut.npz": "not a whole one",
        "empty.npz": "not a zip archive",
        "bzip2.npz": "compressed in a way",
        "set": "input_0.pb",
        "absent": "no such file",
    }
    for path, cause in causes.items():
        error = onnxvet.error(*compare, path)
        assert path in error
        assert cause in error


@pytest.mark.parametrize("dtype", ["<U", ">U", "S"])
def test_strings_reach_the_model(onnxvet, save_model, tmp_path, dtype):
    def encoder(last):
        return f"""<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 2]> g (string[2,2] x) => (int64[2,2] y)
            {{ y = ai.onnx.ml.LabelEncoder<keys_strings=["a", "bb", "gr\u00fcn"], values_int64s=[1, 2, {last}]>(x) }}"""

    words = np.array([["a", "gr\u00fcn"], ["bb", ""]])
    stored = np.char.encode(words) if dtype == "S" else words.astype(f"{dtype}4")
    np.save(tmp_path / "x.npy", np.asfortranarray(stored))
    models = save_model(encoder(3), "a.onnx"), save_model(encoder(4), "b.onnx")
    report = onnxvet.json("compare", *models, "--test-data", "x.npy", "--device", "cpu", status=1)
    assert "[0,1]" in report["verdict"]["reason"]
