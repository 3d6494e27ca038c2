"""Corrects what the converter writes, so that it gives what LiteRT gives.

- QUANTIZE saturates. The converter adds the zero point in i32, and ends with a cast that wraps.
- CAST cuts a float's fraction off, where `tosa.cast` rounds.
- The converter holds a uint8 as an i8 that is 128 less, but forgets that in a CAST to uint8.
- ROUND takes a tie to the even number. The converter adds a half, and floors the sum.
- FLOOR_DIV divides. The converter multiplies floats by a reciprocal, so that 41 // 41 is 0, and
  takes the sign of an integer quotient from a product that may overflow.

The same text can come of several operators. Its location, the result's name, tells which.
"""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ..refusal import RefusalError, unsupported
from .lstm import with_loops
from .model import Operator, lstms, results, with_codes_replaced

_FLOATS = ("f16", "bf16", "f32", "f64")
_ALIAS = re.compile(r'^(#loc\d*) = loc\("([^"]*)"\(#loc\d*\)\)$', re.MULTILINE)
_CAST = re.compile(
    r" *(?P<result>%\w+) = tosa\.cast (?P<operand>%[\w#]+)"
    r" : \(tensor<[^>]*?(?P<source>bf16|[fi]\d+)>\)"
    r" -> tensor<(?P<shape>(?:[\d?*]+x)*)(?P<element>\w+)> loc\((?P<location>#loc\d*)\)"
)
_ADD = re.compile(
    r" *(?P<result>%\w+) = tosa\.add (?P<x>%[\w#]+), (?P<y>%\w+)"
    r" : \(tensor<[^>]*>, tensor<(?P<y_shape>(?:1x)*)[a-z]+\d+>\)"
    r" -> (?P<type>tensor<[^>]*>) loc\((?P<location>#loc\d*)\)"
)
_STAND_IN = re.compile(
    r" *(?P<result>%\w+) = tosa\.(?:pow|sin) (?P<operands>[^:]*)"
    r" : \((?P<types>.*)\) -> tensor<(?P<shape>(?:[\d?*]+x)*)(?P<element>\w+)>"
    r" loc\((?P<location>#loc\d*)\)"
)
_REPLACED = ("FLOOR_DIV", "ROUND")


@dataclass(frozen=True)
class _Value:
    name: str
    # Such as "2x?x".
    shape: str
    element: str

    @property
    def type(self) -> str:
        return f"tensor<{self.shape}{self.element}>"


class _Writer:
    """Writes the operations that replace the one that made `result`."""

    def __init__(self, result: _Value) -> None:
        self._result, self._lines = result, list[str]()

    def write(
        self, operation: str, element: str, *operands: _Value, more: str = "", shape: str = ""
    ) -> _Value:
        shape = shape or (operands[0].shape if operands else "1x" * self._result.shape.count("x"))
        operation = operation if "." in operation else f"tosa.{operation}"
        made = _Value(f"%step{len(self._lines)}_of_{self._result.name[1:]}", shape, element)
        names = ", ".join(each.name for each in operands)
        types = ", ".join(each.type for each in operands)
        attributes = more and f" <{{{more.format(type=made.type)}}}>"
        self._lines.append(
            f'    {made.name} = "{operation}"({names}){attributes} : ({types}) -> {made.type}'
        )
        return made

    def text(self) -> str:
        """The last operation makes the result."""
        self._lines[-1] = f"    {self._result.name} ={self._lines[-1].partition(' =')[2]}"
        return "\n".join(self._lines)


def with_stand_ins(model: bytes) -> bytes:
    """FLOOR_DIV as POW and ROUND as SIN, which stay one operation, unless they are of constants."""
    try:
        return with_codes_replaced(model, {90: 78, 116: 66})
    except struct.error:
        # The converter says what is wrong with it.
        return model


def corrected(text: str, model: bytes) -> str:
    """`text` has locations, and comes of `with_stand_ins(model)`."""
    by_name = _operators_by_name(model)
    names = {alias: _unescaped(name) for alias, name in _ALIAS.findall(text)} | {"#loc": b""}
    lost = Counter(name for name, maker in results(model) if maker and maker.kind in _REPLACED)
    lost -= Counter(names.get(found["location"], b"\0") for found in _STAND_IN.finditer(text))
    for name in lost:
        why = "is one that the converter folds, and gets wrong; store its result in the model"
        raise _refusal(by_name[name], name, why)
    text = "\n".join(_lines(text, {alias: by_name.get(name) for alias, name in names.items()}))
    layers = lstms(model)
    return with_loops(text, {alias: layers.get(name) for alias, name in names.items()})


def _lines(text: str, makers: dict[str, Operator | None]) -> Iterator[str]:
    # The line before, if it adds.
    added = None
    for line in text.split("\n"):
        if found := _CAST.fullmatch(line):
            operand = _Value(found["operand"], found["shape"], found["source"])
            result = _Value(found["result"], found["shape"], found["element"])
            if cast := makers.get(found["location"]):
                line = _cast(operand, result, cast) if _is_miswritten(cast) else line
            elif (
                added
                and added["result"] == operand.name
                and _narrows(operand.element, result.element)
            ):
                rounded = _Value(added["x"], operand.shape, "i32")
                line = _quantize(rounded, _Value(added["y"], added["y_shape"], "i32"), result)
        found = _STAND_IN.fullmatch(line)
        if found and (maker := makers.get(found["location"])) and maker.kind in _REPLACED:
            line = _in_place_of(found)
        added = _ADD.fullmatch(line)
        yield line


def _in_place_of(stand_in: re.Match[str]) -> str:
    result = _Value(stand_in["result"], stand_in["shape"], stand_in["element"])
    shapes = re.findall(r"tensor<((?:[\d?*]+x)*)", stand_in["types"])
    names, element, writer = stand_in["operands"].split(", "), result.element, _Writer(result)
    operands = [_Value(name, shape, element) for name, shape in zip(names, shapes, strict=True)]
    if len(operands) == 1:
        writer.write("math.roundeven", element, *operands)
        return writer.text()
    # Only TOSA's operations broadcast.
    true = writer.write("const", "i1", more="values = dense<true> : {type}")
    wide = [
        writer.write("select", element, true, *pair, shape=result.shape)
        for pair in (operands, operands[::-1])
    ]
    if element in _FLOATS:
        writer.write("floor", element, writer.write("arith.divf", element, *wide))
    else:
        writer.write("arith.floordivsi", element, *wide)
    return writer.text()


def _quantize(rounded: _Value, zero_point: _Value, result: _Value) -> str:
    """In f32 the sum cannot wrap, and is exact wherever it is in range. The cast saturates."""
    writer = _Writer(result)
    terms = [writer.write("cast", "f32", each) for each in (rounded, zero_point)]
    writer.write("cast", result.element, writer.write("add", "f32", *terms))
    return writer.text()


def _cast(x: _Value, result: _Value, cast: Operator) -> str:
    writer, source = _Writer(result), x.element
    if source in _FLOATS and cast.result == "ui8":
        limits = f"min_val = 0.0 : {source}, max_val = 255.0 : {source}"
        x = writer.write("floor", source, writer.write("clamp", source, x, more=limits))
        x = writer.write("cast", "i32", x)
    elif source in _FLOATS:
        is_negative = writer.write("greater", "i1", writer.write("abs", source, x), x)
        up, down = (writer.write(each, source, x) for each in ("ceil", "floor"))
        x = writer.write("select", source, is_negative, up, down)
    if x.element != result.element:
        x = writer.write("cast", result.element, x)
    if cast.result == "ui8":
        sign = writer.write("const", "i8", more="values = dense<-128> : {type}")
        writer.write("bitwise_xor", "i8", x, sign)
    return writer.text()


def _is_miswritten(cast: Operator) -> bool:
    return cast.result == "ui8" or (cast.source in _FLOATS and cast.result not in (*_FLOATS, "i1"))


def _narrows(source: str, result: str) -> bool:
    """As the end of a QUANTIZE does."""
    return source == "i32" and result in ("i8", "i16")


def _operators_by_name(model: bytes) -> dict[bytes, Operator]:
    """Those that need correcting, or that must not be taken for a QUANTIZE."""
    makers = defaultdict(set)
    for name, maker in results(model):
        makers[name].add(maker)
    found = {}
    for name, namesakes in makers.items():
        for maker in filter(None, namesakes):
            why = _why_beyond_repair(maker)
            if (
                maker.kind in _REPLACED
                or _is_miswritten(maker)
                or _narrows(maker.source, maker.result)
            ):
                found[name] = maker
                if len(namesakes) > 1:
                    why = "cannot be told from other operators; give its result a name of its own"
            if why:
                raise _refusal(maker, name, why)
    return found


def _refusal(operator: Operator, result: bytes, why: str) -> RefusalError:
    return unsupported(f"the {operator.kind} that makes {result.decode(errors='replace')!r} {why}")


def _why_beyond_repair(operator: Operator) -> str | None:
    if operator.kind == "FLOOR_MOD":
        return "is an operator that the converter gets wrong"
    if operator.has_zero_point:
        return "has an operand with a zero point, which the converter gets wrong"
    if {operator.source, operator.result} & {"ui16", "ui32", "ui64"}:
        return "has an unsigned type wider than 8 bits, which the converter gets wrong"
    return None


def _unescaped(name: str) -> bytes:
    def byte(found: re.Match[bytes]) -> bytes:
        return b"\\" if found[1] == b"\\" else bytes.fromhex(found[1].decode())

    return re.sub(rb"\\(\\|[0-9A-F]{2})", byte, name.encode())
