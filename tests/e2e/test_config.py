"""onnxvet.toml and --write-config."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/gated_block.onnxtxt"
# Never edit it: every later release must read it.
VERSION_1 = Path(__file__).with_name("config_version_1.toml")
FUSE_ALL = 'target = "ort-cuda"\nfuse = "always"\nvalidate = false\n'


@pytest.fixture
def configured(onnxvet, tmp_path):
    def run(config, *flags):
        (tmp_path / "onnxvet.toml").write_bytes(config.encode())
        return onnxvet.json(EXAMPLE, "out.onnx", "--config", "onnxvet.toml", *flags)

    return run


def rules_of(report):
    return [rewrite["rule"] for rewrite in report["rewrites"]]


@pytest.mark.parametrize("config", [FUSE_ALL, "\ufeff" + FUSE_ALL.replace("\n", "\r\n"), FUSE_ALL.rstrip()])
def test_options_apply_however_the_file_was_saved(configured, config):
    report = configured(config)
    assert rules_of(report) == ["fuse-conv/batch-norm", "fuse-conv/add-activation"]
    assert report["verdict"]["status"] == "not checked"


def test_flags_win(configured):
    report = configured(FUSE_ALL, "--target", "onnx", "--validate")
    assert rules_of(report) == ["fuse-conv/batch-norm"]
    assert report["verdict"]["status"] == "verified"


@pytest.mark.parametrize(
    "line", ['disable = ["fuse-conv/*"]', 'disable = "merge, fuse-conv"', 'skip-optimization = "all"']
)
def test_a_flag_enables_one_rule_of_those_that_the_file_disables(configured, line):
    config = FUSE_ALL + line
    assert rules_of(configured(config)) == []
    assert rules_of(configured(config, "--enable", "fuse-conv/batch-norm")) == ["fuse-conv/batch-norm"]


def test_a_flag_adds_to_what_the_file_disables(configured):
    assert rules_of(configured(FUSE_ALL + 'disable = "*/batch-norm"', "--disable", "*/add-activation")) == []


@pytest.mark.parametrize(
    "shape", ['input-shape = "x:3,2,8,8"', "input_shape = [3, 2, 8, 8]", "[input-shape]\nx = [3, 2, 8, 8]"]
)
def test_shapes(configured, shape):
    assert configured(FUSE_ALL + shape)["after"]["inputs"][0]["type"] == "float[3,2,8,8]"


def test_test_shapes_and_tolerances(configured):
    verdict = configured(
        'device = "cpu"\ntest-shape = [{x = [3, 2, 8, 8]}, {x = [5, 2, 8, 8]}]\n'
        "test-range = {x = [0, 2.5]}\noutput-tolerance = {y = 0.125}"
    )["verdict"]
    assert ["3,2,8,8" in verdict["test_shapes"][0], "5,2,8,8" in verdict["test_shapes"][1]] == [True, True]


def test_paths_start_at_the_files_folder(onnxvet, tmp_path):
    (tmp_path / "team").mkdir()
    np.save(tmp_path / "team/x.npy", np.ones((7, 2, 8, 8), np.float32))
    (tmp_path / "team/onnxvet.toml").write_text('test-data = "x=x.npy"\nreport = "r.json"')
    onnxvet(EXAMPLE, "out.onnx", "--config", "team/onnxvet.toml", "--write-config", "again.toml")
    assert "7,2,8,8" in (tmp_path / "team/r.json").read_text()
    assert '"x=team/x.npy"' in (tmp_path / "again.toml").read_text()


def test_one_file_serves_every_command(onnxvet, tmp_path):
    (tmp_path / "onnxvet.toml").write_text('disable = ["chain/*"]\ntarget = "ort-cpu"')
    assert onnxvet.json("check", EXAMPLE, "--config", "onnxvet.toml")["target"] == "ort-cpu"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (b'\ndisabel = ["x"]', "onnxvet.toml:2: unknown option 'disabel'; did you mean 'disable'?"),
        (b"format-version = 2\nnew-key = 1", "its format version is 2"),
        (b'format-version = "one"', "must be a whole number"),
        (b"no-validate = true", "set 'validate' to false"),
        (b"target = ort-cuda", "onnxvet.toml:1: "),
        (b'target = ["onnx"]', "target: expected onnx|ort-cuda|ort-cpu"),
        (b'disable = ["a", [0, }', "onnxvet.toml:1: "),
        ("[input-shape]\nentrée = [1]".encode(), "onnxvet.toml:2: "),
        (b"fp16 = 1", "not one of false, true"),
        (b"opset = 17.5", "not a whole number"),
        (b"ort-version = 1.20", "put the version in quotes"),
        (b"[input-shape]\ninput.1 = [1]", "put a name that holds a dot in quotes"),
        (b"stop-after = 1\nstop_after = 2", "given twice"),
        ("opset = 17".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_gets_one_line(onnxvet, tmp_path, config, cause):
    (tmp_path / "onnxvet.toml").write_bytes(config)
    assert cause in onnxvet.error(EXAMPLE, "out.onnx", "--config", "onnxvet.toml")


def test_a_written_config_makes_the_same_model(onnxvet, configured, tmp_path):
    key = configured(FUSE_ALL)["rewrites"][-1]["key"]
    first = configured(
        FUSE_ALL, "--reject", key, "--input-shape", "1x2x8x8", "--device", "cpu", "--write-config", "w.toml"
    )
    assert rules_of(first) == ["fuse-conv/batch-norm"]
    shutil.move(tmp_path / "out.onnx", tmp_path / "first.onnx")
    assert "\nformat-version = 1\n" in (tmp_path / "w.toml").read_text()
    assert "device" not in (tmp_path / "w.toml").read_text()
    configured((tmp_path / "w.toml").read_text())
    assert (tmp_path / "out.onnx").read_bytes() == (tmp_path / "first.onnx").read_bytes()


def test_a_key_that_is_not_utf8_comes_back_from_the_report_and_the_config(onnxvet, tmp_path):
    encoded = onnx.parser.parse_model(EXAMPLE.read_text()).SerializeToString()
    (tmp_path / "in.onnx").write_bytes(encoded.replace(b"\x04norm", b'\x04\xff"\t\\'))
    command = ("in.onnx", "out.onnx", "--no-validate")
    (rewrite,) = onnxvet.json(*command)["rewrites"]
    assert "\\xff" in rewrite["key"]
    assert rules_of(onnxvet.json(*command, "--reject", rewrite["key"], "--write-config", "w.toml")) == []
    assert rules_of(onnxvet.json(*command, "--config", "w.toml")) == []


@pytest.mark.parametrize(("in_file", "flag"), [("x:3,2,8,8", "5,2,8,8"), ("3,2,8,8", "x:5,2,8,8")])
def test_a_shape_flag_wins_however_the_input_is_named(configured, in_file, flag):
    report = configured(FUSE_ALL + f'input-shape = "{in_file}"', "--input-shape", flag)
    assert report["after"]["inputs"][0]["type"] == "float[5,2,8,8]"


def test_a_stored_file_of_version_1_keeps_its_meaning(onnxvet, tmp_path):
    shutil.copy(VERSION_1, tmp_path)
    np.savez(tmp_path / "inputs.npz", x=np.ones((4, 2, 8, 8), np.float32))
    onnxvet(EXAMPLE, "out.onnx", "--config", VERSION_1.name)
    report = json.loads((tmp_path / "report.json").read_text())
    assert rules_of(report) == ["opset/convert", "fuse-conv/batch-norm"]
    assert [one["key"] for one in report["rejections"] if one["by"] == "user"] == ["fuse-conv/add-activation@relu"]
    assert (report["target"], report["verdict"]["status"]) == ("ort-cuda", "verified")
    assert report["after"]["inputs"] == [{"name": "x", "type": "float[4,2,8,8]"}]
    assert report["after"]["opsets"]["ai.onnx"] == 18
    assert (tmp_path / "repeat.toml").exists()
