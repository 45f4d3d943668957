#!/usr/bin/env python3
"""Compares `ralab cc` with clang on random programs from csmith.

    scripts/csmith.py [--ralab PATH] [--first SEED] [COUNT]

Each seed gives a program, and the seeds take the CPUs and the optimisation levels in turn. A
program that clang's build does not finish in time is replaced by the next, so COUNT are compared.
RALAB_FLAGS chooses the strategies. It needs Debian's csmith and libcsmith-dev, and what
docs/llvm.md lists for other CPUs. The exit status is 1 if any program differs.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from compiler_log import Tally

ROOT = Path(__file__).resolve().parent.parent
CPUS = [("x86_64", []), ("aarch64", ["qemu-aarch64"]), ("riscv64", ["qemu-riscv64"])]
LEVELS = ["-O1", "-O2", "-O3", "-Os", "-Oz"]
# Csmith's programs end at once or never.
CLANG_SECONDS = 2
RALAB_SECONDS = 30


def run(command: list[str], seconds: int) -> tuple[int, bytes] | None:
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        return None
    return done.returncode, done.stdout


def agrees(seed: int, ralab: str, scratch: Path) -> bool | None:
    """Whether both builds print the same checksum, or None if clang's prints none."""
    cpu, emulator = CPUS[seed % len(CPUS)]
    source, program = scratch / "program.c", str(scratch / "program")
    flags = [f"--target={cpu}-linux-gnu", LEVELS[seed % len(LEVELS)], "-w", "-static"]
    flags += ["-g"] * (seed % 2) + [
        "-I/usr/include/csmith",
        "-fuse-ld=lld",
        str(source),
    ]
    subprocess.run(
        ["csmith", "--seed", str(seed), "-o", source], cwd=scratch, check=True
    )
    subprocess.run(["clang-22", *flags, "-o", program], check=True)
    expected = run([*emulator, program], CLANG_SECONDS)
    if expected is None or expected[0] != 0:
        return None
    command = [ralab, "cc", *flags, "-mllvm", "-verify-machineinstrs", "-o", program]
    environment = os.environ | {"RALAB_LOG": str(scratch / "log")}
    built = subprocess.run(command, env=environment, check=False).returncode == 0
    if built and run([*emulator, program], RALAB_SECONDS) == expected:
        return True
    print(
        f"seed {seed} {'differs' if built else 'does not build'}: {' '.join(command)}",
        flush=True,
    )
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("--first", type=int, default=1, metavar="SEED")
    parser.add_argument("--ralab", default=str(ROOT / "target/release/ralab"))
    arguments = parser.parse_args()
    ralab = shutil.which(arguments.ralab) or arguments.ralab
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        outcomes = (
            agrees(seed, ralab, Path(folder))
            for seed in itertools.count(arguments.first)
        )
        compared = (outcome for outcome in outcomes if outcome is not None)
        agreeing = sum(itertools.islice(compared, arguments.count))
        tally.read(Path(folder) / "log")
    print(f"{agreeing} of {arguments.count} programs agree with clang; {tally}")
    return 0 if agreeing == arguments.count else 1


if __name__ == "__main__":
    sys.exit(main())
