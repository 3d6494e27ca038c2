"""fp8, fp4, and the forms of int8 and int4 weights."""

import math

import pytest
import torch
import torch.ao.quantization.fx._decomposed
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import tosac
from torch_helpers import same, strict
from tosac._torch.plan import plan
from tosac._torch.rules import int4

aten, decomposed = torch.ops.aten, torch.ops.quantized_decomposed
E4M3, E5M2, E8M0 = FP8 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu
FP4 = torch.float4_e2m1fn_x2


def equal(got, want):
    for own, other in zip(got, want, strict=True):
        assert own.dtype == other.dtype
        if own.dtype == FP4:
            own, other = own.view(torch.uint8), other.view(torch.uint8)
        torch.testing.assert_close(own.double(), other.double(), rtol=0, atol=0, equal_nan=True)


def test_casts_both_ways_are_eagers():
    def function(codes, x):
        decoded = (
            codes.view(it).to(to)
            for it in FP8
            for to in (torch.float32, torch.bfloat16, torch.half, torch.bool)
        )
        return *decoded, *(x.to(it) for it in FP8), codes.view(E4M3).to(E5M2), codes.to(E4M3)

    # Every tie of every format is among the bf16 values.
    exact = torch.arange(0, 1 << 16, 8).to(torch.int16).view(torch.bfloat16).float()
    x = torch.cat([exact, *(exact.nextafter(torch.tensor(it)) for it in (math.inf, -math.inf))])
    given = torch.arange(256).to(torch.uint8), x
    equal(strict(function)(*given), function(*given))


@pytest.mark.parametrize("dtype", [E4M3, E8M0, FP4])
def test_moves_keep_the_bits(dtype):
    def function(x):
        moved = x.T.contiguous(), x[1:, ::2].clone(), torch.zeros_like(x)
        return *moved, x.view(torch.uint8) ^ 1, (x.view(torch.int32) + 1).view(dtype)

    x = torch.randint(100, (4, 8), dtype=torch.uint8).view(dtype)
    equal(strict(function)(x), function(x))


def test_an_fp8_cache_is_written_and_read():
    def step(cache, new, places):
        cache[:, places] = new.to(E4M3)
        return (torch.cat([cache, cache]).float(),)

    mine, theirs = torch.zeros(2, 8, 4).to(E4M3), torch.zeros(2, 8, 4).to(E4M3)
    rest = torch.randn(2, 1, 4), torch.tensor([3])
    equal((*strict(step)(mine, *rest), mine), (*step(theirs, *rest), theirs))


def test_products_of_bytes_use_tensor_cores(programs):
    x, y = torch.randint(-128, 128, (2, 64, 64), dtype=torch.int8)
    same(strict(torch._int_mm, arch="sm_80")(x, y.T), x.int() @ y.int().T)
    assert ".s32.s8.s8.s32" in programs[0].source

    def scaled(x, y, scale):
        return torch._scaled_mm(x, y.T, scale, scale, out_dtype=torch.float32)

    given = *torch.randn(2, 64, 64).to(E4M3), torch.tensor(0.5)
    same(strict(scaled, arch="sm_80")(*given), scaled(*given))
    assert ".f32.f16.f16.f32" in programs[1].source


def test_scaled_products():
    def function(x, y, rows, columns, bias):
        single, half = rows[0], torch.bfloat16
        return (
            torch._scaled_mm(x, y, rows, columns, bias.to(half), out_dtype=half),
            torch._scaled_mm(x, y.to(E5M2), single, columns[0, 0], bias, out_dtype=torch.float32),
            torch._scaled_mm(x, y, single, single, None, columns[0, 1], E5M2),
            torch._scaled_mm(x, y, single, single),
        )

    # Every step is exact.
    x, y = torch.randint(-4, 5, (2, 16, 32)).to(E4M3)
    scales = (2.0 ** torch.randint(-2, 2, shape) for shape in ((16, 1), (1, 16)))
    given = x, y.T, *scales, torch.randint(-4, 5, (16,)).float()
    equal(strict(function)(*given), function(*given))


class Packed(nn.Module):
    """Has an int8, an int4 and an fp8 weight. The int4 one ends in a part of a block."""

    def __init__(self, dtype):
        super().__init__()
        values = torch.randint(16, (80, 64), dtype=torch.int32)
        self.int4 = nn.Buffer(aten._convert_weight_to_int4pack_for_cpu(values, 1))
        self.int8 = nn.Buffer(torch.randint(-128, 128, (80, 64), dtype=torch.int8))
        self.fp8 = nn.Buffer(torch.randn(80, 64).to(E4M3))
        self.scales = nn.Buffer(torch.rand(2, 80, 2).to(dtype) / 64)

    def forward(self, x):
        return (
            aten._weight_int4pack_mm_for_cpu(x, self.int4, 32, self.scales),
            aten._weight_int8pack_mm(x, self.int8, self.scales[0, :, 0].contiguous()),
            x @ self.fp8.to(x.dtype).T,
        )


@pytest.mark.parametrize(
    ("dtype", "rows", "how"),
    [(torch.float32, 1, "compiled"), (torch.bfloat16, 20, "frozen"), (torch.half, 3, "exported")],
)
def test_packed_weights(dtype, rows, how, tmp_path):
    model, x = Packed(dtype), torch.randn(rows, 64).to(dtype)
    if how == "exported":
        tosac.export(model, (x,), tmp_path / "model.mlir")
        got = tosac.compile(tmp_path / "model.mlir")(x)
    else:
        got = strict(model, freeze=how == "frozen")(x)
    torch.testing.assert_close(got, model(x))


def fragments_of(pairs, inner):
    """What a lane holds of the operand B of two `mma.m16n8k16`, even columns first, in a word."""
    values = torch.stack([pairs >> 4, pairs & 15], -1).flatten(1).long()
    tile, step, lane, word = torch.meshgrid(
        *map(torch.arange, (len(values) // 8, values.shape[1] // (16 * inner), 32, inner // 2)),
        indexing="ij",
    )
    row, first = 8 * tile + lane // 4, 16 * inner * step + 32 * word + 2 * (lane % 4)
    columns = enumerate((0, 8, 16, 24, 1, 9, 17, 25))
    return sum(values[row, first + column] << 4 * place for place, column in columns).int()


@pytest.mark.parametrize("is_known", [True, False])
def test_a_gpus_int4_layout_is_used_only_if_eager_has_it(is_known, monkeypatch):
    pack = fragments_of if is_known else lambda *given: fragments_of(*given).flip(2)
    layout = int4._layout
    monkeypatch.setattr(int4, "_layout", lambda pack, _, known: layout(pack, "cpu", known))
    monkeypatch.setattr(aten, "_convert_weight_to_int4pack", pack)
    monkeypatch.setattr(int4, "_on_gpu", int4._on_gpu.__wrapped__)
    values, x = torch.randint(16, (16, 128)), torch.randn(3, 128).bfloat16()
    scales = torch.rand(4, 16, 2).bfloat16()
    given = x, fragments_of(values[:, ::2] << 4 | values[:, 1::2], 4), scales
    with FakeTensorMode():
        fakes = [torch.empty(each.shape, dtype=each.dtype, device="cuda") for each in given]
        graph = make_fx(lambda x, w, s: (aten._weight_int4pack_mm(x, w, 32, s),))(*fakes)
    made = plan(graph, ())
    if not is_known:
        assert "a layout that tosac does not know" in made.lacking
        return
    scale, zero = scales.float().repeat_interleave(32, 0).permute(2, 1, 0)
    want = x.double() @ ((values - 8) * scale + zero).bfloat16().double().T
    (got,) = tosac.compile(made.pieces[0].text, device="sim")(*given)
    torch.testing.assert_close(got, want.bfloat16())


def test_the_operations_of_pt2e():
    def function(x, q, scales, zeros):
        byte, one = (-128, 127, torch.int8), (scales[0, 0], zeros[0, 0])
        rows, columns = (scales[:, :1], zeros[:, :1]), (scales.flatten(), zeros.flatten())
        return (
            decomposed.quantize_per_tensor(x, 0.03, 130, 0, 255, torch.uint8),
            decomposed.quantize_per_tensor.tensor(x.half(), *one, *byte),
            decomposed.quantize_per_channel(x, *columns, 1, *byte),
            decomposed.dequantize_per_tensor(q, 0.03, -5, *byte),
            decomposed.dequantize_per_tensor(q, 0.03, -5, *byte, out_dtype=torch.bfloat16),
            decomposed.dequantize_per_tensor.tensor(q, *one, *byte),
            decomposed.dequantize_per_channel(q, *columns, 1, *byte),
            decomposed.dequantize_per_channel(
                q, scales[:, 0], None, 0, *byte, out_dtype=torch.half
            ),
            decomposed.dequantize_per_channel_group(q, scales, zeros, *byte, 4, torch.half),
            decomposed.dequantize_per_token(q, *rows, *byte, torch.float32),
        )

    given = torch.randn(4, 8), torch.randint(-128, 128, (4, 8), dtype=torch.int8)
    given += torch.rand(4, 2) / 30, torch.randint(-9, 9, (4, 2))
    equal(strict(function)(*given), function(*given))


class Quantized(torch.Tensor):
    """A weight as torchao makes them: a subclass that holds integers and their scales."""

    def __new__(cls, values, scales):
        return torch.Tensor._make_wrapper_subclass(cls, values.shape, dtype=scales.dtype)

    def __init__(self, values, scales):
        self.values_, self.scales = values, scales

    def __tensor_flatten__(self):
        return ["values_", "scales"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return Quantized(inner["values_"], inner["scales"])

    def __repr__(self):
        return "Quantized"

    @classmethod
    def __torch_dispatch__(cls, operation, _, args, kwargs=None):
        if operation in (aten.detach.default, aten.t.default):
            return Quantized(operation(args[0].values_), operation(args[0].scales))
        plain = (it.values_ * it.scales if isinstance(it, Quantized) else it for it in args)
        return operation(*plain, **kwargs or {})


@pytest.mark.parametrize("how", ["compiled", "frozen", "exported"])
def test_a_tensor_subclass_keeps_its_integers(how, programs, tmp_path):
    model, x = nn.Linear(64, 48), torch.randn(2, 64)
    weight = Quantized(torch.randint(-128, 128, (48, 64), dtype=torch.int8), torch.rand(48, 1) / 99)
    model.weight = nn.Parameter(weight, requires_grad=False)
    if how == "exported":
        tosac.export(model, (x,), file := tmp_path / "model.mlir")
        assert b"tensor<48x64xi8>" in file.read_bytes() and file.stat().st_size < 48 * 64 * 4
        (got,) = tosac.compile(file)(x)
    else:
        got = strict(model, freeze=how == "frozen")(x)
        dtypes = [each.dtype for each in programs[0].inputs]
        assert dtypes == ["float32"] if how == "frozen" else "int8" in dtypes
    same(got, model(x))
    assert type(model.weight) is Quantized
