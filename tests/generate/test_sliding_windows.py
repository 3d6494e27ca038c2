"""Depthwise convolutions and pools, whose threads share the loads of neighbouring windows."""

import json
import re

import numpy as np
import pytest

import tosa_operations as op
from schedules import check_each, schedules, tune
from tosa_program import Program
from tosac_tools.program import tosac, write_program
from tosac_tools.tools import is_full_run


def image(p, element, shape, channels_first):
    """As TOSA takes it, perhaps through the transpose that PyTorch's exports start with."""
    batch, height, width, channels = shape
    stored = (batch, channels, height, width) if channels_first else shape
    x = p.argument(element, p.whole_numbers(element, stored, 3))
    return op.transpose(x, 0, 2, 3, 1) if channels_first else x


def depthwise(p, x, size, stride=(1, 1), padding=(1, 1, 1, 1), dilation=(1, 1), multiplier=1):
    channels = x.shape[3]
    weight = p.constant(x.element, p.whole_numbers(x.element, (*size, channels, multiplier), 2))
    summed = x.element if x.is_float else "i32"
    bias = p.constant(summed, p.whole_numbers(summed, (channels * multiplier,)))
    return op.depthwise(x, weight, bias, stride, padding, dilation)


def random_layer(p):
    choose = lambda *values: values[p.rng.integers(len(values))]  # noqa: E731
    element, is_pool = choose("f32", "f32", "f16", "i8"), choose(False, False, True)
    size, stride = (choose(1, 3, 3, 5), choose(2, 3, 3, 7)), (choose(1, 1, 2), choose(1, 1, 2))
    dilation = (1, 1) if is_pool else choose((1, 1), (1, 1), (2, 3))
    padding = [int(p.rng.integers(0, (n + 1) // 2)) for n in size for _ in "ab"]
    results = choose(4, 6, 7), choose(4, 8, 12, 14)
    spans = zip(results, stride, size, dilation, (padding[:2], padding[2:]), strict=True)
    sides = [(n - 1) * step + (k - 1) * gap + 1 - sum(pad) for n, step, k, gap, pad in spans]
    x = image(p, element, (choose(1, 2), *sides, choose(3, 8, 12)), choose(False, True))
    if is_pool:
        return op.max_pool(x, size, stride, padding)
    return depthwise(p, x, size, stride, padding, dilation, choose(1, 1, 2))


@pytest.mark.parametrize("seed", range(40 if is_full_run() else 3))
def test_every_schedule_of_a_random_layer(seed, tmp_path):
    p = Program(seed)
    p.expect(random_layer(p))
    file, lines = tune(p, tmp_path)
    assert [line for line in lines if not line.endswith(" ms")] == []
    windows = [line.split(": ")[1] for line in lines if "windows a thread" in line]
    assert windows
    tuning = json.loads(file.read_text())
    file.write_text(
        json.dumps(tuning | {"schedules": dict.fromkeys(tuning["schedules"], windows[0])})
    )
    assert windows[0] in schedules(tmp_path, "--tuning", file)
    p.check_once(["--tuning", str(file)], dynamic=False)


@pytest.mark.on_source(1, 4, and_ptx=True)
@pytest.mark.parametrize("channels_first", [False, True])
def test_a_layer_of_mobilenet(channels_first):
    p = Program()
    p.expect(depthwise(p, image(p, "f32", (1, 56, 56, 144), channels_first), (3, 3)))
    p.check()


@pytest.mark.parametrize("channels_first", [False, True])
def test_neighbours_share_their_loads(channels_first, tmp_path):
    p = Program()
    x = image(p, "f32", (1, 56, 56, 144), channels_first)
    y = depthwise(p, x, (3, 3))
    p.expect(op.transpose(y, 0, 3, 1, 2) if channels_first else y)
    model, report = write_program(tmp_path, p.text(), [])[0], tmp_path / "profile.json"
    tosac("run", model, "--device", "sim", "--profile", report)
    profile = json.loads(report.read_text())
    # One window a thread would read 9 inputs and 9 weights for each result.
    assert profile["launches"] == 1
    assert profile["global_bytes_read"] / (4 * np.prod(y.shape)) < 7.5


@pytest.mark.on_source(2, 6, and_ptx=True)
@pytest.mark.parametrize(
    ("element", "image", "kernel", "stride", "padding"),
    [
        ("f16", (2, 14, 14, 128), (3, 3), [1, 1], [1, 1, 1, 1]),
        ("f32", (1, 19, 11, 24), (7, 7), [1, 1], [3, 3, 3, 3]),
        ("bf16", (1, 21, 17, 64), (5, 5), [2, 2], [2, 2, 2, 2]),
        ("f32", (3, 6, 20, 32), (2, 4), [1, 2], [0, 0, 1, 1]),
    ],
)
@pytest.mark.sampled(1)
def test_through_shared_memory(element, image, kernel, stride, padding, tmp_path, target):
    p = Program()
    x, filters = (
        p.random(element, *image, reach=2),
        p.random(element, *kernel, image[3], 1, reach=1),
    )
    p.expect(
        op.clamp(
            op.depthwise(x, filters, p.random(element, image[3]), stride, padding, [1, 1]), -9, 9
        )
    )
    flags = target.flags if target else ()
    _, lines = tune(p, tmp_path, *flags)
    (name,) = {
        re.search("reduce, .* through shared memory", it)[0] for it in lines if "shared" in it
    }
    check_each(p, tmp_path, [name], *flags)


def test_a_large_image_goes_through_shared_memory_without_conflicts(tmp_path):
    p = Program()
    p.expect(op.max_pool(p.random("f16", 5, 56, 56, 64), [3, 3], [1, 1], [1, 1, 1, 1]))
    model, report = write_program(tmp_path, p.text(), [])[0], tmp_path / "profile.json"
    assert schedules(tmp_path) == ["reduce, 8x8x64 windows through shared memory"]
    tosac("run", model, "--device", "sim", "--profile", report)
    assert json.loads(report.read_text())["bank_conflicts"] == 0
    p.check_once([], dynamic=False)
