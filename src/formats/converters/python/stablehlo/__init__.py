"""Reads StableHLO with jaxlib, and writes it as TOSA, SCF and linalg.

jaxlib's own passes to linalg leave loops, sorts and scatters as they are, and turn a cumulative
sum into a quadratic window. So each operation has a rule here.
"""

import re
from collections import Counter
from typing import Any

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

from ..refusal import INVALID, UNSUPPORTED, RefusalError, unsupported
from . import arithmetic, indexing, layout, reductions
from .text import Value, Writer
from .walk import CONTROL, MOST_DEPTH, Walk, descendants, name_of, place, typed

RULES = CONTROL | arithmetic.RULES | indexing.RULES | layout.RULES | reductions.RULES


def convert(file: bytes) -> str:
    registry = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    with ir.Context() as context:
        context.append_dialect_registry(registry)
        for dialect in (chlo, sdy, stablehlo):
            dialect.register_dialect(context)
        context.load_all_available_dialects()
        context.allow_unregistered_dialects = True
        module = _read(context, file)
        if any(name.startswith("chlo.") for name in map(name_of, _lacking(module))):
            stablehlo.register_stablehlo_passes()
            expansion = "builtin.module(func.func(chlo-legalize-to-stablehlo))"
            passmanager.PassManager.parse(expansion).run(module.operation)
        _refuse(module)
        return _program(module)


def _read(context: Any, file: bytes) -> Any:
    try:
        if file.startswith(b"ML\xefR") and b"StableHLO_v" in file[:32]:
            return stablehlo.deserialize_portable_artifact(context, file)
        return ir.Module.parse(file)
    except (ir.MLIRError, ValueError) as error:
        raise RefusalError(INVALID, f"jaxlib cannot read this StableHLO: {error}") from None


def _lacking(module: Any) -> list[Any]:
    structure = ("func.func", "func.return", "stablehlo.return", "sdy.mesh")
    inner = descendants(module.operation)
    return [op for op in inner if name_of(op) not in RULES and op.name not in structure]


def _located(op: Any, module: Any) -> str:
    """JAX's own functions have no lines, and their calls do."""
    for _ in range(MOST_DEPTH):
        function = op.parent
        while function.name not in ("func.func", "builtin.module"):
            function = function.parent
        name = function.attributes["sym_name"].value if function.name == "func.func" else ""
        calls = (it for it in descendants(module.operation) if it.name == "func.call")
        caller = next((it for it in calls if it.attributes["callee"].value == name), None)
        if place(op) or caller is None:
            break
        op = caller
    return place(op)


def _refuse(module: Any) -> None:
    lacking = _lacking(module)
    if any(name_of(op) == "custom_call @shape_assertion" for op in lacking):
        raise unsupported("symbolic shapes; export the function for fixed ones")
    first = {name_of(op): op for op in reversed(lacking)}
    counts = sorted(Counter(map(name_of, lacking)).items())
    if counts:
        said = (
            f"StableHLO's {name} ({n} of them){_located(first[name], module)}" for name, n in counts
        )
        raise RefusalError(UNSUPPORTED, *said)


def _declared(value: Value) -> str:
    """tosac's unsigned types, which are those that it has, stand only around a program."""
    if value.is_unsigned and value.bits > 16:
        raise unsupported(f"an argument or result of u{value.element}; bitcast it to a signed type")
    return value.type.replace(value.element, "u" * value.is_unsigned + value.element)


def _program(module: Any) -> str:
    functions = {
        op.operation.attributes["sym_name"].value: op.operation
        for op in module.body
        if op.operation.name == "func.func"
    }
    if "main" not in functions and len(functions) != 1:
        raise RefusalError(INVALID, "this StableHLO has no function called @main")
    region = (functions.get("main") or next(iter(functions.values()))).regions[0]
    w, given = Writer(), []
    declared = [typed(each.type, f"%arg{n}") for n, each in enumerate(region.blocks[0].arguments)]
    for value in declared:
        cast = (
            f"builtin.unrealized_conversion_cast {value.name} : {_declared(value)} to {value.type}"
        )
        given.append(value.named(w.line(cast)) if value.is_unsigned else value)
    names, types = [], []
    for value in Walk(w, RULES, functions).run(region, given):
        cast = (
            f"builtin.unrealized_conversion_cast {value.name} : {value.type} to {_declared(value)}"
        )
        names.append(w.line(cast) if value.is_unsigned else value.name)
        types.append(_declared(value))
    head = ", ".join(f"{value.name}: {_declared(value)}" for value in declared)
    end = f'"func.return"({", ".join(names)}) : ({", ".join(types)}) -> ()'
    main = [f"func.func @main({head}) -> ({', '.join(types)}) {{", *w.lines, end, "}"]
    resources = re.findall(r"\n\{-#.*", str(module), re.DOTALL) if w.has_resources else []
    return "\n".join([*main, *w.functions, *resources])
