#!/usr/bin/env python3
"""Compares one of ralab's coalescers with LLVM's, copy by copy. Prints a Markdown table.

    ralab import datasets/real/lua.toml --target x86-64 -o lua.mir
    scripts/compare-coalescers.py lua.mir [MORE.mir ...] [--coalescer joinvals]

Each copy between virtual registers is given a `debug-instr-number`, which both sides leave on an
instruction that survives. A copy is kept if it is still such a copy, in its block, afterwards.
"""

import argparse
import itertools
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = re.compile(r" +(undef )?%\S+ = (\w+ )*(COPY|SUBREG_TO_REG \d+,) (\w+ )*%")
TAG = re.compile(r"debug-instr-number (\d+)")
BLOCK = re.compile(r" *bb\.(\d+).*:$")


def tagged(text: str) -> str:
    numbers = itertools.count(1)

    def tag(line: str) -> str:
        if not COPY.match(line):
            return line
        code, mark, location = line.partition(", debug-location")
        return f"{code}, debug-instr-number {next(numbers)}{mark}{location}"

    return "\n".join(map(tag, text.split("\n")))


def copies(text: str, by_position: bool) -> set[tuple[str, int]]:
    """The tag of each copy, with its block's position in the file or else its number."""
    found, block = set(), 0
    for line in text.split("\n"):
        if start := BLOCK.match(line):
            block = block + 1 if by_position else int(start[1])
        elif COPY.match(line) and (tag := TAG.search(line)):
            found.add((tag[1], block))
    return found


def kept(before: str, after: str, by_position: bool) -> set[str]:
    return {tag for tag, _ in copies(before, by_position) & copies(after, by_position)}


def output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def compare(path: Path, arguments: argparse.Namespace) -> list[str]:
    text = tagged(path.read_text())
    with tempfile.TemporaryDirectory() as folder:
        mir = Path(folder) / "tagged.mir"
        mir.write_text(text)
        theirs = output(arguments.llc, "-run-pass=register-coalescer", mir, "-o", "-")
        choice = f"--coalescer={arguments.coalescer}"
        ours = output(arguments.ralab, "coalesce", mir, choice, "-o", "-")
    # llc numbers the blocks afresh, and ralab may add some.
    by_llvm, by_us = kept(text, theirs, True), kept(text, ours, False)
    every = TAG.findall(text)
    pairs = Counter((tag in by_llvm, tag in by_us) for tag in every)
    neither, both = pairs[False, False], pairs[True, True]
    only_llvm, only_ours = pairs[True, False], pairs[False, True]
    cells = [
        f"{count:,}" for count in [len(every), neither, both, only_llvm, only_ours]
    ]
    return [path.stem, *cells, f"{(neither + both) / len(every):.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument(
        "files", nargs="+", type=Path, help="MIR from before the coalescer"
    )
    parser.add_argument("--coalescer", default="joinvals")
    parser.add_argument("--ralab", default=ROOT / "target/release/ralab")
    parser.add_argument("--llc", default="llc-22")
    arguments = parser.parse_args()
    header = ["Input", "Copies", "Both remove", "Both keep", "Only LLVM keeps"]
    header += [f"Only `{arguments.coalescer}` keeps", "Agreement"]
    rows = (compare(path, arguments) for path in arguments.files)
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
