"""Attention and rotary embeddings, ONNX's and ONNX Runtime's."""

from typing import Any

import numpy as np
from graph import HALF_OR_FLOAT, Graph, maker


def head_size(g: Graph) -> int:
    return g.pick([1, 2, 3, 4, 6, 8, 8, 12, 16, 16, 24, 32, 32, 40, 64, 64, 64, 128, 128, 264, 520, 1032])


def length(g: Graph) -> int:
    return g.pick([1, 1, 2, 3, 4, 5, 8, 17, 40])


def padding_mask(g: Graph, shape: list[int], dtype: str) -> str:
    """Every query keeps its first key: a row without any has no agreed result."""
    mask = g.draw(shape, "bool")
    mask[..., 0] = True
    return g.constant(mask, dtype)


@maker(6, 23)
def attention(g: Graph) -> None:
    if g.between(0, 9):
        g.opset = g.between(23, 24)  # the provider has no kernel for later ones
    g.use(HALF_OR_FLOAT)
    batch, kv_heads, queries, size = g.between(1, 3), g.between(1, 3), length(g), head_size(g)
    heads, keys = kv_heads * g.pick([1, 1, 2, 3]), queries if g.one_in(2) else length(g)
    value_size, past, flat = head_size(g) if g.one_in(4) else size, g.pick([0, 0, 3, 8]), g.one_in(2)
    operands = [
        g.data([batch, count, many * width] if flat else [batch, many, count, width])
        for many, count, width in ((heads, queries, size), (kv_heads, keys, size), (kv_heads, keys, value_size))
    ]
    mask = None
    if g.one_in(2):
        shape = [g.pick([1, batch]), g.pick([1, heads]), g.pick([1, queries, queries]), past + keys][g.between(0, 2) :]
        mask = padding_mask(g, shape, "bool") if g.one_in(2) else g.data(shape)
    caches = [g.data([batch, kv_heads, past, width]) if past else None for width in (size, value_size)]
    lengths = g.constant(g.draw([batch], "int64", 1, keys)) if g.opset >= 24 and not past and g.one_in(4) else None
    present, scores = bool(past) or g.one_in(6), g.one_in(8)
    g.end("Attention", *operands, mask, *caches, lengths, more=[present, present, scores], is_causal=g.maybe(1),
          q_num_heads=heads if flat else None, kv_num_heads=kv_heads if flat else None, scale=g.maybe(0.1, 3),
          softcap=g.maybe(2.0, 5), qk_matmul_output_mode=g.between(0, 3) if scores else None,
          softmax_precision=g.maybe(g.pick([1, 10, 11]), 10))  # fmt: skip


def contrib_mask(g: Graph, batch: int, queries: int, keys: int) -> str | None:
    kind = g.pick(["none", "none", "none", "lengths", "ends and starts", "keys", "keys", "queries and keys"])
    if kind in ("lengths", "ends and starts"):
        ends = g.draw([batch], "int32", 1, keys)
        return g.constant(ends if kind == "lengths" else [*ends, *[0] * batch], "int32")
    return (
        None
        if kind == "none"
        else padding_mask(g, [batch, keys] if kind == "keys" else [batch, queries, keys], "int32")
    )


@maker(5)
def multi_head(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, heads, queries, size = g.between(1, 3), g.between(1, 4), length(g), head_size(g)
    keys, value_size = queries if g.one_in(2) else length(g), head_size(g) if g.one_in(4) else size
    q, past = g.data([batch, queries, heads * size]), 0
    if g.one_in(4):
        k, v = (g.data([batch, heads, keys, width]) for width in (size, value_size))
    else:
        k, v = (g.data([batch, keys, heads * width]) for width in (size, value_size))
        past = g.pick([0, 0, 3, 8])
    bias = g.maybe(g.weight([heads * (2 * size + value_size)]))
    scores = g.maybe(g.data([g.pick([1, batch]), g.pick([1, heads]), queries, past + keys]), 3)
    caches = [g.data([batch, heads, past, width]) if past else None for width in (size, value_size)]
    present = bool(past) or g.one_in(6)
    g.end("com.microsoft.MultiHeadAttention", q, k, v, bias, contrib_mask(g, batch, queries, past + keys), scores,
          *caches, more=[present, present, g.one_in(10)], num_heads=heads, unidirectional=g.maybe(1, 3),
          scale=g.maybe(0.1, 3))  # fmt: skip


@maker(3)
def with_projection(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, heads, queries, size = g.between(1, 3), g.between(1, 4), length(g), head_size(g)
    value_size, width = head_size(g) if g.one_in(4) else size, g.pick([4, 7, 16])
    past = g.pick([0, 0, 3]) if value_size == size else 0
    widths = [heads * size, heads * size, heads * value_size]
    x, weight = g.data([batch, queries, width]), g.weight([width, sum(widths)], low=-0.3, high=0.3)
    scores = g.maybe(g.data([g.pick([1, batch]), g.pick([1, heads]), queries, past + queries]), 3)
    cache = g.data([2, batch, heads, past, size]) if past else None
    rotates = g.maybe(1, 8) if value_size == size else None
    bias, mask = g.weight([sum(widths)]), contrib_mask(g, batch, queries, past + queries)
    g.end("com.microsoft.Attention", x, weight, bias, mask, cache, scores, more=[bool(past) or g.one_in(6)],
          num_heads=heads, unidirectional=g.maybe(1, 3),
          qkv_hidden_sizes=widths if value_size != size else g.maybe(widths, 4), scale=g.maybe(0.1, 3),
          do_rotary=rotates)  # fmt: skip


def rotary_tables(g: Graph, shape: list[int]) -> list[str]:
    angles = g.draw(shape, "float64", -3, 3)
    return [g.constant(function(angles), None) for function in (np.cos, np.sin)]


@maker(5)
def grouped_query(g: Graph) -> None:
    g.use(["float16", "float16", "float16", "float32"])
    kv_heads, size, past = (
        g.between(1, 2),
        g.pick([8, 16, 24, 32, 40, 64, 64, 128, 128, 264, 520]),
        g.pick([0, 0, 4, 9]),
    )
    heads, queries = kv_heads * g.pick([1, 2, 3, 4, 7]), 1 if past and g.between(0, 2) else length(g)
    batch, total = 1 if past and queries > 1 else g.between(1, 3), past + queries
    widths = [heads, kv_heads, kv_heads] if g.between(0, 2) else [heads + 2 * kv_heads, 0, 0]
    operands = [g.data([batch, queries, many * size]) if many else None for many in widths]
    caches = [g.data([batch, kv_heads, past, size]) if past else None for _ in range(2)]
    rotates = size % 16 == 0 and g.one_in(3)
    tables = rotary_tables(g, [total + 2, g.pick([size // 2, size // 2, 8])]) if rotates else [None, None]
    positions = g.maybe(g.constant(g.draw([batch, queries], "int64", 0, total)), 4) if rotates else None
    bias = g.maybe(g.data([g.pick([1, batch]), g.pick([1, heads]), queries, total]), 5)
    scores = g.one_in(12)
    g.end("com.microsoft.GroupQueryAttention", *operands, *caches, g.constant([total - 1] * batch, "int32"),
          g.constant(total, "int32"), *tables, positions, bias, g.maybe(g.weight([heads]), 6),
          more=[True, True, scores], num_heads=heads, kv_num_heads=kv_heads, do_rotary=int(rotates),
          rotary_interleaved=g.maybe(1, 3), local_window_size=g.maybe(3, 4), softcap=g.maybe(2.0, 5),
          smooth_softmax=g.maybe(1, 8), scale=g.maybe(0.1, 3),
          qk_output=g.between(1, 2) if scores else None)  # fmt: skip


@maker(3)
def rotary(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, heads, count, size = g.size(3), g.between(1, 3), length(g), 2 * g.pick([1, 2, 3, 4, 8, 32, 64, 130, 520])
    flat, turned = g.one_in(2), 2 * g.between(1, size // 2) if g.one_in(3) else size
    x = g.data([batch, count, heads * size] if flat else [batch, heads, count, size])
    positions = g.constant(g.draw([batch, count], "int64", 0, count))
    attributes: dict[str, Any] = {"interleaved": g.maybe(1), "rotary_embedding_dim": turned if turned != size else None}
    if g.opset < 23 or g.one_in(3):
        offset = g.constant([1]) if g.one_in(4) else positions
        tables = rotary_tables(g, [count + 2, turned // 2])
        g.end("com.microsoft.RotaryEmbedding", x, offset, *tables, num_heads=heads, **attributes)
    else:
        indexed = g.one_in(2)
        tables = rotary_tables(g, [count + 2, turned // 2] if indexed else [batch, count, turned // 2])
        g.end("RotaryEmbedding", x, *tables, positions if indexed else None, num_heads=heads, **attributes)


@maker()
def linear_attention(g: Graph) -> None:
    g.use(HALF_OR_FLOAT)
    batch, count, kv_heads = g.between(1, 2), g.between(1, 5), g.between(1, 2)
    heads, size, value_size = kv_heads * g.between(1, 2), g.pick([3, 4, 8, 64, 128, 264]), g.pick([3, 8, 64, 128, 264])
    rule = g.pick(["linear", "gated", "delta", "gated_delta"])
    widths = (heads * size, kv_heads * size, kv_heads * value_size)
    operands = [g.data([batch, count, width], low=-0.1, high=0.1) for width in widths]
    state = g.maybe(g.data([batch, kv_heads, size, value_size]))
    decay = g.data([batch, count, kv_heads * g.pick([1, size])], high=0) if "gated" in rule else None
    rate = g.data([batch, count, g.pick([1, kv_heads])], low=0) if "delta" in rule else None
    g.end("com.microsoft.LinearAttention", *operands, state, decay, rate, more=[True], q_num_heads=heads,
          kv_num_heads=kv_heads, update_rule=rule)  # fmt: skip
