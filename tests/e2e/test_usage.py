"""The command line: what it refuses, how it spells things, and what it prints."""

import os
import pickle
import pty
import re
import subprocess
import zipfile
from pathlib import Path

import onnx
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/gated_block.onnxtxt"
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
FUSED = ("--target", "ort-cuda", "--fuse", "always")


def example_bytes():
    return onnx.parser.parse_model(EXAMPLE.read_text()).SerializeToString()


def write_checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))


def write_without_its_data(path):
    model = onnx.load_model_from_string(example_bytes())
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    (path.parent / "weights.bin").unlink()


BAD_FILES = {
    "No such file": lambda path: None,
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(example_bytes()[:400]),
    "Git LFS": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
    "PyTorch": write_checkpoint,
    "weights.bin": write_without_its_data,
    "NumPy": lambda path: path.write_bytes(b"\x93NUMPY\x01\x00"),
    "UTF-16": lambda path: path.write_text(EXAMPLE.read_text(), encoding="utf-16"),
    "folder": lambda path: path.mkdir(),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_and_out_stays(onnxvet, tmp_path, cause):
    BAD_FILES[cause](tmp_path / "in.onnx")
    (tmp_path / "out.onnx").write_text("earlier")
    for command in ("optimize in.onnx out.onnx", "info in.onnx", "check in.onnx", "reduce in.onnx out.onnx"):
        assert cause in onnxvet.error(*command.split())
    assert cause in onnxvet.error("compare", EXAMPLE, "in.onnx")
    assert (tmp_path / "out.onnx").read_text() == "earlier"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--disable fuse-conv/batchnorm", "fuse-conv/batch-norm"),
        ("--only nothing/*", "nothing/*"),
        ("--disabel x", "did you mean --disable?"),
        ("--repair x.onnx", "--repair does not apply to optimize"),
        ("--target tensorrt", "not one of onnx, ort-cuda, ort-cpu"),
        ("--opset", "--opset needs a value"),
        ("--opset --fp16", "--opset needs a value"),
        ("--opset=", "opset: the value is empty"),
        ("--stop-after -1", "not a whole number"),
        ("--stop-after 99999999999999999999", "not a whole number"),
        ("--tolerance nan", "not a tolerance"),
        ("--timeout 0", "not a positive number"),
        ("--fold-limit 1XB", "not a size"),
        ("--ort-version latest", "not a version"),
        ("--test-range x:5,1", "ends below its start"),
        ("--test-shape x:-1,2,8,8", "negative size"),
        ("--input-shape x:1,2,a", "not a shape"),
        ("--input-shape x:1x2,8", "not a shape"),
        ("--input-shape z:1,2,8,8", "'z'"),
        ("--skip-optimization fuse_bn_into_con", "did you mean 'fuse_bn_into_conv'?"),
        ("--report r.txt", "must end in .json or .html"),
        ("--report missing/r.json", "missing/r.json"),
        ("--write-config out.onnx.data", "--write-config: 'out.onnx.data' must end in .toml"),
        ("--report r.json --report ./r.json", "named for two different files"),
        ("--config=", "--config: the value is empty"),
        ("--unused-output y", "--outputs"),
        ("third.onnx", "unexpected argument 'third.onnx'"),
    ],
)
def test_bad_usage_gets_one_line_and_out_stays(onnxvet, tmp_path, flags, cause):
    (tmp_path / "out.onnx").write_text("earlier")
    assert cause in onnxvet.error(EXAMPLE, "out.onnx", *flags.split())
    assert (tmp_path / "out.onnx").read_text() == "earlier"


def test_a_missing_or_mistyped_command_is_named(onnxvet):
    assert "no command" in onnxvet.error()
    assert "did you mean 'optimize'?" in onnxvet.error("optimise", "a.onnx", "b.onnx")
    assert "OUT is missing" in onnxvet.error("a.onnx")
    assert "OUT is missing" in onnxvet.error("a.onnx", "--test-data", "first.npz", "second.npz")
    assert "/dev/stdout" in onnxvet.error("a.onnx", "-")
    assert "--test-shape" in onnxvet.error("check", "a.onnx", "--input-shape", "1,2")


def test_help_lists_only_a_commands_own_options(onnxvet):
    assert "onnxvet doctor" in onnxvet("--help").stdout
    check = onnxvet("check", "--help").stdout
    assert "--repair OUT" in check
    assert "--opset" not in check


def test_version_and_passes_load_no_runtime(onnxvet):
    for command in ("--version", "-v", "passes"):
        loaded = onnxvet(command, env={"LD_DEBUG": "files"}).stderr
        assert "libc.so" in loaded
        assert "libonnxruntime" not in loaded
        assert "libcu" not in loaded


def input_types(onnxvet, model, *flags):
    report = onnxvet.json(model, "out.onnx", "--no-validate", *flags)
    return [port["type"] for port in report["after"]["inputs"]]


@pytest.mark.parametrize("name", ["x", "input:0", "0", "a b,c", "2x"])
@pytest.mark.parametrize(
    "spelling", ["{}:1,3,8", "{}:1x3x8", "{}:[1, 3, 8]", "'{}':1x3x8", "1,3,8", "[1,3,8]", "1x3x8"]
)
def test_input_shape_spellings(onnxvet, save_model, name, spelling):
    model = onnx.parser.parse_model(HEADER + "g (float[n,c,w] x) => (float[n,c,w] y) { y = Relu (x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    assert input_types(onnxvet, save_model(model), "--input-shape", spelling.format(name)) == ["float[1,3,8]"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--input-shape", "a:2,3", "--input-shape", "7:0:3"],
        ["--input-shape=a:2x3,7:0:3"],
        ["--input-shape", "a:2,3,7:0:3"],
        ["--input-shape", "a:[2,3] 7:0:[3]"],
        ["--overwrite-input-shape", "a:2,3", "7:0:3"],
        ["--input_shapes", "a:2,3", "7:0:3"],
    ],
)
def test_several_input_shapes(onnxvet, save_model, flags):
    model = onnx.parser.parse_model(HEADER + "g (float[n,c] a, float[c] b) => (float[n,c] y) { y = Add (a, b) }")
    model.graph.input[1].name = model.graph.node[0].input[1] = "7:0"
    assert input_types(onnxvet, save_model(model), *flags) == ["float[2,3]", "float[3]"]


def test_flags_may_come_before_the_paths(onnxvet):
    report = onnxvet.json("--disable", "fuse-conv/*", EXAMPLE, "out.onnx", "--no-validate")
    assert report["after"]["operators"]["BatchNormalization"] == 1


@pytest.mark.parametrize(
    "flags",
    ["--skip-optimization", "--skip-optimization fuse_qkv fuse_bn_into_conv", "--skip-fuse-bn", "3 --skip-fuse-bn",
     "--skip_optimizations graph_fusion", "--skip-fusion-patterns FusionGemm FusionConvBN",
     "--skip-fuse-bn 3 --check-atol 1e-5"],
)  # fmt: skip
def test_the_peers_flags_skip_a_fusion(onnxvet, flags):
    report = onnxvet.json(EXAMPLE, "out.onnx", *flags.split(), "--no-validate")
    assert report["after"]["operators"]["BatchNormalization"] == 1


def test_the_peers_other_flags(onnxvet, tmp_path):
    flags = "--target-opset 18 --test-input-shape x:5,2,8,8 --save-as-external-data --include-subgraph --device cpu"
    report = onnxvet.json(EXAMPLE, "out.onnx", *flags.split())
    assert 18 in report["after"]["opsets"].values()
    assert any("5,2,8,8" in line for line in report["verdict"]["test_shapes"])


def test_the_example_shows_a_fusion_a_rejection_and_the_verdict(onnxvet):
    lines = onnxvet("optimize", EXAMPLE, "out.onnx", *FUSED, "--device", "cpu").stdout.splitlines()
    words = [" ".join(line.split()) for line in lines]
    assert any(line.startswith("Nodes 8 5") for line in words)
    assert any(line.endswith("1 fuse-conv/batch-norm") for line in words)
    assert "Rejected: 1 rewrite" in words
    assert "fuse-conv/add-activation at gate_conv, gate_add, gate_relu" in words
    assert any("CUDNN_STATUS_BAD_PARAM" in line for line in words)
    assert any(line.startswith("verified, CPU only") and "largest error" in line for line in words)


def test_like_rejections_take_one_entry_unless_verbose(onnxvet, save_model):
    layers = "".join(f"c{i} = Conv (v{i}, w) v{i + 1} = Relu (c{i})\n" for i in range(50))
    model = save_model(
        HEADER + "g (float[1,1,4,4] v0) => (float[1,1,4,4] v50) <float[1,1,1,1] w = {2}> {" + layers + "}"
    )
    refused = [f"--reject=fuse-conv/activation@Relu:v{i + 1}" for i in range(50)]
    command = (model, "out.onnx", "--target", "ort-cuda", "--no-validate", *refused)
    brief = onnxvet(*command).stdout
    assert "and 49 more like it" in brief
    assert len(brief.splitlines()) <= 24
    assert onnxvet(*command, "--verbose").stdout.count("fuse-conv/activation at") == 50
    assert len(onnxvet.json(*command)["rejections"]) == 50


def test_stop_after_keeps_a_prefix(onnxvet):
    command = (EXAMPLE, "out.onnx", *FUSED, "--no-validate")
    keys = [rewrite["key"] for rewrite in onnxvet.json(*command)["rewrites"]]
    assert len(keys) > 1
    for count in range(len(keys)):
        assert [rewrite["key"] for rewrite in onnxvet.json(*command, "--stop-after", count)["rewrites"]] == keys[:count]


def test_explain_says_why_a_rule_declined(onnxvet, save_model):
    model = save_model(EXAMPLE.read_text().replace("=> (", "=> (float[N,2,8,8] convolved, "))
    output = onnxvet(model, "out.onnx", "--no-validate", "--explain", "norm").stdout
    assert "fuse-conv/batch-norm at conv, norm: 'convolved' is a graph output" in output


def test_quiet_prints_nothing_on_success(onnxvet):
    done = onnxvet(EXAMPLE, "out.onnx", "-q")
    assert done.stdout + done.stderr == ""


def test_names_cannot_steer_the_terminal_or_break_the_json(onnxvet, tmp_path):
    name = b"\x1b[2J\xff\x07\n\xc2\x9b"
    assert len(name) == len(b"gate_conv")
    (tmp_path / "in.onnx").write_bytes(example_bytes().replace(b"gate_conv", name))
    command = ("in.onnx", "out.onnx", *FUSED, "--no-validate")
    assert r"\x1b[2J\xff\x07\x0a\xc2\x9b" in onnxvet(*command).stdout
    assert onnxvet(*command, "--json").stdout.replace("\n", "").isprintable()
    assert onnxvet.json(*command)["rejections"][0]["nodes"][0] == "\x1b[2J\\xff\x07\n\\xc2\\x9b"
    assert "\x1b" not in onnxvet.error("info", "\x1b[2J.onnx")


def on_a_terminal(onnxvet, *arguments, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    command = [onnxvet.path, *arguments]
    subprocess.run(command, stdout=theirs, stderr=theirs, cwd=onnxvet.folder, env=environment, check=True, timeout=60)
    os.write(theirs, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    return shown


def test_a_terminal_gets_progress_and_colour_unless_no_color(onnxvet):
    colour, erase_line = b"\x1b[1;32mverified", b"\r\x1b[K"
    shown = on_a_terminal(onnxvet, EXAMPLE, "out.onnx")
    assert colour in shown
    assert erase_line in shown
    assert b"\x1b" not in on_a_terminal(onnxvet, EXAMPLE, "out.onnx", NO_COLOR="1").replace(erase_line, b"")
    assert "\x1b" not in onnxvet(EXAMPLE, "out.onnx").stdout


def test_the_json_file_is_what_json_prints(onnxvet, tmp_path):
    printed = onnxvet(EXAMPLE, "out.onnx", "--no-validate", "--json", "--report", "r.json").stdout
    assert (tmp_path / "r.json").read_text() == printed
    assert '"format_version": 1' in printed


def test_info(onnxvet):
    model = onnxvet.json("info", EXAMPLE)["model"]
    assert (model["nodes"], model["parameters"], model["operators"]["Conv"]) == (8, 50, 2)
    assert model["inputs"] == [{"name": "x", "type": "float[N,2,8,8]"}]
    assert "ai.onnx 17" in onnxvet("info", EXAMPLE).stdout


def test_every_pass_of_the_peers_stands_for_rules_that_exist(onnxvet):
    table = (EXAMPLE.parents[1] / "commands/settings/peer_passes.cc").read_text()
    names = re.findall(r'^ +\{"(\w+)", "', table, re.MULTILINE)
    assert "fuse_matmul_add_bias_into_gemm" in names
    assert onnxvet.json(EXAMPLE, "out.onnx", "--no-validate", "--skip-optimization", *names)["rewrites"] == []


@pytest.mark.parametrize(
    ("flags", "notes"),
    [
        ("--keep-node nrom", ["--keep-node 'nrom' names no node; did you mean 'norm'?"]),
        ("--explain absent*", ["--explain 'absent*' names no node"]),
        ("--explain norm", ["'norm' was rewritten by fuse-conv/batch-norm"]),
        ("--reject fuse-conv/batch-norm@conv", ["--reject 'fuse-conv/batch-norm@conv' names no rewrite of this run"]),
        ("--only fuse-conv/activation", ["'fuse-conv/activation' runs only with --target ort-cuda or ort-cpu"]),
        ("--keep-node gate_* --reject fuse-conv/batch-norm@norm --only fuse-conv", []),
    ],
)
def test_a_name_without_effect_gets_a_note(onnxvet, flags, notes):
    assert onnxvet.json(EXAMPLE, "out.onnx", "--no-validate", *flags.split())["notes"] == notes


def test_explain_starts_with_the_nearest_match(onnxvet):
    output = onnxvet(EXAMPLE, "out.onnx", *FUSED, "--no-validate", "--explain", "gate_add").stdout
    assert output.split("Declined\n")[1].startswith("  fuse-conv/add-activation at gate_conv, gate_add, gate_relu")


def test_many_errors_of_one_kind_fit_a_screen(onnxvet, save_model):
    layers = "".join(f'v{i + 1} = com.microsoft.FusedConv <activation = "Tanh"> (v{i}, w)\n' for i in range(20))
    model = save_model(
        HEADER.replace("]", ', "com.microsoft" : 1]')
        + "g (float[1,1,1,30] v0) => (float[1,1,1,10] v20) <float[1,1,1,2] w = {1, 2}> {" + layers + "}"
    )  # fmt: skip
    command = ("check", model, "--device", "cpu")
    assert len(onnxvet.json(*command, status=1)["findings"]) >= 20
    assert len(onnxvet(*command, status=1).stdout.splitlines()) <= 24


def test_a_closed_pipe_leaves_the_exit_status_alone(onnxvet, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [onnxvet.path, EXAMPLE, tmp_path / "out.onnx", "--no-validate"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_rejection_by_a_rule_or_the_user_has_its_picture(onnxvet):
    report = onnxvet.json(EXAMPLE, "out.onnx", *FUSED, "--no-validate", "--keep-node", "add", "--report", "r.html")
    drawn = {one["by"]: [node["name"] for node in one["before"]] for one in report["rejections"]}
    assert drawn == {"user": ["conv", "add", "relu"], "rule": ["gate_conv", "gate_add", "gate_relu"]}
    assert report["rejections"][-1]["before"][0]["outputs"][0]["type"] == "float[N,2,1,1]"


def test_a_kept_node_stays_in_float32(onnxvet, save_model, tmp_path):
    body = "a = MatMul (x, x) b = MatMul (a, a) [last] c = MatMul (b, b) y = Identity (c)"
    model = save_model(HEADER + "g (float[4,4] x) => (float[4,4] y) {" + body + "}")
    onnxvet(model, "out.onnx", "--fp16", "--keep-node", "last", "--no-validate")
    nodes = onnx.load(tmp_path / "out.onnx").graph.node
    assert [node.op_type for node in nodes] == ["Cast", "MatMul", "MatMul", "Cast", "MatMul"]
    assert nodes[-1].name == "last"
