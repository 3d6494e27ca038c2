"""PyTorch's fused layers, as the formulas that they compute. Each takes its arguments by name."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .table import Rules, by_name, wide

aten = torch.ops.aten
RULES = Rules()
# The `mask_type` of a mask over the keys of each sequence.
_KEY_PADDING = 1


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
    average_attn_weights: bool = True,
    **_: Any,
) -> tuple[Tensor, Tensor]:
    parts = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    q, k, v = (
        functional.linear(*part).unflatten(2, (num_head, -1)).transpose(1, 2) for part in parts
    )
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _KEY_PADDING else mask
        scores = scores.masked_fill(hidden.bool(), -torch.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), proj_weight, proj_bias)
    return result, weights.mean(1) if average_attn_weights else weights


def encoder_layer(
    src: Tensor, num_heads: int, use_gelu: bool, norm_first: bool, eps: float, **given: Any
) -> Tensor:
    def weight_and_bias(layer: str, number: int) -> tuple[Tensor, Tensor]:
        return given[f"{layer}_weight_{number}"], given[f"{layer}_bias_{number}"]

    def attend(x: Tensor) -> Tensor:
        return multi_head_attention(x, x, x, num_heads, **given)[0]

    def feed_forward(x: Tensor) -> Tensor:
        x = functional.linear(x, *weight_and_bias("ffn", 1))
        return functional.linear(
            functional.gelu(x) if use_gelu else x.relu(), *weight_and_bias("ffn", 2)
        )

    def normalize(x: Tensor, number: int) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *weight_and_bias("norm", number), eps)

    x = src
    for number, block in enumerate((attend, feed_forward), 1):
        x = x + block(normalize(x, number)) if norm_first else normalize(x + block(x), number)
    return x


def rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None
) -> tuple[Tensor, Tensor]:
    x = input.to(wide(input.dtype))
    squares = (x * x).mean([*range(-len(normalized_shape), 0)], True)
    scale = (squares + (torch.finfo(x.dtype).eps if eps is None else eps)).rsqrt()
    return (x * scale if weight is None else x * scale * weight).to(input.dtype), scale


@RULES.rewrite(aten.native_group_norm.default)
def group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    n: Any,
    c: Any,
    _: Any,
    groups: int,
    eps: float,
) -> tuple[Tensor, ...]:
    """PyTorch's decomposition goes through `as_strided`, which fixes the sizes."""
    x = input.to(wide(input.dtype)).unflatten(1, (groups, c // groups))
    variance, mean = torch.var_mean(x, [*range(2, x.ndim)], correction=0, keepdim=True)
    scale = (variance + eps).rsqrt()
    y, per_channel = ((x - mean) * scale).flatten(1, 2), (c, *[1] * (input.ndim - 2))
    y = y if weight is None else y * weight.view(per_channel)
    y = y if bias is None else y + bias.view(per_channel)
    kept = (input if weight is None else weight).dtype
    return y.to(input.dtype), *(it.view(n, groups).to(kept) for it in (mean, scale))


for _operation, _rule in {
    aten._native_multi_head_attention.default: multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: encoder_layer,
    aten._fused_rms_norm.default: rms_norm,
}.items():
    RULES.rewrite(_operation)(by_name(_operation, _rule))
