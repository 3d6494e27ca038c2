"""The rules of the Metal Shading Language that clang, reading it as OpenCL, does not know."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from math import prod

SLOTS = 31
THREADGROUP_BYTES = 32 << 10
THREADS = 1024

BYTES = {"bool": 1, "char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8}
NUMBER = rf"u?({'|'.join(BYTES)})([234]?)"
SPACES = {"device", "constant", "threadgroup", "thread"}
SLOT_SPACES = {"buffer": {"device", "constant"}, "threadgroup": {"threadgroup"}}

# Section 5.2.3.6: these have one to three components, and the same number in one kernel.
POSITIONS = {
    "thread_position_in_grid",
    "thread_position_in_threadgroup",
    "threadgroup_position_in_grid",
    "threadgroups_per_grid",
    "threads_per_grid",
    "threads_per_threadgroup",
}
INDICES = {
    "simdgroup_index_in_threadgroup",
    "simdgroups_per_threadgroup",
    "thread_index_in_simdgroup",
    "thread_index_in_threadgroup",
    "threads_per_simdgroup",
}


def violations(source: str, launch_bytes: Mapping[str, int]) -> list[str]:
    """`launch_bytes` has every kernel's name, and the threadgroup memory that its launch adds."""
    source = re.sub(r"//.*|/\*(?s:.*?)\*/", "", source)
    found = [*bare_pointers(source)]
    if re.search(r"\blong\s+long\b|\b(\d+|0x[\da-f]+)u?llu?\b", source, re.IGNORECASE):
        found.append("Metal has no long long")
    for count in re.findall(r"max_total_threads_per_threadgroup\((\d+)\)", source):
        if int(count) > THREADS:
            found.append(f"{count} threads are more than {THREADS}")

    _, *parts = re.split(r"\bkernel\s+void\s+(\w+)\s*\(", source)
    kernels = dict(zip(parts[::2], parts[1::2], strict=True))
    if kernels.keys() != launch_bytes.keys():
        found.append(f"the kernels are {sorted(kernels)}, not {sorted(launch_bytes)}")
    for name, text in kernels.items():
        arguments, body = re.split(r"\)\s*\{", text, maxsplit=1)
        found += [f"{name}: {fault}" for fault in argument_faults(arguments)]
        if (total := launch_bytes.get(name, 0) + declared_bytes(body)) > THREADGROUP_BYTES:
            found.append(f"{name}: {total} bytes of threadgroup memory are over 32 KiB")
    return found


def bare_pointers(source: str) -> Iterator[str]:
    """Metal wants an address space on every pointer and reference. OpenCL assumes one."""
    own = re.findall(r"\b(?:struct|using|typename)\s+(\w+)", source)
    types = "|".join([NUMBER, "void", "unsigned", r"simdgroup_\w+8x8", *own])
    qualifiers = rf"(?:\b(?:const|volatile|unsigned|signed|{'|'.join(SPACES)})\b\s*)*"
    for match in re.finditer(rf"{qualifiers}\b(?:{types})\b\s*{qualifiers}[*&]", source):
        if not SPACES.intersection(re.findall(r"\w+", match[0])):
            yield f"`{match[0]}` has no address space"


def argument_faults(arguments: str) -> Iterator[str]:
    used: Counter[str] = Counter()
    widths = set()
    for argument in filter(None, map(str.strip, arguments.split(","))):
        parts = re.fullmatch(r"(.*?)\w*\s*\[\[(\w+)(?:\((\d+)\))?\]\]", argument, re.DOTALL)
        if not parts:
            yield f"`{argument}` has no attribute"
            continue
        ty, attribute, slot = parts.groups()
        words = [word for word in re.findall(r"\w+|[*&]", ty) if word != "const"]
        used[f"{attribute}({int(slot)})" if slot else attribute] += 1
        if slot and attribute in SLOT_SPACES:
            if int(slot) >= SLOTS:
                yield f"`{argument}` is beyond the {SLOTS} slots"
            if not SLOT_SPACES[attribute].intersection(words) or words[-1] not in "*&":
                yield f"`{argument}` is no pointer into that attribute's address space"
        elif attribute in POSITIONS | INDICES:
            pattern = "(?:uint|ushort)([23]?)" if attribute in POSITIONS else "(?:uint|ushort)()"
            if not (match := re.fullmatch(pattern, " ".join(words))):
                yield f"`{argument}` has the wrong type"
            elif attribute in POSITIONS:
                widths.add(match[1])
        else:
            yield f"`{argument}` has an unknown attribute"
    yield from (f"[[{attribute}]] is repeated" for attribute, count in used.items() if count > 1)
    if len(widths) > 1:
        yield "its positions differ in their numbers of components"


def declared_bytes(body: str) -> int:
    """Of the arrays in threadgroup memory that a kernel declares."""
    return sum(
        BYTES[scalar]
        * {"": 1, "2": 2}.get(lanes, 4)
        * prod(map(int, re.findall(r"\d+", dimensions)))
        for scalar, lanes, dimensions in re.findall(
            rf"\bthreadgroup\s+{NUMBER}\s+\w+\s*((?:\[\d+\])+)", body
        )
    )
