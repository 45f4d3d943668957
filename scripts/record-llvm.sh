#!/bin/bash
# Records LLVM's rows for the built-in corpus, which the quick experiment shows where there is no
# LLVM. Run it after changing the corpus or the counter. Needs LLVM 22 and zstd.
set -euo pipefail
cd "$(dirname "$0")/.."

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
${RALAB:-cargo run --release --} run experiments/recorded.toml --out "$out"
zstd -19 --quiet --force "$out/results.json" -o datasets/builtin/recorded.json.zst
