// A small game server: it sends each player a snapshot of those in sight 20 times a second, and passes events on at once.
// node websocket_server.mjs HOST PORT

import { WebSocketServer } from "ws";

/** @typedef {{ socket: import("ws").WebSocket, id: number, x: number, y: number, at: number, sight: number }} Player */

/** A position is a little old when it is used, so this much more is sent than a player can see. */
const MARGIN_CM = 500;
const CELL_CM = 20_000;
const TICK_MS = 50;

/** @type {Set<Player>} */
const players = new Set();
/** Who was in each cell at the last tick. @type {Map<number, Player[]>} */
let cells = new Map();
let longestSight = 0;

const cellOf = (/** @type {number} */ cm) => Math.floor(cm / CELL_CM);
const key = (/** @type {number} */ column, /** @type {number} */ row) => column * 100_000 + row;

/** The players within their own `reach` of a point, which is at most `farthest`.
 * @param {{ x: number, y: number }} point @param {number} farthest @param {(player: Player) => number} reach */
function near({ x, y }, farthest, reach) {
  const found = [];
  for (let column = cellOf(x - farthest - MARGIN_CM); column <= cellOf(x + farthest + MARGIN_CM); column++) {
    for (let row = cellOf(y - farthest - MARGIN_CM); row <= cellOf(y + farthest + MARGIN_CM); row++) {
      for (const other of cells.get(key(column, row)) ?? []) {
        if ((other.x - x) ** 2 + (other.y - y) ** 2 <= (reach(other) + MARGIN_CM) ** 2) found.push(other);
      }
    }
  }
  return found;
}

function sortIntoCells() {
  cells = new Map();
  for (const player of players) {
    const own = key(cellOf(player.x), cellOf(player.y));
    cells.set(own, [...(cells.get(own) ?? []), player]);
  }
}

/** @param {Player} player @param {any} message */
function take(player, { t, id, x, y, at, sight, radius }) {
  if (t === "login") {
    player.id = id;
    player.socket.send(JSON.stringify({ t: "welcome" }));
  } else if (t === "enter") {
    players.add(Object.assign(player, { x, y, at, sight }));
    longestSight = Math.max(longestSight, sight);
  } else if (t === "pos") {
    Object.assign(player, { x, y, at });
  } else if (t === "event") {
    const text = JSON.stringify({ t, id });
    for (const other of near({ x, y }, longestSight + radius, (other) => other.sight + radius)) {
      if (other !== player) other.socket.send(text);
    }
  }
}

new WebSocketServer({ host: process.argv[2], port: Number(process.argv[3]), path: "/game" }).on("connection", (socket) => {
  const player = { socket, id: 0, x: 0, y: 0, at: 0, sight: 0 };
  socket.on("message", (data) => take(player, JSON.parse(String(data))));
  socket.on("close", () => players.delete(player));
  socket.on("error", console.error);
});

setInterval(() => {
  sortIntoCells();
  for (const player of players) {
    const others = near(player, player.sight, () => player.sight).filter((other) => other !== player);
    player.socket.send(JSON.stringify({ t: "snap", players: others.map(({ id, x, y, at }) => ({ id, x, y, at })) }));
  }
}, TICK_MS);
