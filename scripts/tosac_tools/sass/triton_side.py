"""Compiles a workload's peer with Triton."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

from . import triton_kernels
from .counts import Launch
from .workloads import Peer

VERSION: str = triton.__version__


def compile_for(peer: Peer, target: GPUTarget, promises: list[list[str | int]]) -> CompiledKernel:
    """`promises` are about its pointers."""
    kernel = getattr(triton_kernels, peer.kernel)
    names = kernel.arg_names
    fixed = {name: it for name, it in peer.sizes.items() if isinstance(it, str) or it >= 0}
    signature = dict.fromkeys(names, f"*{peer.element}") | dict.fromkeys(peer.sizes, "i32")
    signature |= dict.fromkeys(fixed, "constexpr")
    aligned = [(number,) for number, name in enumerate(names) if name not in fixed]
    attributes = {
        place: [["tt.divisibility", 16], *(promises if names[place[0]] not in peer.sizes else [])]
        for place in aligned
    }
    return triton.compile(
        ASTSource(kernel, signature, fixed, attributes),
        target=target,
        options={"num_warps": peer.warps, "num_stages": peer.stages},
    )


def amd_machine_code(peer: Peer, arch: str) -> tuple[bytes, str]:
    """With the kernel's name. Triton would see in a call that the tensors are under 2 GiB."""
    compiled = compile_for(peer, GPUTarget("hip", arch, 64), [["tt.pointer_range", 32]])
    return compiled.asm["hsaco"], compiled.name


def launch_of(peer: Peer, arch: str) -> Launch:
    compiled = compile_for(peer, GPUTarget("cuda", int(arch[3:5]), 32), [])
    tile = "x".join(str(peer.sizes[name]) for name in ("BM", "BN", "BK") if name in peer.sizes)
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
