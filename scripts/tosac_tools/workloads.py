"""TOSA text of the programs that are timed. Every operand is an argument."""

Shape = tuple[int, ...]


def tensor(shape: Shape, element: str) -> str:
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def constant(name: str, value: str, element: str) -> str:
    ty = tensor((1,), element)
    return f'%{name} = "tosa.const"() <{{values = dense<{value}> : {ty}}}> : () -> {ty}'


def function(arguments: dict[str, str], result: str, *body: str) -> str:
    """A `main` that returns the value named %result."""
    signature = ", ".join(f"%{name}: {ty}" for name, ty in arguments.items())
    lines = "".join(f"  {line}\n" for line in (*body, f"return %result : {result}"))
    return f"func.func @main({signature}) -> {result} {{\n{lines}}}\n"


def matmul(m: int, n: int, k: int, element: str) -> str:
    """[1, m, k] times [1, k, n], summed in f32."""
    a, b = tensor((1, m, k), element), tensor((1, k, n), element)
    sums, result = tensor((1, m, n), "f32"), tensor((1, m, n), element)
    zero = tensor((1,), element)
    product = f"tosa.matmul %a, %b, %zero, %zero : ({a}, {b}, {zero}, {zero}) -> {sums}"
    body = [f"%result = {product}"]
    if element != "f32":
        body = [f"%sums = {product}", f"%result = tosa.cast %sums : ({sums}) -> {result}"]
    return function({"a": a, "b": b}, result, constant("zero", "0.0", element), *body)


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
