"""A token reads each weight once at its stored width, and the live keys, in few launches."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional as F

import tosac
from tosac_tools import ROOT
from tosac_tools.program import input_flags, write_program
from tosac_tools.program import tosac as command
from tosac_tools.tools import is_full_run

EXAMPLE = ROOT / "examples/llm"
sys.path.append(str(EXAMPLE))

from decoder import Decoder, Limits  # noqa: E402
from quantize import FORMATS, quantize  # noqa: E402
from sampling import Sampler  # noqa: E402

slow = pytest.mark.skipif(not is_full_run(), reason="needs TOSAC_FULL=1")

SLOTS, USED, PRETRAINED = 8192, 300, "HuggingFaceTB/SmolLM2-135M"
GREEDY = np.float32(0), np.float32(1), np.int64(0)


def llama(layers, dtype=torch.float16, **sizes):
    """By default a layer has the shape of SmolLM2-135M's."""
    torch.manual_seed(0)
    usual = {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_attention_heads": 9,
        "vocab_size": 512,
    }
    config = transformers.LlamaConfig(
        num_hidden_layers=layers, num_key_value_heads=3, tie_word_embeddings=True, **usual | sizes
    )
    return transformers.LlamaForCausalLM(config).to(dtype).eval()


class Step(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.decoder = Decoder(model, Limits(SLOTS))

    def forward(self, token, length):
        own = self.decoder
        logits, caches = own.step(own.weights(), token, length, [*own.caches.buffers()])
        own.keep(length + 1, caches)
        return logits


def counted(model, inputs, folder):
    """Of one call, whose result must be eager's."""
    tosac.export(model, inputs, folder / "step.mlir")
    _, files = write_program(folder, "", [it.numpy() for it in inputs])
    flags = ["--profile", folder / "profile.json", "--output-dir", folder]
    command("run", folder / "step.mlir", *input_flags(files), *flags)
    with torch.no_grad():
        wanted = model(*inputs)
    got = torch.from_numpy(np.load(folder / "output0.npy"))
    torch.testing.assert_close(got, wanted, rtol=0, atol=wanted.abs().max().item() / 100)
    return json.loads((folder / "profile.json").read_text())


def step_of(model, folder):
    return counted(Step(model), (torch.tensor([7]), torch.tensor(USED - 1)), folder)


def needed_bytes(model, layers):
    return sum(it.nbytes for it in model.parameters()) + layers * USED * 2 * 3 * 64 * 2


@pytest.mark.parametrize(
    "forms", [{"int4": 0.3}, pytest.param({"int8": 0.55, "fp8": 0.55}, marks=slow)]
)
def test_the_figures_of_a_decode_step(forms, tmp_path):
    one, two = (step_of(llama(it), tmp_path) for it in (1, 2))
    needed = needed_bytes(llama(2), 2)
    print(two["global_bytes_read"] / needed, two["global_bytes_written"] / needed)
    assert two["global_bytes_read"] < 1.15 * needed and two["global_bytes_written"] < 0.02 * needed
    assert two["launches"] - one["launches"] == 6 and two["copied_bytes"] == 0

    def by_products(profile):
        return sum(it["global_bytes_read"] for it in profile["kernels"] if "GEMV" in it["schedule"])

    for form, most in forms.items():
        model = llama(1)
        quantize(model, form)
        narrow = step_of(model, tmp_path)
        print(form, by_products(narrow) / by_products(one))
        assert (
            by_products(narrow) < most * by_products(one) and narrow["launches"] == one["launches"]
        )


class Layer(nn.Module):
    """With one weight for Q, K and V, pairs that rotate, and a table of masks."""

    def __init__(self, width=128, heads=4, slots=600):
        super().__init__()
        self.heads, self.norms = heads, nn.ModuleList([nn.RMSNorm(width), nn.LayerNorm(width)])
        self.qkv, self.out = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(2 * width, width)
        for name in "kv":
            self.register_buffer(name, torch.randn(1, heads // 2, slots, width // heads))

    def forward(self, x, place, turns, mask):
        def rotated(x):
            (a, b), (cos, sin) = x.unflatten(3, (-1, 2)).unbind(4), turns.unbind(2)
            return torch.stack([a * cos - b * sin, b * cos + a * sin], 4).flatten(3)

        width = x.shape[2]
        parts = self.qkv(self.norms[0](x)).split([width, width // 2, width // 2], 2)
        q, k, v = (it.view(1, 1, -1, width // self.heads).transpose(1, 2) for it in parts)
        self.k[:, :, place], self.v[:, :, place] = rotated(k), v
        y = F.scaled_dot_product_attention(rotated(q), self.k, self.v, mask, enable_gqa=True)
        x = x + self.out(y.transpose(1, 2).flatten(2))
        gate, up = self.up(self.norms[1](x)).chunk(2, 2)
        return x + self.down(F.silu(gate) * up)


class ByHand(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.layers = nn.ModuleList(Layer() for _ in range(layers))
        self.register_buffer("turns", torch.randn(600, 16, 2))
        self.register_buffer("masks", torch.ones(600, 600, dtype=torch.bool).tril())

    def forward(self, x, place):
        turns, mask = self.turns[place], self.masks[None, None, place]
        for layer in self.layers:
            x = layer(x, place, turns, mask)
        return x


def test_a_layer_that_is_written_otherwise(tmp_path):
    torch.manual_seed(0)
    inputs = torch.randn(1, 1, 128), torch.tensor([40])
    one, two = (counted(ByHand(it), inputs, tmp_path) for it in (1, 2))
    assert two["launches"] - one["launches"] <= 6 and two["copied_bytes"] == 0
    assert two["global_bytes_read"] < 1.2 * sum(it.nbytes for it in ByHand(2).parameters())


def generated(program, prompt, count, sampling=GREEDY):
    """The tokens, and the logits of the first."""
    first, logits = program.entry("prefill")(prompt.numpy(), np.int64(0), *sampling)
    tokens, made = program.entry("generate")(first, np.int64(count - 1), *sampling)
    return [*first.tolist(), *tokens[:made].tolist()], torch.from_numpy(logits.astype(np.float32))


def eager(model, prompt, count):
    return model.generate(prompt[None], max_new_tokens=count, do_sample=False)[
        0, len(prompt) :
    ].tolist()


def compiled(model, folder, **limits):
    Decoder(model, Limits(**limits)).export(folder / "model.mlir")
    return tosac.compile(folder / "model.mlir", device="sim")


def test_the_example_generates_samples_and_stops(tmp_path):
    sizes = {"hidden_size": 96, "intermediate_size": 64, "num_attention_heads": 6, "vocab_size": 40}
    model, prompt = llama(1, torch.float32, initializer_range=0.3, **sizes), torch.tensor([5, 6, 7])
    model.generation_config.eos_token_id = None
    whole = eager(model, prompt, 8)
    model.generation_config.eos_token_id = whole[5]
    program = compiled(model, tmp_path, context=12, top_k=9)
    assert generated(program, prompt, 8)[0] == whole[: whole.index(whole[5]) + 1]

    sampling = np.float32(1.5), np.float32(0.9), np.int64(77)
    tokens, sampler = (
        generated(program, prompt, 20, sampling)[0],
        Sampler(9, *map(torch.tensor, sampling)),
    )
    assert 1 < len(tokens) <= 10 and tokens != whole[: len(tokens)]
    with torch.no_grad():
        logits = model(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 : -1]
    assert tokens == [sampler.draw(it, torch.tensor(at)).item() for at, it in enumerate(logits, 3)]


def test_the_sampler_draws_by_weight_from_the_nucleus():
    logits = torch.tensor([0.04, 0.5, 0.16, 0.3]).log() * 2
    sampler = Sampler(0, torch.tensor(2.0), torch.tensor(0.9), torch.tensor(1))
    drawn = torch.cat([sampler.draw(logits, it) for it in torch.arange(3000)])
    wanted = torch.tensor([0, 0.5, 0.16, 0.3]) / 0.96
    torch.testing.assert_close(drawn.bincount() / 3000, wanted, rtol=0.1, atol=0)


@slow
@pytest.mark.parametrize("form", [None, *FORMATS])
def test_a_pretrained_model(form, tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(PRETRAINED, dtype=torch.float32)
    prompt = torch.tensor(
        transformers.AutoTokenizer.from_pretrained(PRETRAINED).encode("The capital of France is")
    )
    count = 3 if form else 16
    if form:
        quantize(model, form)
    tokens, logits = generated(compiled(model, tmp_path, context=64), prompt, count)
    assert tokens == eager(model, prompt, count)
    with torch.no_grad():
        torch.testing.assert_close(logits, model(prompt[None]).logits[0, -1], rtol=0, atol=1e-3)


@slow
def test_both_examples_print_the_same_text(tmp_path):
    def printed(*words):
        return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout

    flags = ["--tokens", "4", "--context", "32", "--quantize", "int8", "--device", "sim"]
    prompt = "The capital of France is"
    text = printed(
        sys.executable, EXAMPLE / "generate.py", PRETRAINED, prompt, *flags, "--save", tmp_path
    )
    assert text.startswith(prompt) and len(text.split()) > 7
    cargo = ["cargo", "run", "--release", "--manifest-path", EXAMPLE / "rust/Cargo.toml"]
    assert printed(*cargo, "--target-dir", ROOT / "target/llm", tmp_path, prompt, "4") == text
