"""Sends each ATen operation on values to its rule, or else to PyTorch's decomposition of it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from . import rules
from .ir import emit
from .ir.value import Value
from .unsupported import UnsupportedError

aten = torch.ops.aten
# A decomposition that is inside itself so often will never end.
_MOST_NESTED = 6


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    return {**decomposition_table, **core_aten_decompositions()}


class _Translation(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self._active: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        # This is how a graph's fake tensors tell their device.
        if operation is torch.ops.prim.device.default:
            return args[0].fake_device
        if self._active.count(operation) >= _MOST_NESTED:
            raise UnsupportedError("it has no rule")
        self._active.append(operation)
        try:
            with self:
                named = {name: _lifted(each) for name, each in (kwargs or {}).items()}
                return apply(operation, _lifted(args), named)
        finally:
            self._active.pop()


@contextmanager
def translating() -> Iterator[None]:
    """In inference mode even the composite operations reach the rules."""
    with (
        _disable_current_modes(),
        torch.inference_mode(),
        torch._C._DisableAutocast(),
        torch._C.DisableTorchFunction(),
        enable_python_dispatcher(),
        _Translation(),
    ):
        yield


def _lifted(operand: Any) -> Any:
    if isinstance(operand, list | tuple):
        return [*map(_lifted, operand)]
    return (
        emit.constant(operand)
        if isinstance(operand, Tensor) and not isinstance(operand, Value)
        else operand
    )


def _is_complex(operand: Any) -> bool:
    if isinstance(operand, list):
        return any(map(_is_complex, operand))
    dtype = operand.dtype if isinstance(operand, Tensor) else operand
    return isinstance(operand, complex) or (isinstance(dtype, torch.dtype) and dtype.is_complex)


def apply(operation: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """A result that only the backward pass needs may be None."""
    if torch.Tag.nondeterministic_seeded in operation.tags and operation not in rules.REWRITES:
        if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        raise UnsupportedError("it draws random numbers; for dropout, call eval()")
    if operation._schema.is_mutable and (result := _in_place(operation, args, kwargs)) is not None:
        return result
    own = rules.COMPLEX if _is_complex([*args, *kwargs.values()]) else rules.REWRITES
    candidates = (
        own.get(operation),
        _decompositions().get(operation),
        getattr(operation, "impl_aten", None),
    )
    for rule in filter(None, (*candidates, operation.decompose)):
        result = rule(*args, **kwargs)
        if result is not NotImplemented:
            if (count := len(operation._schema.returns)) > 1:
                result = (*result, *[None] * count)[:count]
            return _as_new(result, args[0] if operation.is_view else None)
    raise UnsupportedError(
        "it has no rule" if own is rules.REWRITES else "it has no rule for complex numbers"
    )


def _as_new(result: Any, base: Any) -> Any:
    """A rule may return its operand, which must not change along with the result."""
    if isinstance(result, list | tuple):
        return (list if isinstance(result, list) else tuple)(_as_new(each, base) for each in result)
    if not isinstance(result, Value):
        return result
    new = emit.renamed(result)
    if base is not None:
        new.is_shared = base.is_shared = True
    return new


def _in_place(operation: Any, args: list[Any], kwargs: dict[str, Any]) -> Value | None:
    """Decompositions update their own temporaries. The value then names the result instead."""
    name = operation.overloadpacket.__name__
    if not name.endswith("_") or operation.namespace != "aten":
        return None
    target: Value = args[0]
    changes_shape = torch.Tag.inplace_view in operation.tags
    if target.is_shared and not changes_shape:
        raise UnsupportedError("its decomposition writes through a view")
    pure = f"__{name[3:]}" if name.startswith("__i") else name[:-1]
    result = getattr(aten, pure)(*args, **kwargs).to(target.dtype)
    if changes_shape:
        with _disable_current_modes():
            target.data = result
    target.ssa, target.mlir_type = result.ssa, result.mlir_type
    return target
