"""Reads a TOSA flatbuffer."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .outside import call, packaged

# The flatbuffer's name of an element type, then MLIR's and the bytes that an element takes.
ELEMENTS = {
    "BOOL": ("i1", 1),
    "INT4": ("i4", 1),
    "INT8": ("i8", 1),
    "INT16": ("i16", 2),
    "INT32": ("i32", 4),
    "INT48": ("i48", 6),
    "INT64": ("i64", 8),
    "FP8E4M3": ("f8E4M3FN", 1),
    "FP8E5M2": ("f8E5M2", 1),
    "FP16": ("f16", 2),
    "BF16": ("bf16", 2),
    "FP32": ("f32", 4),
    "SHAPE": ("index", 8),
}


@dataclass(frozen=True)
class Value:
    """A tensor, or with the element `index` a shape. A constant has data."""

    element: str
    width: int
    shape: tuple[int, ...]
    data: bytes = b""

    @property
    def count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Operator:
    name: str
    attributes: dict[str, Any]
    inputs: list[str]
    outputs: list[str]


@dataclass(frozen=True)
class Block:
    operators: list[Operator]
    values: dict[str, Value]
    inputs: list[str]
    outputs: list[str]


# Blocks by name; the program is `main`.
Graph = dict[str, Block]


def read_block(block: dict[str, Any]) -> Block:
    values = {
        tensor["name"]: Value(
            *ELEMENTS[tensor["type"]], tuple(tensor.get("shape", [])), bytes(tensor.get("data", []))
        )
        for tensor in block.get("tensors", [])
    }
    for shape in block.get("shapes", []):
        data = bytes(shape.get("data", []))
        values[shape["name"]] = Value(*ELEMENTS["SHAPE"], (shape["rank"],), data)
    operators = [
        Operator(
            op["op"].lower(), op.get("attribute", {}), op.get("inputs", []), op.get("outputs", [])
        )
        for op in block.get("operators", [])
    ]
    return Block(operators, values, block.get("inputs", []), block.get("outputs", []))


def read_graph(flatbuffer: Path, scratch: Path) -> Graph:
    flags = ("--json", "--strict-json", "--defaults-json", "--raw-binary", "--no-warnings")
    call(packaged("flatc"), *flags, "-o", scratch, packaged("tosa.fbs"), "--", flatbuffer)
    file = scratch / f"{flatbuffer.stem}.json"
    regions = json.loads(file.read_text())["regions"]
    file.unlink()
    return {block["name"]: read_block(block) for region in regions for block in region["blocks"]}
