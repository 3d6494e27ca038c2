"""How a file says which operations it keeps, and how it rewrites others."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Rule = TypeVar("Rule", bound=Callable[..., Any])


class Rules:
    def __init__(self, *primitives: Any) -> None:
        """`primitives` are the overloads that torch-mlir may get."""
        self.primitives = set(primitives)
        self.rewrites: dict[Any, Callable[..., Any]] = {}
        self.imitations: dict[Any, Callable[..., Any]] = {}

    def rewrite(self, *overloads: Any) -> Callable[[Rule], Rule]:
        """A rule for a primitive returns NotImplemented once its operands are plain."""

        def register(rule: Rule) -> Rule:
            self.rewrites.update(dict.fromkeys(overloads, rule))
            return rule

        return register

    def imitate(self, *overloads: Any) -> Callable[[Rule], Rule]:
        """For an operation of the model whose values in eager depend on devices or strides.

        The rule first gets the arguments as eager has them, with tensors that hold no data.
        """

        def register(rule: Rule) -> Rule:
            self.imitations.update(dict.fromkeys(overloads, rule))
            return rule

        return register


def wide(dtype: torch.dtype) -> torch.dtype:
    """What to compute in. torch-mlir gets the signs of narrow integers wrong."""
    if dtype.itemsize >= 4:
        return dtype
    return torch.float32 if dtype.is_floating_point else torch.int32
