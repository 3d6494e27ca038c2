"""`torch.compile(model, backend="tosac")` against eager PyTorch."""

import copy
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tosac
from torch_helpers import same, strict
from tosac_tools import ROOT
from tosac_tools.manual import run_examples
from tosac_tools.tools import is_full_run

slow = pytest.mark.skipif(not is_full_run(), reason="needs TOSAC_FULL=1")


def perturbed(model):
    """Fresh norms hold only zeros and ones, which would hide a fault."""
    for values in model.state_dict().values():
        if values.dim() == 1 and values.is_floating_point():
            values.uniform_(0.5, 1.5)
    return model.eval()


def mlp():
    return nn.Sequential(nn.Linear(19, 33), nn.ReLU(), nn.Linear(33, 7), nn.Softmax(1))


def cnn():
    features = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(32), nn.Linear(32, 96), nn.Linear(32, 32)
        self.ffn = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).view(x.shape))
        return x + self.ffn(x)


@pytest.mark.parametrize(
    ("make", "shape", "freeze"),
    [
        (mlp, (5, 19), False),
        (cnn, (2, 3, 9, 11), False),
        (cnn, (2, 3, 9, 11), True),
        (Block, (2, 12, 32), False),
        pytest.param(Block, (2, 12, 32), True, marks=slow),
    ],
)
def test_a_model_matches_eager(make, shape, freeze, programs):
    model, x = perturbed(make()), torch.randn(shape)
    same(strict(model, freeze=freeze)(x), model(x))
    (program,) = programs
    assert (len(program.inputs) == 1) == freeze
    assert ("attention" in program.source) == (make is Block)


@pytest.mark.parametrize(
    "style", [{}, pytest.param({"norm_first": True, "activation": "gelu"}, marks=slow)]
)
def test_pytorchs_fused_encoder_layer_matches_eager(style):
    layer = perturbed(nn.TransformerEncoderLayer(16, 2, 24, batch_first=True, **style))
    x, padding = torch.randn(2, 6, 16), torch.arange(6) >= torch.tensor([[6], [4]])
    masks = {"src_mask": torch.ones(6, 6).triu(1).bool()} if style else {}
    masks["src_key_padding_mask"] = padding
    same(strict(layer)(x, **masks), layer(x, **masks))


@slow
def test_pytorchs_fused_attention_layer_gives_its_weights():
    layer, x = perturbed(nn.MultiheadAttention(16, 2, batch_first=True)), torch.randn(2, 6, 16)
    same(strict(layer)(x, x, x), layer(x, x, x))


@pytest.mark.parametrize(
    ("kind", "style"),
    [
        (nn.LSTM, {"bidirectional": True, "batch_first": True}),
        pytest.param(nn.LSTM, {"num_layers": 2, "dtype": torch.float64}, marks=slow),
        pytest.param(nn.LSTM, {"num_layers": 2, "bias": False}, marks=slow),
        pytest.param(nn.LSTM, {"proj_size": 2}, marks=slow),
        pytest.param(nn.GRU, {}, marks=slow),
        pytest.param(nn.RNN, {}, marks=slow),
    ],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_a_recurrent_layer_matches_eager(kind, style, programs):
    layer, x = kind(4, 5, **style), torch.randn(21, 22, 4, dtype=style.get("dtype"))
    with torch._dynamo.config.patch(allow_rnn=True):
        torch.testing.assert_close(strict(layer)(x), layer(x))
    (program,) = programs
    # The steps are a loop's.
    assert program.launch_count < 20


@pytest.mark.parametrize("freeze", [False, True])
def test_changed_weights_are_seen(freeze, programs):
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    compiled = strict(model, freeze=freeze)
    changes = [
        lambda: None,
        lambda: model.weight.mul_(2),
        lambda: model.load_state_dict(nn.Linear(3, 2).state_dict()),
        lambda: setattr(model.weight, "data", torch.randn(2, 3)),
        lambda: setattr(model, "bias", nn.Parameter(torch.randn(2))),
        *([] if freeze else [lambda: model.weight.data.add_(1)]),
    ]
    for change in changes:
        change()
        same(compiled(x), model(x))
    other = nn.Linear(3, 2)
    same(strict(other, freeze=freeze)(x), other(x))
    same(compiled(x), model(x))
    assert len(programs) == (6 if freeze else 1)


def test_new_sizes_and_numbers_need_no_new_program(programs):
    def function(x, count, scale):
        return x[:, :count].sum(1) * scale + x.shape[0], x.shape[0] * count

    compiled = strict(function)
    calls = [(3, 2, 0.5), (4, 2, 0.5), (5, 3, 1.5), (6, 4, -2.25)]
    for rows, *numbers in calls * 2:
        x = torch.randn(rows, 5)
        same(compiled(x, *numbers), function(x, *numbers))
    assert len(programs) <= 3


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=slow)])
def test_where_a_tensor_starts_counts_only_for_as_strided(dynamic, programs):
    def windows(x):
        return x.as_strided((2,), (1,), 2) + 1, x[1:].as_strided((2,), (2,)) + 1

    x = torch.arange(10.0)
    for function, count in ((windows, 1), (lambda x: x + 1, 2)):
        compiled = strict(function, dynamic)
        for part in (x[:6], x[1:7], x[:6]):
            same(compiled(part), function(part))
        assert len(programs) == count


def test_mutations_aliases_and_strides_are_pytorchs():
    def function(x, y):
        x[1:].mul_(2)
        z = x.T + y
        return z, z[1:, ::2], x[0], y, z.T.expand(2, 3, 4), 7, None

    x, y = torch.randn(3, 4), torch.randn(4, 6)[:, ::2]
    mine = x.clone()
    got, want = strict(function)(mine, y), function(x, y)
    same((got, mine), (want, x))
    assert got[3] is y
    for results in (got, want):
        results[0].add_(1), results[2].zero_()
    same((got, mine), (want, x))


def test_buffers_are_updated_in_training_mode():
    model, x = nn.BatchNorm1d(3), torch.randn(5, 3)
    twin = copy.deepcopy(model)
    compiled = strict(model, freeze=True)
    for _ in range(2):
        same(compiled(x), twin(x))
    same(model.state_dict(), twin.state_dict())


def test_inference_mode_and_autocast_apply():
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        model, x = nn.Linear(8, 4), torch.randn(3, 8)
        compiled = strict(model, freeze=True)
        torch.testing.assert_close(compiled(x), model(x))


def test_an_index_out_of_range_is_an_error():
    compiled = strict(nn.Embedding(5, 3))
    compiled(torch.tensor([0, 4]))
    for ids in ([0, 5], [-1, 0]):
        with pytest.raises(RuntimeError, match="index out of range"):
            compiled(torch.tensor(ids))


def test_the_program_has_no_assertion_and_no_f64(programs):
    """A call on a GPU would wait for the one, and Metal refuses the other."""

    def function(ids, table):
        x = F.layer_norm(F.embedding(ids, table), (8,)) * 0.1
        x = F.scaled_dot_product_attention(x, x, x, is_causal=True)
        x = F.avg_pool2d(F.max_pool2d(F.pad(x, (1, 1), value=0.1), 2), 2)
        return F.gelu(x).masked_fill(x > 0.1, -1e9), x / 1e39

    arguments = torch.randint(5, (1, 2, 4)), torch.randn(5, 8)
    same(strict(function)(*arguments), function(*arguments))
    assert not programs[0]._bundle.has_variables
    assert "f64" not in programs[0].source


def test_a_call_while_another_thread_traces(monkeypatch):
    from tosac._torch.ir import emit

    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    ready, new = strict(model), strict(torch.sin, cache=False)
    ready(x)
    elementwise, results = emit.elementwise, []

    def call_meanwhile(*arguments):
        with ThreadPoolExecutor(1) as pool:
            results.append(pool.submit(torch.no_grad(ready.__call__), x).result(timeout=60))
        return elementwise(*arguments)

    monkeypatch.setattr(emit, "elementwise", call_meanwhile)
    new(torch.randn(6))
    same(results[0], model(x))


def test_threads_may_compile_and_call_at_once():
    model = nn.Linear(3, 2)
    compiled = strict(model, dynamic=True)
    compiled(torch.randn(4, 3))

    def work(rows):
        with torch.no_grad():
            for x in torch.randn(30, rows, 3):
                same(compiled(x.clone()), model(x))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, [4, 5, 4, 6] * 2))


@pytest.mark.parametrize(
    ("function", "needs_gradients", "words"),
    [
        (lambda x: x.sin(), True, r"needs gradients.*torch\.no_grad"),
        (lambda x: x.add_(1).mode().values, False, "1 of a graph's 2 operations.*\n.*aten.mode"),
        (lambda x: F.dropout(x, 0.5, True), False, r"random numbers.*eval\(\)"),
    ],
)
def test_pytorch_takes_over_with_one_warning(function, needs_gradients, words):
    x = torch.randn(6, requires_grad=needs_gradients)
    compiled = torch.compile(function, backend="tosac")

    def call(callee):
        torch.manual_seed(1)
        result = callee(given := x.clone())
        return result, given, result.requires_grad

    with torch.enable_grad():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            same([call(compiled), call(compiled)], [call(function)] * 2)
        (warning,) = (each for each in caught if each.category is tosac.FallbackWarning)
        with pytest.raises(tosac.Error, match=words) as raised:
            call(strict(function))
    assert str(warning.message).endswith(str(raised.value).partition(":")[2])
    assert warning.filename == __file__


def test_each_model_gives_a_reason_once_for_all_its_graphs():
    def broken(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    for function in (broken, lambda x: x.exp()):
        compiled = torch.compile(function, backend="tosac")
        with torch.enable_grad(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for size in (2, 3):
                compiled(torch.ones(size, requires_grad=True))
        assert [each.category for each in caught].count(tosac.FallbackWarning) == 1


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"options": {"stricct": True}}, "stricct.*strict"),
        ({"options": {"strict": "False"}}, "`strict` must be True or False"),
        ({"options": {"freeze": "no"}}, "`freeze` must be True or False"),
        ({"mode": "fastest"}, "no mode.*max-autotune"),
        ({"options": {"precision": "rough"}}, "rough"),
        ({"options": {"device": "cuda:99"}}, "CUDA"),
    ],
)
def test_a_wrong_option_is_an_error_and_no_fallback(keywords, words):
    with pytest.raises(tosac.Error, match=words):
        torch.compile(lambda x: x + 1, backend="tosac", **keywords)(torch.ones(2))


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune"])
def test_pytorchs_modes_are_taken(mode):
    x = torch.randn(3)
    same(torch.compile(lambda x: x + 1, backend="tosac", mode=mode)(x), x + 1)


def test_the_examples_of_the_manual_run(tmp_path):
    with torch.enable_grad():
        assert run_examples(ROOT / "docs/pytorch.md", tmp_path) >= 4
