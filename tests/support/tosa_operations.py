"""TOSA's operations: each adds itself to a program and computes its result by the 1.0 text."""

import itertools
import math

import numpy as np

from tosa_program import DTYPES, FLOATS

quietly = np.errstate(all="ignore")


def ints(values, element="i64"):
    return f"array<{element}: {', '.join(str(int(value)) for value in values)}>"


def flag(value):
    return str(bool(value)).lower()


def limits(element):
    info = np.iinfo(DTYPES[element])
    return int(info.min), int(info.max)


def bits(element):
    return np.iinfo(DTYPES[element]).bits


def single(like, element, value):
    """A zero point, shift or fill. A number becomes a constant."""
    return value if hasattr(value, "program") else like.program.constant(element, [value])


def unsigned(x):
    return x.data.astype(np.uint64) & np.uint64(2 ** bits(x.element) - 1)


def leading_zeros(x):
    return bits(x.element) - np.vectorize(lambda n: int(n).bit_length())(unsigned(x))


def quotient(x, y):
    x, y = x.data.astype(object), np.where(y.data == 0, 1, y.data).astype(object)
    sizes = (abs(x) // abs(y)).astype(np.uint64).astype(np.int64)
    return np.where((x < 0) == (y < 0), sizes, -sizes)


ON_NUMBERS = {
    "add": np.add,
    "sub": np.subtract,
    "abs": np.abs,
    "ceil": np.ceil,
    "floor": np.floor,
    "exp": np.exp,
    "log": np.log,
    "pow": np.power,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sin": np.sin,
    "cos": np.cos,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_not": np.invert,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "logical_not": np.logical_not,
    "logical_left_shift": np.left_shift,
    "identity": np.copy,
}
ON_VALUES = {
    "logical_right_shift": lambda x, y: unsigned(x) >> unsigned(y),
    "clz": leading_zeros,
    "intdiv": quotient,
}
COMPARISONS = {"equal": np.equal, "greater": np.greater, "greater_equal": np.greater_equal}
EXTREMES = {
    ("max", "PROPAGATE"): np.maximum,
    ("max", "IGNORE"): np.fmax,
    ("min", "PROPAGATE"): np.minimum,
    ("min", "IGNORE"): np.fmin,
}
REDUCTIONS = {"sum": np.add, "product": np.multiply, "all": np.logical_and, "any": np.logical_or}


@quietly
def apply(name, *operands):
    """An elementwise operation that has no attributes."""
    if name in ON_VALUES:
        data = ON_VALUES[name](*operands)
    else:
        data = (ON_NUMBERS | COMPARISONS)[name](*(operand.data for operand in operands))
    element = "i1" if name in COMPARISONS else operands[0].element
    return operands[0].program.operation(name, operands, element, data)


def add(x, y):
    return apply("add", x, y)


def sub(x, y):
    return apply("sub", x, y)


def rounding_shift(data, by):
    return (data + ((1 << by) >> 1)) >> by


@quietly
def mul(x, y, shift=0):
    shift = single(x, "i8", shift)
    data = x.data * y.data if x.is_float else rounding_shift(x.data * y.data, shift.data[0])
    element = "i32" if x.element in ("i8", "i16") else x.element
    return x.program.operation("mul", [x, y, shift], element, data)


def extreme(kind, x, y, nan_mode="PROPAGATE"):
    data = EXTREMES[kind, nan_mode](x.data, y.data)
    return x.program.operation(f"{kind}imum", [x, y], x.element, data, nan_mode=nan_mode)


def clamp(x, low, high, nan_mode="PROPAGATE"):
    data = EXTREMES["min", nan_mode](EXTREMES["max", nan_mode](x.data, low), high)
    low, high = (f"{f'{n:.9e}' if x.is_float else n} : {x.element}" for n in (low, high))
    return x.program.operation(
        "clamp", [x], x.element, data, min_val=low, max_val=high, nan_mode=nan_mode
    )


def negate(x, input_zero=0, output_zero=0):
    zeros = [single(x, x.element, zero) for zero in (input_zero, output_zero)]
    data = -x.data
    if not x.is_float:
        data = np.clip(data + zeros[0].data[0] + zeros[1].data[0], *limits(x.element))
    return x.program.operation("negate", [x, *zeros], x.element, data)


def select(condition, x, y):
    data = np.where(condition.data, x.data, y.data)
    return x.program.operation("select", [condition, x, y], x.element, data)


def arithmetic_right_shift(x, y, rounds):
    data = x.data >> y.data
    if rounds:
        data = data + np.where(y.data > 0, x.data >> np.maximum(y.data - 1, 0) & 1, 0)
    name = "arithmetic_right_shift"
    return x.program.operation(name, [x, y], x.element, data, round=flag(rounds))


def cast(x, element):
    data = x.data
    if x.is_float and element not in (*FLOATS, "i1"):
        low, high = limits(element)
        data = np.vectorize(lambda n: min(max(int(n), low), high), otypes=[np.int64])(
            np.rint(np.clip(data, -1e30, 1e30))
        )
    return x.program.operation("cast", [x], element, data)


def apply_scale(data, multiplier, shift, double_round=False):
    extra = np.where((shift > 31) & double_round, np.where(data >= 0, 1 << 30, -(1 << 30)), 0)
    return rounding_shift(data * multiplier + extra, shift)


def rescale(x, element, multiplier, shift, zeros=(0, 0), mode="SINGLE_ROUND", signless=(0, 0)):
    """`signless` says whether the input, and whether the output, is read as unsigned."""
    zeros = [single(x, x.element, zeros[0]), single(x, element, zeros[1])]
    data, input_zero, output_zero = (
        unsigned(value).astype(np.int64) if is_unsigned else value.data
        for value, is_unsigned in zip([x, *zeros], [signless[0], *signless], strict=True)
    )
    data = apply_scale(data - input_zero, multiplier.data, shift.data, mode == "DOUBLE_ROUND")
    bounds = (0, 2 ** bits(element) - 1) if signless[1] else limits(element)
    return x.program.operation(
        "rescale",
        [x, multiplier, shift, *zeros],
        element,
        np.clip(data + output_zero, *bounds).reshape(x.shape),
        scale32=flag(multiplier.element == "i32"),
        rounding_mode=mode,
        per_channel=flag(multiplier.data.size > 1),
        input_unsigned=flag(signless[0]),
        output_unsigned=flag(signless[1]),
    )


def table(x, entries):
    if x.element == "i8":
        return x.program.operation("table", [x, entries], "i8", entries.data[x.data + 128])
    base, following = (entries.data[(x.data + 32768 >> 7) + i] for i in (0, 1))
    data = (base << 7) + (following - base) * (x.data & 127)
    return x.program.operation("table", [x, entries], "i32", data)


def reshape(x, *shape):
    data = x.data.reshape(shape)
    return x.program.operation("reshape", [x, x.program.shape(data.shape)], x.element, data)


def transpose(x, *perms):
    data = x.data.transpose(perms)
    return x.program.operation("transpose", [x], x.element, data, perms=ints(perms, "i32"))


def sliced(x, start, size):
    data = x.data[tuple(slice(a, a + n) for a, n in zip(start, size, strict=True))]
    operands = [x, x.program.shape(start), x.program.shape(size)]
    return x.program.operation("slice", operands, x.element, data)


def reverse(x, axis):
    data = np.flip(x.data, axis)
    return x.program.operation("reverse", [x], x.element, data, axis=f"{axis} : i32")


def tile(x, multiples):
    data = np.tile(x.data, multiples)
    return x.program.operation("tile", [x, x.program.shape(multiples)], x.element, data)


def pad(x, pairs, fill=0):
    fill = single(x, x.element, fill)
    data = np.pad(x.data, pairs, constant_values=fill.data[0])
    return x.program.operation("pad", [x, x.program.shape(np.ravel(pairs)), fill], x.element, data)


def concat(parts, axis):
    x, data = parts[0], np.concatenate([part.data for part in parts], axis)
    return x.program.operation("concat", parts, x.element, data, axis=f"{axis} : i32")


def gather(x, indices):
    """An index out of range may give anything, and here gives the nearest row."""
    data = np.take_along_axis(x.data, np.clip(indices.data, 0, x.shape[1] - 1)[:, :, None], 1)
    return x.program.operation("gather", [x, indices], x.element, data)


def resize(x, scale, offset, border, mode):
    axes = []
    for i in (0, 1):
        size, unit, step = x.shape[1 + i], scale[2 * i], scale[2 * i + 1]
        last, left = divmod((size - 1) * unit - offset[i] + border[i], step)
        assert left == 0
        first, past = np.divmod(np.arange(last + 1) * step + offset[i], unit)
        near, far = np.maximum(first, 0), np.minimum(first + 1, size - 1)
        if mode == "BILINEAR":
            weights = [share / unit if x.is_float else share for share in (unit - past, past)]
            axes.append(list(zip((near, far), weights, strict=True)))
        else:
            axes.append([(np.where(2 * past >= unit, far, near), np.ones_like(past))])
    data = sum(
        x.data[:, rows][:, :, columns] * down[:, None, None] * across[:, None]
        for (rows, down), (columns, across) in itertools.product(*axes)
    )
    element = "i32" if mode == "BILINEAR" and not x.is_float else x.element
    operands = [x, *map(x.program.shape, (scale, offset, border))]
    return x.program.operation("resize", operands, element, data, mode=mode)


@quietly
def reduce(kind, x, axis, nan_mode="PROPAGATE"):
    attributes = {"axis": f"{axis} : i32"} | ({} if kind in REDUCTIONS else {"nan_mode": nan_mode})
    data = (REDUCTIONS.get(kind) or EXTREMES[kind, nan_mode]).reduce(x.data, axis, keepdims=True)
    return x.program.operation(f"reduce_{kind}", [x], x.element, data, **attributes)


def argmax(x, axis, nan_mode="PROPAGATE"):
    greatest = EXTREMES["max", nan_mode].reduce(x.data, axis, keepdims=True)
    data = np.argmax((x.data == greatest) | np.isnan(x.data) & np.isnan(greatest), axis)
    return x.program.operation("argmax", [x], "i32", data, axis=f"{axis} : i32", nan_mode=nan_mode)


def taps(data, kernel, stride, padding, dilation=None, fill=0):
    """For each place in the kernel, that place and the input that it meets at every output."""
    dilation = dilation or [1] * len(kernel)
    data = np.pad(data, [(0, 0), *np.reshape(padding, (-1, 2)), (0, 0)], constant_values=fill)
    sizes = zip(data.shape[1:-1], kernel, dilation, strict=True)
    spans = [size - (k - 1) * d for size, k, d in sizes]
    assert all((span - 1) % s == 0 for span, s in zip(spans, stride, strict=True))
    for tap in np.ndindex(*kernel):
        axes = zip(tap, dilation, spans, stride, strict=True)
        yield tap, data[:, *(slice(k * d, k * d + span, s) for k, d, span, s in axes)]


def max_pool(x, kernel, stride, padding, nan_mode="PROPAGATE"):
    nothing = limits(x.element)[0] if not x.is_float else -np.inf
    if x.is_float and nan_mode == "IGNORE":
        nothing = np.nan
    windows = [met for _, met in taps(x.data, kernel, stride, padding, fill=nothing)]
    data = EXTREMES["max", nan_mode].reduce(windows)
    window = {"kernel": ints(kernel), "stride": ints(stride), "pad": ints(padding)}
    return x.program.operation("max_pool2d", [x], x.element, data, nan_mode=nan_mode, **window)


def accumulator(x):
    return "f32" if x.is_float else "i32"


def average_pool(x, kernel, stride, padding, zeros=(0, 0)):
    zeros = [single(x, x.element, zero) for zero in zeros]
    total, count = (
        sum(met for _, met in taps(data, kernel, stride, padding))
        for data in (x.data - zeros[0].data, np.ones(x.shape, np.int64))
    )
    if x.is_float:
        data = total / count
    else:
        k = np.vectorize(lambda n: int(n - 1).bit_length())(count)
        mean = apply_scale(total, ((1 << 30) + 1 << k) // count, 30 + k)
        data = np.clip(mean + zeros[1].data, *limits(x.element))
    window = {"kernel": ints(kernel), "stride": ints(stride), "pad": ints(padding)}
    return x.program.operation(
        "avg_pool2d", [x, *zeros], x.element, data, acc_type=accumulator(x), **window
    )


def centred(x, y, zeros):
    """The zero points, and both operands less theirs. float64 holds any sum of i8 products."""
    zeros = [single(x, x.element, zero) for zero in zeros]
    return zeros, (x.data - zeros[0].data).astype(float), (y.data - zeros[1].data).astype(float)


@quietly
def matmul(x, y, zeros=(0, 0), element=None):
    zeros, left, right = centred(x, y, zeros)
    return x.program.operation("matmul", [x, y, *zeros], element or accumulator(x), left @ right)


def with_bias(name, operands, sums, **attributes):
    x, _, bias, *_ = operands
    return x.program.operation(
        name, operands, bias.element, sums + bias.data, acc_type=accumulator(x), **attributes
    )


@quietly
def convolve(x, weight, bias, stride, padding, dilation, zeros=(0, 0)):
    """conv2d or conv3d."""
    zeros, image, filters = centred(x, weight, zeros)
    met = taps(image, weight.shape[1:-1], stride, padding, dilation)
    sums = sum(pixels @ filters[:, *tap].T for tap, pixels in met)
    window = {"stride": ints(stride), "pad": ints(padding), "dilation": ints(dilation)}
    return with_bias(f"conv{len(stride)}d", [x, weight, bias, *zeros], sums, **window)


@quietly
def depthwise(x, weight, bias, stride, padding, dilation, zeros=(0, 0)):
    zeros, image, filters = centred(x, weight, zeros)
    met = taps(image, weight.shape[:2], stride, padding, dilation)
    sums = sum(pixels[..., None] * filters[tap] for tap, pixels in met)
    sums = sums.reshape(*sums.shape[:3], -1)
    window = {"stride": ints(stride), "pad": ints(padding), "dilation": ints(dilation)}
    return with_bias("depthwise_conv2d", [x, weight, bias, *zeros], sums, **window)


@quietly
def transpose_convolve(x, weight, bias, stride, padding, zeros=(0, 0)):
    zeros, image, filters = centred(x, weight, zeros)
    spans = [(x.shape[1 + i] - 1) * stride[i] + 1 for i in (0, 1)]
    height, width = (spans[i] + weight.shape[1 + i] - 1 for i in (0, 1))
    sums = np.zeros((x.shape[0], height, width, weight.shape[0]))
    for i, j in np.ndindex(*weight.shape[1:3]):
        reached = sums[:, i : i + spans[0] : stride[0], j : j + spans[1] : stride[1]]
        reached += image @ filters[:, i, j].T
    top, bottom, left, right = np.maximum(np.negative(padding), 0)
    sums = np.pad(sums, [(0, 0), *np.maximum(padding, 0).reshape(2, 2), (0, 0)])
    sums = sums[:, top : sums.shape[1] - bottom, left : sums.shape[2] - right]
    operands = [x, weight, bias, *zeros]
    return with_bias("transpose_conv2d", operands, sums, stride=ints(stride), out_pad=ints(padding))
