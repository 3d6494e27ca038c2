"""A TOSA program under construction, in which every value knows what it must come to."""

import re
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from tosac_tools.program import TosacError, run_text, write_program
from tosac_tools.testing import f64_is_refused, lacks_f64
from tosac_tools.tools import is_full_run
from tosac_tools.workloads import tensor

DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
FLOATS = ("f16", "bf16", "f32", "f64")


def stored(values, element):
    """Rounded or wrapped to the type."""
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(DTYPES[element], order="C")


@dataclass(eq=False)
class Value:
    """`data` is float64, int64 or bool, and holds only values of the type `element`."""

    program: "Program"
    name: str
    element: str
    data: np.ndarray

    def __post_init__(self):
        wide = np.float64 if self.is_float else bool if self.element == "i1" else np.int64
        self.data = stored(self.data, self.element).astype(wide)

    @property
    def is_float(self):
        return self.element in FLOATS

    @property
    def shape(self):
        return self.data.shape

    @property
    def type(self):
        return tensor(self.shape, self.element)

    @property
    def array(self):
        """As in a .npy file."""
        return stored(self.data, "f32" if self.element == "bf16" else self.element)


@dataclass
class Shape:
    name: str
    type: str


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(value.type for value in values)


def signature(values):
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def unsized(text):
    """With `?` for every size, but for that of a zero point and its like."""

    def erase(match):
        return match[0] if match[0] == "<1x" else re.sub(r"\d+", "?", match[0])

    return re.sub(r"(?<=tensor)<(\d+x)+(?![\dx]*index)", erase, text)


def made_dynamic(arguments, lines, rng):
    """Arguments' types in which most sizes are `?`, and lines whose types say no size."""

    def cast(name, own, general):
        return f"  {name} = tensor.cast {name}_given : {own} to {general}\n"

    declared, changed = [], []
    for value in arguments:
        keeps = (rng.random(len(value.shape)) < 0.25) | (value.shape == (1,))
        sizes = [size if keep else "?" for size, keep in zip(value.shape, keeps, strict=True)]
        declared.append(f"{value.name}_given: {tensor(sizes, value.element)}")
        changed.append(cast(value.name, tensor(sizes, value.element), unsized(value.type)))
    for line in "".join(lines).splitlines():
        if constant := re.fullmatch(r'\s*(%v\d+) (= "tosa.const".* -> (.*))', line):
            name, definition, own = constant.groups()
            changed += [f"  {name}_given {definition}\n", cast(name, own, unsized(own))]
        else:
            changed.append(f"{unsized(line)}\n")
    return ", ".join(declared), changed


class Program:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.arguments = []
        self.lines = []
        self.functions = []
        self.results = []
        self.count = 0

    def fresh_name(self):
        self.count += 1
        return f"%v{self.count}"

    def value(self, element, data):
        return Value(self, self.fresh_name(), element, data)

    def argument(self, element, data):
        self.arguments.append(self.value(element, data))
        return self.arguments[-1]

    def constant(self, element, data):
        value = self.value(element, data)
        if element == "i1":
            literal = str(value.data.tolist()).lower()
        else:
            literal = f'"0x{stored(value.data, element).tobytes().hex()}"'
        attribute = f"values = dense<{literal}> : {value.type}"
        self.lines.append(f'{value.name} = "tosa.const"() <{{{attribute}}}> : () -> {value.type}')
        return value

    def shape(self, sizes):
        sizes = [int(size) for size in sizes]
        shape = Shape(self.fresh_name(), f"!tosa.shape<{len(sizes)}>")
        attribute = f"values = dense<{sizes or ''}> : tensor<{len(sizes)}xindex>"
        self.lines.append(f"{shape.name} = tosa.const_shape {{{attribute}}} : () -> {shape.type}")
        return shape

    def whole_numbers(self, element, shape, reach=4):
        """Small enough that their sums and products are exact in any order."""
        low, high = (0, 1) if element == "i1" else (-reach, reach)
        return self.rng.integers(low, high, shape, endpoint=True)

    def random(self, element, *shape, reach=4):
        return self.argument(element, self.whole_numbers(element, shape, reach))

    def operation(self, name, operands, element, data, **attributes):
        result = self.value(element, data)
        listed = ", ".join(f"{key} = {value}" for key, value in attributes.items())
        self.lines.append(
            f"{result.name} = tosa.{name} {names(operands)} {{{listed}}}"
            f" : ({types(operands)}) -> {result.type}"
        )
        return result

    def expect(self, *values, within=0):
        """Makes results of the values. `within` bounds a float's error, element by element."""
        self.results += [(value, within) for value in values]

    def source(self, results, dynamic=False):
        """The text and the arguments of a program with only what these results need."""
        needed, lines = {result.name for result in results}, []
        for line in reversed(self.lines):
            if needed.intersection(line.partition(" = ")[0].split(", ")):
                needed.update(re.findall(r"%v\d+", line))
                lines.insert(0, f"  {line}\n")
        arguments = [argument for argument in self.arguments if argument.name in needed]
        declared, returned = signature(arguments), types(results)
        if dynamic:
            declared, lines = made_dynamic(arguments, lines, np.random.default_rng(self.count))
            returned = unsized(returned)
        text = (
            f"func.func @main({declared}) -> ({returned}) {{\n"
            f"{''.join(lines)}  return {names(results)} : {returned}\n}}\n"
        )
        text += "".join(self.functions)
        return text, [argument.array for argument in arguments]

    def text(self):
        return self.source([value for value, _ in self.results])[0]

    def faults(self, results, flags, dynamic):
        source = self.source([value for value, _ in results], dynamic)
        try:
            outputs = run_text(*source, "--device", "sim", *flags)
        except TosacError as error:
            return [str(error)[:1500]]
        pairs = zip(outputs, results, strict=True)
        return [why for got, result in pairs if (why := mismatch(got, *result))]

    def check(self, *flags):
        """Runs on sim, and a sample of the programs once more with dynamic shapes."""
        if lacks_f64() and self.expect_refusal_of_f64(flags):
            return
        self.check_once(flags, dynamic=False)
        if is_full_run() or zlib.crc32(self.text().encode()) % 3 == 0:
            self.check_once(flags, dynamic=True)

    def expect_refusal_of_f64(self, flags):
        """Takes out the results that need f64, and says whether those were all."""

        def needs_f64(value):
            text, _ = self.source([value])
            return "f64" in re.sub(r'"0x\w*"', "", text)

        refused = [value for value, _ in self.results if needs_f64(value)]
        if refused:
            with f64_is_refused():
                run_text(*self.source(refused), "--device", "sim", *flags)
        self.results = [result for result in self.results if result[0] not in refused]
        return bool(refused) and not self.results

    def check_once(self, flags, dynamic):
        """A failure leaves a case folder, with one result if that fails alone."""
        assert self.results
        faults = self.faults(self.results, flags, dynamic)
        if not faults:
            return
        alone = ([result] for result in self.results if self.faults([result], flags, dynamic))
        failing = [value for value, _ in next(alone, self.results)]
        folder = Path(tempfile.mkdtemp(prefix="tosac-failure-"))
        write_program(folder, *self.source(failing, dynamic))
        for i, value in enumerate(failing):
            np.save(folder / f"expected{i}.npy", value.array)
        raise AssertionError("\n".join([f"see {folder} {' '.join(map(str, flags))}", *faults]))


def mismatch(got, value, within):
    """Says how a result is wrong, or None. An infinite `within` allows anything."""
    want = value.array
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{value.name} is {got.dtype}{list(got.shape)}, not {value.type}"
    agrees = (got == want) | np.isinf(within)
    if value.is_float:
        with np.errstate(all="ignore"):
            agrees |= np.isnan(got) & np.isnan(want) | (np.abs(got - value.data) <= within)
    if agrees.all():
        return None
    at = tuple(np.argwhere(~agrees)[0].tolist())
    return (
        f"{value.name}: {value.type} differs in {np.count_nonzero(~agrees)} places;"
        f" at {list(at)} it is {got[at]}, not {want[at]}"
    )


def ulp(value):
    """One unit in the last place of each finite element, and 0 for the others."""
    info = ml_dtypes.finfo(DTYPES[value.element])
    finite = np.isfinite(value.data)
    _, exponent = np.frexp(np.maximum(np.where(finite, np.abs(value.data), 0), float(info.tiny)))
    return np.where(finite, np.ldexp(1.0, exponent - 1 - info.nmant), 0)
