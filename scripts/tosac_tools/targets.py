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
GFX90A, GFX942, GFX1100 = (Target("hip", arch) for arch in ("gfx90a", "gfx942", "gfx1100"))

# gfx90a gets the same instructions and wave size as gfx942, so sim cannot tell them apart.
SIMULATED = (CUDA, METAL, GFX942, GFX1100)
COMPILED = (*SIMULATED, GFX90A)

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
