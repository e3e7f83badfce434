-- Bots for socketio_server.mjs. Change the events to your game's. Lengths are centimetres, and times microseconds.

-- Each message starts with Engine.IO's type, and one of type 4 goes on with Socket.IO's.
local OPEN, PING, PONG = "0", "2", "3"
local CONNECT, DISCONNECT, EVENT, REFUSAL = "40", "41", "42", "44"

---@param bot Bot
---@param name string
---@param payload table
local function emit(bot, name, payload)
  bot:send(EVENT .. json.encode { name, payload })
end

---@type table<string, fun(bot: Bot, payload: any)>
local on = {
  snap = function(bot, players)
    bot:snapshot()
    for _, player in ipairs(players) do
      bot:show(player.id, player.x, player.y, player.at)
    end
  end,

  event = function(bot, event)
    bot:deliver(event.id)
  end,
}

---@type Script
return {
  join = function(bot, at)
    emit(bot, "pos", { x = at.x, y = at.y, at = at.now })
  end,

  move = function(bot, at)
    emit(bot, "pos", { x = at.x, y = at.y, at = at.now })
  end,

  publish = function(bot, update)
    emit(bot, "event", { id = update.id, x = update.x, y = update.y })
  end,

  leave = function(bot)
    bot:send(DISCONNECT)
  end,

  message = function(bot, data)
    local kind = data:match("^4?%d")
    if kind == EVENT then
      local packet = json.decode(data:sub(3))
      if on[packet[1]] then
        on[packet[1]](bot, packet[2])
      end
    elseif kind == PING then
      bot:send(PONG)
    elseif kind == OPEN then
      -- The server finds this in socket.handshake.auth.
      local constants = bot.constants
      bot:send(CONNECT .. json.encode { id = bot.id, sight = constants.max_aoi_radius, blast = constants.aoe_radius })
    elseif kind == CONNECT then
      bot:connected()
    elseif kind == REFUSAL or kind == DISCONNECT then
      bot:close("the server sent " .. data)
    end
  end,
}
