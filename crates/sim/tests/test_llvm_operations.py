"""Whatever instructions LLVM picks for an operation, for each type and target, give NumPy's result.

The types that a target lacks are emulated, so one operation reaches many different instructions.
"""

import re
from dataclasses import dataclass

import numpy as np
import pytest

from witness import Kernel, Out, compile_llvm, from_half, run, to_half

COUNT = 128
TYPES = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
TYPES |= {"half": np.float16, "bfloat": np.float32, "float": np.float32, "double": np.float64}
INTEGERS, FLOATS = list(TYPES)[:4], list(TYPES)[4:]


@dataclass
class Operation:
    code: str
    """LLVM IR that makes `%r` of `%a` and `%b`.

    `T` is their type, `<i1>` has their shape with other elements, and `#1` is a constant of type T.
    """
    result_type: str
    expected: np.ndarray


def stored(values, ty):
    with np.errstate(over="ignore"):
        return to_half(values, "bf16") if ty == "bfloat" else values.astype(TYPES[ty])


def loaded(values, ty):
    return from_half(values, "bf16") if ty == "bfloat" else values


def unsigned(values):
    return values.view(f"u{values.itemsize}")


def call(name, arguments="T %a, T %b"):
    return f"%r = call T @llvm.{name}({arguments})"


def choose(comparison):
    return f"%c = {comparison} T %a, %b; %r = select <i1> %c, T %a, T %b"


def integer_operations(ty, a, b):
    x, y, bits = unsigned(a), unsigned(b), 8 * a.itemsize
    limits, shift = np.iinfo(a.dtype), y % bits
    masked = f"%s = and T %b, #{bits - 1}; "
    exact = a.astype(object) + b.astype(object)
    same_type = {
        "%r = add T %a, %b": a + b,
        "%r = mul T %a, %b": a * b,
        "%r = xor T %a, %b": a ^ b,
        "%d = or T %b, #1; %r = udiv T %a, %d": x // (y | 1),
        "%r = srem T %a, #7": np.fmod(a, 7),
        masked + "%r = shl T %a, %s": x << shift,
        masked + "%r = ashr T %a, %s": a >> shift.astype(a.dtype),
        masked + "%r = lshr T %a, %s": x >> shift,
        call("smin"): np.minimum(a, b),
        call("umax"): np.maximum(x, y),
        call("abs", "T %a, i1 0"): abs(a),
        call("sadd.sat"): np.clip(exact, limits.min, limits.max),
        call("ctpop", "T %a"): np.bitwise_count(x),
        call("ctlz", "T %a, i1 0"): np.array([bits - v.bit_length() for v in x.tolist()]),
        call("fshl", "T %a, T %b, T #3"): x << 3 | y >> (bits - 3),
        choose("icmp ult"): np.where(x < y, a, b),
        "%c = icmp sge T %a, %b; %r = sext <i1> %c to T": -(a >= b).astype(a.dtype),
    }
    yield from (Operation(code, ty, expected) for code, expected in same_type.items())
    for other in INTEGERS:
        if int(other[1:]) < bits:
            yield Operation(f"%r = trunc T %a to <{other}>", other, a)
        elif other != ty:
            yield Operation(f"%r = sext T %a to <{other}>", other, a)
            yield Operation(f"%r = zext T %a to <{other}>", other, x)
    for other in FLOATS:
        yield Operation(f"%r = sitofp T %a to <{other}>", other, a)
        yield Operation(f"%r = uitofp T %a to <{other}>", other, x)


def float_operations(ty, a, b):
    same_type = {
        "%r = fadd T %a, %b": a + b,
        "%r = fsub T %a, %b": a - b,
        "%r = fmul T %a, %b": a * b,
        "%r = fdiv T %a, %b": a / b,
        "%r = fneg T %a": -a,
        call("fma", "T %a, T #2.0, T %b"): 2 * a + b,
        call("minnum"): np.fmin(a, b),
        call("maximum"): np.maximum(a, b),
        call("copysign"): np.copysign(a, b),
        choose("fcmp ugt"): np.where(~(a <= b), a, b),
        choose("fcmp one"): np.where((a < b) | (a > b), a, b),
        "%c = call <i1> @llvm.is.fpclass(T %a, i32 516); %r = uitofp <i1> %c to T": np.isinf(a),
    }
    unary = {"fabs": abs, "sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil}
    unary |= {"trunc": np.trunc, "roundeven": np.rint}
    same_type |= {call(name, "T %a"): function(a) for name, function in unary.items()}
    yield from (Operation(code, ty, expected) for code, expected in same_type.items())
    size = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
    for other in FLOATS:
        if size[other] != size[ty]:
            cast = "fpext" if size[other] > size[ty] else "fptrunc"
            yield Operation(f"%r = {cast} T %a to <{other}>", other, a)
    if size[ty] == 2:
        # From sm_100 on, these are single instructions of mixed precision.
        wide = "%c = fpext T %a to <float>; %d = fpext T %b to <float>"
        wide += "; %h = fmul <float> %d, %d"
        x, y = (np.float32(each).astype(float) for each in (a, b))
        square = np.float32(y * y).astype(float)
        fused = "call <float> @llvm.fma(<float> %c, <float> %d, <float> %h)"
        mixed = {"fadd <float> %c, %h": x + square, "fsub <float> %c, %h": x - square}
        for code, expected in (mixed | {fused: x * y + square}).items():
            yield Operation(f"{wide}; %r = {code}", "float", expected)
    clamp = "%l = call T @llvm.maxnum(T %a, T #-100.0); %h = call T @llvm.minnum(T %l, T #100.0)"
    for other in INTEGERS:
        code = f"{clamp}; %r = fptosi T %h to <{other}>"
        yield Operation(code, other, np.fmin(np.fmax(a, -100), 100))


def kernel_text(ty, width, operations):
    def shaped(element):
        return element if width == 1 else f"<{width} x {element}>"

    parameters = "".join(f", ptr %out{index}" for index in range(len(operations)))
    lines = [f"define ptx_kernel void @k(ptr %as, ptr %bs{parameters}) {{"]
    lines.append("%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()")
    for name in "ab":
        lines += [f"%{name}_at = getelementptr T, ptr %{name}s, i32 %t"]
        lines += [f"%{name} = load T, ptr %{name}_at"]
    for index, operation in enumerate(operations):
        result = f"<{operation.result_type}>"
        code = f"{operation.code}; %p = getelementptr {result}, ptr %out, i32 %t"
        code += f"; store {result} %r, ptr %p"
        lines += re.sub(r"%(out|[cdhlprs])\b", rf"%\g<1>{index}", code).split("; ")
    text = "\n".join([*lines, "ret void }"]).replace(" T", f" <{ty}>").replace("(T", f"(<{ty}>")
    text = re.sub(r"#([-.\d]+)", r"\1" if width == 1 else rf"splat ({ty} \1)", text)
    return re.sub(r"<(\w+)>", lambda match: shaped(match[1]), text)


def inputs(ty):
    rng = np.random.default_rng(0)
    if ty in INTEGERS:
        values = rng.integers(-(2**63), 2**63, (2, COUNT)) >> rng.integers(0, 64, (2, COUNT))
    else:
        values = rng.normal(size=(2, COUNT)) * 2.0 ** rng.integers(-16, 12, (2, COUNT))
        values[0, :5] = values[1, 3:8] = [0.0, 2.5, -np.inf, np.inf, np.nan]
    return stored(values, ty)


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("arch", [75, 80, 90, 120])
@pytest.mark.parametrize("ty", TYPES)
def test_operations(ty, arch, width):
    a, b = inputs(ty)
    listing = integer_operations if ty in INTEGERS else float_operations
    with np.errstate(all="ignore"):
        operations = list(listing(ty, loaded(a, ty), loaded(b, ty)))
    expected = [stored(operation.expected, operation.result_type) for operation in operations]
    outputs = [Out(np.empty_like(array)) for array in expected]
    ptx = compile_llvm(kernel_text(ty, width, operations), arch)
    run(Kernel(ptx, "k", COUNT // width), (1,), a, b, *outputs)
    for operation, output, array in zip(operations, outputs, expected, strict=True):
        actual, wanted = (loaded(values, operation.result_type) for values in (output.array, array))
        np.testing.assert_array_equal(actual, wanted, err_msg=operation.code)
