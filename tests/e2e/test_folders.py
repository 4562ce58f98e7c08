"""A folder of models with their other files, as optimum and diffusers export them."""

import json

import numpy as np
import onnx
import pytest
from conftest import HEADER, NO_GPU
from reference import assert_equivalent

ENCODER = "(float[batch,frames] sound) => (float[batch,frames] y) { a = Identity(sound) y = Tanh(a) }"
DECODER = "(float[batch,512] tokens) => (float[batch,512] y) { a = Identity(tokens) y = Mul(a, w) }"
SHAPES = {"shapes": [{"sound": [2, 3], "tokens": [2, 512]}]}


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def export(tmp_path):
    folder = tmp_path / "export"
    (folder / "decoder").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(HEADER + ENCODER), folder / "encoder.onnx")
    decoder = onnx.parser.parse_model(HEADER + DECODER)
    decoder.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(512, dtype=np.float32), "w"))
    onnx.save(decoder, folder / "decoder/model.onnx", save_as_external_data=True, location="model.onnx_data")
    (folder / "decoder/config.json").write_text("{}")
    (folder / "empty.txt").touch()
    (tmp_path / "blob").write_text("tokens")
    (folder / "vocab.txt").symlink_to(tmp_path / "blob")
    return folder


def test_every_model_is_optimized_and_the_rest_copied(onnxvet, export, tmp_path):
    report = onnxvet.json("export", "out", "--report", "r.json", env=NO_GPU)
    out = tmp_path / "out"
    assert files_in(out) == [
        "decoder/config.json", "decoder/model.onnx", "decoder/model.onnx.data",
        "empty.txt", "encoder.onnx", "vocab.txt",
    ]  # fmt: skip
    assert not (out / "vocab.txt").is_symlink()
    assert (out / "vocab.txt").read_text() == "tokens"
    for model in report["models"]:
        assert (model["report"]["verdict"]["status"], model["report"]["after"]["nodes"]) == ("verified", 1)
        assert_equivalent(export / model["name"], out / model["name"], SHAPES)
    assert json.loads((tmp_path / "r.json").read_text())["copied"] == report["copied"]


def test_a_failure_stops_nothing_and_sets_the_exit_status(onnxvet, export, tmp_path):
    (export / "broken.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    screen = onnxvet("export", "out", status=2, env=NO_GPU).stdout
    assert "copied unchanged: broken.onnx" in screen
    assert screen.count("verified") == 2
    assert (tmp_path / "out/broken.onnx").read_bytes() == (export / "broken.onnx").read_bytes()


def test_a_model_without_a_result_is_copied_with_its_weights(onnxvet, export, tmp_path):
    onnxvet("export", "out", "--require", "gpu", status=3, env=NO_GPU)
    assert files_in(tmp_path / "out") == files_in(export)


def test_check_gives_the_worst_status(onnxvet, export):
    assert len(onnxvet.json("check", "export", env=NO_GPU)["models"]) == 2
    bad = "(float[2,3] x) => (float[4,4] y) <int64[2] s = {4,4}> { y = Reshape(x, s) }"
    onnx.save(onnx.parser.parse_model(HEADER + bad), export / "bad.onnx")
    report = onnxvet.json("check", "export", "--require", "gpu", status=1, env=NO_GPU)
    assert [model["report"]["exit_status"] for model in report["models"]] == [1, 3, 3]


def test_a_name_applies_to_the_models_that_have_it(onnxvet, export, tmp_path):
    report = onnxvet.json("export", "out", "--fix-dim", "frames=7", "--dim", "batch=3", env=NO_GPU)
    assert [model["report"]["verdict"]["test_shapes"][0] for model in report["models"]] == [
        "tokens:[3,512]",
        "sound:[3,7]",
    ]
    assert "no model in the folder has a dynamic axis 'frame'" in onnxvet.error("export", "new", "--dim", "frame=7")
    assert not (tmp_path / "new").exists()


def test_a_result_inside_the_folder_is_not_taken_again(onnxvet, export):
    for _ in range(2):
        assert len(onnxvet.json("export", "export/fast", env=NO_GPU)["models"]) == 2


def test_a_leftover_does_not_replace_the_weights_of_a_result(onnxvet, export, tmp_path):
    (export / "decoder/model.onnx.data").write_text("from an earlier run")
    onnxvet("export", "out", env=NO_GPU)
    assert_equivalent(export / "decoder/model.onnx", tmp_path / "out/decoder/model.onnx", SHAPES)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["out.onnx"], "its result must be one too"),
        (["blob"], "is a file"),
        (["out", "--test-data", "x.npz"], "--test-data is for one model"),
        (["out", "--write-config", "c.toml"], "not of a folder"),
    ],
)
def test_what_does_not_fit_a_folder_is_refused(onnxvet, export, arguments, words):
    assert words in onnxvet.error(export, *arguments)


@pytest.mark.parametrize("out", ["export", "out"])
def test_a_data_file_that_two_models_read_is_not_replaced(onnxvet, export, tmp_path, out):
    model = onnx.load(export / "decoder/model.onnx")
    onnx.save(model, export / "a.onnx", save_as_external_data=True, location="a.onnx.data")
    (export / "b.onnx").write_bytes((export / "a.onnx").read_bytes())
    weights = (export / "a.onnx.data").read_bytes()
    assert "which b.onnx reads" in onnxvet("export", out, status=2, env=NO_GPU).stdout
    assert (tmp_path / out / "a.onnx.data").read_bytes() == weights


def test_links_scripts_and_a_report_in_the_new_folder(onnxvet, export, tmp_path):
    (export / "decoder/up").symlink_to("..")
    (export / "empty.txt").chmod(0o755)
    assert len(onnxvet.json("export", "out", "--report", "out/r.json", env=NO_GPU)["models"]) == 2
    assert (tmp_path / "out/r.json").exists()
    assert (tmp_path / "out/empty.txt").stat().st_mode & 0o100
