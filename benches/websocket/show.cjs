// Artillery's ws engine parses only the reply that a step waits for, so its scenario has each snapshot parsed here.

const total = { sum: 0 };

/** @param {{ ws: import("ws").WebSocket }} context @param {unknown} _events @param {() => void} done */
exports.listen = (context, _events, done) => {
  context.ws.on("message", (data) => {
    const message = JSON.parse(String(data));
    if (message.t === "snap") for (const { id, x, y, at } of message.players) total.sum += id + x + y + at;
  });
  done();
};
