"""Matrix products. Operands of 16 bits are widened, which tosac sees through."""

import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir import emit
from ..ir.value import is_known
from ..unsupported import UnsupportedError
from .indexing import look_up, segments
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()
# The rows of a grouped product are padded to blocks of so many, which each have one matrix.
_BLOCK = 64


def product(x: Tensor, y: Tensor, formula: str) -> Tensor:
    """In a wide type."""
    return emit.contracted(x.to(wide(x.dtype)), y.to(wide(x.dtype)), formula)


def batched(x: Tensor, y: Tensor) -> Tensor:
    """Of matrices with the same leading axes, in a wide type."""
    count = math.prod(x.shape[:-2])
    flat = product(x.reshape(count, *x.shape[-2:]), y.reshape(count, *y.shape[-2:]), "bmk,bkn->bmn")
    return flat.reshape(*x.shape[:-1], y.shape[-1])


def _plain(formula: str) -> Callable[..., Tensor]:
    return lambda x, y, out_dtype=None: product(x, y, formula).to(out_dtype or x.dtype)


def _added(formula: str) -> Callable[..., Tensor]:
    def rule(start: Tensor, x: Tensor, y: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        result = product(x, y, formula)
        if not x.is_floating_point():
            beta, alpha = int(beta), int(alpha)
        result = result if alpha == 1 else result * alpha
        if beta != 0:
            result = result + (start if beta == 1 else start.to(result.dtype) * beta)
        return result.to(x.dtype)

    return rule


RULES.rewrite(aten.mm.default, aten.mm.dtype)(_plain("mk,kn->mn"))
RULES.rewrite(aten.bmm.default, aten.bmm.dtype)(_plain("bmk,bkn->bmn"))
RULES.rewrite(aten.mv.default)(_plain("mk,k->m"))
RULES.rewrite(aten.dot.default, aten.vdot.default)(_plain("k,k->"))
RULES.rewrite(aten._int_mm.default)(lambda x, y: product(x, y, "mk,kn->mn"))
RULES.rewrite(aten.addmm.default)(_added("mk,kn->mn"))
RULES.rewrite(aten.baddbmm.default)(_added("bmk,bkn->bmn"))
RULES.rewrite(aten.addbmm.default)(_added("bmk,bkn->mn"))
RULES.rewrite(aten.addmv.default)(_added("mk,k->m"))


@RULES.rewrite(aten._trilinear.default)
def trilinear(*operands: Any) -> Tensor:
    """Each of three tensors lacks some of the axes, and some axes are summed over."""
    tensors, lacks, summed = operands[:3], operands[3:6], operands[6]
    letters = string.ascii_letters[: tensors[0].dim() + len(lacks[0])]

    def without(axes: Sequence[int]) -> str:
        return "".join(it for axis, it in enumerate(letters) if axis not in axes)

    (first, second, third), kept = map(without, lacks), without(summed)
    between = "".join(it for it in letters if it in first + second and it in third + kept)
    partial = product(tensors[0], tensors[1], f"{first},{second}->{between}")
    return product(partial, tensors[2], f"{between},{third}->{kept}").to(tensors[0].dtype)


@RULES.rewrite(aten._grouped_mm.default)
def grouped(
    x: Tensor, y: Tensor, offs: Tensor | None = None, bias: Any = None, out_dtype: Any = None
) -> Tensor:
    """`offs` has the end of each group's rows, columns or depth."""
    if bias is not None:
        raise UnsupportedError("it has a bias")
    if offs is None:
        result = batched(x, y)
    elif y.dim() == 3:
        result = _by_rows(x, y, offs.long())
    elif x.dim() == 3:
        result = _by_rows(y.T, x.mT, offs.long()).T
    else:
        is_own = segments(offs, x.shape[1]) + 1 == torch.arange(offs.shape[0])[:, None]
        result = batched(torch.where(is_own[:, None], x, 0), torch.where(is_own[..., None], y, 0))
    return result.to(out_dtype or x.dtype)


def _by_rows(x: Tensor, matrices: Tensor, ends: Tensor) -> Tensor:
    rows, groups = x.shape[0], matrices.shape[0]
    own = segments(ends, rows) + 1
    if is_known(rows <= 2 * groups):
        # With few rows, each reads its own matrix, and most matrices are never read.
        result = (x.to(wide(x.dtype))[..., None] * look_up(matrices, [own])).sum(1)
        return torch.where((own < groups)[:, None], result, 0)
    starts = torch.cat([ends.new_zeros(1), ends[:-1]])
    blocks = (ends - starts + (_BLOCK - 1)) // _BLOCK
    first_blocks, count = blocks.cumsum(0) - blocks, rows // _BLOCK + groups
    # From a row's number to its place among the padded ones.
    shifts = first_blocks * _BLOCK - starts
    owners = segments(first_blocks, count)
    sources = torch.arange(count * _BLOCK).view(count, _BLOCK) - look_up(shifts, [owners])[:, None]
    padded = batched(look_up(x, [sources]), look_up(matrices, [owners])).flatten(0, 1)
    result = look_up(padded, [torch.arange(rows) + look_up(shifts, [own])])
    return torch.where((own < groups)[:, None], result, 0)
