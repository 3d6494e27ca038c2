"""Reads what the converter's text does not say about a model: operators, and LSTMs' scales.

Fields, types and operators go by their numbers in TFLite's schema.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

_KINDS = {53: "CAST", 90: "FLOOR_DIV", 95: "FLOOR_MOD", 116: "ROUND"}
_TYPES = {0: "f32", 1: "f16", 2: "i32", 3: "ui8", 4: "i64", 6: "i1", 7: "i16", 9: "i8"}
_TYPES |= {10: "f64", 12: "ui64", 15: "ui32", 16: "ui16", 18: "bf16"}
_SEQUENCE_LSTM = 44


@dataclass(frozen=True)
class Operator:
    kind: str
    # The types of its first operand and of its result.
    source: str
    result: str
    has_zero_point: bool


@dataclass(frozen=True)
class _Table:
    data: bytes
    start: int

    def _read(self, form: str, place: int) -> int:
        number: int = struct.unpack_from(f"<{form}", self.data, place)[0]
        return number

    def place(self, field: int) -> int | None:
        layout = self.start - self._read("i", self.start)
        entry = 4 + 2 * field
        offset = entry < self._read("H", layout) and self._read("H", layout + entry)
        return self.start + offset if offset else None

    def _follow(self, place: int) -> int:
        return place + self._read("I", place)

    def _elements(self, field: int, size: int) -> range:
        if (place := self.place(field)) is None:
            return range(0)
        first = self._follow(place) + 4
        return range(first, first + size * self._read("I", first - 4), size)

    def number(self, field: int, form: str) -> int:
        return 0 if (place := self.place(field)) is None else self._read(form, place)

    def numbers(self, field: int, form: str) -> list[int]:
        return [self._read(form, place) for place in self._elements(field, struct.calcsize(form))]

    def table(self, field: int) -> "_Table | None":
        place = self.place(field)
        return None if place is None else _Table(self.data, self._follow(place))

    def tables(self, field: int) -> list["_Table"]:
        return [_Table(self.data, self._follow(place)) for place in self._elements(field, 4)]


def results(model: bytes) -> Iterator[tuple[bytes, Operator | None]]:
    """The name of each operator's result, and the operator if it is of one of `_KINDS`.

    The converter has verified the model.
    """
    root = _root(model)
    codes = [_code(code) for code in root.tables(1)]
    for graph in root.tables(2):
        tensors = graph.tables(0)
        for operator in graph.tables(3):
            for result in (tensors[index] for index in operator.numbers(2, "i")):
                maker = None
                if kind := _KINDS.get(codes[operator.number(0, "I")]):
                    maker = _operator(kind, tensors[operator.numbers(1, "i")[0]], result)
                yield bytes(result.numbers(3, "B")), maker


@dataclass(frozen=True)
class Quantization:
    """The scale is 0 unless the tensor has exactly one."""

    scale: float = 0
    zero_point: int = 0


@dataclass(frozen=True)
class Lstm:
    operands: list[Quantization]
    hidden: Quantization


def lstms(model: bytes) -> dict[bytes, Lstm]:
    """By the result's name, where that is its own, and the states are variables of its own."""
    root, found = _root(model), {}
    names = Counter(name for name, _ in results(model))
    for graph in root.tables(2):
        tensors, operators = graph.tables(0), graph.tables(3)
        uses = Counter(graph.numbers(1, "i") + graph.numbers(2, "i"))
        uses.update(index for operator in operators for index in operator.numbers(1, "i"))
        # An operand that is left out has the index -1.
        known = [*map(_quantization, tensors), Quantization()]
        for operator in operators:
            if _code(root.tables(1)[operator.number(0, "I")]) != _SEQUENCE_LSTM:
                continue
            operands, inner = operator.numbers(1, "i"), operator.numbers(8, "i")
            name = bytes(tensors[operator.numbers(2, "i")[0]].numbers(3, "B"))
            states = [uses[it] == 1 and tensors[it].number(5, "B") for it in operands[18:20]]
            if names[name] == 1 and all(states):
                found[name] = Lstm([known[it] for it in operands], known[(inner[4:] or [-1])[0]])
    return found


def _quantization(tensor: _Table) -> Quantization:
    given = tensor.table(4)
    if not given or len(scales := given.numbers(2, "f")) != 1:
        return Quantization()
    return Quantization(scales[0], sum(given.numbers(3, "q")))


def _root(model: bytes) -> _Table:
    return _Table(model, int.from_bytes(model[:4], "little"))


def _code(operator_code: _Table) -> int:
    return max(operator_code.number(0, "b"), operator_code.number(3, "i"))


def with_codes_replaced(model: bytes, codes: dict[int, int]) -> bytes:
    """With each operator of one code as that of another. Both are below 127."""
    changed = bytearray(model)
    for code in _root(model).tables(1):
        if new := codes.get(_code(code)):
            for place in filter(None, (code.place(0), code.place(3))):
                changed[place] = new
    return bytes(changed)


def _operator(kind: str, source: _Table, result: _Table) -> Operator:
    quantization = source.table(4)
    return Operator(
        kind=kind,
        source=_TYPES.get(source.number(1, "b"), ""),
        result=_TYPES.get(result.number(1, "b"), ""),
        has_zero_point=quantization is not None and any(quantization.numbers(3, "q")),
    )
