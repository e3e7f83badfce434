#!/usr/bin/env bash
# A throwaway cluster of sshds on loopback addresses, which needs no root: some blades, a server and a measuring node.
#
#   loopback.sh start DIR [BLADES]    makes DIR and DIR/cluster.toml; six blades by default
#   loopback.sh run DIR COMMAND...
#   loopback.sh stop DIR              ends the sshds and removes DIR
set -euo pipefail
# shellcheck source=scripts/cluster/common.sh
source "$(dirname "$0")/common.sh"

start() {
  local blades=${1:-6} network=127.$((RANDOM % 200 + 20)).$((RANDOM % 256)) blade
  prepare_ssh
  for ((blade = 1; blade <= blades; blade++)); do
    add_ssh_host "blade$blade" "$network.$blade" peers
  done
  add_ssh_host server "$network.201" server
  add_ssh_host home "$network.202" measuring-node
}

enter() { exec "$@"; }

main "$@"
