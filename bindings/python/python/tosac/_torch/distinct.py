"""Finds the writes by index whose places cannot repeat, and so need not be sorted."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from .ir.value import Size, is_known, spelling

aten = torch.ops.aten
_RANGES = (aten.arange.default, aten.arange.start, aten.arange.start_step)
_KEEP_ELEMENTS = (
    *(aten.view.default, aten._unsafe_view.default, aten.reshape.default, aten.unsqueeze.default),
    *(aten.alias.default, aten.clone.default, aten._to_copy.default, aten.to.dtype_layout),
)


def has_distinct_places(node: Node) -> bool:
    """False for any other operation."""
    if node.target is aten.index_copy.default:
        return are_distinct([node.args[2]], [None])
    is_assignment = node.target is aten.index_put.default and not any(node.args[3:])
    return is_assignment and not node.kwargs and are_distinct(node.args[1], _of(node).shape)


def are_distinct(indices: Any, sizes: Any) -> bool:
    """Whether along each of their own axes one of the indices counts up.

    A negative place counts from the end of its size, unless that is None.
    """
    spanned, counted = set(), set()
    for index, size in zip(indices, sizes, strict=False):
        if index is None:
            continue
        like = _of(index)
        if like.dtype in (torch.bool, torch.uint8):
            return False
        axes = {axis for axis in range(-like.dim(), 0) if spelling(like.shape[axis]) != 1}
        spanned |= axes
        if len(axes) == 1 and _counts_up(index, size):
            counted |= axes
    return spanned == counted


def _of(node: Any) -> Any:
    return node.meta.get("val") if isinstance(node, Node) else node


def _counts_up(node: Any, size: Size | None) -> bool:
    """Whether its elements are consecutive, and too few or too great to wrap onto each other."""
    like = _of(node)
    if not isinstance(like, Tensor) or like.dtype != torch.int64:
        return False
    is_safe = size is None or is_known(like.numel() <= size)
    if node.target in _RANGES:
        start, _, step = (0, *node.args, 1) if len(node.args) == 1 else (*node.args, 1)[:3]
        is_whole = isinstance(_of(start), int | torch.SymInt)
        return is_whole and step == 1 and (is_safe or is_known(_of(start) >= 0))
    if node.target in _KEEP_ELEMENTS:
        return _counts_up(node.args[0], size)
    if node.target is aten.add.Tensor and is_safe and not node.kwargs:
        return any(
            _counts_up(own, None) and _is_single(_of(other))
            for own, other in (node.args, node.args[::-1])
        )
    return False


def _is_single(operand: Any) -> bool:
    return not isinstance(operand, Tensor) or all(spelling(it) == 1 for it in operand.shape)
