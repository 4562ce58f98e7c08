"""Does `onnxvet compare` notice a planted fault?

Each mutant has one fault, anywhere in the model, and counts if an output moves by over 5% on the model's listed inputs,
which compare is not given. It comes in one of three guises: as it is, with its values renamed, or with a float16 value,
which widens the tolerance. It escapes if compare exits with 0.
"""

import collections
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from common import find_models, make_feeds, make_parser, print_header, print_row, read_spec
from onnx import TensorProto, helper, numpy_helper

SWAPS = {
    "Add": "Sub",
    "Sub": "Add",
    "Mul": "Add",
    "Relu": "Abs",
    "Sigmoid": "Tanh",
    "Tanh": "Softsign",
    "Erf": "Sin",
    "Sqrt": "Abs",
    "ReduceMean": "ReduceMax",
    "GlobalAveragePool": "GlobalMaxPool",
    "Softmax": "LogSoftmax",
    "ArgMax": "ArgMin",
    "Max": "Min",
}


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for attribute in (a for node in graph.node for a in node.attribute if a.HasField("g")):
        yield from graphs(attribute.g)


def plant_fault(model: onnx.ModelProto, dice: random.Random) -> str:
    nodes = [node for graph in graphs(model.graph) for node in graph.node]
    tensors = [t for graph in graphs(model.graph) for t in graph.initializer] + [
        n.attribute[0].t for n in nodes if n.op_type == "Constant"
    ]
    weights = [t for t in tensors if t.data_type == TensorProto.FLOAT and np.prod(t.dims) > 4]
    swappable = [node for node in nodes if node.op_type in SWAPS]
    if swappable and (not weights or dice.random() < 0.5):
        node = dice.choice(swappable[-3:] if dice.random() < 0.3 else swappable)
        fault, node.op_type = f"{node.op_type} of {node.output[0]} is {SWAPS[node.op_type]}", SWAPS[node.op_type]
        return fault
    tensor, factor = dice.choice(weights), dice.choice([0, -1, 1.5])
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(factor), tensor.name))
    return f"{tensor.name or 'a constant'} is multiplied by {factor}"


def rename(model: onnx.ModelProto, dice: random.Random) -> None:
    """A random half of the values that nodes make, and the outputs."""
    made = [name for graph in graphs(model.graph) for node in graph.node for name in node.output if name]
    names = {name: f"{name}_" for name in made if dice.random() < 0.5} | {
        o.name: f"{o.name}_" for o in model.graph.output
    }
    for graph in graphs(model.graph):
        for node in graph.node:
            node.input[:], node.output[:] = (
                [names.get(name, name) for name in side] for side in (node.input, node.output)
            )
        for info in (*graph.output, *graph.value_info):
            info.name = names.get(info.name, info.name)


def add_half(model: onnx.ModelProto, _: random.Random) -> None:
    """Round the first float output through float16."""
    for name in [o.name for o in model.graph.output if o.type.tensor_type.elem_type == TensorProto.FLOAT][:1]:
        for node in model.graph.node:
            node.input[:], node.output[:] = (
                [f"{n}_exact" if n == name else n for n in side] for side in (node.input, node.output)
            )
        model.graph.node.append(helper.make_node("Cast", [f"{name}_exact"], [f"{name}_half"], to=TensorProto.FLOAT16))
        model.graph.node.append(helper.make_node("Cast", [f"{name}_half"], [name], to=TensorProto.FLOAT))


GUISES: dict[str, Callable[[onnx.ModelProto, random.Random], None]] = {
    "plain": lambda model, dice: None,
    "renamed": rename,
    "half": add_half,
}


def moved(expected: list[np.ndarray], actual: list[np.ndarray]) -> bool:
    return any(
        e.shape != a.shape or np.linalg.norm(a.astype(float) - e) > 0.05 * np.linalg.norm(e)
        for e, a in zip(expected, actual, strict=True)
    )


def outputs_of(model: Path, original: Path) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options)
    return list(session.run(None, make_feeds(session, read_spec(original))))


def trials(original: Path, tool: str, count: int, seed: int, mutant: Path) -> Iterator[tuple[str, str, int]]:
    """The guise, the fault and compare's exit status, for each mutant that counts."""
    dice, expected = random.Random(f"{seed} {original.stem}"), outputs_of(original, original)
    for number in range(count):
        model, guise = onnx.load(original), list(GUISES)[number % len(GUISES)]
        fault = plant_fault(model, dice)
        GUISES[guise](model, dice)
        onnx.save(model, mutant)
        try:
            actual = outputs_of(mutant, original)
        except Exception:  # ONNX Runtime's errors have no common base; a mutant that does not run does not count
            continue
        if moved(expected, actual):
            done = subprocess.run([tool, "compare", original, mutant], capture_output=True, check=False)
            yield guise, fault, done.returncode


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--count", type=int, default=30, help="mutants to try for each model")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    statuses: collections.Counter[int] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for model in find_models(parser, args):
            if read_spec(model).get("random"):
                continue
            for guise, fault, status in trials(model, args.tool, args.count, args.seed, Path(scratch, "mutant.onnx")):
                statuses[status] += 1
                if status not in (1, 3):
                    print(f"exit {status} for {model.stem}, {guise}: {fault}", flush=True)
    print_header(["Mutants", "Failed", "Not checked", "Escaped"])
    print_row([statuses.total(), statuses[1], statuses[3], statuses[0]])
    return 0 if statuses and set(statuses) <= {1, 3} else 1


if __name__ == "__main__":
    sys.exit(main())
