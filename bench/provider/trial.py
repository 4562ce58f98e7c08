"""Runs graphs on the CPU and the CUDA provider, in a process that may die of them.

Making a CUDA session takes far longer than running a small graph, so graphs of one opset share a session. An error
that names a node is that graph's. One that names none is found by halving, and wrong values are confirmed alone.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from generator import generate, side_by_side
from graph import Graph
from placement import capture, host_copies, open_session

Record = dict[str, Any]

GRAPHS_PER_SESSION = 16
DIED = "the process died, or hung"
# After these, every later call of the process fails too.
STICKY = re.compile(
    "illegal|misaligned|launch failure|failed to launch|internal operation failed|device-side assert|captur"
)


@dataclass
class Risk:
    """Announces a step. Should the process die in it, the cause is among these graphs, and is so recorded."""

    records: list[Record]


@dataclass
class Case:
    graph: Graph
    expected: list[np.ndarray]
    record: Record


class UnusableError(Exception):
    """CUDA no longer works in this process."""


def run_on_cpu(graph: Graph) -> list[np.ndarray]:
    if not graph.has_reference:
        return [next(iter(graph.feeds.values()))]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(graph.model().SerializeToString(), options, ["CPUExecutionProvider"])
    return [np.array(output) for output in session.run(None, graph.feeds)]


def run_on_cuda(graphs: Sequence[Graph]) -> list[list[np.ndarray]]:
    feeds = {f"{place}/{name}": array for place, graph in enumerate(graphs) for name, array in graph.feeds.items()}
    outputs = iter(open_session(side_by_side(graphs).SerializeToString()).run(None, feeds))
    return [[np.array(next(outputs)) for _ in graph.outputs] for graph in graphs]


def difference(expected: np.ndarray, actual: np.ndarray, graph: Graph) -> str | None:
    """The tolerance is wide: this looks for a wrong algorithm, not for rounding."""
    if expected.shape != actual.shape:
        return f"shape {actual.shape} for {expected.shape}"
    a, b = expected.astype(np.float64), actual.astype(np.float64)
    allowed = float(graph.integer_slack)
    if expected.dtype.kind == "f":
        allowed = (0.03 if graph.dtype == "float16" else 0.003) * np.abs(a[np.abs(a) < 6e4]).max(initial=0.1)
    wrong = ~np.isclose(a, b, rtol=0.01 * (expected.dtype.kind == "f"), atol=allowed, equal_nan=True)
    return f"{wrong.sum()} of {a.size} values, such as {b[wrong][0]:.4g} for {a[wrong][0]:.4g}" if wrong.any() else None


def differences(case: Case, outputs: list[np.ndarray]) -> str:
    pairs = zip(case.expected, outputs, strict=True) if case.graph.has_reference else []
    return "; ".join(f"output {i}: {how}" for i, pair in enumerate(pairs) if (how := difference(*pair, case.graph)))


def with_placement(case: Case) -> Iterator[Risk | Record]:
    model = case.graph.model().SerializeToString()
    record = case.record | {"cuda": "works", "copies": host_copies(model)}
    yield Risk([record | {"capture": DIED}])
    yield record | {"capture": (captured := capture(model, case.graph.feeds))}
    if STICKY.search(captured):
        raise UnusableError


def try_together(cases: list[Case], placement: bool) -> Iterator[Risk | Record]:
    yield Risk([case.record | {"cuda": "fails", "seen": DIED} for case in cases])
    try:
        results = run_on_cuda([case.graph for case in cases])
    except Exception as error:
        yield from after_failure(cases, str(error), placement)
        return
    for case, outputs in zip(cases, results, strict=True):
        if not (seen := differences(case, outputs)):
            yield from with_placement(case) if placement else [case.record | {"cuda": "works"}]
        elif len(cases) == 1:
            yield case.record | {"cuda": "differs", "seen": seen}
        else:
            yield from try_together([case], placement)


def after_failure(cases: list[Case], error: str, placement: bool) -> Iterator[Risk | Record]:
    if STICKY.search(error):
        yield Risk([case.record | {"cuda": "fails", "seen": error} for case in cases])
        raise UnusableError
    named = re.search(r"(?:Name:'|parameter \()(\d+)/", error)
    if named or len(cases) == 1:
        yield cases.pop(int(named[1]) if named else 0).record | {"cuda": "fails", "seen": error}
        parts = [cases]
    else:
        parts = [cases[: len(cases) // 2], cases[len(cases) // 2 :]]
    for part in filter(None, parts):
        yield from try_together(part, placement)


def try_seeds(seeds: Sequence[int], alone: bool, placement: bool) -> Iterator[Risk | Record]:
    by_opset = defaultdict(list)
    for seed in seeds:
        record: Record = {"seed": seed, "cuda": "invalid"}
        yield Risk([record])
        try:
            graph = generate(seed)
            expected = run_on_cpu(graph) if graph else []
        except Exception as error:
            yield record | {"seen": str(error)[-200:]}
            continue
        if not graph:
            yield record
            continue
        outputs = [(output.dtype.name, output.ndim) for output in expected]
        by_opset[graph.opset].append(Case(graph, expected, record | {"outputs": outputs}))
    step = 1 if alone else GRAPHS_PER_SESSION
    for cases in by_opset.values():
        for start in range(0, len(cases), step):
            yield from try_together(cases[start : start + step], placement)
