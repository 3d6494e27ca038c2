"""Kernels for Triton to compile. It picks every layout and instruction itself."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, m, n, k, a_transposed: tl.constexpr, b_transposed: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        across = start + tl.arange(0, 32)[None, :]
        down = start + tl.arange(0, 32)[:, None]
        at_a = across * m + rows if a_transposed else rows * k + across
        at_b = columns * k + down if b_transposed else down * n + columns
        left = tl.load(a + at_a, (rows < m) & (across < k), 0.0)
        right = tl.load(b + at_b, (down < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums, input_precision="ieee")
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def one_dot(a, b, c):
    across, down = tl.arange(0, 64)[None, :], tl.arange(0, 64)[:, None]
    at = down * 64 + across
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at), input_precision="tf32"))


@triton.jit
def softmax(x, y, columns):
    column = tl.arange(0, 1024)
    at = tl.program_id(0) * columns + column
    values = tl.load(x + at, column < columns, -float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(y + at, powers / tl.sum(powers), column < columns)


@triton.jit
def prefix_sums(x, y):
    at = tl.arange(0, 1024)
    tl.store(y + at, tl.cumsum(tl.load(x + at)))


@triton.jit
def convert(x, y):
    at = tl.arange(0, 1024)
    tl.store(y + at, tl.load(x + at).to(y.dtype.element_ty))


@triton.jit
def arithmetic(x, y, out):
    at = tl.arange(0, 1024)
    a, b = tl.load(x + at), tl.load(y + at)
    tl.store(out + at, a + b)
    tl.store(out + 1024 + at, a * b)
    tl.store(out + 2048 + at, tl.maximum(a, b))
    tl.store(out + 3072 + at, tl.where(a < b, tl.abs(a), b - a))


@triton.jit
def chained_dots(a, b, c):
    across, down = tl.arange(0, 64)[None, :], tl.arange(0, 64)[:, None]
    at = down * 64 + across
    right = tl.load(b + at)
    first = tl.dot(tl.load(a + at), right)
    tl.store(c + at, tl.dot(first.to(right.dtype), right.T))


@triton.jit
def tiled_matmul(a, b, c, k, a_transposed: tl.constexpr, b_transposed: tl.constexpr):
    """The arguments are tensor descriptors, whose boxes are the tiles."""
    height: tl.constexpr = c.block_shape[0]
    width: tl.constexpr = c.block_shape[1]
    depth: tl.constexpr = a.block_shape[0] if a_transposed else a.block_shape[1]
    row, column = tl.program_id(0) * height, tl.program_id(1) * width
    sums = tl.zeros((height, width), tl.float32)
    for step in range(tl.cdiv(k, depth)):
        start = step * depth
        left = a.load([start, row]).T if a_transposed else a.load([row, start])
        right = b.load([column, start]).T if b_transposed else b.load([start, column])
        sums = tl.dot(left, right, sums)
    c.store([row, column], sums.to(c.dtype))


@triton.jit
def specialized_matmul(a, b, c, k):
    sums = tl.zeros((128, 128), tl.float32)
    for step in tl.range(0, tl.cdiv(k, 64), warp_specialize=True):
        sums = tl.dot(a.load([0, step * 64]), b.load([step * 64, 0]), sums)
    tl.store(c + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :], sums)


@triton.jit
def unpack_box(x, y):
    """Loads a box of five dimensions that overhangs the tensor, and stores it densely."""
    box = x.load([1, -1, 0, 2, 4])
    tl.store(y + tl.arange(0, box.numel), box.reshape(box.numel))


@triton.jit
def attention_products(q, k, v, out, keys):
    """The two products of attention. Each descriptor has a batch axis, and boxes of one matrix."""
    rows: tl.constexpr = q.block_shape[1]
    block: tl.constexpr = k.block_shape[1]
    width: tl.constexpr = q.block_shape[2]
    head = tl.program_id(0)
    queries = q.load([head, 0, 0]).reshape(rows, width)
    sums = tl.zeros((rows, width), tl.float32)
    for start in range(0, keys, block):
        scores = tl.dot(queries, k.load([head, start, 0]).reshape(block, width).T)
        values = v.load([head, start, 0]).reshape(block, width)
        sums = tl.dot(scores.to(values.dtype), values, sums)
    at = (head * rows + tl.arange(0, rows)[:, None]) * width + tl.arange(0, width)[None, :]
    tl.store(out + at, sums)
