"""Small models of many kinds, with seeded weights: each a module, and its inputs by keyword."""

from collections.abc import Callable
from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

Example = tuple[nn.Module, dict[str, Any]]
TEXT = {
    **{"vocab_size": 96, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2},
    **{"num_attention_heads": 4, "max_position_embeddings": 64, "pad_token_id": 0},
    **{"bos_token_id": 1, "eos_token_id": 2},
}
GROUPED = {**TEXT, "num_key_value_heads": 2}
TWO_SIDED = {
    **{"vocab_size": 96, "d_model": 32, "encoder_layers": 1, "decoder_layers": 1},
    **{"encoder_attention_heads": 2, "decoder_attention_heads": 2, "pad_token_id": 0},
    **{"encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "bos_token_id": 1, "eos_token_id": 2},
    "decoder_start_token_id": 1,
}
SMALL_RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}


def ids(*shape: int) -> Tensor:
    return torch.randint(3, 96, shape)


def tokens() -> dict[str, Any]:
    mask = (torch.arange(9) < torch.tensor([[9], [6]])).long()
    return {"input_ids": ids(2, 9), "attention_mask": mask}


def decoded() -> dict[str, Any]:
    return {**tokens(), "use_cache": False}


def pixels(side: int) -> Callable[[], dict[str, Any]]:
    return lambda: {"pixel_values": torch.randn(1, 3, side, side)}


def from_transformers(
    name: str, inputs: Callable[[], dict[str, Any]], **config: Any
) -> Callable[[], Example]:
    def make() -> Example:
        kind = getattr(transformers, name)
        return kind(kind.config_class(**config)), inputs()

    return make


def from_timm(name: str, side: int, **config: Any) -> Callable[[], Example]:
    return lambda: (
        timm.create_model(name, num_classes=10, **config),
        {"x": torch.randn(1, 3, side, side)},
    )


class Diffusion(nn.Module):
    """A U-Net's step: a time embedding, a level down and up, and attention to a prompt."""

    def __init__(self) -> None:
        super().__init__()
        self.time, self.first = nn.Linear(16, 8), nn.Conv2d(4, 8, 3, padding=1)
        self.down, self.norm = nn.Conv2d(8, 16, 3, 2, 1), nn.GroupNorm(4, 16)
        self.attention = nn.MultiheadAttention(16, 2, kdim=12, vdim=12, batch_first=True)
        self.up, self.last = nn.ConvTranspose2d(16, 8, 4, 2, 1), nn.Conv2d(32, 4, 1)

    def forward(self, x: Tensor, time: Tensor, prompt: Tensor) -> Tensor:
        angles = time[:, None] * torch.exp(-torch.arange(8) * 0.9)
        skip = (
            self.first(x) + self.time(torch.cat([angles.sin(), angles.cos()], 1))[..., None, None]
        )
        low = functional.silu(self.norm(self.down(skip)))
        seen, _ = self.attention(low.flatten(2).mT, prompt, prompt, need_weights=False)
        low = low + seen.mT.reshape(low.shape)
        return self.last(torch.cat([skip, self.up(low), functional.interpolate(low, None, 2.0)], 1))


class Recommender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(50, 8, mode=it) for it in ("sum", "mean", "max"))
        self.dense, self.top = nn.Linear(5, 8), nn.Linear(14, 1)

    def forward(self, dense: Tensor, items: Tensor, offsets: Tensor) -> Tensor:
        own = self.dense(dense).relu()
        features = torch.stack([own, *(bag(items, offsets) for bag in self.bags)], 1)
        rows, columns = torch.triu_indices(4, 4, 1)
        return self.top(torch.cat([own, (features @ features.mT)[:, rows, columns]], 1)).sigmoid()


class GraphAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.nodes, self.score = nn.Linear(6, 8), nn.Linear(16, 1)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x, (source, target) = self.nodes(x), edges
        scores = functional.leaky_relu(self.score(torch.cat([x[source], x[target]], 1)))[:, 0]
        most = x.new_zeros(len(x)).scatter_reduce(0, target, scores, "amax", include_self=False)
        weights = (scores - most[target]).exp()
        totals = x.new_zeros(len(x)).scatter_add(0, target, weights)
        return torch.zeros_like(x).index_add(
            0, target, x[source] * (weights / totals[target])[:, None]
        )


class Sampler(nn.Module):
    """A repetition penalty, top-k and top-p, with noise that it is given."""

    def forward(self, logits: Tensor, earlier: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        logits = logits.scatter(1, earlier, logits.gather(1, earlier) / 1.3)
        logits = logits.masked_fill(logits < logits.topk(20).values[:, -1:], -torch.inf)
        ordered, places = logits.sort(descending=True)
        shares = ordered.softmax(1)
        logits = logits.masked_fill(
            (shares.cumsum(1) - shares > 0.9).gather(1, places.argsort()), -torch.inf
        )
        return logits.softmax(1), torch.searchsorted(logits.softmax(1).cumsum(1), noise)


class Speech(nn.Module):
    """A spectrogram, and recurrent layers."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(21, 8, 2, batch_first=True, bidirectional=True)
        self.gru, self.letters = nn.GRU(16, 8, batch_first=True), nn.Linear(8, 5)

    def forward(self, wave: Tensor) -> Tensor:
        spectrum = torch.stft(wave, 40, 20, window=torch.hann_window(40), return_complex=True)
        states = self.gru(self.lstm(spectrum.abs().log1p().mT)[0])[0]
        return self.letters(states).log_softmax(-1)


class Rotary(nn.Module):
    """Llama's own rotary embedding, in complex numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(16, 48)
        self.register_buffer("turns", torch.polar(torch.ones(32, 4), torch.randn(32, 4)))

    def forward(self, x: Tensor) -> Tensor:
        def turned(y: Tensor) -> Tensor:
            pairs = torch.view_as_complex(y.reshape(*y.shape[:-1], 4, 2))
            return torch.view_as_real(pairs * self.turns[: x.shape[1]]).flatten(-2)

        q, k, v = self.qkv(x).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(turned(q), turned(k), v, is_causal=True)


class Solver(nn.Module):
    """Iterates until it has converged, and then takes one of two ways."""

    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Linear(6, 6)

    def forward(self, x: Tensor) -> Tensor:
        _, y = torch.while_loop(
            lambda old, new: (old - new).abs().max() > 1e-3,
            lambda _, new: (new.clone(), (self.step(new) / 4 + x).tanh()),
            (torch.zeros_like(x), x.clone()),
        )
        return torch.cond(y.sum() > 0, lambda y: y.sin(), lambda y: y * 2, (y,))


def two_sided() -> dict[str, Any]:
    return {**decoded(), "decoder_input_ids": ids(2, 5)}


ARCHITECTURES: dict[str, Callable[[], Example]] = {
    "llama": from_transformers("LlamaForCausalLM", decoded, **GROUPED, tie_word_embeddings=True),
    "gpt2": from_transformers("GPT2LMHeadModel", decoded, **TEXT),
    "gemma2": from_transformers(
        "Gemma2ForCausalLM", decoded, **GROUPED, head_dim=8, sliding_window=4
    ),
    "qwen3": from_transformers("Qwen3ForCausalLM", decoded, **GROUPED, head_dim=8),
    "phi3": from_transformers("Phi3ForCausalLM", decoded, **GROUPED),
    "bloom": from_transformers(
        "BloomForCausalLM", decoded, vocab_size=96, hidden_size=32, n_head=4
    ),
    "mixtral": from_transformers("MixtralForCausalLM", decoded, **GROUPED, num_local_experts=4),
    "qwen3_moe": from_transformers(
        "Qwen3MoeForCausalLM",
        decoded,
        **GROUPED,
        num_experts=12,
        num_experts_per_tok=1,
        moe_intermediate_size=16,
    ),
    "mamba": from_transformers(
        "MambaForCausalLM", decoded, vocab_size=96, hidden_size=16, num_hidden_layers=1
    ),
    "mamba2": from_transformers(
        "Mamba2ForCausalLM",
        decoded,
        **{"vocab_size": 96, "hidden_size": 16, "num_hidden_layers": 1, "num_heads": 4},
        **{"head_dim": 8, "n_groups": 1, "state_size": 8, "chunk_size": 4},
    ),
    "bert": from_transformers("BertForMaskedLM", tokens, **TEXT),
    "roberta": from_transformers("RobertaModel", tokens, **TEXT),
    "deberta": from_transformers(
        "DebertaV2Model",
        tokens,
        **TEXT,
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
        position_buckets=8,
    ),
    "modernbert": from_transformers(
        "ModernBertModel", tokens, **TEXT, local_attention=4, cls_token_id=1, sep_token_id=2
    ),
    "t5": from_transformers(
        "T5ForConditionalGeneration",
        two_sided,
        vocab_size=96,
        d_model=32,
        d_kv=8,
        d_ff=48,
        num_layers=1,
    ),
    "bart": from_transformers("BartForConditionalGeneration", two_sided, **TWO_SIDED),
    "whisper": from_transformers(
        "WhisperForConditionalGeneration",
        lambda: {
            "input_features": torch.randn(1, 8, 24),
            "decoder_input_ids": ids(1, 5),
            "use_cache": False,
        },
        **TWO_SIDED,
        num_mel_bins=8,
        max_source_positions=12,
    ),
    "wav2vec2": from_transformers(
        "Wav2Vec2ForCTC",
        lambda: {"input_values": torch.randn(1, 400)},
        **TEXT,
        **{"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3)},
        **{"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 4},
    ),
    "clip": from_transformers(
        "CLIPModel",
        lambda: {**tokens(), **pixels(16)()},
        text_config=TEXT,
        vision_config={**TEXT, "image_size": 16, "patch_size": 4},
    ),
    "swin": from_transformers(
        "SwinModel",
        pixels(32),
        image_size=32,
        embed_dim=8,
        depths=[2, 1],
        num_heads=[2, 2],
        window_size=4,
    ),
    "segformer": from_transformers(
        "SegformerForSemanticSegmentation",
        pixels(64),
        depths=[1] * 4,
        hidden_sizes=[8, 8, 20, 16],
        decoder_hidden_size=8,
    ),
    "detr": from_transformers(
        "DetrForObjectDetection",
        pixels(32),
        **TWO_SIDED,
        num_queries=6,
        backbone_config=transformers.ResNetConfig(**SMALL_RESNET, out_features=["stage2"]),
    ),
    "yolos": from_transformers(
        "YolosForObjectDetection",
        pixels(24),
        **TEXT,
        image_size=[32, 32],
        patch_size=8,
        num_detection_tokens=4,
    ),
    "resnet": from_timm("test_resnet", 32),
    "efficientnet": from_timm("test_efficientnet", 32),
    "convnext": from_timm("test_convnext", 32),
    "vit": from_timm("test_vit", 32, img_size=32),
    "nfnet": from_timm("test_nfnet", 32),
    "diffusion": lambda: (
        Diffusion(),
        {
            "x": torch.randn(2, 4, 8, 8),
            "time": torch.tensor([3.0, 40]),
            "prompt": torch.randn(2, 5, 12),
        },
    ),
    "recommender": lambda: (
        Recommender(),
        {
            "dense": torch.randn(4, 5),
            "items": torch.randint(50, (11,)),
            "offsets": torch.tensor([0, 3, 3, 9]),
        },
    ),
    "graph": lambda: (
        GraphAttention(),
        {"x": torch.randn(10, 6), "edges": torch.randint(10, (2, 30))},
    ),
    "sampler": lambda: (
        Sampler(),
        {"logits": torch.randn(2, 96), "earlier": ids(2, 7), "noise": torch.rand(2, 1)},
    ),
    "speech": lambda: (Speech(), {"wave": torch.randn(2, 160)}),
    "rotary": lambda: (Rotary(), {"x": torch.randn(2, 7, 16)}),
    "solver": lambda: (Solver(), {"x": torch.randn(3, 6)}),
}


def example(name: str) -> Example:
    """Fresh norms hold only zeros and ones, which would hide a fault."""
    torch.manual_seed(0)
    model, inputs = ARCHITECTURES[name]()
    with torch.no_grad():
        for values in model.state_dict().values():
            if values.is_floating_point() and values.numel() and values.min() == values.max():
                values.uniform_(0.5, 1.5)
    return model.eval(), inputs
