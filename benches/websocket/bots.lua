---@type Script
return {
  open = function(bot)
    bot:send(json.encode { t = "login", id = bot.id })
    bot:connected()
  end,

  move = function(bot, at)
    bot:send(json.encode { t = "pos", x = at.x, y = at.y })
  end,

  message = function(bot, data)
    local message = json.decode(data)
    if message.t == "snap" then
      bot:snapshot()
      for _, player in ipairs(message.players) do
        bot:show(player.id, player.x, player.y, player.at)
      end
    end
  end,
}
