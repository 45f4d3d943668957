#!/usr/bin/env python3
"""Compiles the GPU corpus with llc and with `ralab llc`, and compares the finished kernels.

    cargo build --release && scripts/kernels.py

Registers, scratch bytes and occupancy are what llc itself reports of each kernel. Weighted counts
come from ralab's log, for LLVM's allocator too. Prints Markdown tables. Exits with 1 if a function
is wrong, or if LLVM's side does not give stock llc's object file.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernel_corpus import PROCESSORS, modules, run, write

ROOT = Path(__file__).resolve().parent.parent
# With LLVM's coalescer, the allocator gets just the code and the schedule that greedy would.
SIDES = {
    "llvm": "--coalescer llvm-coalescer --allocator llvm-greedy",
    "search": "--coalescer llvm-coalescer --allocator search",
    "split": "--coalescer llvm-coalescer --allocator split",
    "default": "",
}
REMARKS = {
    "VGPRs": "vgprs",
    "AGPRs": "agprs",
    "ScratchSize [bytes/lane]": "scratch_bytes",
    "Occupancy [waves/SIMD]": "occupancy",
}
VECTOR_SPILLS = ["w_vector_spills", "w_vector_reloads"]
SCALAR_SPILLS = ["w_scalar_spills", "w_scalar_reloads"]

# A line of ralab's log. A kernel's also has `llc`, which holds llc's remarks on it.
Line = dict[str, Any]


def remarks(messages: str) -> dict[str, dict[str, int]]:
    kernels: dict[str, dict[str, int]] = {}
    for key, value in re.findall(r"^remark: \S+\s+(.+?): (\S+)$", messages, re.M):
        if key == "Function Name":
            kernel = kernels.setdefault(value, {})
        elif key in REMARKS:
            kernel[REMARKS[key]] = int(value)
    return kernels


def compile_module(ralab: str, side: str, processor: str, module: Path) -> list[Line]:
    flags = ["-O2", f"-mcpu={processor}", "-filetype=obj", str(module), "-o", "-"]
    command = [ralab, "llc", *flags, "-pass-remarks-analysis=kernel-resource-usage"]
    if side != "llvm":
        command.append("-verify-machineinstrs")
    with tempfile.TemporaryDirectory() as log:
        settings = {**os.environ, "RALAB_FLAGS": SIDES[side], "RALAB_LOG": log}
        done = subprocess.run(command, env=settings, capture_output=True)
        texts = [path.read_text() for path in Path(log).glob("*.jsonl")]
    messages = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise SystemExit(f"RALAB_FLAGS='{SIDES[side]}' {' '.join(command)}\n{messages}")
    if side == "llvm" and done.stdout != run("llc-22", *flags):
        raise SystemExit(f"{module}: LLVM's side is not stock llc's")
    kernels = remarks(messages)
    lines: list[Line] = [json.loads(it) for text in texts for it in text.splitlines()]
    for line in lines:
        line["llc"] = kernels.get(line["function"])
    return lines


@dataclass
class Pair:
    """One kernel as LLVM allocates it, and as ralab does."""

    llvm: Line
    ours: Line

    def gain(self) -> int:
        return int(self.ours["llc"]["occupancy"] - self.llvm["llc"]["occupancy"])

    def is_limited(self) -> bool:
        most = self.llvm["kernel"]["most_occupancy"]
        return bool(self.llvm["llc"]["occupancy"] < most)


def spill_code(line: Line, kinds: list[str]) -> float:
    return float(sum(line["kernel"][kind] for kind in kinds))


def ratios(
    name: str, pairs: list[Pair], measure: Callable[[Line], float]
) -> dict[str, str]:
    """The geometric mean over kernels, each side plus 1, and the ratio of the totals."""
    rows = [f"{name}, per kernel", f"{name}, in total"]
    values = [(measure(pair.ours), measure(pair.llvm)) for pair in pairs]
    if not any(llvm for _, llvm in values):
        return dict.fromkeys(rows, "-")
    mean = 1.0
    for ours, llvm in values:
        mean *= ((ours + 1) / (llvm + 1)) ** (1 / len(values))
    total = sum(ours for ours, _ in values) / sum(llvm for _, llvm in values)
    return dict(zip(rows, [f"{mean:.3f}", f"{total:.3f}"], strict=True))


def figures(llvm: list[Line], ours: list[Line]) -> dict[str, object]:
    both = [Pair(*lines) for lines in zip(llvm, ours, strict=True)]
    pairs = [pair for pair in both if pair.llvm["llc"]]
    raised = [pair for pair in pairs if pair.gain() > 0]
    vector = [pair for pair in pairs if spill_code(pair.llvm, VECTOR_SPILLS) > 0]
    scalar = [pair for pair in pairs if spill_code(pair.llvm, SCALAR_SPILLS) > 0]
    spilling = [pair for pair in pairs if pair in vector or pair in scalar]
    growth = [it.ours["w_instructions"] / it.llvm["w_instructions"] for it in raised]
    return {
        "Kernels": len(pairs),
        "Functions, with those that kernels call": len(both),
        "LLVM's, decided as right": sum(it["status"] == "ok" for it in llvm),
        "Allocated by ralab, checked and verified": sum(
            (it["status"], it["by"]) == ("ok", "ralab") for it in ours
        ),
        "Kernels whose occupancy registers limit": sum(map(Pair.is_limited, pairs)),
        "Occupancy higher": len(raised),
        "Occupancy lower": sum(pair.gain() < 0 for pair in pairs),
        "Weighted instructions where it is higher, at worst": (
            f"{max(growth):.3f}" if growth else "-"
        ),
        **ratios("Weighted instructions", pairs, lambda it: it["w_instructions"]),
        **ratios("Weighted moves", pairs, lambda it: it["w_moves"]),
        "Kernels in which LLVM spills vectors": len(vector),
        **ratios("Their scratch bytes", vector, lambda it: it["llc"]["scratch_bytes"]),
        "Kernels in which LLVM spills vectors or scalars": len(spilling),
        **ratios(
            "Their weighted spill code",
            spilling,
            lambda it: spill_code(it, VECTOR_SPILLS + SCALAR_SPILLS),
        ),
        "Kernels in which only ralab spills vectors": sum(
            spill_code(it.ours, VECTOR_SPILLS) > 0 for it in pairs if it not in vector
        ),
        "Kernels whose logged resources are not llc's": sum(
            any(line["kernel"][key] != value for key, value in line["llc"].items())
            for line in ours
            if line["llc"]
        ),
    }


def print_table(side: str, columns: dict[str, dict[str, object]]) -> None:
    print(f"\n| `{side}` against LLVM | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(str(it[name]) for it in columns.values())} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ralab", default=str(ROOT / "target/release/ralab"))
    parser.add_argument("--folder", type=Path, default=ROOT / "target/kernels")
    parser.add_argument(
        "--only", default="*/*", help="modules, such as 'hashcat/m017*'"
    )
    parser.add_argument(
        "--processors",
        nargs="+",
        choices=PROCESSORS,
        default=["gfx900", "gfx90a", "gfx1100"],
    )
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["search"])
    parser.add_argument(
        "--reuse", nargs="+", choices=SIDES, default=[], help="keep these sides' logs"
    )
    arguments = parser.parse_args()

    def lines(side: str, processor: str) -> list[Line]:
        found: list[Line] = []
        for module in modules(arguments.folder, processor, arguments.only):
            stored = module.with_suffix(f".{side}.json")
            if side not in arguments.reuse or not stored.exists():
                made = compile_module(arguments.ralab, side, processor, module)
                write(stored, json.dumps(made).encode())
            found += json.loads(stored.read_text())
        troubles = Counter(
            it["detail"].partition("\n")[0] for it in found if it["detail"]
        )
        for cause, count in troubles.most_common():
            print(f"{side} on {processor}: {count} x {cause}", file=sys.stderr)
        return found

    llvm = {processor: lines("llvm", processor) for processor in arguments.processors}
    for side in arguments.sides:
        print_table(side, {it: figures(llvm[it], lines(side, it)) for it in llvm})


if __name__ == "__main__":
    main()
