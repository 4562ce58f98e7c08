"""`check` against the models in tests/hazards, whose fate on ONNX Runtime's CUDA provider was measured."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, ROOT
from reference import assert_equivalent, load_case, make_feeds, run

MEASURED = "1.32"
FOLDER = ROOT / "tests/hazards"
CASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
WORKING = [name for name, case in CASES.items() if case["cuda"] == "works"]
BROKEN = [name for name in CASES if name not in WORKING]
REPAIRABLE = [name for name in BROKEN if CASES[name].get("repairable", True)]
ON_CUDA_PROVIDER = ["--backend", "ort-cuda", "--require", "gpu"]


def release_flag(name):
    return f"--ort-version={CASES[name].get('ort', MEASURED)}"


def arguments(name):
    ranges = CASES[name].get("ranges", {})
    flags = [f"--test-range={key}:{low},{high}" for key, (low, high) in ranges.items()]
    return [FOLDER / f"{name}.onnxtxt", release_flag(name), *flags]


def is_provable(case):
    """A run on today's provider can reproduce it. The two findings named are no rows of the table."""
    is_row = case["constraint"] not in ("float16-overflow", "cannot-be-copied")
    return is_row and case.get("runs", True) and "ort" not in case


def errors(report):
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize("name", WORKING)
def test_near_miss_is_not_flagged(onnxvet, name):
    assert not errors(onnxvet.json("check", *arguments(name), "--device", "cpu"))


@pytest.mark.parametrize("name", BROKEN)
def test_hazard_is_flagged_and_repaired_if_it_can_be(onnxvet, save_model, tmp_path, name):
    case, repaired = CASES[name], tmp_path / "repaired.onnx"
    status = 0 if name in REPAIRABLE else 1
    report = onnxvet.json("check", *arguments(name), "--device", "cpu", "--repair", repaired, status=status)
    finding = next(finding for finding in errors(report) if finding["id"] == case["constraint"])
    assert all(finding[key] for key in ("node", "op", "shapes", "cause", "fix", "evidence"))
    if name not in REPAIRABLE:
        assert not repaired.exists()
        assert "nothing was written" in report["notes"][0]
        return
    assert finding["repaired"]
    original, _ = load_case(FOLDER / case.get("equals", f"{name}.onnxtxt"))
    result = assert_equivalent(save_model(original), repaired, case)
    outputs = [output for outputs in run(repaired, make_feeds(result, case)) for output in outputs]
    assert any(np.isfinite(output).any() for output in outputs) == case.get("finite", True)


@pytest.mark.parametrize("name", REPAIRABLE)
def test_optimize_leaves_no_hazard_that_can_be_repaired(onnxvet, name):
    flags = ["--target=ort-cuda", release_flag(name), "--fuse=always", "--no-validate"]
    onnxvet("optimize", FOLDER / f"{name}.onnxtxt", "out.onnx", *flags)
    onnxvet("check", "out.onnx", *arguments(name)[1:], "--device", "cpu")


@pytest.mark.parametrize("name", [name for name in BROKEN if "ort" in CASES[name]])
def test_what_was_mended_is_not_flagged(onnxvet, name):
    onnxvet("check", *arguments(name)[:1], *arguments(name)[2:], f"--ort-version={MEASURED}", "--device", "cpu")


@pytest.mark.parametrize("name", [name for name in WORKING if "reported_on" in CASES[name]])
def test_what_a_report_names_is_flagged_on_that_release_only(onnxvet, name):
    def found(*flags):
        report = onnxvet.json("check", *arguments(name), *flags, "--device", "cpu", status=None)
        return {finding["id"] for finding in report["findings"]}

    assert CASES[name]["constraint"] in found(f"--ort-version={CASES[name]['reported_on']}")
    assert CASES[name]["constraint"] not in found()


def test_each_measured_constraint_of_the_cuda_provider_has_a_case():
    section = (ROOT / "docs/targets.md").read_text().partition("### The CUDA provider")[2].partition("\n#")[0]
    listed = set(re.findall(r"^\| `([\w-]+)`", section, re.MULTILINE))
    assert listed
    assert listed <= {case.get("constraint") for case in CASES.values()}


@pytest.fixture(scope="module")
def cuda_provider():
    model = Path(FOLDER, "fusedconv-relu.onnxtxt")
    if subprocess.run([PROGRAM, "check", model, *ON_CUDA_PROVIDER], capture_output=True, check=False).returncode == 3:
        pytest.skip("needs a GPU, and ONNXVET_ORT_LIBRARY set to an ONNX Runtime with the CUDA provider")


@pytest.mark.usefixtures("cuda_provider")
@pytest.mark.parametrize("name", [name for name in BROKEN if is_provable(CASES[name])])
def test_gpu_proves_the_constraint(onnxvet, name):
    report = onnxvet.json("check", *arguments(name), *ON_CUDA_PROVIDER, status=1)
    # Where the CPU provider refuses the model too, the GPU is given nothing to run.
    if "CPU provider refuses" in CASES[name].get("seen", "") and errors(report)[-1]["id"] == "cpu-failure":
        assert errors(report)[-1]["node"] == errors(report)[0]["node"]
    else:
        assert any("reproduced on this" in finding["evidence"] for finding in errors(report))


@pytest.mark.usefixtures("cuda_provider")
def test_a_condition_that_only_generated_sizes_meet_stays_a_note(onnxvet, save_model):
    model = save_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[batch,2,length] x, float[2] s) => (float[batch,2,?] y) {
          low = MaxPool<kernel_shape = [16], strides = [16]>(x)
          y = InstanceNormalization<epsilon = 0.1>(low, s, s)
        }""")
    report = onnxvet.json("check", model, *ON_CUDA_PROVIDER)
    assert [finding["id"] for finding in report["findings"]] == ["instancenorm-one-element"]
    assert errors(onnxvet.json("check", model, "--test-shape=x:2,2,16", *ON_CUDA_PROVIDER, status=1))


@pytest.mark.usefixtures("cuda_provider")
def test_a_size_that_the_declared_shapes_forbid_is_no_fault_of_the_gpu(onnxvet, save_model):
    model = save_model("""<ir_version: 8, opset_import: ["" : 17]> g (float[1,2,n] x) => (float[1,2,?] y)
        <float[1,2,m] s, float[1,2,m] c, float[1,2,m] up, float[3] twice = {1,1,2}> {
          s = Sin(x) c = Cos(s) low = MaxPool<kernel_shape = [1], strides = [2]>(c)
          up = Resize(low, "", twice) y = Add(up, x)
        }""")
    assert not errors(onnxvet.json("check", model, *ON_CUDA_PROVIDER))
    assert errors(onnxvet.json("check", model, "--test-shape=x:1,2,1", *ON_CUDA_PROVIDER, status=1))


@pytest.mark.usefixtures("cuda_provider")
@pytest.mark.parametrize("name", REPAIRABLE)
def test_gpu_runs_the_repair(onnxvet, name):
    onnxvet("check", *arguments(name), "--device", "cpu", "--repair", "repaired.onnx")
    ranges = arguments(name)[1:]
    same_twice = ["repaired.onnx", "repaired.onnx", *arguments(name)[2:]]
    on_cpu = onnxvet.json("compare", *same_twice, "--device", "cpu", status=None)["verdict"]
    proves_something = on_cpu["status"] == "verified"
    assert CASES[name].get("finite", True) or not proves_something
    report = onnxvet.json("check", "repaired.onnx", *ranges, *ON_CUDA_PROVIDER, status=0 if proves_something else 3)
    assert not errors(report)
    assert report["verdict"]["on_gpu"] == proves_something
    if not proves_something:
        # Only a backend that ran the model and agreed gives this reason. One that dropped out would add its own.
        assert report["verdict"]["reason"] == on_cpu["reason"]
