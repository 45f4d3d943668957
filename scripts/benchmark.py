#!/usr/bin/env python3
"""Measures ralab's speed beside llc's, and its growth on hard shapes. Prints Markdown tables.

    cargo build --release && scripts/benchmark.py [speed] [compiler] [peers] [growth]

The two sides of a ratio run at once on one core, so that the host's noise hits both alike, and each
is charged its CPU time. A ratio is the median of several such runs.
"""

import argparse
import csv
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from package import Package

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ["lua", "sqlite", "ada"]
PIPELINES = {
    "Default": [],
    "Fast": ["--coalescer", "lanes:effort=0", "--allocator", "split:effort=0"],
}
SHAPES = [
    "phi-chain",
    "switch",
    "deep-loops",
    "many-live",
    "wide-tuples",
    "interpreter",
]
SIZES = [10_000, 100_000]
LLC_FLAGS = [
    "-O2",
    "-relocation-model=pic",
    "-no-x86-call-frame-opt",
    "-enable-misched=false",
    "-start-before=register-coalescer",
    "-stop-after=virtregrewriter",
    "-filetype=null",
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
    cpu_seconds: float
    megabytes: float
    output: str

    def phases(self, keys: list[str]) -> float:
        """ralab times its phases by the clock, so they are scaled to its share of the core."""
        clock = sum(float(json.loads(self.output)[key]) for key in keys) / 1000
        return clock * self.cpu_seconds / self.seconds


@dataclass
class Bench:
    ralab: str
    llc: str
    clang: str
    folder: Path
    repeats: int
    imported: Path | None

    def alloc(self, mir: Path, *options: object) -> list[object]:
        out = self.folder / f"{mir.stem}.out.mir"
        return [self.ralab, "alloc", mir, "-o", out, "--timings", "--jobs", 1, *options]

    def duets(self, long: list[object], short: list[object]) -> list[tuple[Run, Run]]:
        return [pair for _ in range(self.repeats) for pair in duet(long, short)]

    def program(self, name: str) -> Path:
        mir = (self.imported or self.folder) / f"{name}-x86-64.mir"
        if not mir.exists():
            manifest = ROOT / f"datasets/real/{name}.toml"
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
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text)


def pinned(command: list[object]) -> Run:
    return run("taskset", "-c", min(os.sched_getaffinity(0)), *command)


def together(first: list[object], second: list[object]) -> tuple[Run, Run]:
    """Runs two commands of about the same length at once, on one core."""
    with ThreadPoolExecutor(1) as pool:
        beside = pool.submit(pinned, second)
        return pinned(first), beside.result()


def duet(long: list[object], short: list[object]) -> list[tuple[Run, Run]]:
    """Runs `long` once and `short` over and over beside it, on one core."""
    with ThreadPoolExecutor(1) as pool:
        first, others = pool.submit(pinned, long), []
        while not first.done():
            others.append(pinned(short))
    # The last had the core to itself for a while.
    return [(first.result(), other) for other in others[:-1] or others]


def medians(pairs: Iterable[tuple[float, float]]) -> tuple[float, float, float]:
    """Of the first values, of the second, and of the first over the second."""
    firsts, seconds = zip(*pairs, strict=True)
    ratios = [a / b for a, b in zip(firsts, seconds, strict=True)]
    return (
        statistics.median(firsts),
        statistics.median(seconds),
        statistics.median(ratios),
    )


def llc_passes(report: str) -> float:
    """The user and system time in -time-passes of the passes that we replace."""
    seconds = 0.0
    for line in report.splitlines():
        if line.rpartition("%)")[2].strip().startswith(tuple(LLC_PASSES)):
            # The last column is the clock's, and a column of zeroes is left out.
            seconds += float(re.findall(r"([\d.]+) \(", line)[-2])
    return seconds


def table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in [header, ["---"] * len(header)]:
        print(f"| {' | '.join(row)} |")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def against(ours: float, theirs: float) -> str:
    return f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x"


def speed_of(bench: Bench, name: str) -> dict[str, str]:
    mir, cells = bench.program(name), {}
    llc = [bench.llc, *LLC_FLAGS, "-time-passes", mir]
    for pipeline, options in PIPELINES.items():
        runs = bench.duets(llc, bench.alloc(mir, *options))
        theirs, ours, ratio = medians(
            (llc_passes(a.output), b.phases(OUR_PASSES)) for a, b in runs
        )
        cells[f"{pipeline} pipeline"] = (
            f"{ratio:.2f}x ({ours:.2f} s against {theirs:.2f} s)"
        )
        last = runs[-1][1]
        phases = (f"{last.phases([key]):.2f}" for key in [*OUR_PASSES, "check_ms"])
        cells[f"{pipeline}: liveness, coalescing, allocation, check"] = (
            ", ".join(phases) + " s"
        )
    cells["Peak memory"] = (
        f"{last.megabytes:.0f} MB against {runs[-1][0].megabytes:.0f} MB"
    )
    cells["Reading"] = f"{mir.stat().st_size / 1e6 / last.phases(['read_ms']):.0f} MB/s"
    return cells


def speed(bench: Bench) -> None:
    columns = [speed_of(bench, name) for name in PROGRAMS]
    table(
        ["x86-64, against llc", *PROGRAMS],
        ([key, *(it[key] for it in columns)] for key in columns[0]),
    )


def compiler_of(bench: Bench, name: str) -> list[str]:
    manifest = tomllib.loads((ROOT / f"datasets/real/{name}.toml").read_text())
    sources = [Path(it) for it in manifest["sources"]]
    whole = bench.folder / f"whole-{name}{sources[-1].suffix}"
    whole.write_text("".join(f'#include "{it}"\n' for it in sources))
    folder = Package(**manifest["package"]).fetch()
    arguments = ["-O2", "-w", *manifest["flags"], f"-I{folder}", "-c", whole, "-o"]
    # The first use builds the plug-in.
    run(bench.ralab, "plugin")
    pairs = [
        together(
            [bench.ralab, "cc", *arguments, bench.folder / "ralab.o"],
            [bench.clang, *arguments, bench.folder / "clang.o"],
        )
        for _ in range(bench.repeats)
    ]
    ours, theirs, ratio = medians((a.cpu_seconds, b.cpu_seconds) for a, b in pairs)
    return [name, f"{theirs:.1f} s", f"{ours:.1f} s", f"{ratio:.3f}"]


def compiler(bench: Bench) -> None:
    header = ["-O2", "clang", "ralab cc", "Ratio"]
    table(header, (compiler_of(bench, name) for name in PROGRAMS))


def peers_of(bench: Bench, name: str) -> list[str]:
    experiment, out = bench.folder / "peers.toml", bench.folder / "peers"
    experiment.write_text(
        f'corpus = ["{bench.program(name).resolve()}"]\n'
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


def interpreter(cases: int) -> str:
    """C for a loop round a `switch`, with more variables than registers and a few calls."""
    draw, names = random.Random(cases), [f"r{number}" for number in range(24)]
    lines = ["typedef unsigned long word;", "word outside(word);"]
    lines.append("word interpret(const unsigned short *code, word *memory) {")
    lines += [f"word {name} = memory[{at}];" for at, name in enumerate(names)]
    lines.append("for (;;) switch (*code++) {")
    for case in range(cases):
        a, b, c, d, e = draw.choices(names, k=5)
        source, result = draw.sample(range(1000), 2)
        lines.append(
            f"case {case}: {a} += ({b} ^ memory[{source}]) * {2 * case + 3} + {c};"
        )
        lines.append(f"{d} ^= {a} >> {1 + case % 59}; memory[{result}] = {d} - {e};")
        lines.append(f"{a} = outside({d}); break;" if case % 16 == 0 else "break;")
    lines.append(f"default: return {' + '.join(names)}; }} }}")
    return "\n".join(lines)


def hard_input(bench: Bench, shape: str, size: int) -> Path:
    mir = bench.folder / f"{shape}-{size}.mir"
    if shape == "interpreter":
        source = mir.with_suffix(".c")
        source.write_text(interpreter(size // 20))
        run(bench.ralab, "import", source, "--target", "x86-64", "-o", mir, "--", "-O1")
    else:
        target = "aarch64" if shape == "wide-tuples" else "x86-64"
        options = ["--target", target, "--shape", shape, "--size", size]
        run(bench.ralab, "generate", *options, "--ssa", "-o", mir)
    return mir


def rise(
    runs: list[tuple[Run, Run]], measure: Callable[[Run], float], form: str
) -> str:
    large, small, ratio = medians((measure(a), measure(b)) for a, b in runs)
    return f"{form.format(small)} to {form.format(large)}: {ratio:.1f}x"


def growth_of(bench: Bench, shape: str) -> list[str]:
    small, large = (bench.alloc(hard_input(bench, shape, size)) for size in SIZES)
    runs = bench.duets(large, small)
    return [
        f"`{shape}`",
        rise(runs, lambda it: it.phases(["passes_ms", *OUR_PASSES]), "{:.3f} s"),
        rise(runs, lambda it: it.phases(["check_ms"]), "{:.3f} s"),
        rise(runs, lambda it: it.megabytes, "{:.0f} MB"),
    ]


def coalescer_growth(bench: Bench, name: str) -> list[str]:
    options = ["--coalescer", name, "--allocator", "none", "--no-check"]
    small, large = (
        bench.alloc(hard_input(bench, "phi-chain", size), *options) for size in SIZES
    )
    return [
        f"`{name}`",
        rise(bench.duets(large, small), lambda it: it.phases(OUR_PASSES), "{:.3f} s"),
    ]


def import_growth(bench: Bench) -> list[str]:
    def command(functions: int) -> list[object]:
        source = bench.folder / f"small-{functions}.c"
        body = "int f{0}(int a, int b) {{ return a * {0} + (b ^ {0}); }}\n"
        source.write_text("".join(map(body.format, range(functions))))
        # A run that finds its result in the cache would measure nothing.
        fresh = ["sh", "-c", 'RALAB_CACHE=$(mktemp -d -p "$0") exec "$@"', bench.folder]
        return [*fresh, bench.ralab, "import", source, "-o", source.with_suffix(".mir")]

    runs = bench.duets(command(12_000), command(1_200))
    return [
        "`ralab import`",
        rise(runs, lambda it: it.cpu_seconds, "{:.2f} s"),
        rise(runs, lambda it: it.megabytes, "{:.0f} MB"),
    ]


def growth(bench: Bench) -> None:
    header = ["10,000 to 100,000 instructions", "Pipeline", "Checker", "Peak memory"]
    table(header, (growth_of(bench, shape) for shape in SHAPES))
    names = ["lanes", "boissinot", "joinvals"]
    table(
        ["Coalescer", "`phi-chain`"], (coalescer_growth(bench, name) for name in names)
    )
    table(["1,200 to 12,000 functions", "Time", "Peak memory"], [import_growth(bench)])


def main() -> None:
    parts = {"speed": speed, "compiler": compiler, "peers": peers, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(parts)}; by default all"
    )
    parser.add_argument("--ralab", default=str(ROOT / "target/release/ralab"))
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--imported",
        type=Path,
        help="a folder that keeps the programs' MIR between runs",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            arguments.ralab,
            arguments.llc,
            arguments.clang,
            Path(folder),
            arguments.repeats,
            arguments.imported,
        )
        for name in arguments.parts or parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
