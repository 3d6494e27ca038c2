"""The loops of a kernel's SASS, and the usual path through them."""

import math
import re
from collections.abc import Iterable
from statistics import median_high

from .instructions import Code, Instruction, operations, total


class Function:
    """A kernel's basic blocks, and the loops that its backward branches make of them."""

    def __init__(self, listing: str) -> None:
        self.blocks: list[list[Instruction]] = [[]]
        labels = {}
        pattern = (
            r"^(\.L\w+|\$\S+):|/\*[0-9a-f]{4,}\*/\s+(@\S+)?\s*([\w.]+)([^;]*);"
            r"\s*/\* \w+ \*/\s*/\* (\w+) \*/"
        )
        for label, guard, opcode, operands, high in re.findall(pattern, listing, re.MULTILINE):
            if label:
                self.blocks.append([])
                labels[label] = len(self.blocks) - 1
                continue
            stall = int(high, 16) >> 41 & 15
            self.blocks[-1].append(Instruction(opcode, operands.strip(), guard, stall))
            if opcode.startswith(("BRA", "EXIT", "RET", "CALL")):
                self.blocks.append([])
        self.end = len(self.blocks)
        self.next = [self.successors(number, labels) for number in range(self.end)] + [[]]
        self.sums = [total(block) for block in self.blocks]
        self.back_edges: set[tuple[int, int]] = set()
        self.order = self.postorder()
        # For each header, the blocks of its loop.
        self.loops: dict[int, set[int]] = {}
        for latch, header in self.back_edges:
            body, pending = self.loops.setdefault(header, {header}), [latch]
            while pending:
                if (block := pending.pop()) not in body:
                    body.add(block)
                    pending += [other for other in self.order if block in self.next[other]]

    def successors(self, number: int, labels: dict[str, int]) -> list[int]:
        if not self.blocks[number]:
            return [number + 1]
        last = self.blocks[number][-1]
        target = re.search(r"\((\.L\w+)\)", last.operands)
        falls = [number + 1] if last.guard or "," in last.operands else []
        # ptxas writes some far branches as calls of a plain label.
        if last.opcode.startswith(("BRA", "CALL")) and target:
            return [labels[target[1]], *falls]
        return [self.end, *falls] if last.opcode.startswith(("EXIT", "RET")) else [number + 1]

    def postorder(self) -> list[int]:
        """Of the blocks that can be reached. It notes the edges that close a cycle."""
        order: list[int] = []
        stack = {0: iter(self.next[0])}
        while stack:
            block = next(reversed(stack))
            following = next(stack[block], None)
            if following is None:
                order.append(stack.popitem()[0])
            elif following in stack:
                self.back_edges.add((block, following))
            elif following not in order:
                stack[following] = iter(self.next[following])
        return order

    def usual_path(self, header: int | None = None) -> list[int]:
        """Once round a loop, or through the kernel: the shortest of the paths that work most.

        So it takes guarded loads, and leaves out edge masks, slow paths and retries.
        """
        best: dict[int, tuple[float, float, list[int]]] = {}
        if header is None:
            best[self.end] = (0, 0, [])
        for block in self.order:
            if block == self.end or (header is not None and block not in self.loops[header]):
                continue
            tails = [best[to] for to in self.next[block] if to in best]
            if (block, header) in self.back_edges:
                tails.append((0, 0, []))
            if tails:
                (work, brevity, path), sums = max(tails), self.sums[block]
                own = sums["mma_ops"] + sums["wgmma_ops"] + sums["loaded"] + sums["stored"]
                own += sums["fma_ops"] if sums["fma"] >= 32 else 0
                best[block] = (work + own, brevity - sums["all"], [block, *path])
        return best[header or 0][2]

    def code(self, path: Iterable[int]) -> Code:
        return [instruction for block in path for instruction in self.blocks[block]]

    def rounds(self) -> dict[int, Code]:
        """One round of each innermost loop that touches global memory, or works as it waits."""
        found = {}
        for header in self.loops:
            path = self.usual_path(header)
            sums = total(self.code(path))
            waits = sums["phases"] or sums["barriers"]
            if sums["loaded"] or sums["stored"] or (waits and operations(sums)):
                found[header] = path
        return {
            header: [
                instruction
                for block in path
                for instruction in self.blocks[block] * self.repeats(header, block)
            ]
            for header, path in found.items()
            if not any(other != header and other in self.loops[header] for other in found)
        }

    def repeats(self, header: int, block: int) -> int:
        """How often a block runs in a round, by the counters of the loops in between."""
        inner = [it for it, body in self.loops.items() if block in body and header not in body]
        return math.prod(trip_count(self.code(sorted(self.loops[it]))) for it in inner)


def trip_count(code: Code) -> int:
    """Of a loop that counts from zero to a constant; for any other, 1."""
    text = "\n".join(f"{it.opcode} {it.operands.replace('.reuse', '')}" for it in code)
    for counter, limit in re.findall(r"ISETP\.NE\S* \w+, \w+, (U?R\d+), (0x\w+)", text):
        if step := re.search(rf"(?:IADD3|VIADD) {counter}, {counter}, (0x\w+)", text):
            return max(int(limit, 16) // int(step[1], 16), 1)
    return 1


def round_trips(code: Code) -> float:
    """How many latencies of global memory pass in a row. Below 1, rounds overlap."""
    waits = [it for it in code if it.opcode.startswith("DEPBAR")]
    groups = sum(it.opcode == "LDGDEPBAR" for it in code)
    copies = 0.0
    if waits and groups:
        left_open = median_high(int(it.operands.split(", ")[1], 16) for it in waits)
        copies = groups / (left_open + groups / len(waits))
    now = 0
    arrives: dict[int, int] = {}
    for instruction in code:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", instruction.operands)]
        is_load = instruction.opcode.split(".")[0] == "LDG"
        now = max([now, *(arrives.get(it, 0) for it in registers[is_load:])])
        if is_load and registers:
            span = range(registers[0], registers[0] + max(instruction.width // 4, 1))
            arrives |= dict.fromkeys(span, now + 1)
    return max([copies, *arrives.values()])


def passes(rounds: dict[int, Code]) -> list[int]:
    """The loops over a row, without those that take what an unrolled one before them has left."""
    found: list[int] = []
    for header in sorted(rounds):
        if found:
            own, last = total(rounds[header]), total(rounds[found[-1]])
            factor = last["loaded"] / (own["loaded"] or math.inf)
            names = ("stored", "mufu", "fma")
            if factor > 1 and all(own[name] * factor == last[name] for name in names):
                continue
        found.append(header)
    return found
