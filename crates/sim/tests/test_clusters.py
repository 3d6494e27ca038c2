"""CUTLASS's pipeline for clusters gives what NumPy gives, and fails when it is broken."""

from pathlib import Path

import numpy as np
import pytest

from test_hopper_kernels import edited
from witness import Kernel, Out, SimError, Tiled, compile_cuda, need_module, run


def sum_tiles(has_tail=1):
    (toolkit,) = (
        it for path in need_module("nvidia").__path__ for it in Path(path).glob("*/include")
    )
    cutlass = need_module("cutlass_library").__path__[0]
    folders = [Path(cutlass, "source/include"), toolkit, toolkit / "cccl"]
    options = [
        "-std=c++17",
        "-default-device",
        f"-DHAS_TAIL={has_tail}",
        *(f"-I{it}" for it in folders),
    ]
    return Kernel(compile_cuda("cutlass_cluster.cu", *options, arch="90a"), "sum_tiles", 160)


def check(kernel, blocks=4):
    x = np.random.default_rng(0).integers(-99, 99, (7, 8, 2, 16)).astype(np.float32)
    sums = np.empty((4, 8, 16), np.float32)
    profile = run(kernel, (blocks,), Tiled(x.reshape(56, 32), [4, 16], 0), Out(sums), 7)
    np.testing.assert_array_equal(sums, x.sum(0).swapaxes(0, 1).repeat(2, 0))
    assert profile["global_bytes_read"] == x.nbytes


def test_each_tile_is_read_once_for_two_blocks():
    check(sum_tiles())


def test_a_block_must_outlast_the_arrivals_of_others():
    with pytest.raises(SimError, match="may end before this arrival"):
        check(sum_tiles(has_tail=0))


def test_a_grid_is_made_of_clusters():
    with pytest.raises(SimError, match="not made of clusters of 2"):
        check(sum_tiles(), blocks=3)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"barrier\.cluster\.arrive.*", "", "a thread of the cluster never arrives"),
        (r"barrier\.cluster\.wait.*", "", "races|no mbarrier"),
        (r"bar\.sync 1, 128;", "", "races|fence"),
        (
            r"mapa\S+\s+(\w+), (\S+), \S+;",
            r"mapa.shared::cluster.u32 \1, \2, 2;",
            "no block of rank 2",
        ),
        (r"mapa\S+\s+(\w+), (\S+), \S+;", r"mov.u32 \1, \2;", "too many|races|before the"),
    ],
)
def test_broken_pipeline(pattern, replacement, message):
    with pytest.raises(SimError, match=message):
        check(edited(sum_tiles(), pattern, replacement))
