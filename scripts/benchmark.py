#!/usr/bin/env python3
"""Measures ralab's speed beside llc's, and its growth on hard shapes. Prints Markdown tables.

    cargo build --release && scripts/benchmark.py [speed] [peers] [growth]

Every time is the least of several runs, on one thread unless it says otherwise.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ["lua", "sqlite"]
SHAPES = ["phi-chain", "switch", "deep-loops", "many-live", "wide-tuples"]
SIZES = [10_000, 100_000]
LLC_FLAGS = [
    "-O2",
    "-relocation-model=pic",
    "-no-x86-call-frame-opt",
    "-enable-misched=false",
    "-start-before=register-coalescer",
    "-stop-after=virtregrewriter",
]
LLC_PASSES = [
    "Slot index numbering",
    "Live Interval Analysis",
    "Register Coalescer",
    "Greedy Register Allocator",
    "Virtual Register Rewriter",
]
OUR_PASSES = ["liveness_ms", "coalesce_ms", "allocate_ms"]


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str


@dataclass
class Bench:
    ralab: str
    llc: str
    folder: Path
    repeats: int

    def runs(self, *command: object) -> list[Run]:
        return [run(*command) for _ in range(self.repeats)]

    def alloc(self, mir: object, *options: object) -> list[Run]:
        out = self.folder / "out.mir"
        return self.runs(self.ralab, "alloc", mir, "-o", out, "--timings", *options)

    def program(self, name: str) -> Path:
        mir, manifest = self.folder / f"{name}.mir", ROOT / f"datasets/real/{name}.toml"
        run(self.ralab, "import", manifest, "--target", "x86-64", "-o", mir)
        return mir


def run(*command: object) -> Run:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if status != 0:
        raise SystemExit(f"{' '.join(words)} failed:\n{text}")
    return Run(seconds, usage.ru_maxrss / 1024, text)


def wall(runs: list[Run]) -> float:
    return min(it.seconds for it in runs)


def peak(runs: list[Run]) -> float:
    return min(it.megabytes for it in runs)


def phases(runs: list[Run], keys: list[str]) -> float:
    return (
        min(sum(float(json.loads(it.output)[key]) for key in keys) for it in runs)
        / 1000
    )


def llc_passes(report: str) -> float:
    """The sum of the wall-clock column of -time-passes over the passes that we replace."""
    lines = re.findall(r"([\d.]+) \( *[\d.]+%\) +([A-Z].*)$", report, re.MULTILINE)
    return sum(
        float(seconds) for seconds, name in lines if name.startswith(tuple(LLC_PASSES))
    )


def table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in [header, ["---"] * len(header)]:
        print(f"| {' | '.join(row)} |")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def against(ours: float, theirs: float) -> str:
    return f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x"


def speed_of(bench: Bench, name: str) -> dict[str, str]:
    mir = bench.program(name)
    llc = run(
        bench.llc, *LLC_FLAGS, "-time-passes", mir, "-o", bench.folder / "out.mir"
    )
    plain = run(bench.llc, *LLC_FLAGS, mir, "-o", bench.folder / "out.mir")
    one, two = bench.alloc(mir, "--jobs", 1), bench.alloc(mir, "--jobs", 2)
    return {
        "Liveness, `lanes`, `split` and rewriting, against llc's passes": against(
            phases(one, OUR_PASSES), llc_passes(llc.output)
        ),
        "`ralab alloc` with its check, against llc": against(wall(one), plain.seconds),
        "Peak memory, against llc": f"{peak(one):.0f} MB against {plain.megabytes:.0f} MB",
        "Reading": f"{mir.stat().st_size / 1e6 / phases(one, ['read_ms']):.0f} MB/s",
        "Two threads, against one": against(wall(two), wall(one)),
    }


def speed(bench: Bench) -> None:
    columns = [speed_of(bench, name) for name in PROGRAMS]
    table(
        ["x86-64", *PROGRAMS],
        ([key, *(it[key] for it in columns)] for key in columns[0]),
    )
    small = ["x86-subreg-to-reg-high-half.mir", "amdgcn-reg-sequence-undef-input.mir"]
    times = ((it, wall(bench.alloc(ROOT / "datasets/cases/mir" / it))) for it in small)
    table(
        ["Small file", "`ralab alloc`"],
        ([f"`{it}`", f"{1000 * s:.0f} ms"] for it, s in times),
    )


def peers_of(bench: Bench, name: str) -> list[str]:
    experiment, out = bench.folder / "peers.toml", bench.folder / "peers"
    experiment.write_text(
        f'corpus = ["{bench.program(name).name}"]\n'
        'matrix.allocators = ["linear-scan", "regalloc2"]\n'
    )
    least: dict[str, dict[str, float]] = {"linear-scan": {}, "regalloc2": {}}
    for _ in range(bench.repeats):
        run(bench.ralab, "run", experiment, "--out", out, "--jobs", 1, "--fresh")
        with (out / "results.csv").open() as file:
            for row in (row for row in csv.DictReader(file) if row["status"] == "ok"):
                seconds = (float(row["liveness_ms"]) + float(row["allocate_ms"])) / 1000
                known = least[row["allocator"]]
                known[row["function"]] = min(
                    seconds, known.get(row["function"], seconds)
                )
    both = least["linear-scan"].keys() & least["regalloc2"].keys()
    ours, theirs = (sum(times[it] for it in both) for times in least.values())
    return [name, f"{len(both)} of {len(least['linear-scan'])}", against(ours, theirs)]


def peers(bench: Bench) -> None:
    header = [
        "x86-64",
        "Functions that both take",
        "`linear-scan`, against `regalloc2`",
    ]
    table(header, (peers_of(bench, name) for name in PROGRAMS))


def growth_of(bench: Bench, shape: str) -> list[str]:
    target, mir = (
        "aarch64" if shape == "wide-tuples" else "x86-64",
        bench.folder / "hard.mir",
    )
    sizes = []
    for size in SIZES:
        options = ["--target", target, "--shape", shape, "--size", size]
        run(bench.ralab, "generate", *options, "--ssa", "-o", mir)
        sizes.append(bench.alloc(mir, "--jobs", 1))

    def rise(measure: Callable[[list[Run]], float], form: str) -> str:
        small, large = map(measure, sizes)
        return f"{form.format(small)} to {form.format(large)}: {large / small:.1f}x"

    return [
        f"`{shape}`",
        rise(lambda runs: phases(runs, ["passes_ms", *OUR_PASSES]), "{:.3f} s"),
        rise(lambda runs: phases(runs, ["check_ms"]), "{:.3f} s"),
        rise(peak, "{:.0f} MB"),
    ]


def coalescer_growth(bench: Bench, name: str) -> list[str]:
    mir, times = bench.folder / "chain.mir", []
    for size in SIZES:
        run(bench.ralab, "generate", "--shape", "phi-chain", "--size", size, "-o", mir)
        runs = bench.alloc(
            mir, "--coalescer", name, "--allocator", "none", "--no-check"
        )
        times.append(phases(runs, OUR_PASSES))
    return [
        f"`{name}`",
        f"{times[0]:.3f} s to {times[1]:.3f} s: {times[1] / times[0]:.1f}x",
    ]


def growth(bench: Bench) -> None:
    header = ["10,000 to 100,000 instructions", "Pipeline", "Checker", "Peak memory"]
    table(header, (growth_of(bench, shape) for shape in SHAPES))
    names = ["lanes", "boissinot", "joinvals"]
    table(
        ["Coalescer", "`phi-chain`"], (coalescer_growth(bench, name) for name in names)
    )


def main() -> None:
    parts = {"speed": speed, "peers": peers, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(parts)}; by default all"
    )
    parser.add_argument("--ralab", default=str(ROOT / "target/release/ralab"))
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.ralab, arguments.llc, Path(folder), arguments.repeats)
        for name in arguments.parts or parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
