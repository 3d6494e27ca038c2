"""Writes a graph in MLIR 22's generic form, whether or not it is valid.

tosa-translate will not do: it verifies first, so an ERROR_IF case would never reach the compiler.
"""

import json
from typing import Any

import numpy as np

from .graph import ELEMENTS, Block, Graph, Operator, Value

ENUMS = {
    "nan_mode": "nan_mode",
    "rounding_mode": "rounding_mode",
    "mode": "resize_mode",
}
REGIONS = ("then_graph", "else_graph", "cond_graph", "body_graph")
# An ERROR_IF case makes a list too long by adding a name that no tensor has.
UNDECLARED = Value("i32", 4, ())


def tensor_type(value: Value) -> str:
    return "tensor<" + "".join(f"{size}x" for size in value.shape) + value.element + ">"


def type_of(value: Value) -> str:
    return f"!tosa.shape<{value.count}>" if value.element == "index" else tensor_type(value)


def dense(value: Value) -> str:
    data = np.frombuffer(value.data, np.uint8)
    if value.element == "i4":
        data = np.stack([data & 15, data >> 4], axis=1).ravel()
    data = data[: value.count * value.width]
    if not value.count:
        contents = ""
    elif value.element == "i1":
        # Written out, because versions of MLIR pack hexadecimal booleans differently.
        contents = json.dumps((data != 0).reshape(value.shape).tolist())
    else:
        contents = f'"0x{data.tobytes().hex()}"'
    return f"dense<{contents}> : {tensor_type(value)}"


def attribute(name: str, setting: Any, operand: Value) -> str:
    if name in ENUMS:
        return f"#tosa.{ENUMS[name]}<{'NEAREST_NEIGHBOR' if setting == 'NEAREST' else setting}>"
    if name == "acc_type":
        return ELEMENTS[setting][0]
    if name in ("min_val", "max_val"):
        bits = int.from_bytes(bytes(setting[: operand.width]), "little")
        return f"{bits:#x} : {operand.element}"
    if isinstance(setting, list):
        element = "i32" if name == "perms" else "i64"
        return f"array<{element}{': ' if setting else ''}{', '.join(map(str, setting))}>"
    return json.dumps(setting) if isinstance(setting, bool) else f"{setting} : i32"


class BlockWriter:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name
        self.block: Block = graph[name]

    def value(self, name: str) -> Value:
        return self.block.values.get(name, UNDECLARED)

    def ssa(self, name: str) -> str:
        return f"%{self.name}.{name}"

    def names(self, names: list[str]) -> str:
        return ", ".join(map(self.ssa, names))

    def types(self, names: list[str]) -> str:
        return "(" + ", ".join(type_of(self.value(name)) for name in names) + ")"

    def arguments(self) -> str:
        pairs = (f"{self.ssa(name)}: {type_of(self.value(name))}" for name in self.block.inputs)
        return "(" + ", ".join(pairs) + ")"

    def attributes(self, op: Operator) -> dict[str, str]:
        if op.name in ("const", "const_shape"):
            return {"values": dense(self.value(op.outputs[0]))} if op.outputs else {}
        if op.name == "cast":
            # Its one attribute is of TOSA 1.1.
            return {}
        operand = self.value((op.inputs or op.outputs)[0])
        return {
            name: attribute(name, setting, operand)
            for name, setting in op.attributes.items()
            if name not in REGIONS
        }

    def operator(self, op: Operator) -> str:
        text = f"{self.names(op.outputs)} = " if op.outputs else ""
        text += f'"tosa.{op.name}"({self.names(op.inputs)})'
        if attributes := self.attributes(op):
            text += " <{" + ", ".join(f"{key} = {to}" for key, to in attributes.items()) + "}>"
        if blocks := [op.attributes[name] for name in REGIONS if name in op.attributes]:
            text += " (" + ", ".join(BlockWriter(self.graph, b).region() for b in blocks) + ")"
        return f"{text} : {self.types(op.inputs)} -> {self.types(op.outputs)}\n"

    def ordered(self) -> list[Operator]:
        """A flatbuffer may list an operator before those that make its operands."""
        waiting, done = list(self.block.operators), []
        while waiting:
            unmade = {name for op in waiting for name in op.outputs}
            ready = next((op for op in waiting if unmade.isdisjoint(op.inputs)), waiting[0])
            waiting.remove(ready)
            done.append(ready)
        return done

    def body(self, terminator: str) -> str:
        results = self.block.outputs
        last = f'"{terminator}"({self.names(results)}) : {self.types(results)} -> ()\n'
        return "".join(map(self.operator, self.ordered())) + last

    def region(self) -> str:
        return f"{{\n^bb0{self.arguments()}:\n{self.body('tosa.yield')}}}"


def to_mlir(graph: Graph) -> str:
    main = BlockWriter(graph, "main")
    signature = f"{main.arguments()} -> {main.types(main.block.outputs)}"
    return f"func.func @main{signature} {{\n{main.body('func.return')}}}\n"
