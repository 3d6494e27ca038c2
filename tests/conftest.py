"""Takes samples of the slow tests, and repeats tests on the source targets.

Of a test under `@pytest.mark.sampled(count)`, so many cases run, or all with TOSAC_FULL=1.

`@pytest.mark.on_source(ordinary, full)` gives a test the fixture `target`, which is also what the
program compiles for when a command names none. Of the tests under one such mark, `ordinary` runs
are kept, or `full` with TOSAC_FULL=1. No test has a second target before each has a first.
"""

import random
from collections import defaultdict
from collections.abc import Iterator

import pytest

from tosac_tools import program
from tosac_tools.targets import ALL, SHADERS, SIMULATED, SPIRV, Target, named
from tosac_tools.testing import skip_as_missing
from tosac_tools.tools import MissingToolError, is_full_run
from tosac_tools.vulkan import lavapipe


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--target",
        type=lambda text: named(text, ALL),
        action="extend",
        help="run all that can on this target, and nothing else: all, cuda, hip:gfx942...",
    )
    parser.addoption("--sample-seed", type=int, default=0, help="chooses the samples")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker("on_source")
    if not mark or metafunc.definition.get_closest_marker("ptx_only"):
        return
    usual = (*SIMULATED, SPIRV) if mark.kwargs.get("and_ptx") else SIMULATED
    targets = [pytest.param(each, id=str(each)) for each in mark.kwargs.get("targets", usual)]
    if mark.kwargs.get("and_ptx"):
        targets.insert(0, pytest.param(None, id=pytest.HIDDEN_PARAM))
    metafunc.parametrize("target", targets, indirect=True)


@pytest.fixture(autouse=True)
def target(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Target | None]:
    program.default_target = getattr(request, "param", None)
    if program.default_target in SHADERS:
        try:
            for name, value in lavapipe().items():
                monkeypatch.setenv(name, value)
        except MissingToolError as error:
            program.default_target = None
            skip_as_missing(str(error))
    yield program.default_target
    program.default_target = None


def target_of(item: pytest.Item) -> Target | None:
    given = item.callspec.params.get("target") if hasattr(item, "callspec") else None
    return given if isinstance(given, Target) else None


def sample(items: list[pytest.Item], count: int, seed: int) -> list[pytest.Item]:
    """The tests in a seeded order, round after round, while the target rotates."""
    runs = defaultdict(list)
    for item in items:
        runs[item.nodeid.replace(str(target_of(item)), "")].append(item)
    rng = random.Random(f"{seed} {min(runs)}")
    tests, first = rng.sample(list(runs.values()), len(runs)), rng.randrange(60)
    order = [
        test[(first + number + turn) % len(test)]
        for turn in range(max(map(len, tests)))
        for number, test in enumerate(tests)
        if turn < len(test)
    ]
    return order[:count]


def unsampled(items: list[pytest.Item], seed: int) -> set[pytest.Item]:
    """The runs on source targets have been sampled already."""
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("sampled") and not target_of(item):
            cases[item.nodeid.partition("[")[0]].append(item)
    left_out = set()
    for test, own in cases.items():
        count = own[0].get_closest_marker("sampled").args[0]
        left_out.update(random.Random(f"{seed} {test}").sample(own, len(own))[count:])
    return left_out


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if wanted := config.getoption("target"):
        items[:] = [item for item in items if target_of(item) in wanted]
        return
    groups = defaultdict(list)
    for item in filter(target_of, items):
        groups[id(item.get_closest_marker("on_source"))].append(item)
    kept = set()
    for group in groups.values():
        count = group[0].get_closest_marker("on_source").args[is_full_run()]
        kept.update(sample(group, count, config.getoption("sample_seed")))
    items[:] = [item for item in items if item in kept or not target_of(item)]
    if not is_full_run():
        left_out = unsampled(items, config.getoption("sample_seed"))
        items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Iterator[None]:
    try:
        return (yield)
    except MissingToolError as error:
        skip_as_missing(str(error))
