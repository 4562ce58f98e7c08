"""A random graph under construction, with the inputs of its one run."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

T = TypeVar("T")
Shape = Sequence[int]

FLOATS = ["float32", "float32", "float16", "float16", "float64"]
HALF_OR_FLOAT = ["float32", "float16"]
NUMBERS = [*FLOATS, "int32", "int64", "int8", "uint8", "int16", "uint32", "uint64"]
ANY_TYPE = [*NUMBERS, "bool"]
OPSETS = [11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 22, 23, 23, 24, 24, 25, 26, 28]
MOST_ELEMENTS = 1 << 21


class TooLargeError(Exception):
    pass


class Graph:
    def __init__(self, seed: int, first_opset: int) -> None:
        self.dice = random.Random(seed)
        # RandomState, unlike Generator, promises the same stream in every NumPy release.
        self.numbers = np.random.RandomState(seed % 2**32)
        self.opset = self.pick([opset for opset in OPSETS if opset >= first_opset])
        self.dtype = "float32"  # of the values that name no other
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.feeds: dict[str, np.ndarray] = {}
        self.outputs: list[str] = []
        self.integer_slack = 0  # by how much a rounded integer may differ between providers
        self.has_reference = True  # false for an operator that only the CUDA provider has

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.dice.random() * len(choices))]

    def word(self, words: str) -> str:
        return self.pick(words.split())

    def between(self, low: int, high: int) -> int:
        return self.pick(range(low, high + 1))

    def one_in(self, count: int) -> bool:
        return self.between(1, count) == 1

    def maybe(self, value: T, one_in: int = 2) -> T | None:
        return value if self.one_in(one_in) else None

    def use(self, dtypes: Sequence[str]) -> None:
        self.dtype = self.pick(dtypes)

    def size(self, most: int = 5) -> int:
        return 0 if self.one_in(60) else self.between(1, most)

    def shape(self, least: int = 0, most: int = 5) -> list[int]:
        """Mostly small. Sometimes empty, of a high rank, or with an axis that outgrows a block or a grid."""
        if most >= 5 and self.one_in(25):
            return [self.pick([1, 2, 2, 3]) for _ in range(self.between(6, 10))]
        sizes = [self.size() for _ in range(self.between(least, most))]
        if sizes and self.one_in(12):
            sizes[self.between(0, len(sizes) - 1)] = self.pick([33, 300, 1025, 4100, 70000])
        return sizes

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1) if rank else 0

    def permutation(self, count: int) -> list[int]:
        return [int(i) for i in self.numbers.permutation(count)]

    def broadcastable(self, shape: Shape) -> list[int]:
        return [1 if self.one_in(3) else size for size in shape[self.between(0, len(shape)) * self.between(0, 1) :]]

    def draw(self, shape: Shape, dtype: str | None = None, low: float = -1, high: float = 1) -> np.ndarray:
        kind = np.dtype(dtype or self.dtype)
        if math.prod(shape) > MOST_ELEMENTS:
            raise TooLargeError
        if kind.kind == "f":
            return np.asarray(self.numbers.uniform(low, high, tuple(shape))).astype(kind)
        if (low, high) == (-1, 1):
            low, high = {"b": (0, 1), "u": (0, 5), "i": (-5, 5)}[kind.kind]
        return np.asarray(self.numbers.randint(int(low), int(high) + 1, tuple(shape))).astype(kind)

    def distinct(self, shape: Shape) -> str:
        """An input without ties, which the providers may break differently."""
        count = math.prod(shape)
        if count > {1: 127, 2: 2048}.get(np.dtype(self.dtype).itemsize, MOST_ELEMENTS):
            raise TooLargeError
        return self.feed(self.numbers.permutation(count).reshape(shape).astype(self.dtype))

    def feed(self, array: np.ndarray) -> str:
        self.feeds[name := f"x{len(self.feeds)}"] = array
        return name

    def constant(self, values: Any, dtype: str | None = "int64") -> str:
        return self.store(numpy_helper.from_array(np.asarray(values, dtype or self.dtype)))

    def store(self, tensor: onnx.TensorProto) -> str:
        tensor.name = f"c{len(self.constants)}"
        self.constants.append(tensor)
        return tensor.name

    def data(self, shape: Shape, dtype: str | None = None, low: float = -1, high: float = 1) -> str:
        """An input, sometimes behind an exact node that the runtime may fuse with the next."""
        array = self.draw(shape, dtype, low, high)
        if array.dtype.kind != "f" or not self.one_in(8):
            return self.feed(array)
        if 2 <= array.ndim <= 5 and self.one_in(2):
            order = self.permutation(array.ndim)
            source = self.feed(np.ascontiguousarray(array.transpose(np.argsort(order))))
            return self.add("Transpose", source, perm=order)
        return self.add("Mul", self.feed(np.asarray(array * array.dtype.type(2))), self.constant(0.5, array.dtype.name))

    def weight(self, shape: Shape, dtype: str | None = None, low: float = -1, high: float = 1) -> str:
        array = self.draw(shape, dtype, low, high)
        return self.feed(array) if self.one_in(4) else self.constant(array, array.dtype.name)

    def nibbles(self, shape: Shape, signed: bool) -> str:
        """A constant of a 4-bit type."""
        count = math.prod(shape)
        packed = self.draw([(count + 1) // 2], "uint8", 0, 255).tobytes()
        kind = onnx.TensorProto.INT4 if signed else onnx.TensorProto.UINT4
        return self.store(onnx.TensorProto(dims=shape, data_type=kind, raw_data=packed))

    def add_node(self, op: str, inputs: Sequence[str | None], wanted: Sequence[bool], **attributes: Any) -> list[str]:
        """Gives the wanted outputs. An input or attribute that is None is left out."""
        given = [name or "" for name in inputs]
        made = [f"v{len(self.nodes)}_{i}" if is_wanted else "" for i, is_wanted in enumerate(wanted)]
        for names in (given, made):
            while names and not names[-1]:
                names.pop()
        domain, _, name = op.rpartition(".")
        attributes = {key: value for key, value in attributes.items() if value is not None and value != []}
        self.nodes.append(helper.make_node(name, given, made, f"n{len(self.nodes)}", domain=domain, **attributes))
        return list(filter(None, made))

    def add(self, op: str, *inputs: str | None, **attributes: Any) -> str:
        return self.add_node(op, inputs, [True], **attributes)[0]

    def end(self, op: str, *inputs: str | None, more: Sequence[bool] = (), **attributes: Any) -> None:
        """Adds the node whose outputs are the graph's. `more` says which ones it has after the first."""
        self.outputs = self.add_node(op, inputs, [True, *more], **attributes)

    def model(self, outputs: Sequence[tuple[str, int]] | None = None) -> onnx.ModelProto:
        """`outputs` has the type and rank of each output, once a run has shown them."""

        def declare(name: str, dtype: str, shape: Sequence[int | None]) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

        inputs = [declare(name, array.dtype.name, array.shape) for name, array in self.feeds.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        for i, (dtype, rank) in enumerate(outputs or []):
            results[i] = declare(self.outputs[i], dtype, [None] * rank)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "g", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=min(max(10, self.opset - 12), 13))


Maker = Callable[[Graph], None]
MAKERS: list[tuple[Maker, int]] = []


def maker(weight: int = 1, first_opset: int = 11) -> Callable[[Maker], Maker]:
    """Registers a function that fills a graph. It is drawn `weight` times as often as the rarest."""

    def register(function: Maker) -> Maker:
        MAKERS.extend([(function, first_opset)] * weight)
        return function

    return register
