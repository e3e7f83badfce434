// The same bots as a program. With the argument `show`, it writes a line for each player, and not one for each snapshot.

import { createInterface } from "node:readline";

import { WebSocket } from "ws";

/** @type {Map<number, WebSocket>} */
const sockets = new Map();
let unsent = "";

function flush() {
  process.stdout.write(unsent);
  unsent = "";
}

/** @param {object} line */
function tell(line) {
  if (!unsent) setImmediate(flush);
  unsent += JSON.stringify(line) + "\n";
  if (unsent.length > 8000) flush();
}

/** @param {number} node @param {{ id: number, x: number, y: number, at: number }[]} players */
function show(node, players) {
  if (process.argv[2] === "show") players.forEach(({ id, x, y, at }) => tell({ type: "show", node, peer: id, x, y, time: at }));
  else tell({ type: "snapshot", node, peers: players.map(({ id, x, y, at }) => [id, x, y, at]) });
}

createInterface({ input: process.stdin })
  .on("line", (text) => {
    const { type, id, node, host, port, x, y } = JSON.parse(text);
    if (type === "ping") tell({ type: "pong", id });
    else if (type === "move") sockets.get(node)?.send(JSON.stringify({ t: "pos", x, y }));
    else if (type === "connect") {
      const socket = new WebSocket(`ws://${host}:${port}`);
      socket.on("message", (data) => show(node, JSON.parse(String(data)).players));
      socket.on("open", () => {
        socket.send(JSON.stringify({ t: "login", id: node }));
        sockets.set(node, socket);
        tell({ type: "connected", node });
      });
    }
  })
  .on("close", () => process.exit());
