"""Rewrites f64 as f32 and i64 as i32 in an exporter's text, since IREE refuses them."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

NARROWER = {"f64": "f32", "i64": "i32"}
WIDE_TYPE = re.compile(r"(tensor<(?:[\d?]+x)*)([fi]64)>")
WIDE_LITERAL = re.compile(r"(dense(?:_resource)?)<([^<>]*)>(?= : tensor<(?:\d+x)*([fi]64)>)")
# The first four bytes are the alignment.
RESOURCE = re.compile(r'(\s*([^\s:]+): "0x[0-9A-F]{8})([0-9A-F]*)(.*)', re.DOTALL)
I32 = np.iinfo(np.int32)


def narrow_data(data: bytes, element: str) -> bytes:
    """Values out of range saturate: exporters use the extremes for masks and open bounds."""
    if element == "i64":
        return np.frombuffer(data, "<i8").clip(I32.min, I32.max).astype("<i4").tobytes()
    values, largest = np.frombuffer(data, "<f8"), np.finfo(np.float32).max
    return (
        np.where(np.isinf(values), values, values.clip(-largest, largest)).astype("<f4").tobytes()
    )


def narrow_number(text: str, element: str) -> str:
    if element == "i64":
        return str(min(max(int(text), I32.min), I32.max))
    wide = np.uint64(int(text, 16)) if text.startswith("0x") else np.float64(text)
    return "0x" + narrow_data(wide.tobytes(), element)[::-1].hex().upper()


def narrow(lines: Iterable[str]) -> Iterator[str]:
    wide_resources = {}

    def literal(match: re.Match[str]) -> str:
        kind, values, element = match.groups()
        if kind == "dense_resource":
            wide_resources[values] = element
        elif values.startswith('"'):
            values = f'"0x{narrow_data(bytes.fromhex(values[3:-1]), element).hex().upper()}"'
        else:
            values = re.sub(r"[^][, ]+", lambda number: narrow_number(number[0], element), values)
        return f"{kind}<{values}>"

    for line in lines:
        # These tests keep the patterns off lines with hundreds of megabytes of f32.
        if "64>" in line:
            line = WIDE_LITERAL.sub(literal, line)
            line = WIDE_TYPE.sub(lambda ty: f"{ty[1]}{NARROWER[ty[2]]}>", line)
        elif line[:200].split(":")[0].strip() in wide_resources and (match := RESOURCE.match(line)):
            start, name, data, end = match.groups()
            line = (
                start + narrow_data(bytes.fromhex(data), wide_resources[name]).hex().upper() + end
            )
        yield line
