"""Writes UNIDIRECTIONAL_SEQUENCE_LSTM, which the converter leaves as it is, as a loop.

It takes what Keras makes: four gates with tanh, all in f32 or all quantized. Any other form stays,
and is refused by its name. As in LiteRT, the state lasts from call to call.
"""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from . import fixed_point
from .model import Lstm

# The operands: the input, then by gate the weights, recurrent weights and biases; the two states.
_WEIGHTS, _RECURRENT, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_GATES = ("sigmoid", "sigmoid", "tanh", "sigmoid")
_FORMS = [
    [*[narrow] * 9, "", "", "", *[bias] * 4, "", "", narrow, cell]
    for narrow, bias, cell in (("f32", "f32", "f32"), ("i8", "i32", "i16"))
]
_LINE = re.compile(
    r' *(?P<result>%\w+) = "tfl\.unidirectional_sequence_lstm"\((?P<operands>[^)]*)\)'
    r" <\{(?P<options>.*)\}> : \((?P<types>[\w<>, ]*)\) -> tensor<[\dx]*\w+>"
    r" loc\((?P<location>#loc\d*)\)"
)


@dataclass(frozen=True)
class _Value:
    name: str
    shape: tuple[int, ...]
    element: str

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


class _Floats:
    """The arithmetic of a cell."""

    def __init__(self, prefix: str, operands: list[_Value]) -> None:
        self.lines: list[str] = []
        self.prefix, self.operands = prefix, operands

    def write(self, text: str, shape: Sequence[int], element: str) -> _Value:
        made = _Value(f"%{self.prefix}_{len(self.lines)}", tuple(shape), element)
        self.lines.append(f"{made.name} = {text} {made.type}")
        return made

    def apply(self, operation: str, x: _Value, *others: _Value | float) -> _Value:
        operands = [x] + [
            it if isinstance(it, _Value) else self.full(x.shape, x.element, it) for it in others
        ]
        names, types = ", ".join(it.name for it in operands), ", ".join(it.type for it in operands)
        return self.write(f'"{operation}"({names}) : ({types}) ->', x.shape, x.element)

    def full(self, shape: Sequence[int], element: str, value: float) -> _Value:
        literal = f"{value:.9e}" if element == "f32" else value
        return self.write(f"arith.constant dense<{literal}> :", shape, element)

    def product(self, x: _Value, weights: _Value, bias: _Value | None) -> _Value:
        shape, outer = (*x.shape[:-1], weights.shape[0]), "ab"[: len(x.shape) - 1]
        start = self.full(shape, x.element, 0)
        if bias:
            spread = f"linalg.broadcast ins({bias.name} : {bias.type})"
            name = f"{start.name}_bias"
            self.lines.append(
                f"{name} = {spread} outs({start.name} : {start.type}) dimensions = [0, 1]"
            )
            start = _Value(name, shape, x.element)
        maps = ", ".join(
            f"affine_map<({', '.join(outer + 'uk')}) -> ({', '.join(axes)})>"
            for axes in (outer + "k", "uk", outer + "u")
        )
        operands = f"ins({x.name}, {weights.name} : {x.type}, {weights.type})"
        text = f"linalg.contract indexing_maps = [{maps}] {operands}"
        return self.write(f"{text} outs({start.name} : {start.type}) ->", shape, x.element)

    def from_input(self, gate: int) -> _Value:
        given = self.operands
        return self.product(given[0], given[_WEIGHTS + gate], given[_BIASES + gate])

    def gate(self, gate: int, from_input: _Value, hidden: _Value) -> _Value:
        more = self.product(hidden, self.operands[_RECURRENT + gate], None)
        return self.apply(f"tosa.{_GATES[gate]}", self.apply("arith.addf", from_input, more))

    def states(self, gates: list[_Value], cell: _Value, clip: float) -> list[_Value]:
        kept = self.apply("arith.mulf", gates[1], cell)
        cell = self.apply("arith.addf", kept, self.apply("arith.mulf", gates[0], gates[2]))
        if clip > 0:
            cell = self.apply("arith.maximumf", self.apply("arith.minimumf", cell, clip), -clip)
        return [self.apply("arith.mulf", gates[3], self.apply("tosa.tanh", cell)), cell]


def _f32(x: float) -> float:
    return float(struct.unpack("f", struct.pack("f", x))[0])


class _Integers(_Floats):
    """With 8-bit weights and a 16-bit cell. Steps are in i64, and rounded as LiteRT's are."""

    def __init__(self, prefix: str, operands: list[_Value], lstm: Lstm) -> None:
        super().__init__(prefix, operands)
        self.lstm, self.cell_bits = lstm, -round(math.log2(lstm.operands[_CELL].scale))
        wanted = {("sigmoid", 3), ("tanh", 3), ("tanh", 15 - self.cell_bits)}
        self.tables = {key: self._table(*key) for key in sorted(wanted)}

    def _table(self, function: str, whole: int) -> _Value:
        values = getattr(fixed_point, function)(whole)
        data = struct.pack(f"<{len(values)}h", *values).hex()
        return self.write(f'arith.constant dense<"0x{data}"> :', (1, len(values), 1), "i16")

    def _cast(self, x: _Value, element: str) -> _Value:
        operation = "extsi" if int(element[1:]) > int(x.element[1:]) else "trunci"
        return self.write(f"arith.{operation} {x.name} : {x.type} to", x.shape, element)

    def _reshaped(self, x: _Value, shape: Sequence[int]) -> _Value:
        sizes, rank = f"{x.name}_sizes", len(shape)
        values = f"{{values = dense<{[*shape]}> : tensor<{rank}xindex>}}"
        self.lines.append(f"{sizes} = tosa.const_shape {values} : () -> !tosa.shape<{rank}>")
        text = f"tosa.reshape {x.name}, {sizes} : ({x.type}, !tosa.shape<{rank}>) ->"
        return self.write(text, shape, x.element)

    def _looked_up(self, function: str, whole: int, x: _Value) -> _Value:
        table, count = self.tables[function, whole], math.prod(x.shape)
        places = self._cast(self.apply("arith.subi", x, fixed_point.INPUTS.start), "i32")
        places = self._reshaped(places, (1, count))
        text = f"tosa.gather {table.name}, {places.name} : ({table.type}, {places.type}) ->"
        return self._cast(self._reshaped(self.write(text, (1, count, 1), "i16"), x.shape), "i64")

    def _clamped(self, x: _Value, least: int = -32768, most: int = 32767) -> _Value:
        return self.apply("arith.maxsi", self.apply("arith.minsi", x, most), least)

    def _shifted(self, x: _Value, by: int) -> _Value:
        """Ties go away from zero."""
        if by == 0:
            return x
        nudged = self.apply("arith.addi", x, self.apply("arith.shrsi", x, 63))
        return self.apply("arith.shrsi", self.apply("arith.addi", nudged, 1 << (by - 1)), by)

    def _scaled(self, x: _Value, scale: float) -> _Value:
        fraction, exponent = math.frexp(scale)
        x = self.apply("arith.muli", x, round(fraction * 2**31) << max(exponent, 0))
        high = self.apply("arith.shrsi", self.apply("arith.addi", x, 1 << 30), 31)
        return self._shifted(high, min(max(-exponent, 0), 62))

    def _sums(self, x: _Value, of: int, weights: int, bias: _Value | None) -> _Value:
        """With 12 bits after the point. `of` is the operand whose quantization `x` has."""
        own, other = self.lstm.operands[of], self.lstm.operands[weights]
        centred = self.apply("arith.subi", self._cast(x, "i32"), own.zero_point)
        sums = self._cast(self.product(centred, self.operands[weights], bias), "i64")
        return self._scaled(sums, _f32(own.scale * other.scale) * 4096)

    def from_input(self, gate: int) -> _Value:
        given = self.operands
        sums = self._sums(given[0], 0, _WEIGHTS + gate, given[_BIASES + gate])
        return self._cast(self._clamped(sums), "i16")

    def gate(self, gate: int, from_input: _Value, hidden: _Value) -> _Value:
        more = self._sums(hidden, _HIDDEN, _RECURRENT + gate, None)
        total = self.apply("arith.addi", self._cast(from_input, "i64"), more)
        return self._looked_up(_GATES[gate], 3, self._clamped(total))

    def states(self, gates: list[_Value], cell: _Value, clip: float) -> list[_Value]:
        kept = self._shifted(self.apply("arith.muli", gates[1], self._cast(cell, "i64")), 15)
        new = self._shifted(self.apply("arith.muli", gates[0], gates[2]), 30 - self.cell_bits)
        most = int(min(clip * 2**self.cell_bits, 32767))
        total = self.apply("arith.addi", kept, new)
        cell = self._clamped(total, -most, most) if most > 0 else self._clamped(total)
        shown = self.apply(
            "arith.muli", gates[3], self._looked_up("tanh", 15 - self.cell_bits, cell)
        )
        own = self.lstm.hidden
        shown = self.apply(
            "arith.addi", self._scaled(shown, _f32(2**-30 / own.scale)), own.zero_point
        )
        return [self._cast(self._clamped(shown, -128, 127), "i8"), self._cast(cell, "i16")]


def _loop(w: _Floats, result: str, time: int, clip: float) -> list[str]:
    """Returns the declarations of its variables."""
    prefix, (hidden, cell) = w.prefix, w.operands[_HIDDEN : _CELL + 1]
    variables = [(f"@{prefix}_hidden", hidden), (f"@{prefix}_cell", cell)]
    start = [w.write(f"tosa.variable_read {name} :", x.shape, x.element) for name, x in variables]
    sums = [w.from_input(gate) for gate in range(4)]
    shape = sums[0].shape
    start.append(w.full(shape, hidden.element, 0))
    carried = [_Value(f"{it.name}_now", it.shape, it.element) for it in start]
    first, end, step, at = (f"%{prefix}_{name}" for name in ("first", "end", "step", "at"))
    for name, value in ((first, 0), (end, shape[time]), (step, 1)):
        w.lines.append(f"{name} = arith.constant {value} : index")
    pairs = ", ".join(f"{it.name} = {old.name}" for it, old in zip(carried, start, strict=True))
    types = ", ".join(it.type for it in start)
    w.lines.append(
        f"{start[0].name}_last, {start[1].name}_last, {result} = scf.for {at} = {first} to {end} "
        f"step {step} iter_args({pairs}) -> ({types}) {{"
    )
    offsets = ", ".join(at if axis == time else "0" for axis in range(3))
    row = f"[{offsets}] {[1 if axis == time else shape[axis] for axis in range(3)]} [1, 1, 1]"
    gates = []
    for gate, x in enumerate(sums):
        own = w.write(f"tensor.extract_slice {x.name}{row} : {x.type} to", hidden.shape, x.element)
        gates.append(w.gate(gate, own, carried[0]))
    made = w.states(gates, carried[1], clip)
    text = f"tensor.insert_slice {made[0].name} into {carried[2].name}{row} : {hidden.type} into"
    made.append(w.write(text, shape, hidden.element))
    w.lines += [f"scf.yield {', '.join(it.name for it in made)} : {types}", "}"]
    for (name, x), old in zip(variables, start[:2], strict=True):
        w.lines.append(f"tosa.variable_write {name}, {old.name}_last : {x.type}")
    zeros = (w.lstm.operands[_HIDDEN].zero_point, 0) if isinstance(w, _Integers) else (0.0, 0.0)
    return [
        f"tosa.variable {name} = dense<{value}> : {x.type}"
        for (name, x), value in zip(variables, zeros, strict=True)
    ]


def _writer(prefix: str, found: re.Match[str], lstm: Lstm) -> _Floats | None:
    operands = []
    for name, own in zip(found["operands"].split(", "), found["types"].split(", "), strict=True):
        *sizes, element = own.removeprefix("tensor<").removesuffix(">").split("x")
        operands.append(_Value(name, tuple(map(int, sizes)), "" if own == "none" else element))
    elements = [it.element for it in operands]
    if elements[:20] not in _FORMS or any(elements[20:]) or len(operands[0].shape) != 3:
        return None
    if '"TANH"' not in found["options"] or "diagonal_recurrent_tensors = true" in found["options"]:
        return None
    if elements[0] == "f32":
        return _Floats(prefix, operands)
    scaled = [lstm.hidden, *(lstm.operands[at] for at in (*range(9), _HIDDEN, _CELL))]
    is_sound = all(0 < it.scale < 16 for it in scaled)
    if is_sound and lstm.operands[_CELL].scale in [2.0**-bits for bits in range(9, 16)]:
        return _Integers(prefix, operands, lstm)
    return None


def with_loops(text: str, lstms: dict[str, Lstm | None]) -> str:
    """`lstms` goes by the locations in `text`."""
    variables: list[str] = []

    def replaced(found: re.Match[str]) -> str:
        lstm = lstms.get(found["location"])
        clip = re.search(r"cell_clip = (-?[\d.]+(?:[eE][-+]\d+)?) :", found["options"])
        if not (lstm and clip and (w := _writer(f"lstm{len(variables) // 2}", found, lstm))):
            return found[0]
        time = int("time_major = true" not in found["options"])
        variables.extend(_loop(w, found["result"], time, _f32(float(clip[1]))))
        return "\n".join(w.lines)

    text = _LINE.sub(replaced, text)
    if not re.search(r'%[\w:]+ = "tfl\.(?!no_value)', text):
        text = re.sub(r'%\w+ = "tfl\.no_value".*\n', "", text)
    return text.replace("\n  func.func ", "\n".join(["", *variables, "  func.func "]), 1)
