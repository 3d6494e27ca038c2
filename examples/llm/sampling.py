"""Draws a token on the device. A seed and a position always give the same one."""

from dataclasses import dataclass

import torch
from torch import Tensor


def uniform(seed: Tensor, position: Tensor) -> Tensor:
    """A number in [0, 1), by a hash of the two."""
    bits = seed * 0x2545F4914F6CDD1D + position
    for factor in (0x3C79AC492BA7B653, 0x1C69B3F74AC4AE35, 0x2545F4914F6CDD1D):
        bits = (bits ^ ((bits >> 32) & 0xFFFFFFFF)) * factor
    return ((bits >> 40) & 0xFFFFFF).float() / 2**24


@dataclass(frozen=True)
class Sampler:
    # With 0, every token may be drawn.
    top_k: int
    # At 0 the likeliest is.
    temperature: Tensor
    top_p: Tensor
    seed: Tensor

    def draw(self, logits: Tensor, position: Tensor) -> Tensor:
        """As a tensor of one token."""
        best, tokens = logits.float().topk(min(self.top_k or len(logits), len(logits)))
        weights = ((best - best[0]) / self.temperature.clamp(min=1e-20)).exp()
        totals = weights.cumsum(0)
        # The fewest of the likeliest that reach `top_p`, and always one.
        is_kept = totals - weights < self.top_p * totals[-1]
        kept = torch.where(is_kept, totals, totals[0]).amax()
        rank = (totals < uniform(self.seed, position) * kept).sum()
        return tokens.gather(0, torch.where(self.temperature > 0, rank, 0)[None])
