# shellcheck shell=bash
# What the three throwaway clusters share. Each script defines start and enter, and then calls main.

PATH=$PATH:/usr/sbin:/sbin

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Runs a command until it succeeds, at most for so many seconds.
await() {
  local tries=$(($1 * 20))
  shift
  until "$@"; do
    ((--tries > 0)) || return 1
    sleep 0.05
  done
}

# Starts a daemon that stays in the foreground, and notes its id and log under a name.
launch() {
  local name=$1
  shift
  setsid "$@" </dev/null >"$dir/$name.log" 2>&1 &
  echo $! >"$dir/$name.pid"
}

# Whether the process is still one of this cluster's, since ids are reused.
is_ours() { grep -qaF "$dir" "/proc/$1/cmdline" 2>/dev/null; }
is_gone() { ! is_ours "$1"; }

stop_daemons() {
  local file pid pids=()
  for file in "$dir"/*.pid; do
    if pid=$(cat "$file" 2>/dev/null) && is_ours "$pid"; then pids+=("$pid"); fi
  done
  for pid in "${pids[@]}"; do kill "$pid" 2>/dev/null || true; done
  for pid in "${pids[@]}"; do await 2 is_gone "$pid" || kill -KILL "$pid" || true; done
}

# Makes a network namespace with only loopback. Its name is this cluster's own.
add_namespace() {
  ip netns add "$prefix-$1"
  echo "$prefix-$1" >>"$dir/namespaces"
  ip -n "$prefix-$1" link set lo up
}

remove_namespaces() {
  local namespace
  [[ -f $dir/namespaces ]] || return 0
  while read -r namespace; do
    ip netns pids "$namespace" | xargs -r kill -KILL 2>/dev/null || true
    ip netns delete "$namespace" || true
  done <"$dir/namespaces"
}

# Makes the keys, and the head of the cluster file.
prepare_ssh() {
  ssh-keygen -q -t ed25519 -N '' -f "$dir/host_key"
  ssh-keygen -q -t ed25519 -N '' -f "$dir/user_key"
  echo "throwaway $(<"$dir/host_key.pub")" >"$dir/known_hosts"
  # Root's sshd needs this folder.
  ((EUID != 0)) || mkdir -p /run/sshd
  cat >"$dir/ssh_config" <<END
IdentityFile $dir/user_key
IdentitiesOnly yes
UserKnownHostsFile $dir/known_hosts
HostKeyAlias throwaway
Port 2222
ControlMaster auto
ControlPath $dir/control-%n
END
  printf 'emulate_delay = true\nssh_options = ["-F", "%s/ssh_config"]\n' "$dir" >"$dir/cluster.toml"
}

# Starts a host's sshd, with default limits and a home of its own, under any further words as a wrapper. A host with
# no role is not in the cluster file.
add_ssh_host() {
  local name=$1 address=$2 role=$3
  shift 3
  mkdir "$dir/$name"
  cat >"$dir/$name.conf" <<END
ListenAddress $address:2222
HostKey $dir/host_key
AuthorizedKeysFile $dir/user_key.pub
AuthenticationMethods publickey
SetEnv HOME=$dir/$name
UsePAM no
StrictModes no
PidFile none
END
  printf 'Host %s\n  HostName %s\n' "$name" "$address" >>"$dir/ssh_config"
  [[ -z $role ]] || printf '\n[[hosts]]\nname = "%s"\nroles = ["%s"]\n' "$name" "$role" >>"$dir/cluster.toml"
  launch "$name" "$@" "$(command -v sshd)" -D -e -f "$dir/$name.conf"
  await 10 grep -qs 'Server listening' "$dir/$name.log" || fail "sshd did not start: $(<"$dir/$name.log")"
}

main() {
  (($# >= 2)) || fail "give start DIR, run DIR COMMAND... or stop DIR"
  local action=$1
  dir=$(realpath -m -- "$2")
  shift 2
  [[ $dir =~ ^[[:alnum:]/._-]+$ ]] || fail "the daemons' files need a path of letters, digits and /._- alone"
  prefix=peerbench-$(cksum <<<"$dir" | cut -d' ' -f1)
  [[ $action == start || -f $dir/throwaway ]] || fail "$dir holds no test cluster"
  case $action in
    start)
      mkdir -- "$dir"
      touch "$dir/throwaway"
      trap 'stop_daemons; remove_namespaces; rm -rf -- "$dir"' EXIT
      start "$@"
      trap - EXIT
      echo "$dir/cluster.toml"
      ;;
    run) enter "$@" ;;
    stop)
      stop_daemons
      remove_namespaces
      rm -rf -- "$dir"
      ;;
    *) fail "give start, run or stop" ;;
  esac
}
