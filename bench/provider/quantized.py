"""Quantization, and the operators of quantized language models."""

from typing import Any

import onnx
from graph import HALF_OR_FLOAT, Graph, maker


def blocks(size: int, block: int) -> int:
    return -(-size // block)


@maker(4, 13)
def quantize(g: Graph) -> None:
    g.use(HALF_OR_FLOAT if g.opset >= 19 else ["float32"])
    shape = g.shape(1, 4)
    axis, block, scales = g.axis(len(shape)), None, []
    if g.opset >= 21 and g.one_in(3):
        block = g.pick([2, 3, 4, 16])
        scales = [blocks(size, block) if i == axis % len(shape) else size for i, size in enumerate(shape)]
    elif g.one_in(2):
        scales = [shape[axis]]
    kind = g.pick(["int8", "uint8"] + ["int4", "uint4", "int16"] * (g.opset >= 21))
    scale, signed = g.weight(scales, low=0.05, high=0.2), kind == "int4"
    zero = g.nibbles(scales, signed) if "4" in kind else g.weight(scales, kind)
    attributes: dict[str, Any] = {"axis": axis, "block_size": block}
    if g.one_in(2):
        codes = g.nibbles(shape, signed) if "4" in kind else g.data(shape, kind)
        g.end("Add", g.add("DequantizeLinear", codes, scale, g.maybe(zero), **attributes), g.data([]))
        return
    g.integer_slack = 1
    g.end("QuantizeLinear", g.data(shape), scale, zero if g.between(0, 3) else None, **attributes)
    if "4" in kind:
        g.end("Cast", g.outputs[0], to=onnx.TensorProto.INT32)


@maker(2)
def integer_product(g: Graph) -> None:
    g.use(["int8", "int8", "uint8"])
    rows, inner, columns, batch = *(g.pick([g.size(), g.size(), 16, 33]) for _ in range(3)), g.shape(0, 2)
    a, b = g.data([*batch, rows, inner]), g.weight([*(batch if g.one_in(3) else []), inner, columns])
    g.end("MatMulInteger", a, b, g.maybe(g.weight([])), g.maybe(g.weight(g.pick([[], [], [columns]]))))


@maker(5)
def packed_product(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    bits, block = g.pick([2, 4, 4, 4, 8, 8]), g.pick([16, 32, 32, 64, 128, 256])
    inner = block * g.between(1, 3) if g.between(0, 2) else g.pick([5, 24, 40, 93, 100, 136])
    columns, count = g.pick([1, 2, 3, 8, 8, 12, 32, 64]), blocks(inner, block)
    x = g.data([*g.pick([[], [1], [1], [3], [2, 5], [40], [0]]), inner])
    codes = g.weight([columns, count, block * bits // 8], "uint8", 0, 255)
    scales = g.weight(g.pick([[columns * count], [columns, count]]), low=0.01, high=0.05)
    packed_zeros = g.weight([columns, blocks(count * bits, 8)], "uint8", 0, 255)
    zeros = g.pick([None, None, packed_zeros, packed_zeros, g.weight([columns, count], low=0, high=3)])
    groups = g.maybe(g.constant([i // block for i in g.permutation(inner)], "int32"), 8)
    g.end("com.microsoft.MatMulNBits", x, codes, scales, zeros, groups, g.maybe(g.weight([columns]), 4), K=inner,
          N=columns, bits=bits, block_size=block)  # fmt: skip


@maker()
def bits_and_bytes(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    block, inner, columns = g.pick([16, 32, 64, 128, 256]), g.pick([5, 16, 24, 64, 93, 256]), g.pick([1, 3, 8, 32])
    codes = g.weight([blocks(inner * columns, 2)], "uint8", 0, 255)
    largest = g.weight([blocks(inner * columns, block)], low=0.1, high=1)
    g.end("com.microsoft.MatMulBnb4", g.data([g.pick([1, 1, 3, 0]), inner]), codes, largest, K=inner, N=columns,
          block_size=block, quant_type=g.between(0, 1))  # fmt: skip


@maker(3, 21)
def packed_gather(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    block, kind, rank = g.pick([16, 32, 128]), g.pick(["int4", "uint4", "uint8", "uint8"]), g.pick([2, 2, 3])
    bits = g.pick([2, 4, 8]) if kind == "uint8" else 4
    gathered, quantized = (0, rank - 1) if kind == "uint8" or g.one_in(2) else (g.axis(rank), g.axis(rank))
    shape = [g.between(2, 5) for _ in range(rank)]
    shape[quantized] = g.pick([block, 2 * block, 3 * block, 40, 8])
    scales = [blocks(size, block) if i == quantized % rank else size for i, size in enumerate(shape)]
    if kind == "uint8":
        table, zeros = (g.weight([*s[:-1], blocks(s[-1] * bits, 8)], kind, 0, 255) for s in (shape, scales))
    else:
        table, zeros = (g.nibbles(s, kind == "int4") for s in (shape, scales))
    ids = g.data(g.shape(0, 2), g.pick(["int32", "int64"]), g.pick([0, 0, -2]), 1)
    g.end("com.microsoft.GatherBlockQuantized", table, ids, g.weight(scales, low=0.01, high=0.1), g.maybe(zeros),
          bits=bits, block_size=block, gather_axis=gathered, quantize_axis=quantized)  # fmt: skip


@maker()
def quantized_attention(g: Graph) -> None:
    batch, count, heads, size = g.between(1, 2), g.between(1, 5), g.between(1, 3), g.pick([2, 4, 8])
    hidden, kind = heads * size, g.pick(["int8", "uint8"])
    x, weight = g.data([batch, count, hidden], kind), g.weight([hidden, 3 * hidden], "int8")
    scales = [g.weight(shape, low=0.02, high=0.1) for shape in ([], g.pick([[], [3 * hidden]]))]
    zeros = [g.maybe(g.constant(g.between(0, 1), dtype)) for dtype in (kind, "int8")]
    g.end("com.microsoft.QAttention", x, weight, g.weight([3 * hidden]), *scales, None, *zeros, num_heads=heads)
