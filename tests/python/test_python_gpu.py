"""GPU arrays of another library, on the runtime's mock of libcuda. See on_mock_gpu.py."""

import json
import os
import subprocess
import sys
from pathlib import Path

import tosac
from small_programs import binary
from tosac_tools import ROOT
from tosac_tools.testing import allow_edits, require_tool
from tosac_tools.tools import packaged

MOCKS = ROOT / "crates/runtime/tests/runtime"


def test_gpu_arrays_are_used_in_place_and_in_stream_order(tmp_path):
    header = ["-D__CUDA_API_VERSION_INTERNAL", "-isystem", packaged("nvidia/cu13/include")]
    compiler = [require_tool("cc"), "-shared", "-fPIC", *header, MOCKS / "mock_cuda.c"]
    subprocess.run([*compiler, "-o", tmp_path / "libcuda.so.1"], check=True)
    # The mock knows only the kernels of its own file.
    bundle = tmp_path / "bundle"
    tosac.compile(binary("add", "32xf32"), device="sim").save(bundle)
    manifest = json.loads((allow_edits(bundle) / "manifest.json").read_text())
    floats = [
        {"element": "f32", "bytes": 128, "access": each} for each in ("read", "read", "write")
    ]
    manifest["kernels"][0] |= {"name": "add", "workgroup_size": [32, 1, 1], "bindings": floats}
    buffers = ({"input": 0}, {"input": 1}, {"output": 0})
    manifest["program"][0]["launch"]["operands"] = [{"buffer": b, "offset": 0} for b in buffers]
    (bundle / "manifest.json").write_text(json.dumps(manifest))

    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("on_mock_gpu.py"), bundle],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
