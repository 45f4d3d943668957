#!/usr/bin/env bash
# Regenerates datasets/builtin/mir/<target>/<program>.mir.zst from datasets/builtin/src.
#
# Usage: build-builtin-corpus.sh [--run] [target...]
#   --run   also finish each CPU program from its MIR, link it with its driver, run it (under qemu
#           for a foreign CPU) and compare the output with drivers/<program>.expected
#
# CLANG and LLC name the tools, which must be from LLVM 22.
set -euo pipefail
export LC_ALL=C

clang=${CLANG:-clang-22}
llc=${LLC:-llc-22}
llc_flags=(-O2 -relocation-model=pic -no-x86-call-frame-opt -enable-misched=false)

die() {
    echo "build-builtin-corpus: $*" >&2
    exit 1
}

# Sets triple, sources, clang_flags and target_flags (for llc).
select_target() {
    # Clang emits a callable twin of each kernel; internalising lets it drop the twins.
    local opencl=(-cl-std=CL1.2 -cl-no-stdinc -nogpulib -mllvm -amdgpu-internalize-symbols)
    sources=()
    for source in src/*.c; do
        [[ $source == src/neon.c && $1 != aarch64 ]] || sources+=("$source")
    done
    clang_flags=(-fPIE)
    target_flags=()
    case $1 in
    x86-64) triple=x86_64-linux-gnu ;;
    aarch64) triple=aarch64-linux-gnu ;;
    riscv64)
        triple=riscv64-linux-gnu
        clang_flags+=(-march=rv64gc)
        target_flags=("-mattr=+m,+a,+f,+d,+c")
        ;;
    r600)
        triple=r600--
        sources=(src/*.cl)
        clang_flags=(-mcpu=redwood "${opencl[@]}")
        target_flags=(-mcpu=redwood)
        ;;
    amdgcn)
        triple=amdgcn-amd-amdhsa
        sources=(src/*.cl)
        clang_flags=(-mcpu=gfx900 "${opencl[@]}")
        target_flags=(-mcpu=gfx900)
        ;;
    *) die "unknown target '$1'; choose from ${all_targets[*]}" ;;
    esac
}

# Writes $work/<program>.mir, and $work/<program>.s to show that llc can resume from it.
compile() {
    local source=$1 program=$2
    "$clang" --target="$triple" -O2 "${clang_flags[@]}" -fno-ident -Wall -Werror -S -emit-llvm \
        "$source" -o "$work/$program.ll"
    # llc records its input's name in the MIR, so it reads standard input.
    "$llc" "${llc_flags[@]}" "${target_flags[@]}" -stop-before=register-coalescer \
        -o "$work/$program.mir" <"$work/$program.ll"
    if grep -qF -e "$PWD/" -e "$work" "$work/$program.mir"; then
        die "the MIR of $source holds an absolute path"
    fi
    "$llc" "${llc_flags[@]}" "${target_flags[@]}" -start-before=register-coalescer \
        -verify-machineinstrs "$work/$program.mir" -o "$work/$program.s"
}

run_driver() {
    local program=$1 cpu=${triple%%-*} emulator=()
    [[ $cpu == "$(uname -m)" ]] || emulator=("qemu-$cpu")
    "$clang" --target="$triple" -O2 "${clang_flags[@]}" -static -fuse-ld=lld \
        "drivers/$program.c" "$work/$program.s" -lm -o "$work/$program"
    "${emulator[@]}" "$work/$program" | diff "drivers/$program.expected" - ||
        die "$program failed on $cpu"
}

all_targets=(x86-64 aarch64 riscv64 r600 amdgcn)
run=false
if [[ ${1:-} == --run ]]; then
    run=true
    shift
fi
(($# > 0)) || set -- "${all_targets[@]}"

for tool in "$clang" "$llc"; do
    [[ $("$tool" --version) == *"version 22."* ]] || die "$tool is missing or not from LLVM 22"
done

cd "$(dirname "${BASH_SOURCE[0]}")/../datasets/builtin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for target in "$@"; do
    select_target "$target"
    mkdir -p "$work/$target" mir
    functions=0
    for source in "${sources[@]}"; do
        program=$(basename "${source%.*}")
        compile "$source" "$program"
        if $run && [[ $source == *.c ]]; then run_driver "$program"; fi
        zstd -19 -q "$work/$program.mir" -o "$work/$target/$program.mir.zst"
        functions=$((functions + $(grep -c '^name:' "$work/$program.mir")))
    done
    # Replace the directory whole, so that a deleted source leaves no stale file.
    rm -rf "mir/$target"
    mv "$work/$target" mir/
    echo "$target: ${#sources[@]} programs, $functions functions"
done
