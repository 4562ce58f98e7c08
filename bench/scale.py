"""How time and memory grow with a model: `graphs` of 10,000 and 100,000 nodes, and `weights` of 1.9 and 6 GB.

`weights` needs 20 GB of free space in the temporary folder (TMPDIR).
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from common import ROOT, machine, print_header, print_row
from onnx import TensorProto, helper, numpy_helper

Nodes = list[onnx.NodeProto]
WIDTH = 4096  # of each large weight, which is then 64 MiB


@dataclass
class Cost:
    seconds: float
    heap_mb: float  # the peak of anonymous and shared memory, over the process and its children
    output: str


def heap_kb(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        children = [
            int(c) for task in Path(f"/proc/{pid}/task").iterdir() for c in (task / "children").read_text().split()
        ]
    except OSError:  # it has just ended
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem")))
    return own + sum(map(heap_kb, children))


def measure(command: Sequence[str | Path]) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        peak, start = 0, time.perf_counter()
        process = subprocess.Popen(command, stdout=output)
        while process.poll() is None:
            peak = max(peak, heap_kb(process.pid))
            time.sleep(0.002)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Cost(seconds, peak / 1000, output.read())


def fastest(command: Sequence[str | Path], out: Path, runs: int) -> Cost:
    costs = []
    for _ in range(runs):
        for old in out.iterdir():
            old.unlink()
        os.sync()
        costs.append(measure(command))
    return min(costs, key=lambda cost: cost.seconds)


def tensor_info(name: str, width: int = 4) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])


def make_model(nodes: Nodes, width: int = 4, initializers: Sequence[TensorProto] = ()) -> onnx.ModelProto:
    inputs = [tensor_info("v0", width), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    graph = helper.make_graph(nodes, "g", inputs, [tensor_info(nodes[-1].output[0], width)], initializers)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])


def deep_chain(count: int) -> Nodes:
    ops = ["Identity", "Transpose", "Tanh", "Transpose", "Relu"]
    return [helper.make_node(ops[i % len(ops)], [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]


def wide_fan_out(count: int) -> Nodes:
    """Every branch reads the input; half of them are duplicates."""
    nodes = []
    for i in range(count // 2):
        nodes.append(helper.make_node("Identity", ["v0"], [f"a{i}"]))
        nodes.append(helper.make_node("Elu", [f"a{i}"], [f"b{i}"], alpha=float(i // 2)))
    return [*nodes, helper.make_node("Sum", [f"b{i}" for i in range(count // 2)], ["y"])]


def many_subgraphs(count: int) -> Nodes:
    def branch(i: int, op: str) -> onnx.GraphProto:
        nodes = [helper.make_node("Identity", [f"v{i}"], ["a"]), helper.make_node(op, ["a"], ["b"])]
        return helper.make_graph(nodes, op, [], [tensor_info("b")])

    return [
        helper.make_node("If", ["flag"], [f"v{i + 1}"], then_branch=branch(i, "Tanh"), else_branch=branch(i, "Relu"))
        for i in range(count // 5)
    ]


def graphs(tool: str, folder: Path, out: Path) -> None:
    print_header(["Graph", "10,000 nodes, s", "100,000, s", "Growth", "10,000, MB", "100,000, MB", "Growth"])
    makers: list[Callable[[int], Nodes]] = [deep_chain, wide_fan_out, many_subgraphs]
    for make in makers:
        costs = []
        for count in (10_000, 100_000):
            onnx.save(make_model(make(count)), folder / "in.onnx")
            costs.append(fastest([tool, folder / "in.onnx", out / "out.onnx", "--no-validate"], out, 7))
        small, large = costs
        times = [f"{small.seconds:.3f}", f"{large.seconds:.3f}", f"{large.seconds / small.seconds:.1f}×"]
        heaps = [f"{small.heap_mb:.0f}", f"{large.heap_mb:.0f}", f"{large.heap_mb / small.heap_mb:.1f}×"]
        print_row([make.__name__.replace("_", " "), *times, *heaps])


def compare(tool: str, folder: Path, out: Path) -> None:
    """Two chains that differ in their last node but one, so that the search for the difference walks all of them."""
    seconds = []
    for count in (1_200, 12_000):
        for name, odd in (("a", "Neg"), ("b", "Cos")):
            ops = [odd if i == count - 2 else "Neg" for i in range(count)]
            nodes = [helper.make_node(op, [f"v{i}"], [f"v{i + 1}"]) for i, op in enumerate(ops)]
            onnx.save(make_model(nodes), folder / f"{name}.onnx")
        differs = f'"$0" compare {folder}/a.onnx {folder}/b.onnx; test $? = 1'
        seconds.append(fastest(["sh", "-c", differs, tool], out, 3).seconds)
    print_header(["Command", "1,200 nodes, s", "12,000, s", "Growth"])
    print_row(["`compare`", f"{seconds[0]:.2f}", f"{seconds[1]:.2f}", f"{seconds[1] / seconds[0]:.1f}×"])


def save_heavy_model(path: Path, layers: int, external: bool) -> None:
    """Layers of MatMul, Add and Tanh. Each MatMul and Add fuse, so the model is rewritten throughout."""
    random = np.random.default_rng(0)
    nodes, tensors = [], []
    for i in range(layers):
        weight = numpy_helper.from_array((random.random((WIDTH, WIDTH), np.float32) - 0.5) / 20, f"w{i}")
        if external:
            onnx.external_data_helper.set_external_data(weight, path.name + ".data")
            onnx.external_data_helper.save_external_data(weight, str(path.parent))
            weight.ClearField("raw_data")
            weight = TensorProto.FromString(weight.SerializeToString())  # frees the cleared bytes
        tensors += [weight, numpy_helper.from_array(random.random(WIDTH, np.float32) / 10, f"b{i}")]
        nodes.append(helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"m{i}"]))
        nodes.append(helper.make_node("Add", [f"m{i}", f"b{i}"], [f"a{i}"]))
        nodes.append(helper.make_node("Tanh", [f"a{i}"], [f"v{i + 1}"]))
    path.write_bytes(make_model(nodes, WIDTH, tensors).SerializeToString())


def weights(tool: str, folder: Path, out: Path) -> None:
    print_header(
        ["Model", "`cp`, s", "`--no-validate`, s", "Ratio", "Heap, MB", "Validated, s", "Heap, MB", "Verified"]
    )
    for name, layers, external in (("1.9 GB, one file", 28, False), ("6 GB, external data", 90, True)):
        save_heavy_model(folder / "in.onnx", layers, external)
        files = sorted(folder.glob("in.onnx*"))
        command: list[str | Path] = [tool, folder / "in.onnx", out / "out.onnx"]
        copy = fastest(["cp", *files, out], out, 3)
        plain = fastest([*command, "--no-validate"], out, 3)
        checked = fastest([*command, "--require", "cpu", "--device", "cpu", "--json"], out, 1)
        times = [f"{copy.seconds:.2f}", f"{plain.seconds:.2f}", f"{plain.seconds / copy.seconds:.2f}×"]
        verified = json.loads(checked.output)["verdict"]["status"] == "verified"
        print_row([name, *times, f"{plain.heap_mb:.0f}", f"{checked.seconds:.1f}", f"{checked.heap_mb:.0f}", verified])
        for file in files:
            file.unlink()


def main() -> None:
    suites = {suite.__name__: suite for suite in (graphs, weights, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--tool", default=str(ROOT / "build/release/bin/onnxvet"))
    args = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
        suites[args.suite](args.tool, Path(folder), Path(out))


if __name__ == "__main__":
    main()
