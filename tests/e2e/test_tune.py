"""`tune`, for real on the CPU. No test rests on which of two like candidates the stopwatch prefers."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import HEADER, NO_GPU

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/gated_block.onnxtxt"
CPU = ("--target", "ort-cpu")
SHAPES = ("--test-shape", "x:1,256", "--test-shape", "x:48,256")
CACHE = HEADER + (
    "(float[N,S,8] x, float[N,P,8] past) => (float[N,S,8] y, float[N,T,8] present) {"
    " present = Concat <axis = 1> (past, x) mean = ReduceMean <axes = [1]> (present) y = Add (x, mean) }"
)


MERGED = (
    HEADER
    + """(float[N,S,8] x, float[N,past_length,8] past, bool[1] use_cache_branch) => (float[N,T,8] present) {
  present = If (use_cache_branch) <
    then_branch = later () => (float[N,T,8] grown) { grown = Concat <axis = 1> (past, x) },
    else_branch = first () => (float[N,T,8] fresh) { fresh = Add (x, x) }> }"""
)

# ONNX Runtime's own optimizer makes z / divisor of this, which is wrong for integers.
SPOILED_SIDE = HEADER + (
    "(int64[N,64] x, int64[N,64] z, int64 k) => (int64[N,64] y)"
    " <int64 one = {{1}}, int64 two = {{2}}, int64 c = {{77}}> {{"
    " size = Abs (x) divisor = Add (size, two) inverse = Div (one, divisor) zero = Mul (inverse, z)"
    " spoiled = Add (zero, x) sound = Neg (x) hit = Equal (k, c) y = Where (hit, {}) }}"
)


def wasteful():
    """Nearly all its time goes into negations that cancel, which ONNX Runtime does not see."""
    negations = " ".join(f"v{i + 1} = Neg (v{i})" for i in range(400))
    model = onnx.parser.parse_model(
        HEADER + "(float[N,256] x) => (float[N,256] y) {"
        f" product = MatMul (x, weight) v0 = Add (product, bias) {negations} y = Relu (v400) }}"
    )
    random = np.random.default_rng(0)
    for name, shape in ("bias", [256]), ("weight", [256, 256]):
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(size=shape).astype("f"), name))
    return model


def choices(report):
    return {choice["name"]: choice for choice in report["tuning"]["choices"]}


def run(path, inputs):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)


def test_it_writes_a_verified_model_and_its_settings(onnxvet, save_model, tmp_path):
    model = save_model(wasteful())
    report = onnxvet.json("tune", model, "fast.onnx", *CPU, *SHAPES)
    assert (report["verdict"]["status"], report["verdict"]["backend"]) == ("verified", "ort-cpu")
    assert report["verdict"]["test_shapes"] == ["x:[1,256]", "x:[48,256]"]
    assert choices(report)["rewrites"]["outcome"] == "kept"
    assert "Neg" not in report["after"]["operators"]
    assert not {"float16", "CUDA graph"} & set(choices(report))
    settings = json.loads((tmp_path / "fast.session.json").read_text())
    assert (settings["format_version"], settings["provider"]) == (1, "CPUExecutionProvider")
    for key in "provider_options", "session_config", "graph_optimization_level":
        assert settings[key] == report["tuning"][key]
    assert onnxruntime.__version__ in settings["measured_on"]["device"]
    assert [one["shapes"] for one in settings["measured_on"]["workloads"]] == [{"x": [1, 256]}, {"x": [48, 256]}]
    inputs = {"x": np.random.default_rng(1).normal(size=(5, 256)).astype("f")}
    np.testing.assert_allclose(run(tmp_path / "fast.onnx", inputs)[0], run(model, inputs)[0], atol=1e-3)


@pytest.mark.parametrize("graph", ["(float[4] x) => (float[4] y) { y = Relu (x) }", None])
def test_the_result_never_measured_slower(onnxvet, save_model, graph):
    report = onnxvet.json("tune", save_model(HEADER + graph) if graph else EXAMPLE, "fast.onnx", *CPU)
    assert math.prod(one["after_ms"] / one["before_ms"] for one in report["tuning"]["workloads"]) <= 1


def test_the_rules_that_fired_are_tried_without_unless_the_user_asks_for_them(onnxvet):
    assert "without fuse-conv/add-activation" in choices(onnxvet.json("tune", EXAMPLE, "fast.onnx", *CPU))
    pinned = onnxvet.json("tune", EXAMPLE, "fast.onnx", *CPU, "--enable", "fuse-conv")
    assert "without fuse-conv/add-activation" not in choices(pinned)


@pytest.mark.parametrize("flags", [(), ("--opset", "18"), ("--fuse", "measured"), ("--error-budget", "0.01")])
def test_the_written_config_makes_the_same_model(onnxvet, save_model, tmp_path, flags):
    model = save_model(wasteful())
    onnxvet("tune", model, "fast.onnx", *CPU, *SHAPES, *flags, "--time-limit", "200", "--write-config", "fast.toml")
    onnxvet("optimize", model, "again.onnx", "--config", "fast.toml", env=NO_GPU)
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "fast.onnx").read_bytes()


def test_half_precision_beyond_the_budget_is_not_kept(onnxvet, save_model):
    report = onnxvet.json("tune", save_model(wasteful()), "fast.onnx", *CPU, *SHAPES, "--error-budget", "1e-6")
    assert "float16" in choices(report)
    assert report["precision"] is None or report["precision"]["half_nodes"] == 0


def test_a_wrong_draft_is_mended_and_tried_again(onnxvet, save_model, tmp_path):
    # In float16 the two offsets are one number.
    model = save_model(
        HEADER + "(float[8,64] x) => (float[8,64] y) <float up = {1000.1}, float down = {1000}> {"
        " s = Tanh (x) high = Add (s, up) peak = Abs (high) back = Sub (peak, down) y = Tanh (back) }"
    )
    x = np.random.default_rng(0).uniform(-1, 1, (8, 64)).astype("f")
    onnxvet("optimize", model, "draft.onnx", *CPU, "--fp16", "--no-validate")
    assert np.abs(run(tmp_path / "draft.onnx", {"x": x})[0] - run(model, {"x": x})[0]).max() > 0.05
    report = onnxvet.json("tune", model, "fast.onnx", *CPU, "--error-budget", "0.01")
    assert choices(report)["float16"]["outcome"] != "wrong"
    np.testing.assert_allclose(run(tmp_path / "fast.onnx", {"x": x})[0], run(model, {"x": x})[0], atol=0.01)


def test_at_the_time_limit_it_keeps_what_it_has(onnxvet, save_model, tmp_path):
    model = save_model(wasteful())
    flags = (*CPU, *SHAPES, "--time-limit", "0.001", "--write-config", "fast.toml")
    report = onnxvet.json("tune", model, "fast.onnx", *flags)
    assert report["tuning"]["reached_time_limit"]
    assert {choice["outcome"] for choice in choices(report).values()} == {"not tried"}
    assert (report["verdict"]["status"], report["after"]["operators"]) == ("verified", report["before"]["operators"])
    onnxvet("optimize", model, "again.onnx", "--config", "fast.toml", env=NO_GPU)
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "fast.onnx").read_bytes()


def test_a_range_of_sizes_is_checked_and_its_usual_size_timed(onnxvet):
    report = onnxvet.json("tune", EXAMPLE, "fast.onnx", *CPU, "--dim", "N=1:4:9")
    assert [one["sizes"] for one in report["tuning"]["workloads"]] == [{"x": [4, 2, 8, 8]}]
    assert set(report["verdict"]["test_shapes"]) == {f"x:[{batch},2,8,8]" for batch in (1, 4, 9)}


def test_a_fixed_batch_is_tuned_for_others(onnxvet, save_model, tmp_path):
    fixed = HEADER + (
        "(float[1,2,8] x) => (float[1,16] y) <int64[2] flat = {1, 16}> { row = Reshape (x, flat) y = Softmax (row) }"
    )
    model = save_model(fixed)
    report = onnxvet.json("tune", model, "fast.onnx", *CPU, "--dynamic-batch", "--test-shape", "x:6,2,8")
    assert report["verdict"]["status"] == "verified"
    assert [one["sizes"] for one in report["tuning"]["workloads"]] == [{"x": [6, 2, 8]}]
    x = np.random.default_rng(0).normal(size=(3, 2, 8)).astype("f")
    rows = [run(model, {"x": row[None]})[0][0] for row in x]
    np.testing.assert_allclose(run(tmp_path / "fast.onnx", {"x": x})[0], rows, rtol=1e-5)


def test_varying_shapes_are_sizes_that_the_model_takes(onnxvet, save_model):
    halves = HEADER + (
        "(float[1,4,H,W] x) => (float[1,4,H,W] y) {"
        " small = SpaceToDepth <blocksize = 8> (x) back = DepthToSpace <blocksize = 8> (small) y = Mul (x, back) }"
    )
    report = onnxvet.json(
        "tune", save_model(halves), "fast.onnx", *CPU, "--test-shape", "1,4,80,88", "--varying-shapes"
    )
    assert [one["new_sizes"] for one in report["tuning"]["workloads"]] == [True]
    assert report["verdict"]["test_shapes"] == ["x:[1,4,80,88]", "x:[1,4,72,64]"]


def test_varying_shapes_keep_to_the_axes_and_the_range_of_a_dim(onnxvet, save_model):
    # It fails at another height, and at a width under 400.
    line = HEADER + (
        "(float[1,H,W] x) => (float[1,H,1] y) <int64[1] at = {399}, float[3,1] rows = {1, 2, 3}> {"
        " column = Gather <axis = 2> (x, at) y = Mul (column, rows) }"
    )
    flags = (*CPU, "--dim", "H=3", "--dim", "W=400:400:900", "--varying-shapes")
    report = onnxvet.json("tune", save_model(line), "fast.onnx", *flags)
    assert [one["new_sizes"] for one in report["tuning"]["workloads"]] == [True]
    assert report["verdict"]["test_shapes"][-1] == "x:[1,3,401]"


def test_varying_shapes_go_on_when_a_range_has_no_new_size_left(onnxvet, save_model):
    report = onnxvet.json("tune", save_model(wasteful()), "fast.onnx", *CPU, "--dim", "N=1:2:3", "--varying-shapes")
    assert report["verdict"]["status"] == "verified"


def test_varying_shapes_go_on_when_the_model_takes_no_other_size(onnxvet, save_model):
    table = HEADER + (
        "(float[1,N] x) => (float[1,N] y) <float[1,4] table = {1, 2, 3, 4}, int64[1] zero = {0}, int64[1] one = {1}> {"
        " length = Shape <start = 1> (x) part = Slice (table, zero, length, one) y = Add (x, part) }"
    )
    report = onnxvet.json("tune", save_model(table), "fast.onnx", *CPU, "--dim", "N=1:3:4", "--varying-shapes")
    assert report["verdict"]["status"] == "verified"
    assert any("takes few sizes" in note for note in report["notes"])


def test_a_growing_cache_is_also_timed_at_new_lengths(onnxvet, save_model):
    report = onnxvet.json("tune", save_model(CACHE), "fast.onnx", *CPU, "--test-shape", "x:1,1,8 past:1,40,8")
    steady, growing = report["tuning"]["workloads"]
    assert (steady["new_sizes"], growing["new_sizes"]) == (False, True)
    assert growing["sizes"] == {"x": [1, 1, 8], "past": [1, 39, 8]}


@pytest.mark.parametrize(("past", "timed", "other"), [(20, 1, 0), (0, 0, 1)])
def test_a_merged_decoder_is_timed_in_the_branch_of_its_past_and_checked_in_both(
    onnxvet, save_model, past, timed, other
):
    shapes = ("--test-shape", "x:1,3,8", "--test-shape", f"past:1,{past},8")
    report = onnxvet.json("tune", save_model(MERGED), "fast.onnx", *CPU, *shapes)
    assert all(f"use_cache_branch:[1]={timed}" in one["shapes"] for one in report["tuning"]["workloads"])
    assert any(f"use_cache_branch:[1]={other}" in shapes for shapes in report["verdict"]["test_shapes"])
    assert report["verdict"]["not_covered"] == []
    assert any("checked, but not timed" in note for note in report["notes"])
    assert f"use_cache_branch:[1]={timed}" in onnxvet.json("bench", "fast.onnx", env=NO_GPU)["test_shapes"]


def test_the_other_branch_is_checked_at_every_given_shape(onnxvet, save_model):
    shapes = ("--test-shape", "x:1,3,8", "--test-shape", "x:1,64,8")
    checked = onnxvet.json("tune", save_model(MERGED), "fast.onnx", *CPU, *shapes)["verdict"]["test_shapes"]
    for shape in "x:[1,3,8]", "x:[1,64,8]":
        assert {one[-1] for one in checked if one.startswith(shape)} == {"0", "1"}


def test_a_cache_of_fixed_size_is_timed_in_use(onnxvet, save_model):
    report = onnxvet.json("tune", save_model(MERGED.replace("past_length", "16")), "fast.onnx", *CPU)
    assert "use_cache_branch:[1]=1" in report["tuning"]["workloads"][0]["shapes"]


@pytest.mark.parametrize("validation", [(), ("--no-validate",)])
def test_a_branch_that_the_session_never_ran_is_named(onnxvet, save_model, validation):
    flags = ("--test-range", "use_cache_branch:1,1", *validation)
    report = onnxvet.json("tune", save_model(MERGED), "fast.onnx", *CPU, *flags)
    (gap,) = report["verdict"]["not_covered"]
    assert "else_branch" in gap["what"]
    assert not any("checked, but not timed" in note for note in report["notes"])
    assert f"not covered in that session: {gap['what']}" in onnxvet.json("check", "fast.onnx", *CPU)["notes"]


@pytest.mark.parametrize("sides", ["spoiled, sound", "sound, spoiled"])
def test_the_session_is_right_on_both_sides_of_a_where(onnxvet, save_model, tmp_path, sides):
    model = save_model(SPOILED_SIDE.format(sides))
    (finding,) = onnxvet.json("check", model, *CPU, status=1)["findings"]
    assert finding["id"] == "cpu-differs"

    report = onnxvet.json("tune", model, "fast.onnx", *CPU, "--disable", "*")
    assert report["verdict"]["status"] == "verified"
    assert json.loads((tmp_path / "fast.session.json").read_text())["graph_optimization_level"] == "ORT_DISABLE_ALL"


def test_a_side_of_a_where_that_the_session_never_ran_is_named(onnxvet, save_model):
    model = save_model(SPOILED_SIDE.format("spoiled, sound"))
    report = onnxvet.json("tune", model, "fast.onnx", *CPU, "--test-range", "k:1,1", "--no-validate")
    (gap,) = report["verdict"]["not_covered"]
    assert "never chose 'spoiled'" in gap["what"]


def test_one_number_from_a_branch_is_not_taken_for_constant(onnxvet, save_model):
    score = HEADER + (
        "(float[8] x, bool k) => (float y) { y = If (k) <"
        " then_branch = most () => (float a) { a = ReduceMax <keepdims = 0> (x) },"
        " else_branch = least () => (float b) { b = ReduceMin <keepdims = 0> (x) }> }"
    )
    flags = ("--test-shape", "x:8", "--test-range", "k:1,1")
    assert onnxvet.json("tune", save_model(score), "fast.onnx", *CPU, *flags)["verdict"]["status"] == "verified"


def test_random_numbers_are_compared_in_a_twin(onnxvet, save_model):
    noisy = HEADER + "(float[2,64] x) => (float[2,64] y) { noise = RandomNormalLike (x) y = Add (x, noise) }"
    assert onnxvet.json("tune", save_model(noisy), "fast.onnx", *CPU)["verdict"]["status"] == "verified"


def test_outputs_that_prove_nothing_are_not_verified(onnxvet, save_model):
    blank = save_model(HEADER + "(float[8] x) => (float[8] y) { y = Relu (x) }")
    flags = (*CPU, "--test-range", "x:-2,-1")
    assert onnxvet.json("tune", blank, "fast.onnx", *flags)["verdict"]["status"] == "not checked"
    assert onnxvet.json("tune", blank, "other.onnx", *flags, "--require", "cpu", status=3)["after"] is None


def test_without_a_gpu_it_exits_with_3(onnxvet, tmp_path):
    report = onnxvet.json("tune", EXAMPLE, "fast.onnx", "--write-config", "fast.toml", status=3, env=NO_GPU)
    assert (report["target"], report["verdict"]["status"], report["tuning"]) == ("ort-cuda", "not checked", None)
    assert "--target ort-cpu" in report["verdict"]["reason"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fast.onnx", "--target", "onnx"), "ort-cuda or ort-cpu"),
        (("fast.onnx", "--device", "cpu"), "--target ort-cpu"),
        (("fast.onnx", *CPU, "--require", "gpu"), "--target ort-cuda"),
        (("fast.onnx", *CPU, "--time-limit", "0"), "time-limit"),
        (("fast.onnx", "--disable", "fuse-cnov/*"), "did you mean"),
        (("fast.onnx", *CPU, "--test-shape", "y:1"), "'y'"),
        (("fast.onnx", *CPU, "--input-shape", "x:1,2,8,8", "--varying-shapes"), "no other sizes"),
        (("fast.onnx", *CPU, "--report", "fast.session.json"), "two different files"),
        (("fast.onnxtxt", *CPU), "reads no text"),
        (("/dev/null", *CPU), "a second file"),
    ],
)
def test_bad_usage_names_the_cause(onnxvet, tmp_path, arguments, cause):
    assert cause in onnxvet.error("tune", EXAMPLE, *arguments, env=NO_GPU)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_both_files_as_they_were(onnxvet, save_model, tmp_path):
    model = save_model(wasteful())
    for name in "fast.onnx", "fast.session.json":
        (tmp_path / name).write_text("old")
    terminal, its_end = os.openpty()
    process = subprocess.Popen(
        [onnxvet.path, "tune", model, "fast.onnx", *CPU, *SHAPES],
        cwd=tmp_path,
        stderr=its_end,
        env=os.environ | {"TERM": "xterm"},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(its_end)
    progress = b""
    while b"trying rewrites" not in progress:
        progress += os.read(terminal, 4096)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT
    os.close(terminal)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir() if path != model} == {
        "fast.onnx": b"old",
        "fast.session.json": b"old",
    }


def test_the_printed_python_runs_whatever_the_name(onnxvet, tmp_path):
    name = 'it\'s "fast"\\\n.onnx'
    code = onnxvet.json("tune", EXAMPLE, name, *CPU)["tuning"]["python"]
    script = f"import numpy\ninputs = {{'x': numpy.ones((1, 2, 8, 8), 'f')}}\n{code}assert len(outputs) == 1"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_printed_python_takes_the_originals_inputs(onnxvet, save_model, tmp_path):
    half = save_model(HEADER + "(float16[4] x) => (float16[4] y) { y = Abs (x) }")
    report = onnxvet.json("tune", half, "fast.onnx", *CPU, "--error-budget", "0.01", "--half-io")
    assert any("keep their types" in note for note in report["notes"])
    script = f"import numpy\ninputs = {{'x': numpy.ones(4, 'f')}}\n{report['tuning']['python']}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_settings_do_not_outlive_their_model(onnxvet, tmp_path):
    onnxvet("tune", EXAMPLE, "fast.onnx", *CPU, "--fix-dim", "N=1", "--time-limit", "0.001")
    size = (tmp_path / "fast.onnx").stat().st_size
    report = onnxvet.json(EXAMPLE, "fast.onnx", "--fix-dim", "N=4", "--disable", "*")
    assert (tmp_path / "fast.onnx").stat().st_size == size
    for notes in report["notes"], onnxvet.json("check", "fast.onnx", *CPU)["notes"]:
        assert any("has changed" in note for note in notes)


def test_bench_takes_the_branch_that_was_tuned(onnxvet, save_model):
    model = save_model(HEADER + "(float[4] x, int64 rate) => (float[4] y) { r = Cast <to = 1> (rate) y = Mul (x, r) }")
    onnxvet("tune", model, "fast.onnx", *CPU, "--test-range", "rate:16000,16000")
    assert "rate:[]=16000" in onnxvet.json("bench", "fast.onnx", env=NO_GPU)["test_shapes"]


class TestSettingsBesideAModel:
    @pytest.fixture
    def beside(self, save_model, tmp_path):
        """Saves the example, and these settings beside it."""

        def save(content):
            encoded = content if isinstance(content, bytes) else json.dumps(content).encode()
            (tmp_path / "model.session.json").write_bytes(encoded)
            return save_model(EXAMPLE.read_text())

        return save

    def test_bench_applies_them_at_the_tuned_shapes(self, onnxvet, beside):
        def slowest_nodes(level):
            workloads = [{"shapes": {"x": [7, 2, 8, 8]}}]
            settings = {"graph_optimization_level": level, "measured_on": {"workloads": workloads}}
            report = onnxvet.json("bench", beside(settings | {"provider": "CPUExecutionProvider"}), env=NO_GPU)
            assert report["test_shapes"] == "x:[7,2,8,8]"
            assert report["models"][0]["settings"].endswith("model.session.json")
            return {node["op"] for node in report["models"][0]["slowest"]}

        assert "BatchNormalization" in slowest_nodes("ORT_DISABLE_ALL") - slowest_nodes("ORT_ENABLE_BASIC")

    def test_check_runs_with_them(self, onnxvet, beside):
        settings = {"provider": "CPUExecutionProvider", "session_config": {"session.load_model_format": "ORT"}}
        report = onnxvet.json("check", beside(settings), *CPU, status=1, env=NO_GPU)
        assert [finding["id"] for finding in report["findings"]] == ["session-settings"]
        report = onnxvet.json("check", beside(settings | {"session_config": {}}), *CPU, env=NO_GPU)
        assert "in the session of" in report["notes"][0]
        report = onnxvet.json("check", beside({"provider": "CUDAExecutionProvider"}), env=NO_GPU)
        assert "were not checked" in report["notes"][0]

    def test_check_sees_a_setting_that_changes_the_values(self, onnxvet, save_model, tmp_path):
        gelu = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> g (float[64,64] x) => (float[64,64] y)'
        model = save_model(gelu + " { y = com.microsoft.Gelu (x) }")
        config = {"optimization.enable_gelu_approximation": "1"}
        settings = {"provider": "CPUExecutionProvider", "session_config": config}
        (tmp_path / "model.session.json").write_text(json.dumps(settings))
        (finding,) = onnxvet.json("check", model, *CPU, "--test-range", "x:-4,0", status=1, env=NO_GPU)["findings"]
        assert "gives other values" in finding["cause"]

    @pytest.mark.parametrize(
        ("settings", "why"),
        [({"provider": "CPUExecutionProvider", "model_xxh3": "0"}, "has changed"), ({}, "--backend ort-cuda")],
    )
    def test_those_for_another_model_or_provider_are_left_aside(self, onnxvet, beside, settings, why):
        report = onnxvet.json("bench", beside(settings), env=NO_GPU)
        assert report["models"][0]["settings"] == ""
        assert why in report["notes"][0]

    def test_a_misspelled_key_is_named(self, onnxvet, beside):
        settings = {"provider": "CPUExecutionProvider", "graph_optimisation_level": "ORT_DISABLE_ALL"}
        assert "graph_optimisation_level" in onnxvet.json("bench", beside(settings), env=NO_GPU)["notes"][0]

    def test_an_editors_byte_order_mark_and_bare_numbers_are_read(self, onnxvet, beside):
        settings = {"provider": "CPUExecutionProvider", "session_config": {"session.disable_prepacking": True, "a": 1}}
        report = onnxvet.json("bench", beside(json.dumps(settings).encode("utf-8-sig")), env=NO_GPU)
        assert report["models"][0]["settings"]

    @pytest.mark.parametrize(
        ("settings", "cause"),
        [
            (b'{"format_version": 1,}', "line 1"),
            (b"", "parse error"),
            ("{}".encode("utf-16"), "UTF-16"),
            ([], "no JSON object"),
            ({"format_version": 2}, "upgrade onnxvet"),
            ({"graph_optimization_level": "ALL"}, "ORT_ENABLE_ALL"),
            ({"provider_options": []}, "provider_options"),
            ({"measured_on": {"ranges": {"x": [1]}}}, "the range of 'x'"),
        ],
    )
    def test_a_damaged_file_is_named(self, onnxvet, beside, settings, cause):
        message = onnxvet.error("bench", beside(settings), env=NO_GPU)
        assert "model.session.json" in message
        assert cause in message
