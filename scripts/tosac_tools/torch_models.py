"""The exported models in plain PyTorch, for machines that have no other package.

Each model makes its layers in the order in which its export first uses their weights.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
    )


def small_cnn() -> nn.Module:
    return nn.Sequential(
        *(convolution(3, 12, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(convolution(12, 22, 3), nn.ReLU(), nn.AvgPool2d(3, 2)),
        *(nn.Flatten(), nn.Linear(924, 10)),
    )


class Residual(nn.Module):
    def __init__(self, inputs: int, stride: int) -> None:
        super().__init__()
        outputs = inputs * stride
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.second(torch.relu(self.first(x))) + self.shortcut(x))


def resnet18() -> nn.Module:
    blocks = [(64, 1), (64, 1), (64, 2), (128, 1), (128, 2), (256, 1), (256, 2), (512, 1)]
    return nn.Sequential(
        *(convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, padding=1)),
        *(Residual(*block) for block in blocks),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)),
    )


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """With 12 heads; causal if there is no mask."""
    heads = (x.unflatten(2, (12, -1)).transpose(1, 2) for x in (query, key, value))
    mixed = functional.scaled_dot_product_attention(*heads, attn_mask=mask, is_causal=mask is None)
    return mixed.transpose(1, 2).flatten(2)


def feed_forward(width: int, gelu: str) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(gelu), nn.Linear(4 * width, width))


class EncoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.first_norm = nn.LayerNorm(width, eps=1e-12)
        self.feed_forward = feed_forward(width, "none")
        self.second_norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.first_norm(x + self.out(attend(self.query(x), self.key(x), self.value(x), mask)))
        return self.second_norm(x + self.feed_forward(x))


class MiniLM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.segments, self.positions = (nn.Embedding(n, 384) for n in (30522, 2, 512))
        self.norm = nn.LayerNorm(384, eps=1e-12)
        self.layers = nn.ModuleList(EncoderLayer(384) for _ in range(6))

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = self.words(ids) + self.segments.weight[0] + self.positions.weight[: ids.shape[1]]
        x, visible = self.norm(x), mask[:, None, None, :].bool()
        for layer in self.layers:
            x = layer(x, visible)
        kept = mask[:, :, None].to(x.dtype)
        return x, functional.normalize((x * kept).sum(dim=1) / kept.sum(dim=1), dim=1)


class DecoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first_norm = nn.LayerNorm(width)
        self.projections = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.second_norm = nn.LayerNorm(width)
        self.feed_forward = feed_forward(width, "tanh")

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.projections(self.first_norm(x)).chunk(3, dim=2)
        x = x + self.out(attend(query, key, value, None))
        return x + self.feed_forward(self.second_norm(x))


class DistilGpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(50257, 768), nn.Embedding(1024, 768)
        self.layers = nn.Sequential(*(DecoderLayer(768) for _ in range(6)))
        self.norm = nn.LayerNorm(768)
        # Not tied to the words, since the export has a copy of its own.
        self.logits = nn.Linear(768, 50257, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.words(ids) + self.positions.weight[: ids.shape[1]]
        return self.logits(self.norm(self.layers(x)))


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "cnn_bn_pool": small_cnn,
    "resnet18": resnet18,
    "minilm_l6": MiniLM,
    "distilgpt2": DistilGpt2,
}


def with_seeded_weights(name: str) -> nn.Module:
    """Values stay near unit size. No two weights are alike, so one in the wrong place shows."""
    with torch.device("meta"):
        model = BUILDERS[name]()
    model = model.to_empty(device="cpu").eval().requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for layer in model.modules():
        for role, values in (
            *layer.named_parameters(recurse=False),
            *layer.named_buffers(recurse=False),
        ):
            if not values.is_floating_point():
                values.zero_()
            elif values.dim() > 1:
                terms = 1 if isinstance(layer, nn.Embedding) else values[0].numel()
                values.normal_(std=terms**-0.5, generator=generator)
            elif role in ("weight", "running_var"):
                values.uniform_(0.5, 1.5, generator=generator)
            else:
                values.uniform_(-0.3, 0.3, generator=generator)
    return model


def exported_weights(model: nn.Module) -> Iterator[Tensor]:
    """In the order and the layouts that torch-mlir gives them."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            yield layer.weight.permute(0, 2, 3, 1)
        elif isinstance(layer, nn.Linear):
            yield layer.weight.T
            if layer.bias is not None:
                yield layer.bias
        elif isinstance(layer, nn.BatchNorm2d):
            yield from (layer.running_var, layer.running_mean, layer.weight, layer.bias)
        elif isinstance(layer, nn.LayerNorm | nn.Embedding):
            yield from layer.parameters()
