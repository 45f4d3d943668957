#!/usr/bin/env python3
"""Checks that the crate `ralab` still offers all that an earlier release offered.

    scripts/check-api.py [REVISION]

It compares the two public interfaces with cargo-semver-checks, which must be installed
(`cargo install --locked cargo-semver-checks`). That tool stops at a re-export from another crate,
and nearly all of `ralab` is such re-exports. So each side's crates are first merged into one.
The tool compares no types of fields or arguments. To cover the most used of those, the release's
example crates are then built, unchanged, against this tree.
"""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

RELEASE = "8bd826d"
EXAMPLES = ["example-allocator", "example-coalescer"]
ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "api"

# The keys of rustdoc's JSON under which a number is the id of an item.
ID_KEYS = {
    "id",
    "items",
    "impls",
    "implementations",
    "variants",
    "fields",
    "tuple",
    "parent",
}

Json = Any


def cargo(folder: Path, *arguments: str, **settings: str) -> bool:
    environment = {**os.environ, "CARGO_TARGET_DIR": str(WORK / "target"), **settings}
    return (
        subprocess.run(["cargo", *arguments], cwd=folder, env=environment).returncode
        == 0
    )


def check_out(revision: str) -> Path:
    commit = subprocess.check_output(
        ["git", "rev-parse", revision], cwd=ROOT, text=True
    ).strip()
    folder = WORK / commit
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        tarfile.open(fileobj=io.BytesIO(archive)).extractall(WORK / "unpacking")
        (WORK / "unpacking").rename(folder)
    return folder


def document(tree: Path) -> list[Json]:
    """Rustdoc's JSON for each library of a workspace, with `ralab` first."""
    flags = "-Zunstable-options --output-format=json --document-private-items --document-hidden-items"
    # Both trees write the same files, so what cargo takes for fresh may be the other's.
    output = WORK / "target" / "doc"
    for stale in output.glob("*.json"):
        stale.unlink()
    command = ["doc", "--quiet", "--workspace", "--lib", "--no-deps"]
    if not cargo(
        tree, *command, RUSTC_BOOTSTRAP="1", RUSTDOCFLAGS=f"{flags} --cap-lints=allow"
    ):
        sys.exit(f"cannot document {tree}")
    paths = sorted(output.glob("ralab*.json"), key=lambda path: path.stem)
    return [json.loads(path.read_text()) for path in paths]


def renumber(node: Json, new_id: Callable[[int], int], key: str = "") -> Json:
    if isinstance(node, dict):
        return {name: renumber(value, new_id, name) for name, value in node.items()}
    if isinstance(node, list):
        return [renumber(value, new_id, key) for value in node]
    return new_id(node) if key in ID_KEYS and type(node) is int else node


def merge(crates: list[Json]) -> Json:
    """The first crate, with the items of the others as its own."""
    numbers: dict[tuple[Any, ...], int] = {}
    index: dict[int, Json] = {}
    paths: dict[int, Json] = {}
    ours = {crate["index"][str(crate["root"])]["name"] for crate in crates}
    for position, crate in enumerate(crates):

        def new_id(old: int) -> int:
            """An item that has a path is the same item in every crate that mentions it."""
            summary = crate["paths"].get(str(old))
            identity = (
                (summary["kind"], *summary["path"]) if summary else (position, old)
            )
            return numbers.setdefault(identity, len(numbers))

        for old, summary in crate["paths"].items():
            paths[new_id(int(old))] = {
                **summary,
                "crate_id": int(summary["path"][0] not in ours),
            }
        for item in crate["index"].values():
            item = {
                **renumber(item, new_id),
                "links": {},
                "crate_id": min(item["crate_id"], 1),
            }
            if item["crate_id"] == 0 or item["id"] not in index:
                index[item["id"]] = item
        index[new_id(crate["root"])]["inner"]["module"]["is_crate"] = position == 0
    first = crates[0]
    elsewhere = {"1": next(iter(first["external_crates"].values()))}
    root = numbers["module", "ralab"]
    return {
        **first,
        "root": root,
        "index": index,
        "paths": paths,
        "external_crates": elsewhere,
    }


def interfaces_agree(release: Path) -> bool:
    baseline, current = release / "interface.json", WORK / "interface.json"
    if not baseline.exists():
        baseline.write_text(json.dumps(merge(document(release))))
    current.write_text(json.dumps(merge(document(ROOT))))
    files = [f"--baseline-rustdoc={baseline}", f"--current-rustdoc={current}"]
    return cargo(ROOT, "semver-checks", "--release-type=minor", *files)


def examples_build(release: Path) -> bool:
    """Builds the release's examples in a workspace whose `ralab` is this tree's."""
    folder = WORK / "examples"
    folder.mkdir(exist_ok=True)
    manifest = (release / "Cargo.toml").read_text()
    manifest = re.sub(
        r"(?m)^members = .*\n.*\n", f"members = {json.dumps(EXAMPLES)}\n", manifest
    )
    manifest = re.sub(
        r"(?m)^ralab = .*", f'ralab = {{ path = "{ROOT}/crates/cli" }}', manifest
    )
    (folder / "Cargo.toml").write_text(manifest)
    (folder / "Cargo.lock").write_text((ROOT / "Cargo.lock").read_text())
    for name in EXAMPLES:
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(release / "crates" / name)
    return cargo(folder, "check", "--quiet", "--all-targets")


def main() -> int:
    release = check_out(sys.argv[1] if len(sys.argv) > 1 else RELEASE)
    outcomes = {
        "interface": interfaces_agree(release),
        "examples": examples_build(release),
    }
    for name, holds in outcomes.items():
        print(f"{name}: {'kept' if holds else 'BROKEN'}")
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
