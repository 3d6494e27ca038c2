"""Whole models as `torch.onnx.export` and their publishers write them, against ONNX Runtime."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from torch.utils._pytree import tree_leaves
from transformers import AutoModel

import tosac
from tosac_tools.architectures import example
from tosac_tools.onnx_models import check
from tosac_tools.tools import is_full_run

NAMES = ["llama", "bert", "resnet"]
MORE = [
    "gpt2",
    "gemma2",
    "qwen3",
    "phi3",
    "bloom",
    "roberta",
    "deberta",
    "modernbert",
    "t5",
    "bart",
    "whisper",
    "swin",
    "vit",
    "convnext",
    "efficientnet",
    "nfnet",
    "segformer",
    "yolos",
    "clip",
    "wav2vec2",
    "diffusion",
]


class Flat(torch.nn.Module):
    def __init__(self, model, inputs):
        super().__init__()
        self.model, self.given = model, inputs
        self.names = [name for name, value in inputs.items() if isinstance(value, torch.Tensor)]

    def forward(self, tensors):
        results = self.model(**self.given | dict(zip(self.names, tensors, strict=True)))
        return [each for each in tree_leaves(results) if isinstance(each, torch.Tensor)]


def resized(x, batch, length):
    """Tokens have a length too."""
    x = x[torch.arange(batch) % len(x)]
    return x[:, torch.arange(length) % x.shape[1]] if x.dtype == torch.int64 else x


def exported(name, folder, opset):
    """The two files, and the inputs of two calls."""
    torch.manual_seed(0)
    model = Flat(*example(name)).eval()
    batch = length = torch.export.Dim.DYNAMIC
    calls = [
        [resized(model.given[own], *sizes) for own in model.names] for sizes in [(2, 9), (3, 14)]
    ]
    shapes = ([{0: batch, 1: length} if x.dtype == torch.int64 else {0: batch} for x in calls[0]],)
    with torch.no_grad():
        options = {
            "dynamic_shapes": shapes,
            "input_names": model.names,
            "opset_version": opset,
            "verbose": False,
        }
        torch.onnx.export(model, (calls[0],), folder / "model.onnx", **options)
        tosac.export(model, (calls[0],), folder / "model.mlir", dynamic_shapes=shapes)
    if opset >= 23:
        # RotaryEmbedding is exported with one sequence's angles, which ONNX Runtime won't repeat.
        calls = [[x[:1] for x in call] for call in calls]
    feeds = [{name: x.numpy() for name, x in zip(model.names, call, strict=True)} for call in calls]
    return folder / "model.onnx", folder / "model.mlir", feeds


@pytest.mark.parametrize("name", NAMES + MORE if is_full_run() else NAMES)
@pytest.mark.parametrize("opset", [20, 23] if is_full_run() else [20])
def test_an_exported_model_matches_and_is_fused_as_well(name, opset, tmp_path):
    ours, theirs, feeds = exported(name, tmp_path, opset)
    launches = [each.launch_count for each in (check(ours, *feeds), tosac.compile(theirs))]
    print(name, opset, *launches)
    assert launches[0] <= 1.1 * launches[1]


def sentence():
    ids = np.array([[101, 7592, 2088, 2003, 2307, 102, 0], [101, 1037, 2460, 2028, 102, 0, 0]])
    return {"input_ids": ids, "attention_mask": np.int64(ids > 0), "token_type_ids": ids * 0}


slow = pytest.mark.skipif(not is_full_run(), reason="slow; set TOSAC_FULL=1")


@slow
def test_minilm_as_it_is_published(tmp_path):
    files = [
        hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
        for name in ("model", "model_quantized")
    ]
    whole, _ = (check(Path(file), sentence(), tolerance=1e-3) for file in files)
    inputs = {name: torch.from_numpy(x) for name, x in sentence().items()}
    model = AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False
    )
    shapes = ([dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(inputs),)
    tosac.export(
        Flat(model, inputs).eval(), ([*inputs.values()],), tmp_path / "m", dynamic_shapes=shapes
    )
    launches = whole.launch_count, tosac.compile(tmp_path / "m").launch_count
    print("minilm", *launches)
    assert launches[0] <= 1.1 * launches[1]


def from_wheel(requirement, name, folder):
    """A model that its makers publish inside a Python package."""
    subprocess.run(
        [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, requirement],
        check=True,
    )
    with ZipFile(next(folder.glob("*.whl"))) as wheel:
        return Path(wheel.extract(next(it for it in wheel.namelist() if it.endswith(name)), folder))


@slow
def test_magika_as_it_is_published(tmp_path):
    text = np.frombuffer(Path(__file__).read_bytes()[:2048], np.uint8).astype(np.int32)
    check(
        from_wheel("magika==1.0.3", "/model.onnx", tmp_path), {"bytes": text[None]}, tolerance=1e-3
    )


@slow
def test_silero_vad_as_it_is_published(tmp_path):
    noise = np.random.default_rng(0).standard_normal
    calls = [
        {
            "input": noise((batch, length), np.float32),
            "state": noise((2, batch, 128), np.float32),
            "sr": np.array(rate),
        }
        for batch, length, rate in [(2, 576, 16000), (1, 288, 8000)]
    ]
    check(from_wheel("silero-vad==6.3", "/silero_vad.onnx", tmp_path), *calls, tolerance=1e-3)
