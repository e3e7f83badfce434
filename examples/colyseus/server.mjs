// A Colyseus room in which each player sees those around it, and their events. It knows nothing of peerbench.
//
// Usage: node server.mjs HOST PORT [PATCH_PERIOD_MS]. Lengths are centimetres.

import { matchMaker, Room, Server } from "@colyseus/core";
import { Encoder, schema, StateView, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

/** @import { Client } from "@colyseus/core" */
/** @typedef {{ x: number, y: number }} Point */

const [host, port, patchPeriodMs = "50"] = process.argv.slice(2);

const VIEW_PERIOD_MS = 250;
/** How far a player may have moved since the position that the room has. */
const MARGIN_CM = 1000;
Encoder.BUFFER_SIZE = 4 << 20;

const Player = schema({ name: t.uint32(), x: t.int32(), y: t.int32() }, "Player");
/** The events that one client has had since the last patch. An object for each event would cost twice the time. */
const Inbox = schema({ events: t.string() }, "Inbox");
const State = schema({ players: t.map(Player).view(), inboxes: t.map(Inbox).view() }, "State");

/** @type {(a: Point, b: Point, distance: number) => boolean} */
const isWithin = (a, b, distance) => (a.x - b.x) ** 2 + (a.y - b.y) ** 2 <= (distance + MARGIN_CM) ** 2;

/** A client that has entered the world. It has its position twice, since a schema's fields are slow to read. */
class Member {
  /** @type {Set<Member>} */
  seen = new Set();
  /** @type {number[]} */
  unsent = [];
  inbox = new Inbox();

  /** @param {Client} client @param {Point & { name: number, sight: number }} entry */
  constructor(client, { name, x, y, sight }) {
    this.player = new Player({ name, x, y });
    this.view = client.view = new StateView();
    this.position = { x, y };
    this.sight = sight;
  }
}

class World extends Room {
  state = new State();
  autoDispose = false;
  patchRate = Number(patchPeriodMs);
  /** @type {Map<Client, Member>} */
  members = new Map();

  onCreate() {
    this.onMessage("enter", (client, entry) => {
      const member = new Member(client, entry);
      this.members.set(client, member);
      this.state.players.set(client.sessionId, member.player);
      this.state.inboxes.set(client.sessionId, member.inbox);
      member.view.add(member.inbox);
    });
    this.onMessage("move", (client, { x, y }) => {
      const member = this.members.get(client);
      member?.player.assign((member.position = { x, y }));
    });
    this.onMessage("event", (client, event) => this.spread(client, event));
    this.clock.setInterval(() => this.updateViews(), VIEW_PERIOD_MS);
  }

  /** @param {Client} client */
  onLeave(client) {
    const gone = this.members.get(client);
    this.members.delete(client);
    this.state.players.delete(client.sessionId);
    this.state.inboxes.delete(client.sessionId);
    this.members.forEach((member) => gone && member.seen.delete(gone));
  }

  /** @param {Client} sender @param {Point & { id: number, radius: number }} effect */
  spread(sender, effect) {
    for (const [client, { position, sight, unsent }] of this.members) {
      if (client !== sender && isWithin(position, effect, sight + effect.radius)) unsent.push(effect.id);
    }
  }

  onBeforePatch() {
    for (const { inbox, unsent } of this.members.values()) {
      if (unsent.length) inbox.events = unsent.splice(0).join();
    }
  }

  updateViews() {
    const members = [...this.members.values()];
    for (const member of members) {
      const { position, sight, seen, view } = member;
      const near = new Set(members.filter((other) => other !== member && isWithin(position, other.position, sight)));
      near.difference(seen).forEach((other) => view.add(other.player));
      seen.difference(near).forEach((other) => view.remove(other.player));
      member.seen = near;
    }
  }
}

const server = new Server({ transport: new WebSocketTransport(), greet: false });
server.define("world", World);
await server.listen(Number(port), host);
await matchMaker.createRoom("world", {});
console.log("the room is open");
