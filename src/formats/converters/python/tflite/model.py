"""Reads what the converter's text does not say about a model: which operator makes a result.

Fields, types and operators go by their numbers in TFLite's schema.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

_KINDS = {53: "CAST", 90: "FLOOR_DIV", 95: "FLOOR_MOD", 116: "ROUND"}
_TYPES = {0: "f32", 1: "f16", 2: "i32", 3: "ui8", 4: "i64", 6: "i1", 7: "i16", 9: "i8"}
_TYPES |= {10: "f64", 12: "ui64", 15: "ui32", 16: "ui16", 18: "bf16"}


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
    root = _Table(model, int.from_bytes(model[:4], "little"))
    codes = [max(code.number(0, "b"), code.number(3, "i")) for code in root.tables(1)]
    for graph in root.tables(2):
        tensors = graph.tables(0)
        for operator in graph.tables(3):
            for result in (tensors[index] for index in operator.numbers(2, "i")):
                maker = None
                if kind := _KINDS.get(codes[operator.number(0, "I")]):
                    maker = _operator(kind, tensors[operator.numbers(1, "i")[0]], result)
                yield bytes(result.numbers(3, "B")), maker


def with_codes_replaced(model: bytes, codes: dict[int, int]) -> bytes:
    """With each operator of one code as that of another. Both are below 127."""
    changed = bytearray(model)
    for code in _Table(model, int.from_bytes(model[:4], "little")).tables(1):
        if new := codes.get(max(code.number(0, "b"), code.number(3, "i"))):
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
