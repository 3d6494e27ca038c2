"""The targets besides PTX. Needs only the standard library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    arch: str

    def __str__(self) -> str:
        return f"{self.name}:{self.arch}"

    @property
    def flags(self) -> list[str]:
        return ["--target", self.name, "--arch", self.arch]


CUDA = Target("cuda", "sm_80")
METAL = Target("metal", "apple7")
HOPPER = Target("cuda", "sm_90a")
GFX90A, GFX942, GFX950 = (Target("hip", arch) for arch in ("gfx90a", "gfx942", "gfx950"))
GFX1030, GFX1100, GFX1201 = (Target("hip", arch) for arch in ("gfx1030", "gfx1100", "gfx1201"))

# One of each kind of instructions. The others differ from these only in their count of processors.
SIMULATED = (CUDA, METAL, GFX942, GFX1100, HOPPER, GFX1201, GFX950, GFX90A, GFX1030)
COMPILED = (*SIMULATED, *(Target("hip", f"gfx{it}") for it in (1101, 1102, 1151, 1200)))

# These run on Vulkan, not on sim.
SPIRV, PORTABLE = Target("spirv", "vulkan1.2"), Target("spirv", "vulkan1.1")
WGSL, GLSL, HLSL = (Target(name, "vulkan1.1") for name in ("wgsl", "glsl", "hlsl"))
SHADERS = (SPIRV, PORTABLE, WGSL, GLSL, HLSL)
ALL = (*COMPILED, *SHADERS)


def named(text: str, among: tuple[Target, ...] = COMPILED) -> list[Target]:
    """The targets that `all`, a target, or one with its architecture (`hip:gfx942`) stands for."""
    found = [target for target in among if text in ("all", target.name, str(target))]
    if not found:
        raise ValueError(f"{text} is none of all, {', '.join(map(str, among))}")
    return found
