"""`doctor`, against small stand-ins for cuDNN and ONNX Runtime that are built here."""

import os
import subprocess
import sys

import pytest

ONNXRUNTIME = """
struct Base { void* (*get_api)(unsigned); const char* (*version)(void); };
static void* get_api(unsigned number) { return 0; }
static const char* version(void) { return "1.8.0"; }
static const struct Base base = {get_api, version};
const struct Base* OrtGetApiBase(void) { return &base; }
"""
PROVIDER = "unsigned long cudnnGetVersion(void); unsigned long use(void) { return cudnnGetVersion(); }"


def build_library(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def build_cudnn(folder, number):
    source = f"unsigned long cudnnGetVersion(void) {{ return {number}; }}"
    return build_library(folder / "libcudnn.so.7", source, "-Wl,-soname,libcudnn.so.7")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """cuDNN 7.1 and 7.5, and two runtimes built against 7.5: one links its folder in, one records its version."""
    root = tmp_path_factory.mktemp("stack with spaces")
    build_cudnn(root / "old", 7104)
    new = build_cudnn(root / "new", 7500)
    for name, flags in {"linked": [f"-Wl,-rpath,{new.parent},--enable-new-dtags"], "wheel": []}.items():
        build_library(root / name / "libonnxruntime.so.1.8.0", ONNXRUNTIME)
        build_library(root / name / "libonnxruntime_providers_cuda.so", PROVIDER, new, *flags)
    (root / "wheel/version_info.py").write_text("use_cuda = True\ncudnn_version = '7.5.0'\n")
    return root


def examine(onnxvet, stack, runtime, *search_path):
    """The stand-in runtime cannot run the trial convolution, so the exit status is always 1."""
    variables = {"LD_LIBRARY_PATH": ":".join(str(stack / folder) for folder in search_path)}
    command = ("doctor", "--ort-library", stack / runtime)
    result = onnxvet.json(*command, status=1, env=variables)
    (cudnn,) = (one for one in result["libraries"] if (one["name"], one["user"]) == ("cuDNN", "ONNX Runtime"))
    errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
    return cudnn, errors, onnxvet(*command, status=1, env=variables).stdout


@pytest.mark.parametrize(("runtime", "search_path"), [("linked", ["old"]), ("wheel", ["old", "new"])])
def test_an_older_cudnn_that_wins_is_named_with_both_versions(onnxvet, stack, runtime, search_path):
    cudnn, errors, shown = examine(onnxvet, stack, runtime, *search_path)
    winner = str(stack / "old/libcudnn.so.7")
    assert cudnn["loaded"] == {"path": winner, "version": "7.1.4"}
    assert cudnn["built_against"] == "7.5.0"
    assert {"path": str(stack / "new/libcudnn.so.7"), "version": "7.5.0"} in cudnn["shadowed"]
    assert [error["id"] for error in errors] == ["library-mismatch"]
    assert f"built against cuDNN 7.5.0, but 7.1.4 loads, from {winner}" in shown
    assert f"Put {stack / 'new'} first in LD_LIBRARY_PATH" in shown


@pytest.mark.parametrize(("runtime", "search_path"), [("linked", []), ("wheel", ["new", "old"])])
def test_the_right_cudnn_is_no_error(onnxvet, stack, runtime, search_path):
    cudnn, errors, _ = examine(onnxvet, stack, runtime, *search_path)
    assert cudnn["loaded"]["version"] == "7.5.0"
    assert errors == []


def wrapper_script(prefix, packages):
    (prefix / "bin/python3").write_text(f'#!/bin/sh\nPYTHONPATH="{packages}" exec "{sys.executable}" "$@"\n')
    (prefix / "bin/python3").chmod(0o755)


def borrowing_venv(prefix, packages):
    (prefix / "bin/python3").symlink_to(sys.executable)
    (prefix / "pyvenv.cfg").write_text(
        f"home = {os.path.dirname(sys.executable)}\ninclude-system-site-packages = true\n"
    )


def own_venv(prefix, packages):
    (prefix / "bin/python3").symlink_to(sys.executable)
    (prefix / "pyvenv.cfg").write_text(
        f"home = {os.path.dirname(sys.executable)}\ninclude-system-site-packages = false\n"
    )
    (prefix / "lib").symlink_to(packages.parents[1])


def only_python_in(prefix):
    (prefix / "bin").mkdir(parents=True)
    unset = ["VIRTUAL_ENV", "CONDA_PREFIX", "ONNXVET_ORT_LIBRARY", "ONNXVET_PYTHON_PATH", "PYTHONNOUSERSITE"]
    return dict.fromkeys(unset, "") | {"PATH": str(prefix / "bin")}


@pytest.mark.parametrize("install", [wrapper_script, borrowing_venv, own_venv])
def test_onnxruntime_is_found_in_the_active_python(onnxvet, tmp_path, install):
    # The user's own folder, which a Python that borrows packages looks into by itself.
    user = tmp_path / "user [1]"
    packages = user / "lib/python{}.{}/site-packages".format(*sys.version_info)
    (packages / "onnxruntime").mkdir(parents=True)
    library = build_library(packages / "onnxruntime/capi/libonnxruntime.so.1.8.0", ONNXRUNTIME)
    variables = only_python_in(tmp_path / "python") | {"PYTHONUSERBASE": str(user)}
    install(tmp_path / "python", packages)
    assert str(library) in onnxvet("doctor", "--json", status=1, env=variables).stdout


def test_python_is_run_once_and_only_where_it_is_needed(onnxvet, save_model, tmp_path):
    variables = only_python_in(tmp_path / "python")
    python, log = tmp_path / "python/bin/python3", tmp_path / "runs"
    python.write_text(f'#!/bin/sh\necho run >>"{log}"\n')
    python.chmod(0o755)
    (tmp_path / "packages/onnxruntime").mkdir(parents=True)
    build_library(tmp_path / "packages/onnxruntime/capi/libonnxruntime.so.1.8.0", ONNXRUNTIME)
    model = save_model('<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) { y = Relu(x) }')

    def runs(*arguments, **more):
        log.write_text("")
        onnxvet(*arguments, env=variables | more)
        return log.read_text().count("run")

    assert runs("check", model, "--device", "cpu") == 1
    assert runs("doctor") == 1
    assert runs(model, "out.onnx", "--no-validate") == 0
    assert runs(model, "out.onnx", "--device", "cpu", ONNXVET_PYTHON_PATH=str(tmp_path / "packages")) == 0


def test_a_missing_cudnn_is_an_error(onnxvet, stack):
    _, errors, shown = examine(onnxvet, stack, "wheel")
    assert [error["id"] for error in errors] == ["library-missing"]
    assert "ONNX Runtime needs cuDNN 7.5.0, and the loader finds none" in shown


def test_a_library_that_crashes_does_not_take_doctor_along(onnxvet, stack, tmp_path):
    build_library(tmp_path / "libcudnn.so.7", "unsigned long cudnnGetVersion(void) { __builtin_trap(); }")
    cudnn, errors, _ = examine(onnxvet, stack, "wheel", tmp_path)
    assert cudnn["loaded"] == {"path": str(tmp_path / "libcudnn.so.7"), "version": ""}
    assert "does not load" in errors[0]["cause"]


def test_without_a_gpu_only_the_cpu_convolution_runs(onnxvet):
    result = onnxvet.json("doctor", env={"CUDA_VISIBLE_DEVICES": ""})
    statuses = {trial["backend"]: trial["status"] for trial in result["trials"]}
    assert statuses == {"ort-cpu": "verified", "cuda": "not checked", "ort-cuda": "not checked"}
    assert result["gpus"] == []


def test_a_missing_onnxruntime_is_an_error(onnxvet):
    assert (
        "ONNX Runtime does not load from nowhere.so"
        in onnxvet("doctor", "--ort-library", "nowhere.so", status=1).stdout
    )


def build_provider(folder, *needed):
    """A runtime whose provider links CUDA 7, cuRAND and `needed`, and no cuDNN. Returns the folder of those."""
    libraries = {
        "libcudart.so.7": "int cudaRuntimeGetVersion(int* number) { *number = 7050; return 0; }",
        "libcurand.so.3": "int curandGetProperty(int part, int* number) { *number = 3 + part; return 0; }",
    } | dict.fromkeys(needed, "int unused;")
    paths = [build_library(folder / "cuda" / name, code, f"-Wl,-soname,{name}") for name, code in libraries.items()]
    build_library(folder / "ort/libonnxruntime.so.1.8.0", ONNXRUNTIME)
    build_library(folder / "ort/libonnxruntime_providers_cuda.so", "int unused;", "-Wl,--no-as-needed", *paths)
    return folder / "cuda"


def build_cudnn_9(folder, cuda):
    source = f"""unsigned long cudnnGetVersion(void) {{ return 91900; }}
        unsigned long cudnnGetCudartVersion(void) {{ return {cuda * 1000}; }}"""
    return build_library(folder / "libcudnn.so.9", source, "-Wl,-soname,libcudnn.so.9")


def examine_provider(onnxvet, folder):
    variables = {"LD_LIBRARY_PATH": str(folder / "cuda")}
    result = onnxvet.json("doctor", "--ort-library", folder / "ort", status=1, env=variables)
    libraries = {one["name"]: one["loaded"] for one in result["libraries"] if one["user"] == "ONNX Runtime"}
    findings = {one["cause"]: one["severity"] for one in result["findings"] if one["cause"].startswith("ONNX Runtime")}
    return libraries, findings


def test_the_libraries_that_a_provider_opens_at_run_time_are_checked(onnxvet, tmp_path):
    cudnn = build_cudnn_9(build_provider(tmp_path), cuda=7)
    libraries, findings = examine_provider(onnxvet, tmp_path)
    assert libraries["cuDNN"] == {"path": str(cudnn), "version": "9.19.0"}
    assert libraries["cuRAND"]["version"] == "3.4.5"
    assert findings == {
        "ONNX Runtime needs cuFFT 6, and the loader finds none.": "note",
        "ONNX Runtime needs NVRTC 7, and the loader finds none.": "note",
    }


def test_each_linked_library_that_is_missing_is_an_error(onnxvet, tmp_path):
    folder = build_provider(tmp_path, "libcusparse.so.2")
    build_cudnn_9(folder, cuda=7)
    for name in ("libcudart.so.7", "libcurand.so.3", "libcusparse.so.2"):
        (folder / name).unlink()
    _, findings = examine_provider(onnxvet, tmp_path)
    assert {cause for cause, severity in findings.items() if severity == "error"} == {
        f"ONNX Runtime needs {library}, and the loader finds none."
        for library in ("CUDA 7", "cuRAND 3", "libcusparse.so.2")
    }


def test_a_cudnn_that_does_not_load_at_run_time_is_an_error(onnxvet, tmp_path):
    (build_provider(tmp_path) / "libcudnn.so.9").write_text("cut short by a full disk" * 100)
    _, findings = examine_provider(onnxvet, tmp_path)
    assert findings["ONNX Runtime needs cuDNN 9, and the loader finds none."] == "error"


def test_a_cudnn_for_another_cuda_is_named(onnxvet, tmp_path):
    cudnn = build_cudnn_9(build_provider(tmp_path), cuda=8)
    _, findings = examine_provider(onnxvet, tmp_path)
    assert f"ONNX Runtime is for CUDA 7, but the cuDNN in {cudnn} is for CUDA 8." in findings
