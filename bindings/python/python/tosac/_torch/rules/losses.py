"""Losses that take classes. Eager sums only the positive margins, so it leaves out a NaN too."""

import torch
from torch import Tensor
from torch._decomp.decompositions import apply_loss_reduction

from .indexing import checked, take_along
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()


@RULES.rewrite(aten.multi_margin_loss.default)
def multi_margin(
    x: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    scores, target = torch.atleast_2d(x).to(wide(x.dtype)), target.reshape(-1, 1)
    margins = margin - scores.gather(1, target) + scores
    terms = margins**p if weight is None else margins**p * weight[target]
    counts = (margins > 0) & (torch.arange(scores.shape[1]) != target)
    losses = torch.where(counts, terms, 0).mean(1).reshape(x.shape[:-1])
    loss: Tensor = apply_loss_reduction(losses, reduction)
    return loss.to(x.dtype)


@RULES.rewrite(aten.multilabel_margin_loss_forward.default)
def multilabel_margin(x: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    """A row of `target` lists classes, up to its first -1."""
    scores, labels = torch.atleast_2d(x.to(wide(x.dtype)), target)
    classes, labels = torch.arange(scores.shape[1]), checked(labels + 1, scores.shape[1] + 1) - 1
    is_listed = classes < torch.where(labels < 0, classes, scores.shape[1]).amin(1, True)
    is_target = ((labels[..., None] == classes) & is_listed[..., None]).any(1)
    margins = 1 - take_along(scores, 1, labels.clamp(min=0))[..., None] + scores[:, None]
    counts = (margins > 0) & is_listed[..., None] & ~is_target[:, None]
    losses = torch.where(counts, margins, 0).sum(1).mean(1).reshape(x.shape[:-1])
    loss = apply_loss_reduction(losses, reduction)
    return loss.to(x.dtype), is_target.to(x.dtype).reshape(target.shape)
