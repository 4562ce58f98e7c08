"""ONNX Runtime's fused operators, other than attention."""

from typing import Any

import numpy as np
from graph import ANY_TYPE, HALF_OR_FLOAT, Graph, maker

DOMAIN = "com.microsoft."


def width(g: Graph) -> int:
    return g.pick([1, 2, 3, 4, 7, 8, 16, 33, 64, 130, 320, 768, 1030, 4100, 9000])


@maker(2)
def activation(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    op, shape = g.pick(["Gelu", "QuickGelu", "FastGelu", "FastGelu", "BiasGelu", "BiasGelu"]), g.shape(1)
    has_bias = op == "BiasGelu" or (op == "FastGelu" and g.one_in(2))
    g.end(DOMAIN + op, g.data(shape), g.weight(shape[-1:]) if has_bias else None)


@maker(4)
def skip_norm(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    shape = [*(g.size(4) for _ in range(g.pick([1, 2, 2, 2]))), width(g)]
    skip = g.pick([shape, shape, shape, shape[-2:], [1, *shape[1:]]])
    op = g.pick(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
    rows = [g.maybe(g.weight(shape[-1:])) for _ in range(1 if "Simplified" in op else 2)]
    more = [g.one_in(12), g.one_in(12), g.one_in(2)]
    g.end(DOMAIN + op, g.data(shape), g.data(skip), g.weight(shape[-1:]), *rows, more=more, epsilon=0.01)


@maker(2)
def embedding(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, count, hidden, segments = g.size(3), g.size(8), width(g), g.one_in(2)
    ids, types = g.data([batch, count], "int32", 0, 1), g.data([batch, count], "int32", 0, 1) if segments else None
    tables = [g.weight([9, hidden]), g.weight([9, hidden]), g.weight([2, hidden]) if segments else None]
    mask = g.maybe(g.constant(np.arange(count) < g.draw([batch, 1], "int32", 0, count), "int32"))
    positions = g.maybe(g.constant(g.draw([g.pick([1, batch]), count], "int32", 0, 8), "int32"), 3)
    g.end(DOMAIN + "EmbedLayerNormalization", ids, types, *tables, g.weight([hidden]), g.weight([hidden]), mask,
          positions, more=[True, g.one_in(3)], epsilon=0.01)  # fmt: skip


@maker(2)
def fused_product(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, rows, inner, columns = g.shape(0, 2), g.size(), g.size(), g.size()
    operands = []
    attributes: dict[str, Any] = {}
    for side, matrix in (("A", [rows, inner]), ("B", [inner, columns])):
        flipped, moved = g.one_in(3), bool(batch) and g.one_in(5)
        first, second = matrix[::-1] if flipped else matrix
        lead = g.broadcastable(batch) if g.one_in(3) else batch
        operands.append(g.data([first, *batch, second] if moved else [*lead, first, second]))
        attributes |= {"trans" + side: int(flipped), "transBatch" + side: int(moved)}
    g.end(DOMAIN + "FusedMatMul", *operands, alpha=g.maybe(0.5), **attributes)


@maker()
def causal_convolution(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, channels, count, kernel = g.size(3), g.pick([1, 3, 8, 130]), g.pick([1, 1, 2, 7, 300]), g.pick([1, 2, 4, 9])
    x, weight, bias = g.data([batch, channels, count]), g.weight([channels, 1, kernel]), g.maybe(g.weight([channels]))
    state = g.maybe(g.data([batch, channels, kernel - 1]))
    g.end(DOMAIN + "CausalConvWithState", x, weight, bias, state, more=[True], activation=g.maybe("silu"))


@maker(2)
def rarely_used(g: Graph) -> None:
    op = g.pick(["Inverse", "Trilu", "UnfoldTensor", "GatedRMSNorm", "GatedAdd", "ScaledSiLU"])
    g.use(ANY_TYPE if op in ("Trilu", "UnfoldTensor") else HALF_OR_FLOAT)
    shape = g.shape(2)
    if op == "Inverse":
        side = g.between(1, 5)
        g.end(DOMAIN + op, g.feed(g.draw([*shape[2:4], side, side]) + 6 * np.eye(side, dtype=g.dtype)))
    elif op == "Trilu":
        g.end(DOMAIN + op, g.data(shape), g.maybe(g.constant(g.between(-2, 2))), upper=g.between(0, 1))
    elif op == "UnfoldTensor":
        axis = g.axis(len(shape))
        g.end(DOMAIN + op, g.data(shape), dim=axis, size=min(g.between(1, 3), shape[axis]), step=g.between(1, 2))
    elif op == "GatedRMSNorm":
        g.end(DOMAIN + op, g.data(shape), g.weight(shape[-1:]), g.data(shape), epsilon=0.01)
    elif op == "GatedAdd":
        g.end(DOMAIN + op, g.data(shape), g.data(shape), g.data([*shape[:-1], 1]))
    else:
        g.end(DOMAIN + op, g.data(shape))


@maker()
def transposed_with_pads(g: Graph) -> None:
    axes = g.between(1, 3)
    pads = [g.between(0, 1) for _ in range(axes)]
    x, weight = g.data([g.size(3), 2, *[4] * axes]), g.weight([2, 3, *[3] * axes])
    pads += pads if g.one_in(2) else [g.between(0, 1) for _ in pads]
    g.end(DOMAIN + "ConvTransposeWithDynamicPads", x, weight, g.constant(pads), g.maybe(g.weight([3])))


@maker(3)
def diffusion(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    g.has_reference = False
    op, batch = g.pick(["GroupNorm", "GroupNorm", "SkipGroupNorm", "BiasAdd", "BiasSplitGelu"]), g.between(1, 2)
    if op.startswith("Bias"):
        shape = [batch, g.between(1, 5), g.pick([8, 64, 320, 640, 768, 1280, 2560, 3072, 5120, 6144, 10240])]
        g.end(DOMAIN + op, g.data(shape), g.weight(shape[-1:]), g.data(shape) if op == "BiasAdd" else None)
        return
    groups, last = g.pick([1, 2, 3, 8, 16, 32, 32, 32, 64]), g.between(0, 7) > 0
    channels = groups * g.pick([1, 2, 3, 4, 4, 5, 8, 10, 16, 30, 40, 80, 160, 320, 640])
    shape = [batch, 3, 4, channels] if last else [batch, channels, 3, 4]
    x, rows = g.data(shape), [g.weight([channels], "float32") for _ in range(2)]
    skip = g.data(shape) if op == "SkipGroupNorm" else None
    g.end(DOMAIN + op, x, *rows, skip, groups=groups, activation=g.between(0, 1), channels_last=int(last))
