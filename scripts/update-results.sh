#!/bin/bash
# Runs experiments and copies their summaries and plots to results/. The plots of time are left out,
# so that what is kept is the same on every machine, and so is the bulky plot of every function.
#
#     scripts/update-results.sh            # every experiment
#     scripts/update-results.sh quick      # experiments/quick.toml
set -euo pipefail
cd "$(dirname "$0")/.."

names=("$@")
if [ $# -eq 0 ]; then
    mapfile -t names < <(basename -s .toml experiments/*.toml | grep -Evx "recorded|llvm-patch")
fi

for name in "${names[@]}"; do
    # Failed rows give exit 1, and are part of the result.
    ${RALAB:-cargo run --release --} run "experiments/$name.toml" --out "out/$name" || [ $? -eq 1 ]
    rm -rf "results/$name"
    mkdir -p "results/$name/plots"
    # An experiment that only runs programs has no plots.
    find "out/$name" -path '*/plots/*.svg' -exec cp {} "results/$name/plots" \;
    rm -f "results/$name"/plots/{*time*,per-function}.svg
    grep -Ev '\(plots/(.*time.*|per-function)\.svg\)$' "out/$name/summary.md" | cat -s > "results/$name/README.md"
done
