"""`tosac.export`."""

import copy
import json
from collections import OrderedDict

import pytest
import torch
from torch import nn
from torch.export import Dim

import tosac
from torch_helpers import same
from tosac_tools.program import tosac as command


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(3000, 16), nn.Linear(16, 3000, bias=False)
        self.head.weight = self.table.weight
        self.register_buffer("calls", torch.tensor(5))
        self.register_buffer("recent", torch.randn(4, 16))

    def forward(self, ids, scale=1.0):
        x = self.table(ids)
        self.recent[self.calls.view(1) % 4] = x.mean(0, True)
        self.calls += 1
        return {
            "logits": self.head(x + self.recent.sum(0)) * scale,
            "none": None,
            "calls": self.calls,
        }


def test_pytorchs_own_exporter_works_afterwards(tmp_path):
    torch._export.utils._collect_all_valid_cia_ops_for_aten_namespace.cache_clear()
    model, x = nn.Linear(2, 2).eval(), torch.ones(1, 2)
    tosac.export(model, (x,), tmp_path / "model.mlir")
    torch.onnx.export(model, (x,), tmp_path / "model.onnx", verbose=False)
    same(tosac.compile(tmp_path / "model.onnx")(x), (model(x),))


def test_a_group_norm_keeps_its_sizes_dynamic(tmp_path):
    model, x = nn.GroupNorm(2, 4), torch.randn(2, 4, 8, 14)
    nn.init.normal_(model.weight), nn.init.normal_(model.bias)
    sizes = (dict.fromkeys((0, 2, 3), Dim.DYNAMIC),)
    tosac.export(model, (torch.randn(3, 4, 10, 12),), tmp_path / "model.mlir", sizes)
    same(tosac.compile(tmp_path / "model.mlir")(x), (model(x),))


def test_buffers_are_variables_sizes_dynamic_and_weights_stored_once(tmp_path):
    model, path = Counting(), tmp_path / "model.mlir"
    before = copy.deepcopy(model.state_dict())
    tosac.export(model, (torch.tensor([1, 2, 3]), 0.5), path, ({0: Dim("n", max=50)}, None))
    same(model.state_dict(), before)
    assert path.stat().st_size < 1.2 * model.table.weight.nbytes
    program = tosac.compile(path)
    for length in (3, 1, 7):
        ids = torch.randint(3000, (length,))
        want = model(ids, 0.5)
        same(program(ids), (want["logits"], want["calls"]))
    with pytest.raises(tosac.Error, match=r"needs.*<= 50"):
        program(torch.zeros(51, dtype=torch.int64))
    with pytest.raises(tosac.Error, match="index out of range"):
        program(torch.tensor([3000]))


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(3000, 16), nn.Linear(16, 3000, bias=False)
        self.head.weight = self.table.weight
        self.register_buffer("cache", torch.zeros(4000, 16), persistent=False)
        self.register_buffer("length", torch.tensor(2))

    def prefill(self, ids):
        x = self.table(ids)
        self.cache.index_copy_(0, self.length + torch.arange(ids.shape[0]), x)
        self.length += ids.shape[0]
        return self.head(x)

    def forward(self, token):
        self.cache.index_copy_(0, self.length.view(1), self.table(token))
        self.length += 1
        return self.head(self.cache.sum(0, True))

    def peek(self):
        return self.cache[:12] * self.length


def test_entries_share_parameters_and_buffers(tmp_path):
    model, path, token = Cached(), tmp_path / "model.mlir", torch.tensor([7])
    entries = {"prefill": model.prefill, "decode": model, "peek": model.peek}
    examples = {"prefill": (torch.tensor([1, 2, 3]),), "decode": token, "peek": ()}
    tosac.export(entries, examples, path, {"prefill": ({0: Dim("n", max=50)},)})
    program = tosac.compile(path)
    assert program.entries == ("prefill", "decode", "peek")
    assert path.stat().st_size < 1.2 * model.table.weight.nbytes
    program.save(tmp_path / "bundle")
    stored = (tmp_path / "bundle/weights.safetensors").stat().st_size
    assert stored < 1.2 * model.table.weight.nbytes
    calls = [("prefill", torch.tensor([5, 9])), ("decode", token), ("peek",)]
    for name, *inputs in [*calls, ("prefill", torch.arange(4)), *calls[1:]]:
        got = program.entry(name)(*inputs)
        same(torch.as_tensor(got[0]), entries[name](*inputs))


def test_entries_that_cannot_share_are_refused(tmp_path):
    model, other, path = Cached(), Cached(), tmp_path / "model.mlir"
    entries, examples = {"a": model, "b": other.peek}, {"a": torch.tensor([7]), "b": ()}
    other.cache = model.cache[5:]
    with pytest.raises(tosac.Error, match="updates cache, which shares memory"):
        tosac.export(entries, examples, path)
    with pytest.raises(tosac.Error, match="`example_inputs` must be a dictionary"):
        tosac.export(entries, {"a": ()}, path)
    with pytest.raises(tosac.Error, match="cannot name an entry"):
        tosac.export({"a b": model}, {"a b": ()}, path)


class Generating(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(50, 64), nn.Linear(64, 50)
        self.register_buffer("cache", torch.zeros(1, 2, 4096, 32))

    def forward(self, token, limit):
        def goes_on(cache, tokens, token, at):
            return (at < limit) & (token[0] != 0)

        def step(cache, tokens, token, at):
            cache = cache.index_copy(2, at.view(1), self.table(token).view(1, 2, 1, 32))
            token = self.head(cache[:, :, :16].sum(2).view(1, 64)).argmax(1)
            return cache, tokens.index_put((at.view(1),), token), token, at + 1

        start = self.cache, torch.zeros(16, dtype=torch.int64), token, torch.tensor(0)
        cache, tokens, _, at = torch.while_loop(goes_on, step, start)
        self.cache.copy_(cache)
        return tokens, at


def test_a_while_loop_runs_ahead_and_streams(tmp_path, monkeypatch):
    monkeypatch.setenv("TOSAC_RUN_AHEAD", "always")
    model, path, shown = Generating(), tmp_path / "model.mlir", []
    tosac.export(model, (torch.tensor([3]), torch.tensor(5)), path)
    program = tosac.compile(path, device="sim")
    program.save(tmp_path / "bundle")
    listing = command("inspect", tmp_path / "bundle")
    assert "may run ahead" in listing
    assert f"copy {model.cache.nbytes} bytes" not in listing
    for inputs in [(torch.tensor([3]), torch.tensor(6)), (torch.tensor([9]), torch.tensor(2))]:
        tokens, count = program.run_streaming(
            *inputs, watch=(0, 1), on_round=lambda _, tokens, at: shown.append(tokens[at - 1])
        )
        same((tokens, count), model(*inputs))
        assert shown == tokens[:count].tolist()
        shown.clear()


def test_every_type_keeps_its_meaning(tmp_path):
    def function(pixels, mask, half):
        return pixels // 2 + 100, pixels.float(), ~mask, half * 3

    inputs = (
        torch.tensor([255, 3], dtype=torch.uint8),
        torch.tensor([True]),
        torch.randn(3).bfloat16(),
    )
    tosac.export(function, inputs, tmp_path / "model.mlir")
    same(tosac.compile(tmp_path / "model.mlir")(*inputs), function(*inputs))


class Squash(nn.Module):
    def forward(self, x):
        return (x.double().erf() + 1e9 - 1e9).float()


def test_kernels_errors_and_the_report_name_the_module_and_the_line(tmp_path):
    model, path = nn.Sequential(OrderedDict({"a </b>": Squash()})), tmp_path / "model.mlir"
    line = f"test_torch_export.py:{Squash.forward.__code__.co_firstlineno + 1}"
    tosac.export(model, torch.randn(3), path)
    origin = f"aten.erf in a </b> at {line}"
    command("compile", path, "--target", "cuda", "-o", tmp_path / "bundle")
    (kernel,) = json.loads((tmp_path / "bundle/manifest.json").read_text())["kernels"]
    assert any(each.startswith(origin) for each in kernel["sources"])
    assert "erf" in kernel["name"]
    assert line in (tmp_path / "bundle/kernels.cu").read_text()
    with pytest.raises(tosac.Error, match=rf"\(from aten\.\w+ in a </b> at {line}\)"):
        tosac.compile(path, target="metal")
    command("report", path, "-o", tmp_path / "page.html")
    assert line in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x.det() + x.mode()[0], r"(?s)lacks 2 of.*det.*aten.mode"),
        (lambda x: x.add_(1) * 2, "changes its input"),
        (lambda x: x + 1 if x.sum() > 0 else x, "PyTorch cannot export"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_old_file(function, words, tmp_path):
    (tmp_path / "model.mlir").write_text("old")
    with pytest.raises(tosac.Error, match=words):
        tosac.export(function, (torch.randn(3, 3),), tmp_path / "model.mlir")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = tmp_path / "model.mlir"
    tosac.export(nn.Linear(30, 30), torch.randn(30), path)
    whole = path.read_bytes()
    for length in (50, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(tosac.Error, match="cut short"):
            tosac.compile(path)
