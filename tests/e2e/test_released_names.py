"""Every name in tests/released/names.toml still works."""

import json
from pathlib import Path

import pytest
import tomllib

ROOT = Path(__file__).resolve().parents[2]
RELEASED = tomllib.loads((ROOT / "tests/released/names.toml").read_text())
EXAMPLE = ROOT / "examples/gated_block.onnxtxt"
HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> g '
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
RELU = HEADER + "(float[2] x) => (float[2] y) { y = Relu(x) }"
NEGATION = HEADER + "(float[2] x) => (float[2] y) { y = Neg(x) }"
OUT_OF_RANGE = HEADER + (
    "(float[2] x) => (float[2] y) <float far = {9}> { a = Add(x, far) i = Cast <to = 7> (a) y = Gather(x, i) }"
)
HAZARD = HEADER + (
    "(float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] w = {2}>"
    '{ y = com.microsoft.FusedConv <activation = "Tanh"> (x, w) }'
)


def assert_understood(onnxvet, command, *flags):
    """Options are read before the model, so a complaint about the model shows that they were taken."""
    paths = RELEASED["commands"][command]
    if paths:
        error = onnxvet.error(command, *paths, *flags)
        assert "missing.onnx: No such file" in error, flags
    else:
        assert onnxvet(command, *flags, status=None, env=NO_GPU).returncode in (0, 1), flags


def test_an_unknown_name_is_not_understood(onnxvet):
    for command in RELEASED["commands"]:
        with pytest.raises(AssertionError):
            assert_understood(onnxvet, command, "--never-released")


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_flags(onnxvet, tmp_path, command):
    (tmp_path / "empty.toml").touch()
    assert_understood(onnxvet, command, "--config", "empty.toml")
    assert command in onnxvet(command, "--help").stdout
    for name, option in RELEASED["options"].items():
        if command in option["commands"]:
            spellings = [f"--{name}={value}" for value in option.get("values", [])] or [f"--{name}", f"--no-{name}"]
            for spelling in spellings:
                assert_understood(onnxvet, command, spelling)


def test_config_keys(onnxvet, tmp_path):
    lines = ["format-version = 1", "format_version = 1"]
    for name, option in RELEASED["options"].items():
        for key in {name, name.replace("-", "_")}:
            lines += [f"{key} = {json.dumps(value)}" for value in option.get("values", [True, False])]
    for line in lines:
        (tmp_path / "onnxvet.toml").write_text(line)
        assert_understood(onnxvet, "optimize", "--config", "onnxvet.toml")


def test_other_spellings(onnxvet):
    for words in RELEASED["other_spellings"]:
        flag, *values = words.split()
        for spelling in {flag, flag[:2] + flag[2:].replace("-", "_")}:
            assert_understood(onnxvet, "optimize", spelling, *values)
    for name in RELEASED["peer_passes"]:
        assert_understood(onnxvet, "optimize", "--skip-optimization", name)
    for flag in ("--version", "-V", "-v", "--help", "-h", "help"):
        assert onnxvet(flag).stdout.startswith("onnxvet ")
    assert onnxvet.json(EXAMPLE, "out.onnx", "3", "--no-validate")["command"] == "optimize"


def test_rules(onnxvet):
    assert set(RELEASED["rules"]) - {rule["name"] for rule in onnxvet.json("passes")["rules"]} == set()


def test_constraints():
    # Another test holds this page's tables to the code.
    page = (ROOT / "docs/targets.md").read_text()
    assert [name for name in RELEASED["constraints"] if f"\n| `{name}` |" not in page] == []


def test_finding_ids_and_variables_are_in_the_source():
    """Some can be seen only on a GPU or on a broken machine."""
    folders = ["commands", "report", "runtime", "target", "validate"]
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".h")]
    source = "".join(path.read_text() for path in files)
    assert [name for name in RELEASED["findings"] + RELEASED["variables"] if f'"{name}"' not in source] == []


@pytest.mark.parametrize(
    ("finding", "command", "models"),
    [
        ("invalid-model", "check", [HEADER + "(float[2] x) => (float[2] y) { y = Relu <size = 1> (x) }"]),
        ("shape-contradiction", "check", [HEADER + "(float[2] a, float[3] b) => (float[n] y) { y = Add(a, b) }"]),
        (
            "fixed-dynamic-axis",
            "check",
            [HEADER + "(float[n,2] x) => (float[2] y) <int64[1] s = {2}> { y = Reshape(x, s) }"],
        ),
        ("runs-on-cpu", "check", [HEADER + "(float[2,2] x) => (float y) { y = Det(x) }"]),
        ("cpu-failure", "check", [OUT_OF_RANGE]),
        ("fusedconv-activation", "check", [HAZARD]),
        ("values-differ", "compare", [RELU, NEGATION]),
        ("second-fails", "compare", [RELU, OUT_OF_RANGE]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_finding_ids_keep_their_meaning(onnxvet, save_model, finding, command, models):
    paths = [save_model(model, f"{index}.onnx") for index, model in enumerate(models)]
    assert finding in [one["id"] for one in onnxvet.json(command, *paths, status=None, env=NO_GPU)["findings"]]


def keys_at(value, path):
    """The keys of the objects at `path`, which leads through lists."""
    if isinstance(value, list):
        return set().union(*(keys_at(item, path) for item in value))
    if not isinstance(value, dict):
        return set()
    return keys_at(value.get(path[0]), path[1:]) if path else set(value)


JSON_ARGUMENTS = {
    "optimize": [
        *(EXAMPLE, "out.onnx", "--target", "ort-cuda", "--fuse", "always", "--report", "report.html"),
        *("--reject", "fuse-conv/add-activation@relu", "--explain", "*"),
    ],
    "check": ["hazard.onnx", "--report", "report.html"],
    "compare": [EXAMPLE, EXAMPLE],
    "reduce": ["hazard.onnx", "out.onnx"],
    "bench": [EXAMPLE, "--runs", "1"],
    "doctor": [],
    "info": [EXAMPLE],
    "passes": [],
}


@pytest.mark.parametrize("command", RELEASED["json"])
def test_json_keys(onnxvet, save_model, command):
    save_model(HAZARD, "hazard.onnx")
    document = onnxvet.json(command, *JSON_ARGUMENTS[command], status=None, env=NO_GPU)
    assert (document["format_version"], document["command"]) == (1, command)
    for path, keys in RELEASED["json"][command].items():
        assert set(keys) - keys_at(document, path.split(".") if path else []) == set(), path


def test_exit_statuses(onnxvet, save_model):
    relu, negation, hazard = (save_model(text, f"{i}.onnx") for i, text in enumerate([RELU, NEGATION, HAZARD]))
    meanings = {
        0: [(relu, "out.onnx"), ("check", relu), ("compare", relu, relu), ("reduce", hazard, "out.onnx")],
        1: [("check", hazard), ("compare", relu, negation), ("reduce", relu, "out.onnx")],
        2: [("check",), ("check", "missing.onnx"), ("check", relu, "--never-released")],
        3: [
            (relu, "out.onnx", "--require", "gpu"),
            ("check", relu, "--require", "gpu"),
            ("bench", relu, "--device=cuda"),
        ],
    }
    for status, commands in meanings.items():
        for arguments in commands:
            onnxvet(*arguments, status=status, env=NO_GPU)
