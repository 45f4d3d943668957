#!/bin/bash
# Tries slurm-run.sh on a one-node Slurm, and compares the merged rows with those of a plain run.
#
#     sudo scripts/test-slurm.sh target/release/ralab [EXPERIMENT.toml]
#
# Needs root and Debian's slurm-wlm and iproute2. The cluster lives in a temporary folder and in a
# network namespace of its own that has only loopback, so it touches no other Slurm. Not run in CI.
set -euo pipefail

if [ -z "${RALAB_IN_NAMESPACE:-}" ]; then
    RALAB_IN_NAMESPACE=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
# Slurm resolves no IPv4 address on a host whose only one is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

scripts=$(dirname "$(realpath "$0")")
RALAB=$(realpath "${1:?give the ralab executable}")
experiment=$(realpath "${2:-$scripts/../experiments/quick.toml}")
work=$(mktemp -d)
export RALAB SLURM_CONF=$work/slurm.conf
daemons=()
trap 'kill "${daemons[@]}" || true; wait; rm -rf "$work"' EXIT
cd "$work"
chmod 755 .

cat > slurm.conf <<CONF
ClusterName=ralab
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 NodeHostname=$(hostname -s) CPUs=2
PartitionName=all Nodes=node Default=YES State=UP
CONF

# Waits for a command to succeed, for some seconds at most.
await() {
    local deadline=$((SECONDS + $1))
    shift
    while ((SECONDS < deadline)); do
        "$@" && return
        sleep 1
    done
    echo "gave up waiting for: $*" >&2
    tail -n 20 ./*.log >&2
    exit 1
}
node_is_idle() { [ "$(sinfo --noheader --format %T 2> /dev/null)" = idle ]; }
queue_is_empty() { [ -z "$(squeue --noheader)" ]; }

mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munged.pid" --seed-file "$work/munged.seed" 2> munged.log &
daemons+=($!)
await 30 test -S munge.socket
mkdir state spool
slurmctld -D > slurmctld.log 2>&1 &
daemons+=($!)
slurmd -D -N node > slurmd.log 2>&1 &
daemons+=($!)
await 40 node_is_idle

"$scripts/slurm-run.sh" "$experiment" merged 3
await 1800 queue_is_empty
cat merged/logs/merge.log
"$RALAB" run "$experiment" --out plain > /dev/null

python3 - <<'PYTHON'
import csv


def counts(folder: str) -> list[dict[str, str]]:
    with open(f"{folder}/results.csv", encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return [{key: row[key] for key in row if not key.endswith("_ms")} for row in rows]


assert counts("merged") == counts("plain"), "the merged rows differ from those of a plain run"
print(f"{len(counts('merged'))} rows from 3 Slurm shards equal those of a plain run")
PYTHON
