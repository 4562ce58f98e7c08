"""--dim, --fix-dim, and globs over the names of inputs."""

import pytest
from conftest import HEADER, NO_GPU

DECODER = """(float[batch,seq,4] x, float[batch,total] mask,
    float[batch,past,4] past_key, float[batch,past,4] past_value)
    => (float[batch,total,4] y) <int64[1] last = {2}>
    { p = Add(past_key, past_value) c = Concat<axis=1>(p, x) m = Unsqueeze(mask, last) y = Mul(c, m) }"""
NORM = """(float[batch,2,side,side] x) => (float[batch,2,side,side] y) <float[2] one = {1,1}>
    { y = BatchNormalization(x, one, one, one, one) }"""


def test_least_usual_and_largest_are_run(optimize):
    runs = optimize(DECODER, "--dim", "batch=3", "--dim", "seq=1:5:40", "--dim", "past=0:2:9")["verdict"]["test_shapes"]
    # Each with padding, and with a mask of ones.
    assert runs == 2 * [
        f"x:[3,{seq},4] mask:[3,{seq + past}] past_key:[3,{past},4] past_value:[3,{past},4]"
        for seq, past in [(5, 2), (1, 0), (40, 9)]
    ]


def test_axes_that_are_left_out_are_generated(optimize):
    report = optimize(DECODER, "--dim", "bat*=4")
    assert report["verdict"]["status"] == "verified"
    assert all(run.startswith("x:[4,") for run in report["verdict"]["test_shapes"])
    assert report["after"]["inputs"][0]["type"] == "float[batch,seq,4]"


def test_input_names_take_globs(optimize):
    report = optimize(DECODER, "--test-shape", "past_*:2,6,4", "--test-range", "past_*:5,6")
    assert "past_key:[2,6,4] past_value:[2,6,4]" in report["verdict"]["test_shapes"][0]
    report = optimize(DECODER, "--input-shape", "past_*:-1,6,4", "--input-shape", "past_key:-1,1,4")
    assert [port["type"] for port in report["after"]["inputs"][2:]] == ["float[batch,1,4]", "float[batch,6,4]"]


def test_fix_dim_writes_the_size_into_inputs_and_outputs(optimize):
    after = optimize(DECODER, "--fix-dim", "batch=2", "--fix-dim", "seq=3")["after"]
    assert [port["type"] for port in after["inputs"][:2]] == ["float[2,3,4]", "float[2,total]"]
    assert after["outputs"][0]["type"].startswith("float[2,")


def test_an_unnamed_axis_goes_by_its_place(optimize):
    report = optimize("(float[?,?] x) => (float[?,?] y) { y = Relu(x) }", "--fix-dim", "x.dim1=5")
    assert report["after"]["inputs"][0]["type"] == "float[?,5]"


def test_check_speaks_of_the_range_alone(onnxvet, save_model):
    def findings(*flags, status=0):
        report = onnxvet.json("check", save_model(HEADER + NORM), *flags, status=status, env=NO_GPU)
        return {(finding["id"], finding["severity"]) for finding in report["findings"] if "batchnorm" in finding["id"]}

    assert findings() == {("batchnorm-batch", "note"), ("batchnorm-empty", "note")}
    assert findings("--dim", "batch=1:8:64", "--dim", "side=1:2:3") == set()
    assert findings("--dim", "batch=1:8:70000", "--dim", "side=1", status=1) == {("batchnorm-batch", "error")}


def test_config_takes_a_table_and_is_written_back(onnxvet, save_model, tmp_path):
    (tmp_path / "given.toml").write_text('opset = "latest"\n[dim]\nbatch = 2\nside = [1, 3, 5]\n')
    model = save_model(HEADER + NORM)
    first = onnxvet.json(model, "a.onnx", "--config", "given.toml", "--write-config", "again.toml", env=NO_GPU)
    again = onnxvet.json(model, "b.onnx", "--config", "again.toml", env=NO_GPU)
    assert first["verdict"]["test_shapes"] == ["x:[2,2,3,3]", "x:[2,2,1,1]", "x:[2,2,5,5]"]
    assert again["verdict"]["test_shapes"] == first["verdict"]["test_shapes"]
    assert again["after"]["opsets"]["ai.onnx"] == first["after"]["opsets"]["ai.onnx"] > 22


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--dim=bach=2", "the model's are: batch, side"),
        ("--dim=batch", "write NAME=4"),
        ("--dim=batch=1:2", "LEAST:USUAL:LARGEST"),
        ("--dim=batch=4:2:8", "must not fall"),
        ("--fix-dim=batch=1:2:3", "one size"),
        ("--test-shape=y*:1", "no input 'y*'"),
    ],
)
def test_mistakes_are_named(onnxvet, save_model, flag, words):
    assert words in onnxvet.error(save_model(HEADER + NORM), "out.onnx", flag)


@pytest.mark.parametrize("flag", ["--fix-dim=seq=5", "--input-shape=x:5"])
def test_a_size_at_which_the_model_cannot_run_is_not_written_into_it(onnxvet, save_model, flag):
    model = save_model(HEADER + "(float[seq] x) => (float[3] y) <float[3] table = {1,2,3}> { [add] y = Add(x, table) }")
    before = model.read_bytes()
    message = onnxvet.error(model, model, flag)
    assert flag.partition("=")[0] in message
    assert "'add'" in message
    assert model.read_bytes() == before
    assert onnxvet.json(model, "out.onnx", flag.replace("5", "3"))["verdict"]["status"] == "verified"
