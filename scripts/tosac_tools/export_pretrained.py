"""Exports a pretrained model as a case folder. Run by scripts/torch-python with NAME FOLDER."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from torch import Tensor, nn
from torch_mlir import fx

Example = tuple[nn.Module, tuple[Tensor, ...]]
TEXT = "Fused kernels read each tensor once and keep what lies between in registers. " * 5


class SentenceEncoder(nn.Module):
    """Gives the token states, and their mean over the unmasked tokens at unit length."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        kept = mask[:, :, None].to(states.dtype)
        mean = (states * kept).sum(dim=1) / kept.sum(dim=1)
        return states, nn.functional.normalize(mean, dim=1)


class NextTokens(nn.Module):
    """Gives the logits at every position."""

    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, ids: Tensor) -> Tensor:
        logits: Tensor = self.decoder(input_ids=ids, use_cache=False).logits
        return logits


def resnet18() -> Example:
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(18))
    return timm.create_model("resnet18.a1_in1k", pretrained=True), (image,)


def minilm_l6() -> Example:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    encoder = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    # torch-mlir imports only the buffers that are in the state dictionary.
    for buffer_name, buffer in list(encoder.embeddings.named_buffers(recurse=False)):
        encoder.embeddings.register_buffer(buffer_name, buffer, persistent=True)
    # The text is shorter than the 128 positions, so that the mask matters.
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(TEXT, padding="max_length", max_length=128, return_tensors="pt")
    return SentenceEncoder(encoder), (tokens["input_ids"], tokens["attention_mask"])


def distilgpt2() -> Example:
    name = "distilbert/distilgpt2"
    decoder = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    tokens = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt")
    return NextTokens(decoder), (tokens["input_ids"][:, :64].clone(),)


MODELS: dict[str, Callable[[], Example]] = {
    model.__name__: model for model in (resnet18, minilm_l6, distilgpt2)
}


def export(name: str, folder: Path) -> None:
    model, inputs = MODELS[name]()
    model.eval().requires_grad_(False)
    results = model(*inputs)
    results = (results,) if isinstance(results, Tensor) else results
    module = fx.export_and_import(torch.export.export(model, inputs), output_type="tosa")

    # Moved into place whole, so that an interrupted export is never taken for a cached one.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, name)
        draft.mkdir()
        (draft / "model.mlir").write_text(str(module))
        for stem, tensors in (("input", inputs), ("expected", results)):
            for i, values in enumerate(tensors):
                np.save(draft / f"{stem}{i}.npy", values.contiguous().numpy())
        draft.rename(folder)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
