"""The random graph of a seed. It is the same on every machine, so a record need only name the seed."""

import importlib
import random
from collections.abc import Sequence

import onnx
import onnx.compose
from graph import MAKERS, Graph, Maker, TooLargeError

for family in ("attention", "fused", "networks", "quantized", "tensors"):
    importlib.import_module(family)  # which registers its makers


def maker_of(seed: int) -> tuple[Maker, int]:
    return MAKERS[int(random.Random(f"maker {seed}").random() * len(MAKERS))]


def generate(seed: int) -> Graph | None:
    """None where the dice ask for too large a tensor."""
    make, first_opset = maker_of(seed)
    graph = Graph(seed, first_opset)
    try:
        make(graph)
    except TooLargeError:
        return None
    return graph


def side_by_side(graphs: Sequence[Graph]) -> onnx.ModelProto:
    """One model of graphs that have the same opset. The names of each begin with its place and a slash."""
    model = graphs[0].model()
    model.graph.Clear()
    for place, graph in enumerate(graphs):
        model.graph.MergeFrom(onnx.compose.add_prefix_graph(graph.model().graph, f"{place}/"))
    return model
