"""A program's entry function, which works out every size from its arguments' dimensions."""

import functools
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.utils._sympy import functions

from ..unsupported import UnsupportedError
from . import emit
from .function import Function, Statement, quoted
from .value import Shape, Value, spelling

_FOLDS = {
    **{sympy.Add: "addi", sympy.Mul: "muli", sympy.Max: "maxsi", sympy.Min: "minsi"},
    **{functions.Max: "maxsi", functions.Min: "minsi"},
    **{functions.FloorDiv: "floordivsi", functions.CleanDiv: "floordivsi"},
}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
_CALLEE = re.compile(r"^(?:func\.func private| *(?:%\S+ = )?func\.call) @", re.MULTILINE)
_ROUNDINGS = (functions.TruncToInt, functions.FloorToInt, functions.CeilToInt)


class Entry(Function):
    def __init__(self, carry: Callable[[Any], str]) -> None:
        """`carry` names a size that does not follow from the dimensions so far."""
        super().__init__()
        self._carry = carry
        self._known: dict[Any, str] = {}
        self._equal: list[tuple[str, Any]] = []

    def argument(self, shape: Shape, dtype: torch.dtype) -> Value:
        """All come before the first use of a size."""
        value = self.parameter(shape, dtype)
        name, declared = self.parameters[-1] = value.ssa, _declared(value)
        for axis, size in enumerate(map(spelling, shape)):
            if isinstance(size, int):
                continue
            own = self.once(f"tensor.dim {name}, {self.index(axis)} : {declared}")
            if size.is_Symbol and size not in self._known:
                self._known[size] = own
            else:
                self._equal.append((own, size))
        if dtype == torch.uint8:
            return emit.result(f"tosa.cast {name} : ({declared}) ->", shape, dtype)
        return value

    def carrier(self) -> str:
        """A further argument with no elements, and its first dimension."""
        name, declared = f"%arg{len(self.parameters)}", "tensor<?x0xi8>"
        self.parameters.append((name, declared))
        return self.once(f"tensor.dim {name}, {self.index(0)} : {declared}")

    def expression(self, size: Any) -> str:
        if isinstance(size, int) or size.is_Integer:
            return super().expression(size)
        if size not in self._known:
            self._known[size] = self._computed(size) or self._carry(size)
        return self._known[size]

    def _computed(self, size: Any) -> str | None:
        def apply(operation: str, operands: Sequence[Any]) -> str:
            return functools.reduce(
                lambda a, b: self.once(f"arith.{operation} {a}, {b} : index"),
                map(self.expression, operands),
            )

        kind, parts = type(size), size.args
        if kind in _FOLDS and all(each.is_integer for each in parts):
            return apply(_FOLDS[kind], parts)
        if kind in (sympy.Pow, functions.PowByNatural) and parts[1].is_Integer and parts[1] > 0:
            return apply("muli", [parts[0]] * int(parts[1]))
        if kind in (functions.Mod, functions.PythonMod, sympy.Mod):
            whole = self.once(
                f"arith.muli {apply('floordivsi', parts)}, {self.expression(parts[1])} : index"
            )
            return self.once(f"arith.subi {self.expression(parts[0])}, {whole} : index")
        if kind is functions.Identity:
            return self.expression(parts[0])
        if kind in _ROUNDINGS and (ratio := _ratio(parts[0])):
            if kind is functions.CeilToInt:
                return apply("ceildivsi", ratio)
            return apply("floordivsi" if kind is functions.FloorToInt else "divsi", ratio)
        return None

    def _condition(self, holds: Any) -> str:
        if isinstance(holds, sympy.And | sympy.Or):
            name = "andi" if isinstance(holds, sympy.And) else "ori"
            parts = map(self._condition, holds.args)
            return functools.reduce(lambda a, b: self.once(f"arith.{name} {a}, {b} : i1"), parts)
        if not isinstance(holds, sympy.core.relational.Relational):
            raise UnsupportedError(f"it has the condition {holds} on sizes")
        left, right = map(self.expression, holds.args)
        return self.once(f"arith.cmpi {_COMPARISONS[holds.rel_op]}, {left}, {right} : index")

    def require(self, holds: Any) -> None:
        """`holds` is SymPy's."""
        if holds is not sympy.true:
            self._assert(self._condition(holds), f"the model needs {holds}")

    def _assert(self, test: str, otherwise: str) -> None:
        self._prologue.append(Statement(f"cf.assert {test}, {quoted(otherwise)}"))

    def program(self, results: Sequence[Tensor], entry: str | None = None) -> str:
        """Its text and its callees'. It is `main`, or else one `entry` among several."""
        for own, size in self._equal:
            test = self.once(f"arith.cmpi eq, {own}, {self.expression(size)} : index")
            self._assert(test, f"a dimension must be {size}")
        returned = []
        for result in results:
            name, declared = result.ssa, _declared(result)
            if result.dtype == torch.uint8:
                name = self.add(f"tosa.cast {name} : ({result.mlir_type}) -> {declared}")
            returned.append((name, declared))
        main = self.text(f"func.func @{entry or 'main'}", returned)
        callees = [each.text for each in self.callees.values()]
        if entry is None:
            return "\n".join([main, *callees])
        marked = main.replace(" {\n", " attributes {tosac.entry} {\n", 1)
        # Each entry's callees are numbered from 0.
        return _CALLEE.sub(rf"\g<0>{entry}.", "\n".join([marked, *callees]))


def _declared(value: Tensor) -> str:
    text: str = value.mlir_type
    return text.replace("i8>", "ui8>") if value.dtype == torch.uint8 else text


def _ratio(real: Any) -> tuple[Any, Any] | None:
    """The integers whose quotient a float is, if it rounds to an integer as that does."""
    if isinstance(real, functions.IntTrueDiv):
        return real.args[0], real.args[1]
    factor, rest = real.as_coeff_Mul()
    scale = Fraction(float(factor))
    is_exact = isinstance(rest, functions.ToFloat) and abs(scale.numerator) < 1 << 16
    return (rest.args[0] * scale.numerator, sympy.Integer(scale.denominator)) if is_exact else None
