#!/usr/bin/env bash
# A throwaway Slurm with the nodes n1, n2 and n3, inside a network namespace that has only loopback. It needs root.
# It binds each task to a core, and tells only root of its nodes.
#
#   slurm.sh start DIR            makes DIR and DIR/cluster.toml
#   slurm.sh run DIR COMMAND...   runs a command where srun, salloc and sbatch reach this Slurm
#   slurm.sh stop DIR
set -euo pipefail
# shellcheck source=scripts/cluster/common.sh
source "$(dirname "$0")/common.sh"

# `ip netns exec` would hide the cgroups from slurmd.
set_inside() { inside=(nsenter --net="/run/netns/$prefix-slurm" env SLURM_CONF="$dir/slurm.conf" HOME="$dir/home"); }

all_idle() { [[ $("${inside[@]}" sinfo --noheader --states=idle --format=%D 2>/dev/null) == 3 ]]; }

start() {
  local node
  set_inside
  add_namespace slurm
  # Without a second address, the resolver finds no IPv4 at all.
  ip -n "$prefix-slurm" address add 127.0.0.2/8 dev lo
  mkdir "$dir"/{home,state,spool-n1,spool-n2,spool-n3}
  mungekey --create --keyfile "$dir/munge.key"
  cat >"$dir/slurm.conf" <<END
ClusterName=throwaway
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool-%n
SlurmctldPidFile=$dir/state/slurmctld.id
SlurmdPidFile=$dir/spool-%n/slurmd.id
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
TaskPlugin=task/affinity
TaskPluginParam=autobind=cores
PrivateData=nodes
MpiDefault=none
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName=n[1-3] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[26821-26823] Sockets=1 CoresPerSocket=2 ThreadsPerCore=1
PartitionName=p Nodes=ALL Default=YES
END
  launch munged "${inside[@]}" munged --foreground --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" \
    --pid-file="$dir/state/munged.id" --seed-file="$dir/state/munged.seed"
  await 10 test -S "$dir/munge.socket" || fail "munged did not start: $(<"$dir/munged.log")"
  launch slurmctld "${inside[@]}" slurmctld -D -c -f "$dir/slurm.conf"
  printf 'launcher = "slurm"\nemulate_delay = true\n' >"$dir/cluster.toml"
  for node in n1 n2 n3; do
    launch "$node" "${inside[@]}" slurmd -D -N "$node" -f "$dir/slurm.conf"
    printf '\n[[hosts]]\nname = "%s"\n' "$node" >>"$dir/cluster.toml"
  done
  await 30 all_idle || fail "the nodes did not come up: $(tail -n 5 "$dir/slurmctld.log" "$dir/n1.log")"
}

enter() {
  set_inside
  exec "${inside[@]}" "$@"
}

main "$@"
