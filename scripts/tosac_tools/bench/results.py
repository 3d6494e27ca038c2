"""What a run measures, as it is laid out in the JSON."""

from typing import NotRequired, TypedDict

FORMAT_VERSION = 1


class Compiled(TypedDict):
    cpu_seconds: float
    peak_bytes: int
    launches: int
    # None if it is dynamic.
    scratch_bytes: int | None


class Comparison(TypedDict):
    """One program in both compilers. A string is a compiler's refusal."""

    name: str
    checksum: int
    tosac: Compiled | str
    iree: Compiled | str
    # When and where IREE's figures were measured, if not in this run.
    iree_reused_from: str | None


class Growth(TypedDict):
    name: str
    operations: tuple[int, int]
    small: Compiled | str
    large: Compiled | str


class Counts(TypedDict):
    spilled_bytes: int
    main_loop_accesses: int
    main_loop_conflicts: int
    sectors: int
    fewest_sectors: int


class Quality(TypedDict):
    name: str
    counts: Counts | str


class Results(TypedDict):
    format_version: int
    date: str
    machine: str
    tosac: str
    runs: int
    launch_limit: int | None
    models: NotRequired[list[Comparison]]
    pretrained: NotRequired[list[Comparison]]
    attention: NotRequired[list[Comparison]]
    scaling: NotRequired[list[Growth]]
    kernels: NotRequired[list[Quality]]


def comparisons(results: Results) -> list[Comparison]:
    return [
        *results.get("models", []),
        *results.get("pretrained", []),
        *results.get("attention", []),
    ]


def both(comparison: Comparison) -> tuple[Compiled, Compiled] | None:
    """The figures of tosac and of IREE, if both take the program."""
    ours, theirs = comparison["tosac"], comparison["iree"]
    return None if isinstance(ours, str) or isinstance(theirs, str) else (ours, theirs)


def failures(results: Results) -> list[str]:
    """What tosac could not compile or run."""
    outcomes: list[tuple[str, object]] = [(c["name"], c["tosac"]) for c in comparisons(results)]
    for growth in results.get("scaling", []):
        outcomes += [(growth["name"], growth["small"]), (growth["name"], growth["large"])]
    outcomes += [(kernel["name"], kernel["counts"]) for kernel in results.get("kernels", [])]
    return [f"{name}: {outcome}" for name, outcome in outcomes if isinstance(outcome, str)]
