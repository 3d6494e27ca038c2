"""Attention's kernels, as the one formula that they compute. Rules take arguments by name."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ..ir import emit
from ..unsupported import UnsupportedError
from .products import batched
from .table import Rules, by_name

aten = torch.ops.aten
RULES = Rules()
# The `custom_mask_type` whose diagonal ends at the lower right corner.
_FROM_LOWER_RIGHT = 2


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    attn_bias: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    lower_right: bool = False,
    window: tuple[Any, Any] = (None, None),
    **_: Any,
) -> Tensor:
    """The diagonal starts at the upper left corner, or ends at the `lower_right`.

    `window` has how many keys before and after the diagonal a query sees.
    """
    if dropout_p:
        raise UnsupportedError("it has dropout; call model.eval()")
    key, value = (_for_each_head(each, query) for each in (key, value))
    heads = emit.broadcast_shape(*(each.shape[:-2] for each in (query, key, value)))
    query, key, value = (each.expand(*heads, -1, -1) for each in (query, key, value))
    scores = batched(query, key.mT) * (
        1 / torch.sym_sqrt(torch.sym_max(query.shape[-1], 1)) if scale is None else scale
    )
    mask = attn_bias if attn_mask is None else attn_mask
    if mask is not None:
        scores = (
            torch.where(mask, scores, -math.inf)
            if mask.dtype == torch.bool
            else scores + mask.to(scores.dtype)
        )
    (queries, keys), (before, after) = scores.shape[-2:], (window[0], 0 if is_causal else window[1])
    ahead = torch.arange(keys) - torch.arange(queries)[:, None]
    diagonal = keys - queries if lower_right else 0
    if after is not None and after >= 0:
        scores = torch.where(ahead <= diagonal + after, scores, -math.inf)
    if before is not None and before >= 0:
        scores = torch.where(ahead >= diagonal - before, scores, -math.inf)
    may_hide_rows = mask is not None or lower_right or before is not None
    weights = aten._safe_softmax(scores, -1) if may_hide_rows else scores.softmax(-1)
    return batched(weights, value).to(query.dtype)


def _for_each_head(x: Tensor, query: Tensor) -> Tensor:
    """A group of the queries' heads shares one."""
    if min(x.dim(), query.dim()) < 3 or x.shape[-3] in (1, query.shape[-3]) or query.shape[-3] == 1:
        return x
    group = query.shape[-3] // x.shape[-3]
    return x.unsqueeze(-3).expand(*x.shape[:-2], group, -1, -1).flatten(-4, -3)


def _kernel(**named: Any) -> tuple[Tensor | None, ...]:
    """Its other results serve only the backward pass."""
    return (attention(**named),)


def _positions_first(
    query: Tensor, key: Tensor, value: Tensor, **named: Any
) -> tuple[Tensor | None, ...]:
    """The kernels below those, which take positions before heads."""
    known = ("bias", "window_size_left", "window_size_right")
    for name, each in named.items():
        if isinstance(each, Tensor) and name not in known:
            raise UnsupportedError(f"it has {name}")
    window = named.get("window_size_left"), named.get("window_size_right")
    if named.get("window_size"):
        window = named["window_size"] - 1, None
    if (kind := named.get("custom_mask_type")) is not None:
        named |= {"is_causal": bool(kind), "attn_bias": named["bias"]}
    operands = (each.transpose(1, 2) for each in (query, key, value))
    named |= {"lower_right": kind in (None, _FROM_LOWER_RIGHT), "window": window}
    result = attention(*operands, **named)
    return (result.transpose(1, 2),)


def _cudnn(cum_seq_q: Any, **named: Any) -> tuple[Tensor | None, ...]:
    if cum_seq_q is not None:
        raise UnsupportedError("it has cum_seq_q")
    return _kernel(**named)


for _operation, _rule in {
    aten.scaled_dot_product_attention.default: attention,
    aten._scaled_dot_product_flash_attention_for_cpu.default: _kernel,
    aten._scaled_dot_product_flash_attention.default: functools.partial(_kernel, lower_right=True),
    aten._scaled_dot_product_efficient_attention.default: _kernel,
    aten._scaled_dot_product_cudnn_attention.default: _kernel,
    aten._scaled_dot_product_fused_attention_overrideable.default: _kernel,
    aten._cudnn_attention_forward.default: _cudnn,
    aten._flash_attention_forward.default: _positions_first,
    aten._efficient_attention_forward.default: _positions_first,
}.items():
    RULES.rewrite(_operation)(by_name(_operation, _rule))
