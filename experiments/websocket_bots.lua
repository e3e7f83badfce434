-- Bots for websocket_server.mjs. Change the messages to your game's. Lengths are centimetres, and times microseconds.

---@type Script
return {
  open = function(bot)
    bot:send(json.encode { t = "login", id = bot.id })
  end,

  join = function(bot, at)
    bot:send(json.encode { t = "enter", x = at.x, y = at.y, at = at.now, sight = at.aoi_radius })
  end,

  move = function(bot, at)
    bot:send(json.encode { t = "pos", x = at.x, y = at.y, at = at.now })
  end,

  publish = function(bot, update)
    bot:send(json.encode { t = "event", id = update.id, x = update.x, y = update.y, radius = update.radius })
  end,

  message = function(bot, data)
    local message = json.decode(data)
    if message.t == "snap" then
      bot:snapshot()
      for _, player in ipairs(message.players) do
        bot:show(player.id, player.x, player.y, player.at)
      end
    elseif message.t == "event" then
      bot:deliver(message.id)
    elseif message.t == "welcome" then
      bot:connected()
    end
  end,
}
