"""Convolutions, pools, normalizations, resampling and recurrence."""

from typing import Any

import numpy as np
from graph import FLOATS, HALF_OR_FLOAT, Graph, maker


def window(g: Graph, kernel: list[int], dilates: bool = True) -> dict[str, Any]:
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": [g.pick([1, 1, 2, 3]) for _ in kernel]}
    if g.one_in(4):
        return attributes | {"auto_pad": g.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [g.between(0, size - 1) for size in kernel * 2]
    attributes["pads"] = pads if g.one_in(2) else pads[: len(kernel)] * 2
    return attributes | {"dilations": [g.between(1, 2) for _ in kernel] if dilates and g.one_in(3) else None}


def image(g: Graph, channels: int, axes: int) -> list[int]:
    return [g.size(3), channels, *(g.between(3, 9) for _ in range(axes))]


@maker(3)
def convolution(g: Graph) -> None:
    op = g.pick(["Conv", "Conv", "ConvTranspose", "ConvTranspose", "com.microsoft.FusedConv"])
    g.use(["float32"] if "Fused" in op else FLOATS)
    kernel = [g.between(1, 3) for _ in range(g.pick([1, 1, 2, 2, 2, 2, 2, 3, 3, 4]))]
    group, ins, outs = g.pick([1, 1, 2, 3]), g.between(1, 4), g.between(1, 4)
    attributes = window(g, kernel)
    shape = image(g, group * ins, len(kernel))
    if op == "ConvTranspose" and g.one_in(3):
        attributes["output_padding"] = [g.between(0, stride - 1) for stride in attributes["strides"]]
    if "Fused" in op:
        attributes["activation"] = g.pick(["Relu", "Relu", "Relu", "Tanh", "Sigmoid"])
    weight = g.weight([group * ins, outs, *kernel] if op == "ConvTranspose" else [group * outs, ins, *kernel])
    g.end(op, g.data(shape), weight, g.maybe(g.weight([group * outs])), group=group, **attributes)
    if g.one_in(6):
        g.end("Relu", g.outputs[0])


@maker(3)
def pool(g: Graph) -> None:
    g.use(FLOATS)
    kernel = [g.between(1, 3) for _ in range(g.pick([1, 2, 2, 3]))]
    shape = image(g, g.between(1, 3), len(kernel))
    if g.one_in(5):
        g.end(g.pick(["GlobalAveragePool", "GlobalMaxPool"]), g.data(g.shape(3)))
    elif g.one_in(2):
        attributes = window(g, kernel, g.opset >= 19)
        g.end("AveragePool", g.data(shape), ceil_mode=g.maybe(1, 3), count_include_pad=g.maybe(1), **attributes)
    else:
        g.use([*FLOATS, "int8", "uint8"])
        indices = g.one_in(3)
        x = g.distinct(shape) if indices else g.data(shape)
        g.end("MaxPool", x, more=[indices], ceil_mode=g.maybe(1, 3), storage_order=g.maybe(1, 4), **window(g, kernel))


@maker(2)
def channel_norm(g: Graph) -> None:
    g.use(FLOATS)
    op = g.pick(["BatchNormalization", "InstanceNormalization", "LRN", "GroupNormalization"])
    shape = g.shape(4, 4) if op == "LRN" else g.shape(2 if op == "BatchNormalization" else 3)
    x, gain, bias = g.data(shape), g.weight(shape[1:2]), g.weight(shape[1:2])
    if op == "LRN":
        g.end(op, x, size=g.pick([1, 3, 5, 5, 17]), alpha=0.1, bias=g.maybe(2.0))
    elif op == "BatchNormalization":
        g.end(op, x, gain, bias, g.weight(shape[1:2]), g.weight(shape[1:2], low=0.5, high=2))
    else:
        g.end(op, x, gain, bias, epsilon=0.01, num_groups=g.pick([1, shape[1]]) if "Group" in op else None)


@maker(3, 17)
def layer_norm(g: Graph) -> None:
    g.use(FLOATS)
    op = g.pick(["LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"][: 2 + (g.opset >= 23)])
    shape = g.shape(1)
    axis = -1 if g.one_in(2) else g.axis(len(shape))
    row = g.broadcastable(shape) if g.one_in(6) else shape[axis:]
    bias = g.maybe(g.weight(row)) if op == "LayerNormalization" else None
    more = [g.one_in(5) for _ in range({"L": 2, "S": 1, "R": 0}[op[0]])]
    stash = g.maybe(g.pick([1, 10, 11]), 8)
    g.end(op, g.data(shape), g.weight(row), bias, more=more, axis=axis, epsilon=0.01, stash_type=stash)


@maker(4)
def resize(g: Graph) -> None:
    g.use([*HALF_OR_FLOAT * 3, "uint8", "int8", "int32"])
    rank = g.pick([1, 2, 3, 4, 4, 4, 4, 5, 6])
    shape = [g.between(1, 3) if rank > 3 and i < 2 else g.between(2, 7) for i in range(rank)]
    axes = [1, 2] if rank == 4 and g.one_in(6) else list(range(2 if rank > 3 else 0, rank))
    # Coordinates that are exact in binary: elsewhere a rounding may pick the other neighbour.
    factors = [g.pick([0.5, 1, 2, 2, 4]) if i in axes else 1 for i in range(rank)]
    mode = g.pick(["nearest", "linear", "linear", "cubic"])
    if mode != "nearest":
        factors = [g.pick([factor, 1.5, 0.75, 3]) if i in axes else 1 for i, factor in enumerate(factors)]
    transform = g.pick(["half_pixel", "half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners",
                        "half_pixel_symmetric" if g.opset >= 19 else "asymmetric"])  # fmt: skip
    attributes: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": transform}
    if mode == "nearest":
        attributes["nearest_mode"] = g.pick([None, "floor", "ceil", "round_prefer_ceil"])
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": g.maybe(-0.5), "exclude_outside": g.maybe(1, 3)}
    if g.opset >= 18 and mode != "nearest":
        attributes["antialias"] = g.maybe(1, 3)
    sizes = [max(1, int(size * factor)) for size, factor in zip(shape, factors, strict=True)]
    if g.opset >= 18 and g.one_in(4):
        attributes["axes"], factors, sizes = axes, [factors[i] for i in axes], [sizes[i] for i in axes]
    nothing = g.constant([], "float32") if g.opset < 13 else None
    by_sizes = mode != "nearest" and g.one_in(2)
    operands = [nothing, g.constant(sizes)] if by_sizes else [g.constant(factors, "float32")]
    g.integer_slack = mode != "nearest"
    g.end("Resize", g.data(shape), nothing, *operands, **attributes)


@maker(2, 16)
def sample(g: Graph) -> None:
    g.use(FLOATS)
    axes = g.pick([2, 2, 3])
    shape = image(g, g.size(3), axes)
    grid = g.data([shape[0], *(g.size() for _ in range(axes)), axes], low=-1.3, high=1.3)
    op = "com.microsoft.GridSample" if g.one_in(6) else "GridSample"
    prefix = "bi" if g.opset < 20 or op != "GridSample" else ""
    mode = g.pick(["nearest", prefix + "linear", prefix + "cubic"] if g.dtype != "float16" else [prefix + "linear"])
    padding = g.pick(["zeros", "border", "reflection"])
    g.end(op, g.data(shape), grid, mode=mode, padding_mode=padding, align_corners=g.maybe(1))


@maker()
def regions(g: Graph) -> None:
    g.use(FLOATS)
    shape, count = [g.between(1, 2), g.size(3), 8, 9], g.size()
    corners = g.draw([count, 2], low=0, high=4)
    boxes = np.concatenate([corners, corners + g.draw([count, 2], low=1, high=3)], 1)
    if g.one_in(3):
        limits = [g.constant([g.size()]), g.maybe(g.constant([0.4], "float32")), g.maybe(g.constant([0.5], "float32"))]
        g.use(["float32"])
        scores = g.distinct([1, g.size(3), count])
        g.end("NonMaxSuppression", g.feed(boxes[None].astype("float32")), scores, *limits, center_point_box=g.maybe(1))
        return
    images = g.constant(g.draw([count], "int64", 0, shape[0] - 1))
    attributes: dict[str, Any] = {"output_height": g.between(1, 3), "output_width": 2}
    attributes["sampling_ratio"] = g.between(0, 2)
    transform = g.maybe("output_half_pixel") if g.opset >= 16 else None
    g.end("RoiAlign", g.data(shape), g.constant(boxes, None), images, mode=g.maybe("max", 3),
          coordinate_transformation_mode=transform, **attributes)  # fmt: skip


@maker(1, 19)
def deformable(g: Graph) -> None:
    g.use(FLOATS)
    batch, group, offsets, kernel, pad = g.size(3), g.between(1, 2), g.between(1, 2), g.between(1, 3), g.between(0, 1)
    side = 6 + 2 * pad - kernel + 1
    shifts = g.data([batch, offsets * 2 * kernel**2, side, side])
    mask = g.maybe(g.data([batch, offsets * kernel**2, side, side]))
    weight, bias = g.weight([2 * group, 4 // group, kernel, kernel]), g.maybe(g.weight([2 * group]))
    x = g.data([batch, 4, 6, 6])
    g.end("DeformConv", x, weight, shifts, bias, mask, group=group, offset_group=offsets, pads=[pad] * 4)


@maker(2)
def recurrent(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    op, gates = g.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = g.pick(["forward", "reverse", "bidirectional"])
    ways, steps, batch, width, hidden = 1 + (direction == "bidirectional"), g.size(), *g.shape(3, 3)
    x = g.data([steps, batch, width])
    weights = [g.weight([ways, gates * hidden, size], low=-0.3, high=0.3) for size in (width, hidden)]
    lengths = g.maybe(g.constant(g.draw([batch], "int32", g.between(0, 1), max(steps, 1)), "int32"), 3)
    states = [g.maybe(g.data([ways, batch, hidden])) for _ in range(1 + (op == "LSTM"))]
    bias = g.maybe(g.weight([ways, 2 * gates * hidden]))
    g.end(op, x, *weights, bias, lengths, *states, more=[g.one_in(2) for _ in states], direction=direction,
          hidden_size=hidden, linear_before_reset=g.pick([0, 1, 1, 1]) if op == "GRU" else None)  # fmt: skip
