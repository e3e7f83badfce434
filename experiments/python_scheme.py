"""A scheme for peerbench: a server that passes each update on to the peers that can see it.

Edit `Peer` and `Server` at the end. What comes before them speaks peerbench's line protocol, and can stay as it is.
Times are microseconds, lengths are centimetres, and the server is node 0. `print` goes to the log.
"""

from __future__ import annotations

import json
import random
import sys
from collections.abc import Iterable
from typing import Any, TypedDict

SERVER = 0

_answers, sys.stdout = sys.stdout.buffer, sys.stderr
_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Update(TypedDict):
    """News of one event, which happened in the disc of `radius` around (x, y).

    One that must arrive also has the key `reliable`.
    """

    id: int
    source: int
    x: int
    y: int
    radius: int


class Node:
    """One peer or the server. Override the `on_` methods, and share nothing between nodes."""

    params: dict[str, Any]
    """The experiment's `params`."""
    constants: dict[str, Any]
    """What the `init` line says of the world, such as peers, world_size, top_speed, aoi_angle and turn_rate."""
    id: int
    now: int
    uplink: int | None
    """Bits a second, or None where it is unlimited."""
    heading: int | None = None
    """Where the peer faced at its last `on_join` or `on_move`, in degrees. None in a world without view cones."""
    backlog: int
    """In `on_timer`: how long a datagram that is sent now would wait in this node's queue."""
    bytes_sent: int
    """In `on_timer`: all that this node has sent, with headers, repeats and keep-alives."""
    random: random.Random
    """This node's own stream. Any other source of chance keeps runs from repeating."""
    _effects: list[str]

    def on_start(self) -> None:
        """The run begins. Only the server gets this."""

    def on_join(self, x: int, y: int, aoi_radius: int) -> None:
        """The peer enters the world. It should get every update whose disc meets its area of interest."""

    def on_move(self, x: int, y: int) -> None:
        """It is time to report the peer's position, whether or not it has changed."""

    def on_publish(self, update: Update) -> None:
        """The peer has caused an event."""

    def on_leave(self) -> None:
        """The peer leaves, and may send once more. One that crashes is not told."""

    def on_message(self, sender: int, body: Any, updates: list[Update]) -> None:
        """A message has arrived."""

    def on_timer(self, tag: Any) -> None:
        """A timer is due."""

    def on_unreachable(self, peer: int) -> None:
        """Reliable messages to this node have been given up."""

    def send(
        self,
        to: Iterable[int],
        body: Any = None,
        updates: Iterable[Update] = (),
        reliable: bool = False,
        size: int | None = None,
    ) -> None:
        """Sends each node a message. `size` is the body's bytes on a real wire, by default those of its JSON."""
        effect = f'{{"type":"send","to":{list(to)}'
        if body is not None:
            effect += f',"body":{_json(body)}'
        if updates:
            effect += f',"updates":{[update["id"] for update in updates]}'
        if reliable:
            effect += ',"reliable":true'
        self._effects.append(effect + "}" if size is None else f'{effect},"bytes":{size}}}')

    def deliver(self, update: Update) -> None:
        """Hands an update to this peer's player. This is what is measured."""
        self._effects.append(f'{{"type":"deliver","id":{update["id"]}}}')

    def set_timer(self, after: int, tag: Any = None) -> None:
        self._effects.append(_json({"type": "timer", "after": after, "tag": tag}))

    def show(self, peer: int, x: int, y: int, time: int) -> None:
        """This peer's player sees another at (x, y), where it was at `time`."""
        self._effects.append(_json({"type": "show", "peer": peer, "x": x, "y": y, "time": time}))

    def hide(self, peer: int) -> None:
        self._effects.append(_json({"type": "hide", "peer": peer}))

    def metric(self, name: str, value: float) -> None:
        """Reports a value for a column of your own."""
        self._effects.append(_json({"type": "metric", "name": name, "value": value}))

    def hold_links(self, peers: Iterable[int]) -> None:
        """Names all the peers that this one keeps a direct link to. Each costs keep-alives, where those are on."""
        self._effects.append(_json({"type": "links", "peers": list(peers)}))

    def charge(self, time: int) -> None:
        """Spends modelled CPU time. What follows waits for it."""
        self._effects.append(_json({"type": "charge", "time": time}))


def _call(node: Node, line: dict[str, Any]) -> None:
    kind = line["type"]
    if kind == "message":
        node.on_message(line["from"], line["body"], line["updates"])
    elif kind == "move":
        node.heading = line.get("heading")
        node.on_move(line["x"], line["y"])
    elif kind == "publish":
        node.on_publish(line["update"])
    elif kind == "timer":
        node.backlog, node.bytes_sent = line["backlog"], line["bytes_sent"]
        node.on_timer(line["tag"])
    elif kind == "join":
        node.heading = line.get("heading")
        node.on_join(line["x"], line["y"], line["aoi_radius"])
    elif kind == "start":
        node.on_start()
    elif kind == "leave":
        node.on_leave()
    elif kind == "unreachable":
        node.on_unreachable(line["peer"])


def run(peer: type[Node], server: type[Node]) -> None:
    """Answers each line from peerbench with one line of effects, until the input ends."""
    decode = json.JSONDecoder().raw_decode
    nodes: dict[int, Node] = {}
    for text in sys.stdin.buffer:
        line = decode(text.decode())[0]
        effects: list[str] = []
        if line["type"] == "init":
            Node.params, Node.constants = line["params"], line["constants"]
        elif line["type"] in ("start", "join"):
            node = nodes[line["node"]] = server() if line["node"] == SERVER else peer()
            node.id, node.uplink, node.random = line["node"], line.get("uplink"), random.Random(line["seed"])
        if (called := nodes.get(line.get("node"))) is not None:
            called.now, called._effects = line["now"], effects
            _call(called, line)
        _answers.write(f"[{','.join(effects)}]\n".encode())
        _answers.flush()


# The scheme.

HEADER_BYTES = 32
SILENCE = 1_000_000
"""A peer that has not been heard of for this long is hidden."""


class Peer(Node):
    def on_join(self, x: int, y: int, aoi_radius: int) -> None:
        self.aoi_radius = aoi_radius
        self.heard: dict[int, int] = {}
        self.on_move(x, y)

    def on_move(self, x: int, y: int) -> None:
        # As large as the position report of a built-in scheme.
        self.send([SERVER], [x, y, self.aoi_radius, self.now], size=self.constants["position_bytes"] - HEADER_BYTES)
        for peer in [peer for peer, heard in self.heard.items() if self.now - heard > SILENCE]:
            del self.heard[peer]
            self.hide(peer)

    def on_publish(self, update: Update) -> None:
        self.send([SERVER], updates=[update], reliable="reliable" in update)

    def on_leave(self) -> None:
        self.send([SERVER], "bye")

    def on_message(self, sender: int, body: Any, updates: list[Update]) -> None:
        if body is not None:
            self.heard[body[0]] = self.now
            self.show(*body)
        for update in updates:
            self.deliver(update)


class Server(Node):
    def on_start(self) -> None:
        self.areas: dict[int, list[int]] = {}
        # A peer has moved on since its last report.
        self.margin = self.params.get("margin_m", 0) * 100 + self.constants["top_speed"] * 0.75

    def on_message(self, sender: int, body: Any, updates: list[Update]) -> None:
        if body == "bye":
            self.areas.pop(sender, None)
        elif body is not None:
            self.areas[sender] = body
            if self.constants["share_positions"]:
                x, y, _, time = body
                size = self.constants["position_bytes"] - HEADER_BYTES
                self.send(self.who_sees(sender, x, y, self.margin), [sender, x, y, time], size=size)
        for update in updates:
            recipients = self.who_sees(update["source"], update["x"], update["y"], update["radius"])
            self.metric("recipients", len(recipients))
            self.send(recipients, updates=[update], reliable="reliable" in update)

    def who_sees(self, source: int, at_x: int, at_y: int, distance: float) -> list[int]:
        reach = distance + self.margin
        return [
            peer
            for peer, (x, y, radius, _) in self.areas.items()
            if abs(x - at_x) <= radius + reach
            and (x - at_x) ** 2 + (y - at_y) ** 2 <= (radius + reach) ** 2
            and peer != source
        ]


if __name__ == "__main__":
    run(Peer, Server)
