"""A Hugging Face language model as two entry functions, which share its weights and a KV cache."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from sampling import Sampler
from torch import Tensor
from torch.export import Dim
from transformers import Cache, CacheLayerMixin

import tosac


@dataclass(frozen=True)
class Limits:
    # The slots of the cache: a prompt and all that follows it.
    context: int = 2048
    # Of the tokens to sample from, or 0 for all.
    top_k: int = 50


class Slots(CacheLayerMixin):
    """One layer's cache, as tensors that an update replaces. tosac writes them in place."""

    is_compileable = True
    is_sliding = False

    def __init__(self, keys: Tensor, values: Tensor, length: Tensor) -> None:
        super().__init__()
        self.keys, self.values, self.length, self.is_initialized = keys, values, length, True

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        positions = self.length + torch.arange(keys.shape[2])
        self.keys = self.keys.index_copy(2, positions, keys)
        self.values = self.values.index_copy(2, positions, values)
        return self.keys, self.values

    def get_seq_length(self) -> Tensor:
        return self.length

    def get_max_length(self) -> int:
        return self.keys.shape[2]

    def get_mask_sizes(self, _: int) -> tuple[int, int]:
        return self.keys.shape[2], 0

    def lazy_initialization(self, keys: Tensor, values: Tensor) -> None:
        raise AssertionError("it starts with its tensors")


class Decoder(torch.nn.Module):
    def __init__(self, model: Any, limits: Limits) -> None:
        super().__init__()
        self.model, self.limits = model, limits
        ends = model.generation_config.eos_token_id
        self.ends = [ends] if isinstance(ends, int) else [*(ends or [])]
        # The model shows the shapes of its own cache.
        with torch.no_grad():
            layers = model(torch.zeros(1, 1, dtype=torch.int64)).past_key_values.layers
        shown = [each for layer in layers for each in (layer.keys, layer.values)]
        self.caches = torch.nn.Module()
        for number, each in enumerate(shown):
            empty = each.new_zeros(*each.shape[:2], limits.context, each.shape[3])
            self.caches.register_buffer(str(number), empty)
        self.register_buffer("length", torch.tensor(0))

    def weights(self) -> dict[str, Tensor]:
        return dict([*self.model.named_parameters(), *self.model.named_buffers()])

    def step(
        self, weights: dict[str, Tensor], tokens: Tensor, length: Tensor, caches: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The logits after `tokens`, which follow so many others; and the caches with them."""
        layers = [Slots(*caches[it : it + 2], length) for it in range(0, len(caches), 2)]
        keywords = {
            "input_ids": tokens[None],
            "position_ids": (length + torch.arange(tokens.shape[0]))[None],
            "past_key_values": Cache(layers=layers),
            "logits_to_keep": 1,
        }
        logits = torch.func.functional_call(self.model, weights, (), keywords).logits
        return logits[0, 0], [each for layer in layers for each in (layer.keys, layer.values)]

    def keep(self, length: Tensor, caches: list[Tensor]) -> None:
        self.length.copy_(length)
        for buffer, cache in zip(self.caches.buffers(), caches, strict=True):
            buffer.copy_(cache)

    def prefill(
        self, prompt: Tensor, start: Tensor, temperature: Tensor, top_p: Tensor, seed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Puts the prompt after the first `start` tokens. Returns the next one, and its logits."""
        logits, caches = self.step(self.weights(), prompt, start, [*self.caches.buffers()])
        length = start + prompt.shape[0]
        self.keep(length, caches)
        return Sampler(self.limits.top_k, temperature, top_p, seed).draw(logits, length), logits

    def generate(
        self, token: Tensor, most: Tensor, temperature: Tensor, top_p: Tensor, seed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Goes on from `token` to an end token. Returns room for the new ones, and their count."""
        weights = self.weights()
        carried = (token, token.new_zeros(self.limits.context), most * 0, *self.caches.buffers())
        # A loop's functions get every tensor as an argument, the unchanging ones too.
        start, given = self.length.clone(), len(carried)
        others = (start, most, temperature, top_p, seed, *weights.values())

        def goes_on(*operands: Tensor) -> Tensor:
            (token, _, count, *_), (start, most, *_) = operands[:given], operands[given:]
            test = (count < most) & (start + count < self.limits.context)
            for end in self.ends:
                test = test & (token[0] != end)
            return test

        def next_token(*operands: Tensor) -> tuple[Tensor, ...]:
            token, tokens, count, *caches = operands[:given]
            start, _, temperature, top_p, seed, *values = operands[given:]
            own = dict(zip(weights, values, strict=True))
            logits, caches = self.step(own, token, start + count, caches)
            sampler = Sampler(self.limits.top_k, temperature, top_p, seed)
            token = sampler.draw(logits, start + count + 1)
            return token, tokens.index_copy(0, count[None], token), count + 1, *caches

        # `torch.while_loop` would trace with Dynamo, which stops at transformers' wrappers.
        loop = torch.ops.higher_order.while_loop
        _, tokens, count, *caches = loop(goes_on, next_token, carried, others)
        self.keep(start + count, caches)
        return tokens, count

    def export(self, path: Path) -> None:
        def arguments(tokens: int) -> tuple[Tensor, ...]:
            numbers = map(torch.tensor, (0, 1.0, 1.0, 0))
            return torch.zeros(tokens, dtype=torch.int64), *numbers

        prompt = {0: Dim("prompt", max=self.limits.context - 1)}
        tosac.export(
            {"prefill": self.prefill, "generate": self.generate},
            {"prefill": arguments(3), "generate": arguments(1)},
            path,
            dynamic_shapes={"prefill": (prompt, None, None, None, None)},
        )
