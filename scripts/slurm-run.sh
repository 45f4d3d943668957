#!/bin/bash
# Runs an experiment on Slurm: a job array of shards, and a merge that waits for it.
#
#     scripts/slurm-run.sh EXPERIMENT.toml OUT SHARDS [SBATCH OPTION]...
#     scripts/slurm-run.sh experiments/allocators.toml out/allocators 32 -c 4 --time 2:00:00
#
# The nodes must share the working folder and the executable ($RALAB, or ralab on PATH). Prints the
# id of the merge job. If shards are cut short, the same command resumes them.
set -euo pipefail

if [ $# -lt 3 ] || ! [[ $3 =~ ^[1-9][0-9]*$ ]]; then
    sed -n '2,8s/^# \?//p' "$0" >&2
    exit 2
fi
experiment=$1 out=$2 shards=$3
shift 3
[ -f "$experiment" ] || { echo "$experiment: no such file" >&2; exit 2; }
ralab=$(command -v "${RALAB:-ralab}") || { echo "no ralab on PATH; set RALAB" >&2; exit 2; }
mkdir -p "$out/logs"

array=$(sbatch --parsable --job-name ralab --array "1-$shards" "$@" \
    --output "$out/logs/shard-%a.log" /dev/stdin "$ralab" "$experiment" "$out" "$shards" <<'JOB'
#!/bin/bash
exec "$1" run "$2" --out "$3/shards/$SLURM_ARRAY_TASK_ID-of-$4" \
    --shard "$SLURM_ARRAY_TASK_ID/$4" --jobs "${SLURM_CPUS_PER_TASK:-1}"
JOB
)

# A shard with a failed row exits 1 and must still be merged, so the merge waits for any ending.
# It refuses by itself if a shard is missing.
sbatch --parsable --job-name ralab-merge --dependency "afterany:${array%%;*}" "$@" \
    --output "$out/logs/merge.log" /dev/stdin "$ralab" "$experiment" "$out" "$shards" <<'JOB'
#!/bin/bash
exec "$1" merge "$3"/shards/*-of-"$4" --out "$3" --experiment "$2"
JOB
