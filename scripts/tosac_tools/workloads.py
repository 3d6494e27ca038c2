"""TOSA text of the programs that are timed. Every operand is an argument."""

Shape = tuple[int, ...]
MINUS_INFINITY = {"f32": "0xFF800000", "f16": "0xFC00", "bf16": "0xFF80"}


def tensor(shape: Shape, element: str) -> str:
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def constant(name: str, value: str, element: str, shape: Shape = (1,)) -> str:
    ty = tensor(shape, element)
    return f'%{name} = "tosa.const"() <{{values = dense<{value}> : {ty}}}> : () -> {ty}'


def function(arguments: dict[str, str], result: str, *body: str) -> str:
    """A `main` that returns the value named %result."""
    signature = ", ".join(f"%{name}: {ty}" for name, ty in arguments.items())
    lines = "".join(f"  {line}\n" for line in (*body, f"return %result : {result}"))
    return f"func.func @main({signature}) -> {result} {{\n{lines}}}\n"


def matmul(m: int, n: int, k: int, element: str) -> str:
    """[1, m, k] times [1, k, n], summed in f32. Bytes give their sums in i32."""
    a, b = tensor((1, m, k), element), tensor((1, k, n), element)
    wide, own = ("i32", "i32") if element == "i8" else ("f32", element)
    sums, result = tensor((1, m, n), wide), tensor((1, m, n), own)
    zero = tensor((1,), element)
    product = f"tosa.matmul %a, %b, %zero, %zero : ({a}, {b}, {zero}, {zero}) -> {sums}"
    body = [f"%result = {product}"]
    if own != wide:
        body = [f"%sums = {product}", f"%result = tosa.cast %sums : ({sums}) -> {result}"]
    return function(
        {"a": a, "b": b},
        result,
        constant("zero", "0" if element == "i8" else "0.0", element),
        *body,
    )


def convolution(batch: int, side: int, channels: int, element: str) -> str:
    """A 3x3 convolution with bias that keeps the shape [batch, side, side, channels]."""
    image = tensor((batch, side, side, channels), element)
    filters = tensor((channels, 3, 3, channels), element)
    bias, zero = tensor((channels,), element), tensor((1,), element)
    return function(
        {"image": image, "filters": filters, "bias": bias},
        image,
        constant("zero", "0.0", element),
        "%result = tosa.conv2d %image, %filters, %bias, %zero, %zero {acc_type = f32,"
        " dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}"
        f" : ({image}, {filters}, {bias}, {zero}, {zero}) -> {image}",
    )


def softmax(rows: int, columns: int) -> str:
    """Of each row, in f32."""
    full, column = tensor((rows, columns), "f32"), tensor((rows, 1), "f32")
    return function(
        {"x": full},
        full,
        constant("shift", "0", "i8"),
        f"%max = tosa.reduce_max %x {{axis = 1 : i32}} : ({full}) -> {column}",
        f"%shifted = tosa.sub %x, %max : ({full}, {column}) -> {full}",
        f"%exp = tosa.exp %shifted : ({full}) -> {full}",
        f"%sum = tosa.reduce_sum %exp {{axis = 1 : i32}} : ({full}) -> {column}",
        f"%scale = tosa.reciprocal %sum : ({column}) -> {column}",
        f"%result = tosa.mul %exp, %scale, %shift : ({full}, {column}, tensor<1xi8>) -> {full}",
    )


def elementwise_chain(rows: int, columns: int) -> str:
    """tanh(a * b + a) - b, in f32."""
    ty = tensor((rows, columns), "f32")
    return function(
        {"a": ty, "b": ty},
        ty,
        constant("shift", "0", "i8"),
        f"%product = tosa.mul %a, %b, %shift : ({ty}, {ty}, tensor<1xi8>) -> {ty}",
        f"%sum = tosa.add %product, %a : ({ty}, {ty}) -> {ty}",
        f"%tanh = tosa.tanh %sum : ({ty}) -> {ty}",
        f"%result = tosa.sub %tanh, %b : ({ty}, {ty}) -> {ty}",
    )


def layer_norm(rows: int, columns: int) -> str:
    """Of each row, in f32, with a scale and a bias of the shape [1, columns]."""
    full, column = tensor((rows, columns), "f32"), tensor((rows, 1), "f32")
    row, one = tensor((1, columns), "f32"), tensor((1, 1), "f32")

    def mean(name: str, of: str) -> tuple[str, str]:
        return (
            f"%{of}_sum = tosa.reduce_sum %{of} {{axis = 1 : i32}} : ({full}) -> {column}",
            f"%{name} = tosa.mul %{of}_sum, %share, %shift"
            f" : ({column}, {one}, tensor<1xi8>) -> {column}",
        )

    return function(
        {"x": full, "scale": row, "bias": row},
        full,
        constant("shift", "0", "i8"),
        constant("share", f"{1 / columns:.9e}", "f32", (1, 1)),
        constant("epsilon", "1.0e-5", "f32", (1, 1)),
        *mean("mean", of="x"),
        f"%centred = tosa.sub %x, %mean : ({full}, {column}) -> {full}",
        f"%square = tosa.mul %centred, %centred, %shift : ({full}, {full}, tensor<1xi8>) -> {full}",
        *mean("variance", of="square"),
        f"%padded = tosa.add %variance, %epsilon : ({column}, {one}) -> {column}",
        f"%factor = tosa.rsqrt %padded : ({column}) -> {column}",
        f"%unit = tosa.mul %centred, %factor, %shift : ({full}, {column}, tensor<1xi8>) -> {full}",
        f"%scaled = tosa.mul %unit, %scale, %shift : ({full}, {row}, tensor<1xi8>) -> {full}",
        f"%result = tosa.add %scaled, %bias : ({full}, {row}) -> {full}",
    )


def transpose(rows: int, columns: int) -> str:
    """Of a matrix, in f32."""
    x, result = tensor((rows, columns), "f32"), tensor((columns, rows), "f32")
    line = f"%result = tosa.transpose %x {{perms = array<i32: 1, 0>}} : ({x}) -> {result}"
    return function({"x": x}, result, line)


def resnet_convolution(batch: int, side: int, channels: int, stride: int) -> str:
    """3x3 in f16, with no bias. A stride of 2 halves an even side and doubles the channels."""
    outputs = channels * stride
    image = tensor((batch, side, side, channels), "f16")
    filters = tensor((outputs, 3, 3, channels), "f16")
    result = tensor((batch, side // stride, side // stride, outputs), "f16")
    bias, zero = tensor((outputs,), "f16"), tensor((1,), "f16")
    # TOSA allows no padding that the last window leaves unread.
    after = 2 - stride
    return function(
        {"image": image, "filters": filters},
        result,
        constant("zero", "0.0", "f16"),
        constant("bias", "0.0", "f16", (outputs,)),
        "%result = tosa.conv2d %image, %filters, %bias, %zero, %zero {acc_type = f32,"
        f" dilation = array<i64: 1, 1>, pad = array<i64: 1, {after}, 1, {after}>,"
        f" stride = array<i64: {stride}, {stride}>}}"
        f" : ({image}, {filters}, {bias}, {zero}, {zero}) -> {result}",
    )


def attention(
    heads: int, positions: int, width: int, element: str, causal: bool = False, queries: int = 0
) -> str:
    """Of k and v [heads, positions, width], and as many `queries` unless they are given.

    It is in a float type, and rounds where torch-mlir does.
    """
    queries = queries or positions
    own, rows, keys = (
        tensor((heads, *last), element)
        for last in [(queries, width), (positions, width), (width, positions)]
    )
    scores, wide = (tensor((heads, queries, positions), it) for it in (element, "f32"))
    column, sums = tensor((heads, queries, 1), "f32"), tensor((heads, queries, width), "f32")
    zero, one = tensor((1,), element), tensor((1, 1, 1), element)
    body = [
        constant("zero", "0.0", element),
        constant("shift", "0", "i8"),
        constant("scale", f"{width**-0.5:.9e}", element, (1, 1, 1)),
    ]

    def cast(value: str, source: str, target: str) -> str:
        if source == target:
            return value
        body.append(f"{value}_cast = tosa.cast {value} : ({source}) -> {target}")
        return f"{value}_cast"

    body += [
        f"%keys = tosa.transpose %k {{perms = array<i32: 0, 2, 1>}} : ({rows}) -> {keys}",
        f"%dots = tosa.matmul %q, %keys, %zero, %zero : ({own}, {keys}, {zero}, {zero}) -> {wide}",
    ]
    dots = cast("%dots", wide, scores)
    body.append(
        f"%scaled = tosa.mul {dots}, %scale, %shift : ({scores}, {one}, tensor<1xi8>) -> {scores}"
    )
    if causal:
        down, across = (1, queries, 1), (1, 1, positions)
        mask = tensor((1, queries, positions), "i1")
        body += [
            constant("query", str([[[i] for i in range(queries)]]), "i32", down),
            constant("key", str([[list(range(positions))]]), "i32", across),
            constant("hidden", MINUS_INFINITY[element], element, (1, 1, 1)),
            "%seen = tosa.greater_equal %query, %key"
            f" : ({tensor(down, 'i32')}, {tensor(across, 'i32')}) -> {mask}",
            "%masked = tosa.select %seen, %scaled, %hidden"
            f" : ({mask}, {scores}, {one}) -> {scores}",
        ]
    x = cast("%masked" if causal else "%scaled", scores, wide)
    body += [
        f"%max = tosa.reduce_max {x} {{axis = 2 : i32}} : ({wide}) -> {column}",
        f"%shifted = tosa.sub {x}, %max : ({wide}, {column}) -> {wide}",
        f"%exp = tosa.exp %shifted : ({wide}) -> {wide}",
        f"%sum = tosa.reduce_sum %exp {{axis = 2 : i32}} : ({wide}) -> {column}",
        f"%share = tosa.reciprocal %sum : ({column}) -> {column}",
        f"%weights = tosa.mul %exp, %share, %shift : ({wide}, {column}, tensor<1xi8>) -> {wide}",
    ]
    weights = cast("%weights", wide, scores)
    product = (
        f"tosa.matmul {weights}, %v, %zero, %zero : ({scores}, {rows}, {zero}, {zero}) -> {sums}"
    )
    if element == "f32":
        body.append(f"%result = {product}")
    else:
        body += [f"%sums = {product}", f"%result = tosa.cast %sums : ({sums}) -> {own}"]
    return function({"q": own, "k": rows, "v": rows}, own, *body)
