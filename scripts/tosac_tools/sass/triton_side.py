"""Compiles a workload's peer with Triton."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from . import triton_kernels
from .counts import Launch
from .workloads import Peer

VERSION: str = triton.__version__


def launch_of(peer: Peer, arch: str) -> Launch:
    kernel = getattr(triton_kernels, peer.kernel)
    names = kernel.arg_names
    fixed = {name: it for name, it in peer.sizes.items() if isinstance(it, str) or it >= 0}
    signature = dict.fromkeys(names, f"*{peer.element}") | dict.fromkeys(peer.sizes, "i32")
    signature |= dict.fromkeys(fixed, "constexpr")
    aligned = [(number,) for number, name in enumerate(names) if name not in fixed]
    attributes = {place: [["tt.divisibility", 16]] for place in aligned}
    compiled = triton.compile(
        ASTSource(kernel, signature, fixed, attributes),
        target=GPUTarget("cuda", int(arch[3:5]), 32),
        options={"num_warps": peer.warps, "num_stages": peer.stages},
    )
    tile = "x".join(str(fixed[name]) for name in ("BM", "BN", "BK") if name in fixed)
    return Launch(
        ptx=compiled.asm["ptx"],
        entry=compiled.name,
        schedule=f"{tile} tiles, {peer.stages} stages",
        blocks=peer.blocks,
        threads=32 * peer.warps,
        shared=compiled.metadata.shared,
        tile_rows=peer.tile_rows,
        launches=peer.launches,
    )
