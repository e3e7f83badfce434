#!/bin/sh
# luanti_server.sh HOST PORT TICK_S RANGE_BLOCKS: runs Luanti in an empty world, in the folder luanti-world-PORT.
set -eu

# Debian's command in /usr/games is a wrapper that names its own, public configuration.
PATH=/usr/lib/luanti:/usr/lib/minetest:$PATH
server=$(command -v luantiserver || command -v minetestserver) || exit 127
world=$PWD/luanti-world-$2
mkdir "$world"

mkdir -p "$world/game/mods/events"
echo "title = Empty" >"$world/game/game.conf"
echo "name = events" >"$world/game/mods/events/mod.conf"
# A chat message "ID X Z RANGE" becomes a sound for all others within that many metres.
cat >"$world/game/mods/events/init.lua" <<'END'
minetest.register_on_chat_message(function(name, message)
  local id, x, z, range = message:match("(%S+) (%S+) (%S+) (%S+)")
  local place = { x = tonumber(x), y = 0, z = tonumber(z) }
  minetest.sound_play(id, { pos = place, max_hear_distance = tonumber(range), exclude_player = name }, true)
  return true
end)
function minetest.send_join_message() end
function minetest.send_leave_message() end
END

cat >"$world/world.mt" <<END
gameid = empty
backend = dummy
player_backend = dummy
auth_backend = sqlite3
mod_storage_backend = files
END

cat >"$world/server.conf" <<END
bind_address = $1
port = $2
ipv6_server = false
server_announce = false
dedicated_server_step = $3
unlimited_player_transfer_distance = false
player_transfer_distance = $4
max_users = 10000
# Bots jump from the spawn point to their places.
disable_anticheat = true
enable_damage = false
static_spawnpoint = 0,20000,0
# Making and sending the map would otherwise take the CPU.
mg_name = singlenode
chunksize = 1
max_block_generate_distance = 1
max_block_send_distance = 1
active_block_range = 1
sqlite_synchronous = 0
END

HOME=$world exec "$server" --config "$world/server.conf" --world "$world" --logfile ""
