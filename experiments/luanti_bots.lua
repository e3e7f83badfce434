-- Bots for Luanti (Minetest) 5. The first half is its reliable UDP, and the second its game.
-- peerbench's x and y, in centimetres, are Luanti's x and z, in tenths of a metre.

local PROTOCOL_ID = 0x4f457403
local CONTROL, ORIGINAL, SPLIT, RELIABLE = 0, 1, 2, 3
local ACK, SET_PEER_ID, PING, DISCONNECT = 0, 1, 2, 3
local FIRST_NUMBER = 65500
local RESENDING_US = 500000

local TO_SERVER = { init = 0x02, init2 = 0x11, position = 0x23, chat = 0x32, ready = 0x43, first_srp = 0x50 }
local UPDATE_POSITION = 1
-- A newcomer logs in before it joins, and waits up here, out of sight.
local WAITING_HEIGHT_CM = 1000000
-- The server knows a player's position only a little late.
local MARGIN_CM = 500

---@param bot Bot
---@param channel integer
---@param packet string
local function send(bot, channel, packet)
  bot:send(string.pack(">I4I2B", PROTOCOL_ID, bot.peer_id, channel) .. packet)
end

---@param bot Bot
---@param channel integer
---@param packet string
local function send_reliably(bot, channel, packet)
  local own = bot.channels[channel]
  local numbered = string.pack(">BI2", RELIABLE, own.next_out) .. packet
  own.unacknowledged[own.next_out] = { packet = numbered, is_due = false }
  own.next_out = (own.next_out + 1) & 0xffff
  send(bot, channel, numbered)
end

---@param name string
---@param format string
---@return string
local function command(name, format, ...)
  return string.pack(">BI2" .. format, ORIGINAL, TO_SERVER[name], ...)
end

---@param bot Bot
---@param at Place|Move
---@param height integer
local function send_position(bot, at, height)
  -- Then come the pitch, the yaw, the keys, the field of view and the range that it wants, which is the server's.
  local format = "i4i4i4 i4i4i4 i4i4I4BB"
  local vx, vy = at.vx or 0, at.vy or 0
  send(bot, 0, command("position", format, at.x * 10, height * 10, at.y * 10, vx * 10, 0, vy * 10, 0, 0, 0, 100, 0))
end

---@param bot Bot
local function introduce(bot)
  send(bot, 1, command("init", "BI2I2I2s2", 29, 0, 37, 41, bot.name))
end

---By the server's command. Each gets the data, and where the command's own begins.
---@type table<integer, fun(bot: Bot, data: string, place: integer)>
local on = {}

-- HELLO. A name that is new to the server needs no proof of its password.
on[0x02] = function(bot)
  bot.is_greeted = true
  send_reliably(bot, 1, command("first_srp", "s2s2B", "salt", "verifier", 0))
end

-- AUTH_ACCEPT
on[0x03] = function(bot)
  send_reliably(bot, 1, command("init2", "s2", ""))
end

-- ACCESS_DENIED
on[0x0a] = function(bot, data, place)
  bot:close("access denied, for reason " .. data:byte(place))
end

-- ANNOUNCE_MEDIA
on[0x3c] = function(bot)
  send_reliably(bot, 1, command("ready", "BBBBs2I2", 5, 6, 1, 0, "5.6.1", 6))
end

-- MOVE_PLAYER, with which the server puts it at the spawn point.
on[0x34] = function(bot)
  send_position(bot, bot.start, bot.now > 0 and WAITING_HEIGHT_CM or 0)
  bot:connected()
end

-- ACTIVE_OBJECT_REMOVE_ADD
on[0x31] = function(bot, data, place)
  local count, object, state
  count, place = string.unpack(">I2", data, place)
  for _ = 1, count do
    object, place = string.unpack(">I2", data, place)
    if bot.players[object] then
      bot:hide(bot.players[object])
      bot.players[object] = nil
    end
  end
  count, place = string.unpack(">I2", data, place)
  for _ = 1, count do
    object, state, place = string.unpack(">I2xs4", data, place)
    local name, x, z = string.unpack(">xs2xxxfxxxxf", state)
    local peer = tonumber(name:match("^bot(%d+)%-"))
    if peer and peer ~= bot.id then
      bot.players[object] = peer
      bot:show(peer, x * 10, z * 10)
    end
  end
end

-- ACTIVE_OBJECT_MESSAGES
on[0x32] = function(bot, data, place)
  while place <= #data do
    local object, length, kind, body = string.unpack(">I2I2B", data, place)
    if kind == UPDATE_POSITION and bot.players[object] then
      local x, z = string.unpack(">fxxxxf", data, body)
      bot:show(bot.players[object], x * 10, z * 10)
    end
    place = place + 4 + length
  end
end

-- PLAY_SOUND, whose name is an event's id.
on[0x3f] = function(bot, data, place)
  bot:deliver((string.unpack(">xxxxs2", data, place)))
end

---@param bot Bot
---@param data string
---@param place integer
local function take_command(bot, data, place)
  local handler = on[string.unpack(">I2", data, place)]
  if handler then
    handler(bot, data, place + 2)
  end
end

---@param bot Bot
---@param channel integer
---@param data string
---@param place integer
local function take_packet(bot, channel, data, place)
  local kind, own = data:byte(place), bot.channels[channel]
  if kind == ORIGINAL then
    take_command(bot, data, place + 1)
  elseif kind == RELIABLE then
    local number = string.unpack(">I2", data, place + 1)
    if (number - own.next_in) & 0xffff < 0x8000 then
      own.early[number] = data:sub(place + 3)
    end
    while own.early[own.next_in] do
      local packet = own.early[own.next_in]
      own.early[own.next_in], own.next_in = nil, (own.next_in + 1) & 0xffff
      take_packet(bot, channel, packet, 1)
    end
    send(bot, channel, string.pack(">BBI2", CONTROL, ACK, number))
  elseif kind == SPLIT then
    local number, count, index, body = string.unpack(">I2I2I2", data, place + 1)
    local parts = own.splits[number] or { missing = count }
    parts.missing = parts.missing - (parts[index + 1] and 0 or 1)
    parts[index + 1], own.splits[number] = data:sub(body), parts.missing > 0 and parts or nil
    if parts.missing == 0 then
      take_command(bot, table.concat(parts), 1)
    end
  else
    local control = data:byte(place + 1)
    if control == ACK then
      own.unacknowledged[string.unpack(">I2", data, place + 2)] = nil
    elseif control == SET_PEER_ID then
      bot.peer_id = string.unpack(">I2", data, place + 2)
      introduce(bot)
    elseif control == DISCONNECT then
      bot:close("the server has disconnected it")
    end
  end
end

---How often each bot has logged in, since each login takes a new name.
---@type table<integer, integer>
local logins = {}

---@type Script
return {
  open = function(bot, at)
    logins[bot.id] = (logins[bot.id] or 0) + 1
    bot.name, bot.start = ("bot%d-%d"):format(bot.id, logins[bot.id]), at
    bot.peer_id, bot.players, bot.channels = 0, {}, {}
    for channel = 0, 2 do
      bot.channels[channel] =
        { next_in = FIRST_NUMBER, next_out = FIRST_NUMBER, unacknowledged = {}, early = {}, splits = {} }
    end
    -- Any packet asks for an id.
    send_reliably(bot, 0, string.pack(">BI2", ORIGINAL, 0))
    bot:timer(RESENDING_US)
  end,

  timer = function(bot)
    for channel, own in pairs(bot.channels) do
      for _, waiting in pairs(own.unacknowledged) do
        if waiting.is_due then
          send(bot, channel, waiting.packet)
        end
        waiting.is_due = true
      end
    end
    if bot.peer_id > 0 and not bot.is_greeted then
      introduce(bot)
    elseif bot.peer_id > 0 and not bot.has_joined then
      send(bot, 0, string.pack(">BB", CONTROL, PING))
    end
    bot:timer(RESENDING_US)
  end,

  join = function(bot, at)
    bot.has_joined = true
    send_position(bot, at, 0)
  end,

  move = function(bot, at)
    send_position(bot, at, 0)
  end,

  publish = function(bot, update)
    local range = bot.constants.max_aoi_radius + update.radius + MARGIN_CM
    local text = ("%d %.2f %.2f %.2f"):format(update.id, update.x / 100, update.y / 100, range / 100)
    -- It goes as UTF-16.
    send_reliably(bot, 0, command("chat", "I2", #text) .. text:gsub(".", "\0%0"))
  end,

  leave = function(bot)
    send(bot, 0, string.pack(">BB", CONTROL, DISCONNECT))
  end,

  message = function(bot, data)
    take_packet(bot, data:byte(7), data, 8)
  end,
}
