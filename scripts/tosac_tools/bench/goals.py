"""Holds the results against the project's goals."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from .results import Comparison, Growth, Quality, Results, both

MIB = 2**20
TITLES = {"resnet18": "ResNet-18", "minilm_l6": "MiniLM-L6", "distilgpt2": "DistilGPT-2"}
MODELS_TIME_SHARE = 0.25
TIME_SHARES = {"resnet18": 0.25, "distilgpt2": 0.33}
LAUNCH_LIMITS = {"resnet18": 25, "minilm_l6": 52, "distilgpt2": 52}
GROWTH_LIMIT = 12
ATTENTION_SCRATCH_MIB = 8
# The same allowance as the tests make, for the edges of a padded image.
SECTOR_LIMIT = 1.05


@dataclass(frozen=True)
class Verdict:
    measure: str
    result: str
    goal: str
    # None if there is no goal.
    met: bool | None


def unmeasured(measure: str) -> Verdict:
    return Verdict(measure, "no figure: see below", "", False)


def time_share(models: list[Comparison]) -> float | None:
    """The geometric mean of tosac's CPU time over IREE's, where both take the model."""
    shares = [a["cpu_seconds"] / b["cpu_seconds"] for a, b in filter(None, map(both, models))]
    return statistics.geometric_mean(shares) if shares else None


def judge_models(models: list[Comparison], launch_limit: int | None) -> Iterator[Verdict]:
    share = time_share(models)
    ours = [model["tosac"]["launches"] for model in models if not isinstance(model["tosac"], str)]
    # Leaving out what tosac refuses would flatter it.
    if share is None or len(ours) < len(models):
        yield unmeasured("the models")
        return
    pairs = list(filter(None, map(both, models)))
    yield Verdict(
        f"CPU time over IREE's, geometric mean of the {len(pairs)} models that it takes",
        f"{share:.3f}",
        f"at most {MODELS_TIME_SHARE}",
        share <= MODELS_TIME_SHARE,
    )
    launches, dispatches = (sum(pair[side]["launches"] for pair in pairs) for side in (0, 1))
    yield Verdict(
        f"launches of those {len(pairs)} models",
        f"{launches} (IREE: {dispatches})",
        "",
        None,
    )
    if launch_limit is not None:
        measure = f"launches of all {len(models)} models"
        yield Verdict(measure, str(sum(ours)), f"at most {launch_limit}", sum(ours) <= launch_limit)


def judge_pretrained(model: Comparison) -> Iterator[Verdict]:
    name, title = model["name"], TITLES[model["name"]]
    if not (pair := both(model)):
        yield unmeasured(title)
        return
    ours, theirs = pair
    if limit := TIME_SHARES.get(name):
        share = ours["cpu_seconds"] / theirs["cpu_seconds"]
        measure = f"{title}: CPU time over IREE's"
        yield Verdict(measure, f"{share:.3f}", f"at most {limit}", share <= limit)
    if name == "distilgpt2":
        share = ours["peak_bytes"] / theirs["peak_bytes"]
        yield Verdict(f"{title}: peak memory over IREE's", f"{share:.2f}", "under 1", share < 1)
    yield Verdict(
        f"{title}: launches",
        f"{ours['launches']} (IREE: {theirs['launches']})",
        f"at most {LAUNCH_LIMITS[name]}",
        ours["launches"] <= LAUNCH_LIMITS[name],
    )


def judge_attention(program: Comparison) -> Iterator[Verdict]:
    name, pair = program["name"], both(program)
    if not pair:
        yield unmeasured(name)
        return
    ours, theirs = (side["launches"] for side in pair)
    yield Verdict(f"{name}: launches", f"{ours} (IREE: {theirs})", "1", ours == 1)
    scratch, their_scratch = (side["scratch_bytes"] for side in pair)
    assert scratch is not None and their_scratch is not None, "the shapes are static"
    yield Verdict(
        f"{name}: scratch",
        f"{scratch / MIB:.1f} MiB (IREE: {their_scratch / MIB:.1f})",
        f"under {ATTENTION_SCRATCH_MIB} MiB",
        scratch < ATTENTION_SCRATCH_MIB * MIB,
    )


def judge_growth(growth: Growth) -> Verdict:
    few, many = growth["operations"]
    measure = f"{growth['name']}, {many:,} operations over {few:,}: CPU time; memory"
    small, large = growth["small"], growth["large"]
    if isinstance(small, str) or isinstance(large, str):
        return unmeasured(measure)
    time = large["cpu_seconds"] / small["cpu_seconds"]
    memory = large["peak_bytes"] / small["peak_bytes"]
    met = max(time, memory) <= GROWTH_LIMIT
    return Verdict(measure, f"{time:.1f}; {memory:.1f}", f"at most {GROWTH_LIMIT}", met)


def judge_kernels(kernels: list[Quality]) -> Verdict:
    measure = (
        f"{len(kernels)} matmuls, convolutions and attentions:"
        " spilled bytes; bank conflicts in main loops; most sectors over the fewest"
    )
    counts = [kernel["counts"] for kernel in kernels if not isinstance(kernel["counts"], str)]
    # With no main loop found, its conflicts would be zero whatever the kernel did.
    if len(counts) < len(kernels) or not all(each["main_loop_accesses"] for each in counts):
        return unmeasured(measure)
    spilled = sum(each["spilled_bytes"] for each in counts)
    conflicts = sum(each["main_loop_conflicts"] for each in counts)
    sectors = max(each["sectors"] / each["fewest_sectors"] for each in counts)
    return Verdict(
        measure,
        f"{spilled}; {conflicts}; {sectors:.2f}",
        f"0; 0; at most {SECTOR_LIMIT}",
        spilled == conflicts == 0 and sectors <= SECTOR_LIMIT,
    )


def judge(results: Results) -> Iterator[Verdict]:
    if models := results.get("models"):
        yield from judge_models(models, results["launch_limit"])
    for model in results.get("pretrained", []):
        yield from judge_pretrained(model)
    for program in results.get("attention", []):
        yield from judge_attention(program)
    yield from map(judge_growth, results.get("scaling", []))
    if kernels := results.get("kernels"):
        yield judge_kernels(kernels)
