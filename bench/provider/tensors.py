"""Standard operators that compute elementwise, reduce, index or move data."""

import math
from typing import Any

import numpy as np
import onnx
from graph import ANY_TYPE, FLOATS, NUMBERS, Graph, maker

INDICES = ["int64", "int64", "int32"]


@maker(2)
def unary(g: Graph) -> None:
    op = g.word("Abs Neg Relu Sign Ceil Floor Round Cos Sin Erf Exp Elu Selu Gelu Gelu Gelu HardSigmoid "
                "HardSwish LeakyRelu Log Sqrt Reciprocal Sigmoid Softplus Softsign Tanh ThresholdedRelu Shrink IsInf "
                "IsNaN Identity Dropout Mish Celu Swish Tan Shape Size")  # fmt: skip
    g.use(NUMBERS if op in ("Abs", "Neg", "Relu", "Sign", "Shrink") else FLOATS)
    low, high = (0.1, 9) if op in ("Log", "Sqrt", "Reciprocal") else (-1, 1)
    g.end(op, g.data(g.shape(), low=low, high=high), approximate=g.maybe("tanh") if op == "Gelu" else None)


@maker(3)
def binary(g: Graph) -> None:
    op = g.word("Add Sub Mul Div Pow Mod Equal Less Greater LessOrEqual GreaterOrEqual PRelu And Or Xor BitShift "
                "BitwiseAnd BitwiseOr BitwiseXor")  # fmt: skip
    g.use(["bool"] if op in ("And", "Or", "Xor") else ["uint8", "uint32", "uint64"] if "Bit" in op else NUMBERS)
    shape = g.shape()
    left = shape if op == "PRelu" else g.broadcastable(shape)
    low, high = (1, 4) if op in ("Div", "Pow", "Mod", "BitShift") else (-1, 1)
    attributes: dict[str, Any] = {
        "Mod": {"fmod": 1 if "float" in g.dtype and g.opset < 28 else g.between(0, 1)},
        "BitShift": {"direction": g.pick(["LEFT", "RIGHT"])},
    }
    x = g.data(left, low=1, high=3) if op == "Pow" else g.data(left)
    y = g.weight(g.broadcastable(shape), g.pick(NUMBERS) if op == "Pow" and g.one_in(2) else None, low, high)
    g.integer_slack = op == "Pow"
    g.end(op, x, y, **attributes.get(op, {}))


@maker(2)
def variadic(g: Graph) -> None:
    g.use(NUMBERS)
    shape, alike = g.shape(), g.one_in(4)
    count = g.pick([1, 2, 3, 4, 9, 12])
    g.end(g.pick(["Sum", "Min", "Max"]), *(g.data(shape if alike else g.broadcastable(shape)) for _ in range(count)))


@maker()
def select(g: Graph) -> None:
    g.use(NUMBERS)
    shape = g.shape()
    if g.one_in(2):
        g.end("Where", *(g.data(g.broadcastable(shape), dtype) for dtype in ("bool", None, None)))
    else:
        g.end("Clip", g.data(shape), *(g.weight([]) if g.between(0, 3) else None for _ in range(2)))


@maker(2)
def cast(g: Graph) -> None:
    g.use(ANY_TYPE)
    names = "FLOAT FLOAT16 DOUBLE BFLOAT16 INT8 UINT8 INT16 INT32 INT64 UINT64 BOOL"
    names += " FLOAT8E4M3FN FLOAT8E5M2 FLOAT8E4M3FNUZ" * (g.opset >= 19) + " INT4 UINT4" * (g.opset >= 21)
    to = g.word(names)
    x = g.feed(g.draw(g.shape(), "uint8").astype(g.dtype))
    narrow = g.add("Cast", x, to=getattr(onnx.TensorProto, to), saturate=g.maybe(0) if "FLOAT8" in to else None)
    g.end("Cast", narrow, to=g.pick([onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT32]))


@maker(4)
def reduce(g: Graph) -> None:
    op = "Reduce" + g.word("Sum Sum Mean Mean Max Min Prod L1 L2 LogSum LogSumExp SumSquare")
    g.use(ANY_TYPE if op in ("ReduceMax", "ReduceMin") else [*FLOATS, "int32", "int64"])
    shape = g.pick([[2, 70000], [70000, 2], [2, 300, 2, 300], [2, 300, 300]]) if g.one_in(20) else g.shape()
    axes = [axis - len(shape) * g.between(0, 1) for axis in g.permutation(len(shape))[: g.between(0, 3)]]
    x = g.data(shape, low=1 if "Log" in op else -1, high=2 if "Log" in op else 1)
    g.integer_slack = op in ("ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp")
    if g.opset < (13 if op == "ReduceSum" else 18):
        g.end(op, x, axes=axes, keepdims=g.between(0, 1))
    else:
        g.end(op, x, g.constant(axes) if axes else None, keepdims=g.between(0, 1), noop_with_empty_axes=g.maybe(1, 4))


@maker(2)
def extremes(g: Graph) -> None:
    g.use([*FLOATS, "int32", "int64", "int8", "uint8"])
    shape = g.shape(1)
    axis = g.axis(len(shape))
    if g.one_in(2):
        k = g.constant([g.between(0, shape[axis])])
        g.end("TopK", g.distinct(shape), k, more=[True], axis=axis, largest=g.between(0, 1))
    else:
        last = g.maybe(1, 4) if g.opset > 11 else None
        op = g.pick(["ArgMax", "ArgMin"])
        g.end(op, g.distinct(shape), axis=axis, keepdims=g.between(0, 1), select_last_index=last)


@maker(2)
def along_an_axis(g: Graph) -> None:
    op = g.pick(["Softmax", "Softmax", "LogSoftmax", "LpNormalization", "CumSum"])
    g.use([*FLOATS, "int32", "int64"] if op == "CumSum" else FLOATS)
    shape = g.shape(1)
    axis = g.axis(len(shape))
    if op == "CumSum":
        g.end(op, g.data(shape), g.constant(axis, g.pick(INDICES)), exclusive=g.maybe(1), reverse=g.maybe(1))
    else:
        g.end(op, g.data(shape), axis=axis, p=g.between(1, 2) if op == "LpNormalization" else None)


@maker(3)
def product(g: Graph) -> None:
    g.use(FLOATS)
    rows, inner, columns = g.size(), g.pick([g.size(), 8, 64]), g.size()
    if g.one_in(3):
        flip_a, flip_b = g.between(0, 1), g.between(0, 1)
        a, b = g.data([rows, inner][:: 1 - 2 * flip_a]), g.weight([inner, columns][:: 1 - 2 * flip_b])
        addend = g.weight(g.broadcastable([rows, columns])) if g.between(0, 2) else None
        g.end("Gemm", a, b, addend, transA=flip_a, transB=flip_b, alpha=g.maybe(0.5), beta=g.pick([None, 0.0, 2.0]))
        return
    batch = g.shape(0, 3)
    left = [inner] if g.one_in(10) else [*g.broadcastable(batch), rows, inner]
    right = [inner] if g.one_in(10) else [*g.broadcastable(batch), inner, columns]
    g.end("MatMul", g.data(left), g.weight(right))


@maker(1, 12)
def einsum(g: Graph) -> None:
    g.use(FLOATS)
    equation = g.word("ij,jk->ik bij,bjk->bik bhqd,bhkd->bhqk ii->i bii->b ijk->kji ij-> i,i-> i,j->ij iij->ij "
                      "...ij,...jk->...ik ij,jk,kl->il abcd,cde->abe iji,j->i ij,ij->ij")  # fmt: skip
    sizes = {label: g.size() for label in sorted(set(equation))}
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    g.end("Einsum", *(g.data([sizes[label] for label in term]) for term in terms), equation=equation)


@maker(3)
def rearrange(g: Graph) -> None:
    g.use(ANY_TYPE)
    op = g.pick(["Transpose", "Transpose", "Tile", "Expand", "Flatten", "Trilu", "Reshape", "NonZero", "EyeLike"])
    shape = g.shape(2, 2) if op == "EyeLike" else g.shape(1)
    x, rank = g.data(shape), len(shape)
    if op == "Transpose":
        g.end(op, x, perm=g.permutation(rank))
    elif op == "Tile":
        g.end(op, x, g.constant([g.size(2) for _ in shape]))
    elif op == "Expand":
        g.end(op, x, g.constant([2] * g.between(0, 1) + [g.size(3) if size == 1 else 1 for size in shape]))
    elif op == "Trilu":
        g.end(op, x, g.maybe(g.constant(g.between(-3, 3))), upper=g.between(0, 1))
    elif op == "Reshape":
        g.end(op, x, g.constant([0, -1]))
    else:
        g.end(op, x, axis=g.axis(rank) if op == "Flatten" else None, k=g.between(-2, 2) if op == "EyeLike" else None)


@maker(2)
def cut_or_join(g: Graph) -> None:
    g.use(ANY_TYPE)
    shape = g.shape(1)
    axis = g.axis(len(shape))
    parts = [g.size(3) for _ in range(g.pick([1, 2, 3, 3, 40]))] if g.between(0, 2) else [2] * g.pick([2, 3, 40])

    def sized(size: int) -> list[int]:
        return [size if i == axis % len(shape) else other for i, other in enumerate(shape)]

    if g.one_in(3):
        g.end("Concat", *(g.data(sized(part)) for part in parts), axis=axis)
    elif g.one_in(2):
        x, more = g.data(sized(sum(parts))), [True] * (len(parts) - 1)
        if g.opset >= 18 and g.one_in(2):
            g.end("Split", x, more=more, axis=axis, num_outputs=len(parts))
        else:
            as_input = g.constant(parts) if g.opset >= 13 else None
            g.end("Split", x, as_input, more=more, axis=axis, split=None if as_input else parts)
    else:
        axes = g.permutation(len(shape))[: g.between(1, 3)]
        steps = [g.pick([1, 1, 2, -1, -2]) for _ in axes]
        starts = [g.pick([0, 1, -2] if step > 0 else [-1, 9, 1]) for step in steps]
        ends = [g.pick([2**31 - 1, -1, 2] if step > 0 else [-(2**31), 0]) for step in steps]
        dtype = g.pick(INDICES)
        g.end("Slice", g.data(shape), *(g.constant(values, dtype) for values in (starts, ends, axes, steps)))


@maker(2)
def pad(g: Graph) -> None:
    g.use(ANY_TYPE)
    shape = g.shape(1)
    axes = g.permutation(len(shape))[: g.between(1, 2)] if g.opset >= 18 and g.one_in(3) else None
    pads = [g.pick([0, 0, 0, 1, 1, 2, 4, -1]) for _ in range(2 * len(axes or shape))]
    mode = g.pick(["constant", "reflect", "edge", "wrap" if g.opset >= 19 else "constant"])
    g.end("Pad", g.data(shape), g.constant(pads), g.maybe(g.weight([])), g.constant(axes) if axes else None, mode=mode)


@maker(3)
def gather(g: Graph) -> None:
    g.use(ANY_TYPE)
    shape = g.shape(1)
    x, axis, op = g.data(shape), g.axis(len(shape)), g.pick(["Gather", "GatherElements", "GatherND", "Compress"])
    last = max(shape[axis], 1)
    if op == "Compress":
        flat = g.one_in(3)
        condition = g.draw([g.between(0, math.prod(shape) if flat else shape[axis])], "bool")
        g.end(op, x, g.feed(condition), axis=None if flat else axis)
    elif op == "GatherND":
        batch = g.between(0, len(shape) - 1) if g.opset > 11 else 0
        lead = [*shape[:batch], *g.shape(0, 2)]
        indexed = shape[batch : g.between(batch + 1, len(shape))]
        indices = np.stack([g.draw(lead, "int64", 0, max(size, 1) - 1) for size in indexed], -1)
        g.end(op, x, g.constant(indices), batch_dims=batch or None)
    else:
        sizes = g.shape(0, 2) if op == "Gather" else [g.between(min(size, 1), size) for size in shape]
        g.end(op, x, g.constant(g.draw(sizes, "int64", 1 - last, last - 1) * (last > 2), g.pick(INDICES)), axis=axis)


@maker(2)
def scatter(g: Graph) -> None:
    g.use(ANY_TYPE)
    shape = g.shape(1)
    x, axis = g.data(shape), g.axis(len(shape))
    reductions = [None] + ["add", "mul"] * (g.opset >= 16) + ["max", "min"] * (g.opset >= 18)
    if g.one_in(2):
        sizes = [g.between(min(size, 1), size) for size in shape]
        along = [-1 if i == axis % len(shape) else 1 for i in range(len(shape))]
        places = np.broadcast_to(np.array(g.permutation(shape[axis])[: sizes[axis]]).reshape(along), sizes)
        indices = g.constant(places, g.pick(INDICES))
        g.end("ScatterElements", x, indices, g.data(sizes), axis=axis, reduction=g.pick(reductions))
    else:
        depth = g.between(1, len(shape))
        flat = g.permutation(math.prod(shape[:depth]))[: g.size()]
        places = np.stack(np.unravel_index(flat, shape[:depth]), -1) if flat else np.zeros([0, depth])
        g.end("ScatterND", x, g.constant(places), g.data([len(flat), *shape[depth:]]), reduction=g.pick(reductions))


@maker(1, 24)
def tensor_scatter(g: Graph) -> None:
    g.use(ANY_TYPE)
    shape = g.shape(2)
    axis, circular = g.between(1, len(shape) - 1), g.one_in(2)
    update = [g.between(0, size) if i == axis else size for i, size in enumerate(shape)]
    starts = g.draw(shape[:1], "int64", 0, 2 * shape[axis] if circular else shape[axis] - update[axis])
    mode = "circular" if circular else "linear"
    g.end("TensorScatter", g.data(shape), g.data(update), g.maybe(g.constant(starts)), axis=axis, mode=mode)


@maker(2)
def generate(g: Graph) -> None:
    g.use(NUMBERS)
    op, shape = g.pick(["OneHot", "Range", "ReverseSequence", "DepthToSpace", "SpaceToDepth"]), g.shape(2)
    if op == "OneHot":
        values = g.constant([g.between(0, 1), 2], g.pick(["float32", "int64"]))
        g.end(op, g.data(shape, "int64"), g.constant(g.between(1, 6)), values, axis=g.axis(len(shape) + 1))
    elif op == "Range":
        g.end(op, *(g.constant(value, None) for value in (g.between(0, 5), g.between(0, 40), g.between(1, 3))))
        g.end("Add", g.outputs[0], g.data([]))
    elif op == "ReverseSequence":
        batch = g.between(0, 1)
        lengths = g.draw([shape[batch]], "int64", 0, shape[1 - batch])
        g.end(op, g.data(shape), g.constant(lengths), batch_axis=batch, time_axis=1 - batch)
    else:
        block, (n, c, h, w) = g.between(1, 3), g.shape(4, 4)
        sizes = [n, c * block**2, h, w] if op == "DepthToSpace" else [n, c, h * block, w * block]
        g.end(op, g.data(sizes), blocksize=block, mode=g.maybe("CRD") if op == "DepthToSpace" else None)


@maker()
def with_sizes_as_data(g: Graph) -> None:
    """The provider keeps these operators' second operand on the host."""
    op = g.word("Reshape Expand Tile Unsqueeze Squeeze")
    sizes = np.array([0 if "queeze" in op else 1])
    first = g.feed(sizes) if g.between(0, 3) else g.add("Shape", g.feed(g.draw(sizes.tolist())))
    g.end(op, first, first if g.one_in(8) else g.constant(sizes))


@maker()
def sequence(g: Graph) -> None:
    g.use(ANY_TYPE)
    shape = g.shape(1)
    tensors = g.add("SequenceConstruct", *(g.data(shape) for _ in range(g.between(1, 3))))
    if g.one_in(2):
        tensors = g.add("SequenceInsert", tensors, g.data(shape), g.maybe(g.constant(g.between(-1, 1))))
    if g.one_in(3):
        g.end("SequenceAt", tensors, g.constant(g.between(-1, 0), g.pick(INDICES)))
    else:
        g.end("ConcatFromSequence", tensors, axis=g.axis(len(shape)), new_axis=g.between(0, 1))
