// A small Socket.IO game server. Each cell of the world is a room, which gets the events that happen in it. Each player gets a
// snapshot of those in sight 20 times a second.
// node socketio_server.mjs HOST PORT

import { createServer } from "node:http";

import { Server } from "socket.io";

/** @import { Socket } from "socket.io" */
/** @typedef {{ id: number, x: number, y: number, at: number }} State */

/** A position is a little old when it is used, so this much more is sent than a player can see. */
const MARGIN_CM = 500;
const CELL_CM = 20_000;
const TICK_MS = 50;

const web = createServer();
const io = new Server(web, { transports: ["websocket"] });
/** @type {Map<Socket, State>} */
const players = new Map();

const cellOf = (/** @type {number} */ cm) => Math.floor(cm / CELL_CM);
const roomOf = (/** @type {State} */ { x, y }) => `cell ${cellOf(x)} ${cellOf(y)}`;

/** @param {State} state @param {number} reach */
function roomsWithin({ x, y }, reach) {
  const rooms = [];
  for (let column = cellOf(x - reach); column <= cellOf(x + reach); column++) {
    for (let row = cellOf(y - reach); row <= cellOf(y + reach); row++) rooms.push(`cell ${column} ${row}`);
  }
  return rooms;
}

io.on("connection", (socket) => {
  const { id, sight, blast } = socket.handshake.auth;
  socket.on("pos", ({ x, y, at }) => {
    const state = { id, x, y, at };
    players.set(socket, state);
    const wanted = roomsWithin(state, sight + blast + MARGIN_CM);
    for (const room of socket.rooms) if (room !== socket.id && !wanted.includes(room)) socket.leave(room);
    socket.join(wanted.filter((room) => !socket.rooms.has(room)));
  });
  socket.on("event", (event) => socket.to(roomOf(event)).emit("event", { id: event.id }));
  socket.on("disconnect", () => players.delete(socket));
});

setInterval(() => {
  /** @type {Map<string, State[]>} */
  const cells = new Map();
  for (const state of players.values()) cells.set(roomOf(state), [...(cells.get(roomOf(state)) ?? []), state]);
  for (const [socket, own] of players) {
    const reach = socket.handshake.auth.sight + MARGIN_CM;
    const around = roomsWithin(own, reach).flatMap((room) => cells.get(room) ?? []);
    socket.emit("snap", around.filter((other) => other !== own && Math.hypot(other.x - own.x, other.y - own.y) <= reach));
  }
}, TICK_MS);

web.listen(Number(process.argv[3]), process.argv[2]);
