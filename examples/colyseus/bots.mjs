// Bots for server.mjs. To test a room of your own, change `connect` and `act`: they alone know its messages and state.
//
// peerbench writes a JSON line for each thing that a bot is to do, and reads one for each thing that a bot sees.
// Lengths are centimetres.

import { createInterface } from "node:readline";

import { Callbacks, Client } from "@colyseus/sdk";

/** @import { Room } from "@colyseus/sdk" */
/** @typedef {{ id: number, x: number, y: number, radius: number }} Update */
/** @typedef {{ type: string, id: number, node: number, host: string, port: number, x: number, y: number, aoi_radius: number, update: Update }} Line */

// stdout is for the lines alone, and libraries log to it.
console.log = console.info = console.error;

/** @type {Map<number, Room>} */
const rooms = new Map();
let unsent = "";

function flush() {
  process.stdout.write(unsent);
  unsent = "";
}

/** A write for each line would be slow, and one for a whole round of patches would be late. @param {object} line */
function tell(line) {
  if (!unsent) setImmediate(flush);
  unsent += JSON.stringify(line) + "\n";
  if (unsent.length > 2000) flush();
}

/** @param {Line} line */
async function connect({ node, host, port }) {
  const room = await new Client(`ws://${host}:${port}`).join("world");
  room.reconnection.enabled = false;
  room.onLeave((code, reason) => {
    if (rooms.delete(node)) tell({ type: "closed", node, reason: `code ${code} ${reason ?? ""}`.trim() });
  });
  /** @type {any} The state's types are the server's. */
  const callbacks = Callbacks.get(room);
  callbacks.onAdd("inboxes", (/** @type {object} */ inbox) => {
    callbacks.listen(inbox, "events", (/** @type {string} */ ids) => {
      ids.split(",").forEach((id) => tell({ type: "deliver", node, id: Number(id) }));
    });
  });
  callbacks.onAdd("players", (/** @type {{ name: number, x: number, y: number }} */ player) => {
    const show = () => tell({ type: "show", node, peer: player.name, x: player.x, y: player.y });
    callbacks.onChange(player, show);
    show();
  });
  callbacks.onRemove("players", (/** @type {{ name: number }} */ player) => tell({ type: "hide", node, peer: player.name }));
  rooms.set(node, room);
  tell({ type: "connected", node });
}

/** @param {Room} room @param {Line} line */
function act(room, { type, node, x, y, aoi_radius, update }) {
  if (type === "join") room.send("enter", { name: node, x, y, sight: aoi_radius });
  else if (type === "move") room.send("move", { x, y });
  else if (type === "publish") room.send("event", update);
  else if (type === "leave" && rooms.delete(node)) room.leave();
}

createInterface({ input: process.stdin })
  .on("line", (text) => {
    /** @type {Line} */
    const line = JSON.parse(text);
    const room = rooms.get(line.node);
    if (line.type === "ping") tell({ type: "pong", id: line.id });
    else if (line.type === "connect") connect(line).catch((error) => tell({ type: "closed", node: line.node, reason: String(error) }));
    else if (room) act(room, line);
  })
  .on("close", () => process.exit());
