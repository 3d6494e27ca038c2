"""PyTorch's fused attention, transformer and LSTM kernels, as the formulas that they compute.

Each takes its operation's arguments by name.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .rules import wide
from .unsupported import UnsupportedError

aten = torch.ops.aten
# The other results of an attention kernel serve only its backward pass.
_FOR_BACKWARD = (None,) * 8
# The `mask_type` of a mask over the keys of each sequence.
_KEY_PADDING = 1
# The `mode` of a recurrent layer.
_LSTM = 2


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
    **_: Any,
) -> tuple[Tensor | None, ...]:
    """A causal mask's diagonal starts at the upper left corner, or ends at the `lower_right`."""
    if dropout_p:
        raise UnsupportedError("its attention has dropout; call model.eval()")
    mask = attn_bias if attn_mask is None else attn_mask
    if is_causal:
        queries, keys = query.shape[-2], key.shape[-2]
        seen = query.new_ones(queries, keys, dtype=torch.bool)
        seen = seen.tril(keys - queries if lower_right else 0)
        mask = torch.where(seen, query.new_zeros(()) if mask is None else mask, -torch.inf)
    grouped = key.shape[1] != query.shape[1]
    result, _ = aten._scaled_dot_product_attention_math(
        query, key, value, mask, 0.0, False, scale=scale, enable_gqa=grouped
    )
    return result, *_FOR_BACKWARD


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


def lstm_layer(
    input: Tensor, hx_: Tensor, cx_: Tensor, reverse: bool, has_biases: bool, **given: Any
) -> tuple[Tensor | None, ...]:
    """One direction of one layer. Time is the first axis."""
    if given["mode"] != _LSTM or given["batch_sizes"] or given["batch_first"]:
        raise UnsupportedError("it has a recurrent layer that is not a plain LSTM")
    dtype = wide(input.dtype)
    of_input, of_state, *biases = (given[f"weight{i}"].to(dtype) for i in range(4))
    steps = functional.linear(input.to(dtype), of_input, sum(biases) if has_biases else None)
    hidden, cell = (each.to(dtype).reshape(input.shape[1], -1) for each in (hx_, cx_))
    order, outputs = -1 if reverse else 1, []
    for step in steps.unbind()[::order]:
        admit, keep, new, show = (step + functional.linear(hidden, of_state)).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * new.tanh()
        hidden = show.sigmoid() * cell.tanh()
        outputs.append(hidden)
    results = torch.stack(outputs[::order]), hidden.reshape(hx_.shape), cell.reshape(cx_.shape)
    return *(each.to(input.dtype) for each in results), None


FORMULAS: dict[Any, Callable[..., Any]] = {
    aten._scaled_dot_product_flash_attention_for_cpu.default: attention,
    aten._scaled_dot_product_flash_attention.default: functools.partial(
        attention, lower_right=True
    ),
    aten._scaled_dot_product_efficient_attention.default: attention,
    aten._scaled_dot_product_cudnn_attention.default: attention,
    aten._native_multi_head_attention.default: multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: encoder_layer,
    aten.mkldnn_rnn_layer.default: lstm_layer,
}
