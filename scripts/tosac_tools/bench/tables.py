"""The results as Markdown."""

from ..markdown import table
from .goals import MIB, TITLES, judge
from .results import Comparison, Compiled, Quality, Results, both, comparisons, failures


def origin(results: Results) -> str:
    return f"{results['date']} on {results['machine']}"


def reuse_notes(results: Results) -> list[str]:
    sources = [each["iree_reused_from"] for each in comparisons(results)]
    return [
        f"IREE's figures for {sources.count(source)} of {len(sources)} programs"
        f" are reused from a run of {source}."
        for source in sorted(set(filter(None, sources)))
    ]


def cells(figures: Compiled | str) -> list[str]:
    if isinstance(figures, str):
        return ["refused", "", ""]
    seconds, peak = figures["cpu_seconds"], figures["peak_bytes"] / MIB
    return [f"{seconds:.2f}", f"{peak:.0f}", str(figures["launches"])]


def comparison_row(program: Comparison) -> list[str]:
    pair = both(program)
    share = f"{pair[0]['cpu_seconds'] / pair[1]['cpu_seconds']:.3f}" if pair else ""
    name = TITLES.get(program["name"], program["name"])
    return [name, *cells(program["tosac"]), *cells(program["iree"]), share]


def kernel_row(kernel: Quality) -> list[str]:
    counts = kernel["counts"]
    if isinstance(counts, str):
        return [kernel["name"], "failed", "", ""]
    return [
        kernel["name"],
        str(counts["spilled_bytes"]),
        f"{counts['main_loop_conflicts']} in {counts['main_loop_accesses']:,} accesses",
        f"{counts['sectors'] / counts['fewest_sectors']:.2f}",
    ]


def markdown(results: Results) -> str:
    runs = "One run each" if results["runs"] == 1 else f"Medians of {results['runs']} runs"
    words = {True: "yes", False: "NO", None: ""}
    verdicts = [[v.measure, v.result, v.goal, words[v.met]] for v in judge(results)]
    blocks = [
        f"{results['tosac']}, for sm_80, {origin(results)}. {runs}; IREE at its default level.",
        *reuse_notes(results),
        table(["measure", "result", "goal", "met"], verdicts),
    ]
    figures = ["CPU s", "peak MiB", "launches"]
    if programs := comparisons(results):
        header = ["program", *figures, "IREE: CPU s", "peak MiB", "dispatches", "time over IREE's"]
        blocks.append(table(header, list(map(comparison_row, programs))))
    if scaling := results.get("scaling"):
        rows = [
            [growth["name"], f"{operations:,}", *cells(compiled)]
            for growth in scaling
            for operations, compiled in zip(
                growth["operations"], (growth["small"], growth["large"]), strict=True
            )
        ]
        blocks.append(table(["program", "operations", *figures], rows))
    if kernels := results.get("kernels"):
        header = ["program", "spilled bytes", "conflicts in main loops", "sectors over the fewest"]
        blocks.append(table(header, list(map(kernel_row, kernels))))
    refused = [each for each in programs if isinstance(each["iree"], str)]
    notes = [f"- IREE refuses {each['name']}: {each['iree']}" for each in refused]
    notes += [f"- FAILED in tosac: {failure}" for failure in failures(results)]
    return "\n\n".join(filter(None, [*blocks, "\n".join(notes)]))
