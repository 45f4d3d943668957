#!/bin/bash
# Sends generated functions through the default pipeline and the checker, and stops at the first
# that fails. Batches take the targets, SSA and the budgets in turn.
#
#     cargo build --release && scripts/soak.sh 1000000
set -euo pipefail
ralab=${RALAB:-$(dirname "$0")/../target/release/ralab}
count=${1:?the number of functions}
batch=5000
targets=(x86-64 aarch64 riscv64 armv7 r600 amdgcn gen)
stages=("" --ssa)
budgets=("" "--regs 8" "--regs 12")

folder=$(mktemp -d)
for ((turn = 0; turn * batch < count; turn++)); do
    target=${targets[turn % ${#targets[@]}]}
    read -ra stage <<<"${stages[turn % ${#stages[@]}]}"
    read -ra budget <<<"${budgets[turn % ${#budgets[@]}]}"
    "$ralab" generate --target "$target" --seed $((turn * batch)) --count $batch --size 50 \
        "${stage[@]}" -o "$folder/in.mir"
    "$ralab" alloc "$folder/in.mir" --target "$target" "${budget[@]}" -o /dev/null
done
rm -r "$folder"
echo "$((turn * batch)) functions are checked and right"
