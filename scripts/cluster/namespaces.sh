#!/usr/bin/env bash
# The AoP paper's eight hosts as network namespaces on one bridge, each with an sshd and a clock that is shifted
# by hours. It needs root, and touches no network outside its namespaces.
#
#   namespaces.sh start DIR               makes DIR, DIR/cluster.toml and DIR/home.toml
#   namespaces.sh run DIR COMMAND...      runs a command on the bridge, where the hosts can be reached
#   ON=blade2 namespaces.sh run DIR ...   runs it in that host's network
#   namespaces.sh stop DIR
#
# blade5, blade6 and server are reached through the jump host bastion. Two more hosts are each behind a home router:
# laptop, which has no sshd, and flat, whose router forwards only ssh. With ON=laptop, home.toml has the measuring
# node there.
set -euo pipefail
# shellcheck source=scripts/cluster/common.sh
source "$(dirname "$0")/common.sh"

inside() { nsenter --net="/run/netns/$prefix-$1" "${@:2}"; }

join_bridge() {
  local name=$1 number=$2
  add_namespace "$name"
  ip -n "$prefix-bridge" link add "$name" type veth peer name eth0 netns "$prefix-$name"
  ip -n "$prefix-bridge" link set "$name" master lan up
  ip -n "$prefix-$name" address add "192.0.2.$number/24" dev eth0
  ip -n "$prefix-$name" link set eth0 up
}

add_host() {
  local name=$1 number=$2 role=$3
  join_bridge "$name" "$number"
  add_ssh_host "$name" "192.0.2.$number" "$role" \
    nsenter --net="/run/netns/$prefix-$name" unshare --time --monotonic $((number * 3607))
}

# The host is NETWORK.2, behind NAME-router, which masquerades and lets nothing in that was not asked for.
add_home() {
  local name=$1 router=$1-router number=$2 network=$3
  join_bridge "$router" "$number"
  add_namespace "$name"
  ip -n "$prefix-$router" link add lan up type veth peer name eth0 netns "$prefix-$name"
  ip -n "$prefix-$router" address add "$network.1/24" dev lan
  ip -n "$prefix-$name" address add "$network.2/24" dev eth0
  ip -n "$prefix-$name" link set eth0 up
  ip -n "$prefix-$name" route add default via "$network.1"
  inside "$router" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
  inside "$router" nft --file - <<END
table ip router {
  chain ssh { type nat hook prerouting priority -100; iif eth0 tcp dport 2222 dnat to $network.2; }
  chain out { type nat hook postrouting priority 100; oif eth0 masquerade; }
  chain wall { type filter hook input priority 0; iif eth0 drop; }
}
END
}

start() {
  local blade
  prepare_ssh
  printf 'Host blade5 blade6 server\n  ProxyJump bastion\nHost flat\n  HostName 192.0.2.11\n' >>"$dir/ssh_config"
  add_namespace bridge
  ip -n "$prefix-bridge" link add lan up type bridge
  ip -n "$prefix-bridge" address add 192.0.2.100/24 dev lan
  for blade in 1 2 3 4 5 6; do add_host "blade$blade" "$blade" peers; done
  add_host server 7 server
  { cat "$dir/cluster.toml" && printf '\n[[hosts]]\nname = "laptop"\nlocal = true\nroles = ["measuring-node"]\n'; } >"$dir/home.toml"
  add_host home 8 measuring-node
  add_host bastion 9 ''
  add_home laptop 10 198.51.100
  add_home flat 11 203.0.113
  add_ssh_host flat 203.0.113.2 '' nsenter --net="/run/netns/$prefix-flat"
}

enter() { exec nsenter --net="/run/netns/$prefix-${ON:-bridge}" "$@"; }

main "$@"
