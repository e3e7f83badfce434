// The cheapest server that we could write: one prepared frame of ten players, 20 times a second, to each client that has logged in.
// It prints its port, and then a line of its counts for each line that it reads.

import { createServer } from "node:http";
import { createInterface } from "node:readline";

import { WebSocketServer } from "ws";

/** @type {Set<import("node:net").Socket>} */
const sockets = new Set();
let [positions, snapshots] = [0, 0];
const web = createServer();

new WebSocketServer({ server: web }).on("connection", (ws, { socket }) => {
  // The first message is the login.
  ws.on("message", () => (sockets.has(socket) ? positions++ : sockets.add(socket)));
  ws.on("close", () => sockets.delete(socket)).on("error", () => {});
});

const place = () => Math.round(10000 + Math.random() * 30000) / 10;
let due = performance.now();
(function tick() {
  const at = 100000 + Math.round(due);
  const players = Array.from({ length: 10 }, (_, i) => ({ id: 12 + i, x: place(), y: place(), at }));
  const text = Buffer.from(JSON.stringify({ t: "snap", players }));
  const frame = Buffer.concat([Buffer.from([0x81, 126, text.length >> 8, text.length & 255]), text]);
  for (const socket of sockets) {
    if (socket.writableLength) continue;
    socket.write(frame);
    snapshots++;
  }
  due = Math.max(due + 50, performance.now());
  setTimeout(tick, due - performance.now());
})();

createInterface({ input: process.stdin })
  .on("line", () => console.log(sockets.size, positions, snapshots))
  .on("close", () => process.exit());
web.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => {
  console.log(/** @type {import("node:net").AddressInfo} */ (web.address()).port);
});
