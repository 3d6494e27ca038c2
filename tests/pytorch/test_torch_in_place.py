"""A tensor that a graph changes is written where it is."""

import json

import pytest
import torch

import tosac
from torch_helpers import same, strict

B, H, S, D = 2, 3, 16, 8


def index_copy(cache, new, places):
    cache.index_copy_(2, places, new)


def index_put(cache, new, places):
    cache[:, :, places] = new


def scatter(cache, new, places):
    cache.scatter_(2, places.view(1, 1, -1, 1).expand(new.shape), new)


def one_position(cache, new, places):
    cache[:, :, -3] = new[:, :, 0]


def slices(cache, new, places):
    cache[:1, :, 4 : 4 + 2 * new.shape[2] : 2] = new[:1]


def counted_positions(cache, new, places):
    cache.index_copy_(2, torch.arange(new.shape[2]) + places[0], new)


def a_position_for_each_sequence(cache, new, places):
    cache[torch.arange(B), :, places[:1] + torch.tensor([0, 3])] = new[:, :, 0]


def stacked_layers(cache, new, places):
    cache[0].index_copy_(1, places[:1], new[0, :, :1])
    cache[1][:, places[:1] - S] = new[1, :, :1]


def pages(cache, new, places):
    cache.view(-1, D)[places] = new[0, 0]


def steps_of(program, folder):
    program.save(folder)
    return json.loads((folder / "manifest.json").read_text())["program"]


def may_share(steps):
    """Whether an output starts as a copy of an input that nothing else reads."""
    (copy,) = (step["copy"] for step in steps if "copy" in step)
    source, target = copy["from"]["buffer"], copy["to"]["buffer"]
    return (
        "input" in source
        and "output" in target
        and json.dumps(steps).count(json.dumps(source)) == 1
    )


def copies_of(function, *arguments):
    with torch.profiler.profile() as seen:
        function(*arguments)
    return [each for each in seen.events() if each.name == "aten::copy_"]


@pytest.mark.parametrize(
    ("write", "count", "launches"),
    [
        *((it, 1, 3) for it in (index_copy, index_put, scatter, pages)),
        *((one_position, 1, 2), (slices, 3, 2), (counted_positions, 3, 3)),
        *((a_position_for_each_sequence, 1, 3), (stacked_layers, 1, 4)),
    ],
)
def test_a_cache_is_updated_with_no_copy_and_no_sort(write, count, launches, programs, tmp_path):
    """The launches are the write, the sum, and any that work out or check the places."""

    def step(cache, new, places):
        write(cache, new, places)
        return cache.sum(2)

    cache, rest = torch.randn(B, H, S, D), (torch.randn(B, H, count, D), torch.arange(count) + 5)
    mine, compiled = cache.clone(), strict(step)
    same((compiled(mine, *rest), mine), (step(cache, *rest), cache))
    assert mine._version > 0 and not copies_of(compiled, mine, *rest)
    steps = steps_of(*programs, tmp_path / "bundle")
    assert may_share(steps) and sum("launch" in each for each in steps) <= launches


def test_a_position_that_is_a_number_is_compiled_once(programs, tmp_path):
    def step(cache, new, at):
        cache[: new.shape[0], :, at : at + new.shape[2]] = new
        cache[0, 1, at : at + 2] = 7
        return cache[:, :, : at + new.shape[2]].sum(2)

    cache, compiled = torch.randn(4, H, S, D), strict(step, dynamic=True)
    mine = cache.clone()
    for at, count in ((5, 6), (7, 5)):
        new = torch.randn(B, H, count, D)
        same((compiled(mine, new, at), mine), (step(cache, new, at), cache))
    assert may_share(steps_of(*programs, tmp_path / "bundle"))


def test_places_that_may_repeat_keep_the_last():
    def step(x, y, new, places):
        x[places] = new
        # These count up, but the negative ones come round again.
        y[torch.arange(-2, 3)] = new

    mine, theirs = torch.zeros(2, 3, 2), torch.zeros(2, 3, 2)
    rest = torch.randn(5, 2), torch.tensor([1, 1, 2, 1, 2])
    x, y = mine[0].clone(), mine[1].clone()
    strict(step)(x, y, *rest), step(*theirs, *rest)
    same(torch.stack([x, y]), theirs)


def test_old_values_and_aliases_are_eagers():
    def step(x, y, z):
        old, fresh = x.clone(), x * 2
        x.copy_(y), y.copy_(old), z.copy_(fresh)
        return old, fresh, x[1:], z.clone()

    def results_of(function):
        torch.manual_seed(0)
        given = torch.randn(3, 4), torch.randn(4, 3).T, torch.randn(3, 8)[:, ::2]
        results = function(*given)
        for number, each in enumerate(results):
            each.add_(number + 1)
        return given, results

    same(results_of(strict(step)), results_of(step))


@pytest.mark.filterwarnings("ignore::tosac.FallbackWarning")
def test_arguments_that_share_memory():
    def step(x, y):
        x[1] = 5
        y.mul_(2)
        return x + 1

    for views in (lambda it: (it[:3], it[1:4]), lambda it: (it[:3], it[3:])):
        torch.compiler.reset()
        mine, theirs = torch.arange(12.0).view(6, 2), torch.arange(12.0).view(6, 2)
        got = torch.compile(step, backend="tosac")(*views(mine))
        same((got, mine), (step(*views(theirs)), theirs))


def test_what_pytorch_reads_later_is_not_overwritten():
    def step(x, y):
        old = x.clone()
        first = torch.linalg.det(x @ y) * x
        x[0] = 1
        y[0] = 2
        return first, torch.linalg.det(y * 3), old

    x, y = torch.randn(2, 3, 3)
    mine, theirs = (x.clone(), y.clone()), (x.clone(), y.clone())
    with pytest.warns(tosac.FallbackWarning):
        got = torch.compile(step, backend="tosac")(*mine)
    same((got, mine), (step(*theirs), theirs))


def test_a_window_that_tosac_lacks_is_written_by_pytorch():
    def step(x, new, places):
        x[1, 1:3] = new
        x[0][places] = new

    mine, theirs = (torch.zeros(2, 4, 2).to(torch.float8_e5m2fnuz) for _ in range(2))
    rest = torch.randn(2, 2).to(mine.dtype), torch.tensor([-1, 0])
    with pytest.warns(tosac.FallbackWarning):
        torch.compile(step, backend="tosac")(mine, *rest)
    step(theirs, *rest)
    same(mine.float(), theirs.float())


def test_a_place_out_of_range_raises_and_writes_nowhere():
    def step(x, place):
        x[torch.arange(1), place] = 1.0

    x = torch.zeros(2, 4)
    with pytest.raises(RuntimeError, match="index out of range"):
        strict(step)(x, torch.tensor([5]))
    assert not x.any()


def test_a_static_cache_of_transformers(programs, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.LlamaConfig(
        vocab_size=32,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    caches = [transformers.StaticCache(config, 24) for _ in range(2)]

    def step(ids, cache):
        return model(ids, past_key_values=cache).logits

    for cache in caches:
        step(torch.tensor([[1, 2, 3]]), cache)
    compiled = strict(step)
    for token in (4, 5):
        same(compiled(torch.tensor([[token]]), caches[0]), step(torch.tensor([[token]]), caches[1]))
    same(*([(it.keys, it.values) for it in cache.layers] for cache in caches))
    assert not copies_of(compiled, torch.tensor([[6]]), caches[0])
    steps = steps_of(*programs, tmp_path / "bundle")
    copies = [
        it["copy"]
        for it in steps
        if it.get("copy", {}).get("bytes") == caches[0].layers[0].keys.nbytes
    ]
    assert len(copies) == 4
    for copy in copies:
        assert may_share([{"copy": copy}, *(it for it in steps if "copy" not in it)])
