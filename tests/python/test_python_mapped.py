"""Large weights are mapped, from the program's file to the bundle and from there to the device."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tosac
from tosac_tools.tools import tosac_path

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's counts of memory")

ROWS, WIDTH = 1 << 15, 1 << 10
BYTES = 4 * ROWS * WIDTH
TEXT = f"""!table = tensor<1x{ROWS}x{WIDTH}xi32>
!rows = tensor<1x2x{WIDTH}xi32>
func.func @main(%at: tensor<1x2xi32>) -> !rows {{
  %table = arith.constant dense_resource<table> : !table
  %rows = tosa.gather %table, %at : (!table, tensor<1x2xi32>) -> !rows
  return %rows : !rows
}}"""
AT = np.int32([[ROWS - 1, 3]])
WANTED = AT[..., None] * WIDTH + np.arange(WIDTH)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """As `tosac.export` writes one."""
    table = {"dtype": "I32", "shape": [1, ROWS, WIDTH], "data_offsets": [0, BYTES]}
    header = json.dumps({"__metadata__": {"tosac.program": TEXT}, "table": table}, separators=",:")
    path = tmp_path_factory.mktemp("mapped") / "model.mlir"
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        np.arange(ROWS * WIDTH, dtype=np.int32).tofile(file)
    yield path
    shutil.rmtree(path.parent)


@pytest.fixture(scope="module")
def bundle(model):
    """It is compiled with less memory than its weights take. The limit leaves out mapped files."""

    def limit():
        # The compiler's stack is 64 MiB of this.
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))

    subprocess.run(
        [tosac_path(), model, "-o", model.with_name("bundle")], preexec_fn=limit, check=True
    )
    return model.with_name("bundle")


def own_memory():
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith("RssAnon:")).split()[1])


def test_an_open_bundle_holds_no_copy_and_outlasts_its_folder(bundle):
    folder, before = bundle.with_name("again"), own_memory()
    tosac.load(bundle, "sim").save(folder)
    program = tosac.load(folder, "sim")
    assert own_memory() - before < BYTES / 4
    program.save(folder)
    shutil.rmtree(folder)
    np.testing.assert_equal(program(AT)[0], WANTED)


def test_compiling_holds_no_copy_with_or_without_the_cache(model):
    before, cache = own_memory(), model.with_name("cache")
    programs = [tosac.compile(model, device="sim", cache=cache) for _ in range(3)]
    assert [program.cached for program in programs] == [False, True, True]
    assert own_memory() - before < BYTES / 4
    shutil.rmtree(cache)
    for program in programs[:2]:
        np.testing.assert_equal(program(AT)[0], WANTED)


@pytest.mark.parametrize("change", ["truncated", "rewritten"])
def test_weights_that_are_written_to_are_refused(change, bundle):
    folder = shutil.copytree(bundle, bundle.with_name(change))
    program, weights = tosac.load(folder, "sim"), folder / "weights.safetensors"
    with weights.open("r+b") as file:
        file.seek(BYTES // 2)
        file.write(b"other")
    if change == "truncated":
        os.truncate(weights, 100)
    for use in (lambda: program(AT), lambda: program.save(folder.with_name("saved"))):
        with pytest.raises(tosac.Error, match="written to since it was opened"):
            use()
    shutil.rmtree(folder)
