"""Corrects the casts that the converter writes, so that they give what LiteRT gives.

- QUANTIZE saturates. The converter adds the zero point in i32, and ends with a cast that wraps.
- CAST cuts a float's fraction off, where `tosa.cast` rounds.
- The converter holds a uint8 as an i8 that is 128 less, but forgets that in a CAST to uint8.

The same text can come of a QUANTIZE or of a CAST. Its location, the result's name, tells which.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from .._errors import Error
from .model import Cast, results

_FLOATS = ("f16", "bf16", "f32", "f64")
_ALIAS = re.compile(r'^(#loc\d*) = loc\("([^"]*)"\(#loc\d*\)\)$', re.MULTILINE)
_LOCATION = re.compile(r' loc\((#loc\d*|unknown|"[^"]*"(\(#loc\d*\)|:\d+:\d+)?)\)')
_CAST = re.compile(
    r" *(?P<result>%\w+) = tosa\.cast (?P<operand>%[\w#]+)"
    r" : \(tensor<[^>]*?(?P<source>bf16|[fi]\d+)>\)"
    r" -> tensor<(?P<shape>(?:[\d?*]+x)*)(?P<element>\w+)> loc\((?P<location>#loc\d*)\)"
)
_ADD = re.compile(
    r" *(?P<result>%\w+) = tosa\.add (%\w+), (%\w+) : \(tensor<.*?>, tensor<(.*?)i32>"
)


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

    def write(self, operation: str, element: str, *operands: _Value, more: str = "") -> _Value:
        shape = operands[0].shape if operands else "1x" * self._result.shape.count("x")
        made = _Value(f"%step{len(self._lines)}_of_{self._result.name[1:]}", shape, element)
        names = ", ".join(each.name for each in operands)
        types = ", ".join(each.type for each in operands)
        attributes = more and f" <{{{more.format(type=made.type)}}}>"
        self._lines.append(
            f'    {made.name} = "tosa.{operation}"({names}){attributes} : ({types}) -> {made.type}'
        )
        return made

    def text(self) -> str:
        """The last operation makes the result."""
        self._lines[-1] = f"    {self._result.name} ={self._lines[-1].partition(' =')[2]}"
        return "\n".join(self._lines)


def corrected(text: str, model: bytes, file: str) -> str:
    """`text` has locations. The result has none, so that errors point into it."""
    by_name = _casts_by_name(model, file)
    casts = {alias: by_name.get(_unescaped(name)) for alias, name in _ALIAS.findall(text)}
    casts["#loc"] = by_name.get(b"")
    return "".join(f"{_LOCATION.sub('', line)}\n" for line in _lines(text, casts))


def _lines(text: str, casts: dict[str, Cast | None]) -> Iterator[str]:
    # The operands of the line before, by its result's name, if it adds integers.
    sums: dict[str, tuple[str, _Value]] = {}
    for line in text.splitlines():
        if found := _CAST.fullmatch(line):
            operand = _Value(found["operand"], found["shape"], found["source"])
            result = _Value(found["result"], found["shape"], found["element"])
            if cast := casts.get(found["location"]):
                line = _cast(operand, result, cast) if _is_miswritten(cast) else line
            elif operand.name in sums and result.element in ("i8", "i16"):
                rounded, zero_point = sums[operand.name]
                line = _quantize(_Value(rounded, operand.shape, "i32"), zero_point, result)
        added = _ADD.match(line)
        sums = {added[1]: (added[2], _Value(added[3], added[4], "i32"))} if added else {}
        if not line.startswith("#loc"):
            yield line


def _quantize(rounded: _Value, zero_point: _Value, result: _Value) -> str:
    """In f32 the sum cannot wrap, and is exact wherever it is in range. The cast saturates."""
    writer = _Writer(result)
    terms = [writer.write("cast", "f32", each) for each in (rounded, zero_point)]
    writer.write("cast", result.element, writer.write("add", "f32", *terms))
    return writer.text()


def _cast(x: _Value, result: _Value, cast: Cast) -> str:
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


def _is_miswritten(cast: Cast) -> bool:
    return cast.result == "ui8" or (cast.source in _FLOATS and cast.result not in (*_FLOATS, "i1"))


def _casts_by_name(model: bytes, file: str) -> dict[bytes, Cast]:
    """Those that need correcting, or that look like the end of a QUANTIZE."""
    makers = defaultdict(set)
    for name, cast in results(model):
        makers[name].add(cast)
    casts = {}
    for name, kinds in makers.items():
        for cast in filter(None, kinds):
            where = f"{file}: the CAST that makes {name.decode(errors='replace')!r}"
            if cast.has_zero_point or {cast.source, cast.result} & {"ui16", "ui32", "ui64"}:
                what = "a tensor with a zero point, or an unsigned type wider than 8 bits"
                raise Error(f"{where} has {what}, which the converter gets wrong", "unsupported")
            if _is_miswritten(cast) or (cast.source == "i32" and cast.result in ("i8", "i16")):
                if len(kinds) > 1:
                    why = "cannot be told from other operators; give its result a name of its own"
                    raise Error(f"{where} {why}", "unsupported")
                casts[name] = cast
    return casts


def _unescaped(name: str) -> bytes:
    def byte(found: re.Match[bytes]) -> bytes:
        return b"\\" if found[1] == b"\\" else bytes.fromhex(found[1].decode())

    return re.sub(rb"\\(\\|[0-9A-F]{2})", byte, name.encode())
