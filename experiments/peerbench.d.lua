---@meta
-- What peerbench gives a script, for editors that use the Lua language server. It is never run.
-- Lengths are centimetres, and times are microseconds since the start of the run.

---What a script returns. Each function is optional.
---@class Script
---@field open? fun(bot: Bot, at: Start) The connection stands. Log in, and call `bot:connected()` once the server has let the bot in.
---@field join? fun(bot: Bot, at: Start) The player enters the world, or is back after a lost connection.
---@field move? fun(bot: Bot, at: Move) It is time to report the position, or to send an input.
---@field publish? fun(bot: Bot, update: Update) The player has caused an event.
---@field leave? fun(bot: Bot) The player leaves.
---@field timer? fun(bot: Bot, tag: any) A timer has fired.
---@field message? fun(bot: Bot, data: string) A WebSocket message, a datagram, or the next bytes of TCP.

---@class Place
---@field now integer When the player was there.
---@field x integer
---@field y integer
---@field heading? integer In degrees, where there are view cones.

---@class Start: Place
---@field aoi_radius integer How far the player sees.

---@class Move: Place
---@field vx integer In centimetres a second, until the next move.
---@field vy integer

---@class Update
---@field id integer What each bot that gets the event passes to `bot:deliver`.
---@field x integer
---@field y integer
---@field radius integer
---@field reliable? boolean

---@class Constants
---@field peers integer
---@field world_size integer
---@field max_aoi_radius integer
---@field aoe_radius integer
---@field top_speed integer In centimetres a second.
---@field event_bytes integer
---@field position_bytes integer
---@field event_period integer
---@field position_period integer
---@field share_positions boolean
---@field aoi_angle number In degrees.
---@field turn_rate number In degrees a second.

---A table for each connection. Keep the connection's state in it.
---@class Bot
---@field id integer
---@field now integer The time of this call. It stays 0 while the first bots log in.
---@field params table The target's `params`.
---@field constants Constants
---@field user? string
---@field password? string
---@field send fun(bot: Bot, data: string) A WebSocket text, a datagram, or bytes of TCP.
---@field send_binary fun(bot: Bot, data: string) The same, but a binary message over WebSocket.
---@field timer fun(bot: Bot, after: number, tag?: any) Calls `timer` once, after at least 1000.
---@field close fun(bot: Bot, reason?: string) The server has refused or dropped this bot.
---@field connected fun(bot: Bot) The server has let this bot in.
---@field deliver fun(bot: Bot, id: integer|string) An event has come.
---@field show fun(bot: Bot, peer: integer|string, x: number, y: number, time?: number) `time` is the `at.now` of that bot's report.
---@field hide fun(bot: Bot, peer: integer|string)
---@field snapshot fun(bot: Bot) Hides all that this call does not show.
---@field at fun(bot: Bot, x: number, y: number) Where the server says that this bot is.
---@field metric fun(bot: Bot, name: string, value: number)
---@field [string] any

---@class Json
---@field decode fun(text: string): any A null becomes nil, and in an array json.null.
---@field encode fun(value: any): string
---@field null lightuserdata Encodes as null.
---@field array fun(items: table): table Marks a table as an array, which an empty one needs.
json = {}
