"""How a file lists its rules. Each takes its operation's arguments, and calls PyTorch or `emit`."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Rule = TypeVar("Rule", bound=Callable[..., Any])


def _adding(
    table: dict[Any, Callable[..., Any]], overloads: tuple[Any, ...]
) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(overloads, rule))
        return rule

    return register


class Rules:
    def __init__(self) -> None:
        self.rewrites: dict[Any, Callable[..., Any]] = {}
        self.imitations: dict[Any, Callable[..., Any]] = {}
        self.complex: dict[Any, Callable[..., Any]] = {}

    def rewrite(self, *overloads: Any) -> Callable[[Rule], Rule]:
        """A rule that returns NotImplemented leaves the operation to PyTorch's decomposition."""
        return _adding(self.rewrites, overloads)

    def imitate(self, *overloads: Any) -> Callable[[Rule], Rule]:
        """For an operation of the model whose values in eager depend on devices or strides.

        The rule first gets the arguments as eager has them, with tensors that hold no data.
        """
        return _adding(self.imitations, overloads)

    def on_complex(self, *overloads: Any) -> Callable[[Rule], Rule]:
        """For the calls that have a complex tensor, number or `dtype`, which no other rule gets."""
        return _adding(self.complex, overloads)


def wide(dtype: torch.dtype) -> torch.dtype:
    """What to compute in. Integers are then all signed."""
    if dtype.itemsize >= 4:
        return dtype
    return torch.float32 if dtype.is_floating_point else torch.int32


def by_name(operation: Any, rule: Any) -> Callable[..., Any]:
    """For a rule that takes the arguments by the names in the operation's schema."""
    names = [argument.name for argument in operation._schema.arguments]
    return lambda *args, **kwargs: rule(**dict(zip(names, args, strict=False)), **kwargs)
