"""A relay with one planted bug. It is the server of `init python`, or with HOST PORT BUG that of `init udp`."""

import heapq
import itertools
import select
import socket
import struct
import sys
import time

CELL_CM = 32_000


class Relay:
    """Times are seconds from its start."""

    def __init__(self, bug):
        self.bug, self.players, self.joined, self.gone = bug, {}, {}, {}

    def move(self, player, x, y, sight, now):
        if self.bug != "stale" or player not in self.players:
            self.players[player] = (x, y, sight)
        self.joined.setdefault(player, now)

    def leave(self, player):
        place = self.players.pop(player, None)
        if place and self.bug == "despawn":
            self.gone[player] = place

    def audience(self, source, x, y, radius, now):
        """Each with how long its copy waits."""
        found = [it for it in self.players if it != source and self.passes(it, x, y, radius, now)]
        return [(player, self.wait(player, now)) for player in found[: 12 if self.bug == "cap" else None]]

    def passes(self, player, x, y, radius, now):
        px, py, sight = self.players[player]
        reach = (sight + radius) * 0.95 if self.bug == "short" else sight + radius + 1000
        is_forgotten = {
            "cell": (x // CELL_CM - px // CELL_CM, y // CELL_CM - py // CELL_CM) == (1, -1),
            "place": (px // CELL_CM, py // CELL_CM) == (1, 2),
            "blind": player == 7,
            "newcomer": self.joined[player] > 3 and now - self.joined[player] < 2,
        }
        return (px - x) ** 2 + (py - y) ** 2 <= reach**2 and not is_forgotten.get(self.bug)

    def wait(self, player, now):
        if self.bug == "pause":
            return max(0, 0.3 - (now + 1) % 5)
        return 0.15 if self.bug == "slow" and player % 3 == 0 else 0


def serve(host, port, bug):
    message, relay, start = struct.Struct("!ciiIQ"), Relay(bug), time.monotonic()
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((host, int(port)))
    print("listening", flush=True)
    addresses, ids, waiting, order, haunted = {}, {}, [], itertools.count(), 0

    def spread(datagram, source, x, y, radius):
        for player, wait in relay.audience(source, x, y, radius, now):
            heapq.heappush(waiting, (now + wait, next(order), datagram, addresses[player]))

    while True:
        is_readable = select.select([server], [], [], 0.005)[0]
        now = time.monotonic() - start
        if is_readable:
            datagram, sender = server.recvfrom(2048)
            kind, x, y, radius, tag = message.unpack_from(datagram)
            if kind == b"H":
                server.sendto(datagram, sender)
            elif kind == b"P":
                ids[sender], addresses[tag >> 32] = tag >> 32, sender
                relay.move(tag >> 32, x, y, radius, now)
                spread(datagram, tag >> 32, x, y, 0)
            elif kind == b"E":
                spread(datagram, ids.get(sender), x, y, radius)
            else:
                relay.leave(ids.get(sender))
        if now - haunted > 0.25:
            haunted = now
            for player, (x, y, sight) in relay.gone.items():
                spread(message.pack(b"P", x, y, sight, player << 32), player, x, y, 0)
        while waiting and waiting[0][0] <= now:
            server.sendto(*heapq.heappop(waiting)[2:])


def be_a_scheme():
    from python_scheme import Node, Peer, run

    class Relaying(Peer):
        def on_message(self, sender, body, updates):
            if isinstance(body, dict):
                self.send(body["to"] if self.id != 7 else [], None, updates)
                body = None
            super().on_message(sender, body, updates)

    class Server(Node):
        def on_start(self):
            self.relay, self.updates = Relay(self.params["bug"]), {}
            self.set_timer(250_000)

        def spread(self, source, x, y, radius, body, updates):
            audience = self.relay.audience(source, x, y, radius, self.now / 1e6)
            if updates:
                self.updates[updates[0]["id"]] = updates[0]
                if self.params.get("logs"):
                    print("update", updates[0]["id"], "has", len(audience), "recipients")
            if self.relay.bug == "relay" and audience:
                first, *rest = [player for player, _ in audience]
                return self.send([first], {"to": rest}, updates)
            self.send([player for player, wait in audience if not wait], body, updates, size=30)
            for player, wait in audience:
                if wait:
                    self.set_timer(int(wait * 1e6), [player, body, [update["id"] for update in updates]])

        def on_message(self, sender, body, updates):
            if body == "bye":
                self.relay.leave(sender)
            elif body:
                x, y, sight, at = body
                self.relay.move(sender, x, y, sight, self.now / 1e6)
                if self.constants["share_positions"]:
                    self.spread(sender, x, y, 0, [sender, x, y, at], [])
            for update in updates:
                self.spread(sender, update["x"], update["y"], update["radius"], None, [update])

        def on_timer(self, tag):
            if tag:
                return self.send([tag[0]], tag[1], [self.updates[it] for it in tag[2]], size=30)
            self.set_timer(250_000)
            for player, (x, y, _) in self.relay.gone.items():
                self.spread(player, x, y, 0, [player, x, y, 0], [])

    run(Relaying, Server)


serve(*sys.argv[1:]) if sys.argv[1:] else be_a_scheme()
