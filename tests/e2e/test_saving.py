"""However a run ends, the input and any earlier output stay whole."""

import contextlib
import ctypes
import itertools
import os
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

FAST = ["--no-validate", "--quiet"]


def weighted_model(seed, rows=600):
    """Its Identity makes every run rewrite it, and its unused weight makes the offsets move."""
    random = np.random.default_rng(seed)
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 17]>
        g (float[1,{rows}] x) => (float[1,{rows}] y) {{
            a = MatMul(x, first) b = Identity(a) y = MatMul(b, second) }}""")
    for name, shape in (("unused", (rows, 9)), ("first", (rows, 500)), ("second", (500, rows))):
        model.graph.initializer.append(numpy_helper.from_array(random.random(shape, np.float32), name))
    return model


def weights_of(model):
    return [tensor.raw_data for tensor in model.graph.initializer if tensor.name != "unused"]


def stored_weights(path):
    """Reads the data files itself, since onnx.load refuses one that a killed run left with two names."""
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        if entries := {entry.key: entry.value for entry in tensor.external_data}:
            start = int(entries["offset"])
            tensor.raw_data = (path.parent / entries["location"]).read_bytes()[start : start + int(entries["length"])]
    return weights_of(model)


def save_with_data(model, path):
    onnx.save(model, path, save_as_external_data=True, location=path.name + ".data")


def run_limited(onnxvet, limit, *arguments):
    command = [onnxvet.path, *arguments, *FAST]
    return subprocess.run(command, cwd=onnxvet.folder, preexec_fn=limit, capture_output=True, text=True, check=False)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def signal_at(onnxvet, step, number):
    """The environment in which the program gets a signal just before its step-th change to a folder."""
    preload = onnxvet.path.parent.parent / "lib/libsignal_at_step.so"
    env = {"LD_PRELOAD": str(preload), "SIGNAL_AT_STEP": str(step), "SIGNAL_NUMBER": str(int(number))}
    return env | {"ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_at_any_step_leaves_a_whole_pair(onnxvet, tmp_path, in_place, number):
    old, new = weights_of(weighted_model(1)), weights_of(weighted_model(1 if in_place else 2))
    for step in itertools.count(1):
        folder = tmp_path / str(step)
        folder.mkdir()
        out = folder / "out.onnx"
        source = out if in_place else folder / "in.onnx"
        save_with_data(weighted_model(1), out)
        if not in_place:
            save_with_data(weighted_model(2), source)
        files = set(os.listdir(folder))
        status = onnxvet(source, out, *FAST, status=None, env=signal_at(onnxvet, step, number)).returncode
        assert status in (0, -number)
        assert stored_weights(out) in (old, new)
        assert stored_weights(source) == new
        if number == signal.SIGINT or status == 0:
            assert set(os.listdir(folder)) == files
        if status == 0:
            break
    assert step > 3
    assert weights_of(onnx.load(out)) == new


@pytest.mark.parametrize("over_an_old_pair", [False, True])
def test_two_runs_that_write_one_path_leave_the_pair_of_one(onnxvet, tmp_path, over_an_old_pair):
    """The first run is halted at each of its steps, while the second gets as far as it can."""
    models = {"first.onnx": weighted_model(1, 600), "second.onnx": weighted_model(2, 700)}
    pairs = [weights_of(model) for model in models.values()]
    for name, model in models.items():
        save_with_data(model, tmp_path / name)
    for step in itertools.count(1):
        out = tmp_path / str(step) / "out.onnx"
        out.parent.mkdir()
        if over_an_old_pair:
            save_with_data(weighted_model(3), out)
        halting = os.environ | signal_at(onnxvet, step, signal.SIGSTOP)
        with subprocess.Popen([onnxvet.path, tmp_path / "first.onnx", out, *FAST], env=halting) as first:
            if os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code != os.CLD_STOPPED:
                break
            second = subprocess.Popen([onnxvet.path, tmp_path / "second.onnx", out, *FAST])
            with contextlib.suppress(subprocess.TimeoutExpired):
                second.wait(0.3)
            first.send_signal(signal.SIGCONT)
            assert (first.wait(), second.wait()) == (0, 0)
        assert weights_of(onnx.load(out)) in pairs
        assert sorted(os.listdir(out.parent)) == ["out.onnx", "out.onnx.data"]
    assert step > 3


@pytest.mark.parametrize("flags", [[], ["--external-data"]])
@pytest.mark.parametrize("out", ["in.onnx", "out.onnx"])
def test_a_full_disk_changes_nothing(onnxvet, save_model, tmp_path, flags, out):
    save_model(weighted_model(1), "in.onnx")
    save_with_data(weighted_model(2), tmp_path / "out.onnx")
    before = snapshot(tmp_path)
    done = run_limited(
        onnxvet, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)), "in.onnx", out, *flags
    )
    assert done.returncode == 2
    assert f"cannot write {out}" in done.stderr
    assert snapshot(tmp_path) == before


def test_a_read_only_folder_changes_nothing(onnxvet, save_model, tmp_path):
    def obey_permissions():
        drop_capability, override_permissions = 24, 1  # root would write anyway
        ctypes.CDLL(None).prctl(drop_capability, override_permissions)

    save_model(weighted_model(1))
    before = snapshot(tmp_path)
    tmp_path.chmod(0o555)
    done = run_limited(onnxvet, obey_permissions, "model.onnx", "model.onnx")
    tmp_path.chmod(0o755)
    assert done.returncode == 2
    assert "Permission denied" in done.stderr
    assert snapshot(tmp_path) == before


def test_a_data_file_that_the_input_needs_is_spared(onnxvet, tmp_path):
    save_with_data(weighted_model(1), tmp_path / "out.onnx")
    (tmp_path / "out.onnx").rename(tmp_path / "backup.onnx")
    onnxvet("backup.onnx", "out.onnx", *FAST)
    for name in ("backup.onnx", "out.onnx"):
        assert weights_of(onnx.load(tmp_path / name)) == weights_of(weighted_model(1))
    assert "holds the input's weights" in onnxvet.error("backup.onnx", "out.onnx.data", *FAST)


@pytest.mark.parametrize("source", ["out.onnx", "other.onnx"])
def test_a_data_file_that_a_neighbor_reads_is_spared(onnxvet, tmp_path, source):
    save_with_data(weighted_model(1), tmp_path / "out.onnx")
    save_with_data(weighted_model(2), tmp_path / "other.onnx")
    (tmp_path / "copy.onnx").write_bytes((tmp_path / "out.onnx").read_bytes())
    (tmp_path / "broken.onnx").write_text("no model")
    (tmp_path / "latest.onnx").symlink_to("out.onnx")
    wanted = stored_weights(tmp_path / source)
    for _ in range(2):
        onnxvet(source, "out.onnx", *FAST)
        assert stored_weights(tmp_path / "copy.onnx") == weights_of(weighted_model(1))
        assert stored_weights(tmp_path / "latest.onnx") == wanted
        assert {path.name for path in tmp_path.glob("out.*data")} == {"out.onnx.data", "out.onnx.1.data"}


def test_external_data_is_aligned_and_repeats_exactly(onnxvet, save_model, tmp_path):
    save_model(weighted_model(1))
    onnxvet("model.onnx", "out.onnx", "--external-data", *FAST)
    first = snapshot(tmp_path)
    onnxvet("model.onnx", "out.onnx", "--external-data", *FAST)
    assert snapshot(tmp_path) == first
    tensors = onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.initializer
    offsets = [int(entry.value) for tensor in tensors for entry in tensor.external_data if entry.key == "offset"]
    assert len(offsets) == 2
    assert all(offset % 65536 == 0 for offset in offsets)


def test_replacing_a_file_keeps_its_permissions(onnxvet, save_model):
    path = save_model(weighted_model(1))
    path.chmod(0o600)
    onnxvet(path, path, *FAST)
    assert path.stat().st_mode & 0o777 == 0o600
    assert [node.op_type for node in onnx.load(path).graph.node] == ["MatMul", "MatMul"]


def constant_model(array):
    tensor = numpy_helper.from_array(array, "w")
    output = onnx.helper.make_tensor_value_info("y", tensor.data_type, array.shape)
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["w"], ["y"])], "g", [], [output], [tensor])
    return onnx.helper.make_model(graph)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_text_keeps_the_weights(onnxvet, save_model, tmp_path, dtype):
    array = np.array([-1, 0, 100]).astype(dtype)
    onnxvet(save_model(constant_model(array)), "out.onnxtxt", "--disable", "*", *FAST)
    onnxvet("out.onnxtxt", "back.onnx", "--disable", "*", *FAST)
    assert weights_of(onnx.load(tmp_path / "back.onnx")) == [array.tobytes()]


def test_text_that_would_lose_a_weight_is_not_written(onnxvet, save_model, tmp_path):
    source = save_model(constant_model(np.complex64([1j])))
    assert "write a .onnx file" in onnxvet.error(source, "out.onnxtxt", *FAST)
    assert not (tmp_path / "out.onnxtxt").exists()


def test_a_link_to_standard_output_gets_the_model_alone(onnxvet, save_model, tmp_path):
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    command = [onnxvet.path, save_model(weighted_model(1)), tmp_path / "stdout", "--no-validate"]
    with (tmp_path / "out.onnx").open("wb") as out:
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=True)
    assert (tmp_path / "stdout").is_symlink()
    assert weights_of(onnx.load(tmp_path / "out.onnx")) == weights_of(weighted_model(1))
    assert b"clean/identity" in done.stderr


def test_reduce_does_not_replace_its_input(onnxvet, save_model):
    assert "the model itself" in onnxvet.error("reduce", save_model(weighted_model(1)), "./model.onnx")
