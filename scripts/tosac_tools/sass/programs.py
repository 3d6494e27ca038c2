"""The workloads' programs for tosac. A negative size is dynamic."""

from .tosa import Program, Value


def product_program(p: Program, m: int, n: int, k: int, element: str, weights: str) -> Value:
    if weights == "flat":
        # The rows are the first axis, for which tosac expects another size than for the second.
        shape = f"values = dense<[1, -1, {k}]> : tensor<3xindex>"
        sizes = p.op("const_shape", [], (3,), "shape", shape)
        x = p.op("reshape", [p.argument(element, m, k), sizes], (1, None, k), element)
    else:
        x = p.argument(element, 1, m, k)
    if weights == "kn":
        w = p.argument(element, 1, k, n)
    else:
        w = p.transpose(p.weights(1, n, k) if weights == "const" else p.argument(element, 1, n, k))
    return p.cast(p.matmul(x, w), element)


def attention_program(p: Program, sizes: tuple[int, int, int, int], causal: bool) -> Value:
    """It rounds the scores to f16 before and after their scale, as torch-mlir's exports do."""
    heads, queries, keys, width = sizes
    q, k, v = (p.argument("f16", heads, length, width) for length in (queries, keys, keys))
    scores = p.map("mul", p.cast(p.matmul(q, p.transpose(k)), "f16"), width**-0.5)
    if causal:
        rows = p.constant(f"dense<{[[[i] for i in range(queries)]]}>", "i32", 1, queries, 1)
        columns = p.constant(f"dense<{[[list(range(keys))]]}>", "i32", 1, 1, keys)
        seen = p.op("greater_equal", [rows, columns], (1, queries, keys), "i1")
        hidden = p.constant("dense<0xFC00>", "f16", 1, 1, 1)
        scores = p.op("select", [seen, scores, hidden], scores.shape, "f16")
    return p.cast(p.matmul(p.cast(p.softmax(scores), "f16"), v), "f16")


def convolution_program(p: Program, batch: int, side: int, channels: int) -> Value:
    image = p.argument("f16", batch, side, side, channels)
    filters, bias = p.weights(channels, 3, 3, channels), p.weights(channels)
    window = (
        "acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>,"
        " stride = array<i64: 1, 1>"
    )
    zero = p.zero("f16")
    return p.op("conv2d", [image, filters, bias, zero, zero], image.shape, "f16", window)


def rows_program(p: Program, kind: str, rows: int, columns: int) -> Value:
    x = p.argument("f16", 1, rows, columns)
    if kind == "transpose":
        return p.transpose(x)
    if kind == "softmax":
        return p.cast(p.softmax(x), "f16")
    if kind == "gelu":
        x = p.map("add", x, p.argument("f16", 1, 1, columns))
        gate = p.map("add", p.map("erf", p.map("mul", x, 0.5**0.5)), 1.0)
        return p.map("mul", x, p.map("mul", gate, 0.5))

    def mean(of: Value) -> Value:
        return p.map("mul", p.reduce("sum", of), 1 / abs(columns))

    def vector() -> Value:
        return p.cast(p.argument("f16", 1, 1, columns), "f32")

    x = p.cast(x, "f32")
    x = p.map("sub", x, mean(x)) if kind == "layernorm" else x
    scale = p.map("rsqrt", p.map("add", mean(p.map("mul", x, x)), 1e-5))
    x = p.map("mul", p.map("mul", x, scale), vector())
    return p.cast(p.map("add", x, vector()) if kind == "layernorm" else x, "f16")
