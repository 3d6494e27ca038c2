"""Operations that move elements by their places alone."""

from .arithmetic import converted
from .text import Shape, Value, Writer, array, loops
from .walk import Node, Rule


def _broadcast(n: Node) -> Value:
    (x,), shape = n.operands, n.results[0].shape
    axes = n.numbers("broadcast_dimensions", range(len(shape) - x.rank, len(shape)))
    source = [
        f"d{axis}" if size == shape[axis] else "0" for size, axis in zip(x.shape, axes, strict=True)
    ]
    return n.w.viewed(x, shape, source)


def reversed_along(w: Writer, x: Value, axes: Shape) -> Value:
    source = [f"{size - 1} - d{n}" if n in axes else f"d{n}" for n, size in enumerate(x.shape)]
    return w.viewed(x, x.shape, source) if axes else x


def _concatenate(n: Node) -> Value:
    parts = [each for each in n.operands if not each.is_empty]
    return n.w.one("tensor.concat", parts, n.results[0], f"dim = {n.get('dimension').value} : i64")


def _iota(n: Node) -> Value:
    axis, (like,) = n.get("iota_dimension").value, n.results
    made = converted(n.w, n.w.iota(like, axis), like)
    n.w.iotas[made.name] = axis
    return made


def _surrounded(w: Writer, x: Value, fill: Value, low: Shape, high: Shape) -> Value:
    """No width is negative."""
    like = x.shaped([sum(each) for each in zip(low, x.shape, high, strict=True)])
    if like.shape == x.shape or x.is_empty:
        return x if like.shape == x.shape else w.spread(fill, like.shape)
    value = w.scalar(fill)
    region = w.region(["index"] * x.rank, lambda _: f"tensor.yield {value} : {x.element}")
    widths = f"static_low = {array(low)}, static_high = {array(high)}"
    return w.one(
        "tensor.pad", [x], like, f"{widths}, operandSegmentSizes = array<i32: 1, 0, 0>", [region]
    )


def padded(w: Writer, x: Value, fill: Value, low: Shape, high: Shape, gaps: Shape) -> Value:
    """A negative width takes elements off."""
    sizes = [size + max(size - 1, 0) * gap for size, gap in zip(x.shape, gaps, strict=True)]
    shape = [sum(each) for each in zip(low, sizes, high, strict=True)]
    for axis, gap in enumerate(gaps):
        if gap and x.shape[axis] > 1:
            before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
            apart = w.reshaped(x, [*before, size, 1, *after])
            widths = [gap * (own == axis + 1) for own in range(apart.rank)]
            spaced = _surrounded(w, apart, fill, [0] * apart.rank, widths)
            x = w.reshaped(spaced, [*before, size * (gap + 1), *after])
    x = _surrounded(w, x, fill, [max(it, 0) for it in low], [max(it, 0) for it in high])
    return w.sliced(x, [max(-it, 0) for it in low], shape, [1] * x.rank)


def windowed(rank: int, axes: Shape, strides: Shape, dilations: Shape) -> list[str]:
    """For windows along `axes`, whose taps are the loops after the result's `rank`."""
    steps = zip(axes, strides, dilations, loops(range(rank, rank + len(axes))), strict=True)
    return [f"d{axis} * {stride} + {tap} * {apart}" for axis, stride, apart, tap in steps]


def _pad(n: Node) -> Value:
    low, high, gaps = map(n.numbers, ("edge_padding_low", "edge_padding_high", "interior_padding"))
    return padded(n.w, n.operands[0], n.operands[1], low, high, gaps)


RULES: dict[str, Rule] = {
    "broadcast": _broadcast,
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "iota": _iota,
    "pad": _pad,
    "reshape": lambda n: n.w.reshaped(n.operands[0], n.results[0].shape),
    "reverse": lambda n: reversed_along(n.w, n.operands[0], n.numbers("dimensions")),
    "slice": lambda n: n.w.sliced(
        n.operands[0], n.numbers("start_indices"), n.results[0].shape, n.numbers("strides")
    ),
    "transpose": lambda n: n.w.transposed(n.operands[0], n.numbers("permutation")),
}
