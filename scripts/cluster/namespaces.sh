#!/usr/bin/env bash
# The AoP paper's eight hosts as network namespaces on one bridge, each with an sshd and a clock that is shifted
# by hours. It needs root, and touches no network outside its namespaces.
#
#   namespaces.sh start DIR               makes DIR and DIR/cluster.toml
#   namespaces.sh run DIR COMMAND...      runs a command on the bridge, where the hosts can be reached
#   ON=blade2 namespaces.sh run DIR ...   runs it in that host's network
#   namespaces.sh stop DIR
set -euo pipefail
# shellcheck source=scripts/cluster/common.sh
source "$(dirname "$0")/common.sh"

add_host() {
  local name=$1 number=$2 role=$3
  add_namespace "$name"
  ip -n "$prefix-bridge" link add "$name" type veth peer name eth0 netns "$prefix-$name"
  ip -n "$prefix-bridge" link set "$name" master lan up
  ip -n "$prefix-$name" address add "192.0.2.$number/24" dev eth0
  ip -n "$prefix-$name" link set eth0 up
  add_ssh_host "$name" "192.0.2.$number" "$role" \
    nsenter --net="/run/netns/$prefix-$name" unshare --time --monotonic $((number * 3607))
}

start() {
  local blade
  prepare_ssh
  add_namespace bridge
  ip -n "$prefix-bridge" link add lan up type bridge
  ip -n "$prefix-bridge" address add 192.0.2.100/24 dev lan
  for blade in 1 2 3 4 5 6; do add_host "blade$blade" "$blade" peers; done
  add_host server 7 server
  add_host home 8 measuring-node
}

enter() { exec nsenter --net="/run/netns/$prefix-${ON:-bridge}" "$@"; }

main "$@"
