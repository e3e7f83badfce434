"""Bots for udp_server.py. To test a server of your own, change `Bot`: it alone knows the server's protocol.

peerbench writes a JSON line for each thing that a bot is to do, and reads one for each thing that a bot sees.
Lengths are centimetres. stdout is for these lines alone, so print all else to stderr.
"""

from __future__ import annotations

import json
import os
import selectors
import socket
import struct
import sys
from typing import Any

MESSAGE = struct.Struct("!ciiIQ")
HEADER_BYTES = 28
"""Of IP and UDP, which an experiment's sizes include."""
SILENCE_US = 1_000_000
"""A player that has not been heard of for this long is hidden."""


def tell(kind: str, **fields: Any) -> None:
    print(json.dumps({"type": kind, **fields}))


class Bot:
    """One player's client, with a socket of its own."""

    def __init__(self, node: int, host: str, port: int, constants: dict[str, int]) -> None:
        self.node, self.constants, self.sight = node, constants, 0
        self.now = 0
        self.heard: dict[int, int] = {}
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.connect((host, port))
        self.send(b"H")

    def send(self, kind: bytes, x: int = 0, y: int = 0, radius: int = 0, tag: int = 0) -> None:
        size = self.constants["event_bytes" if kind == b"E" else "position_bytes"] - HEADER_BYTES
        self.socket.send(MESSAGE.pack(kind, x, y, radius, tag).ljust(size, b"\0"))

    def act(self, line: dict[str, Any]) -> None:
        if line["type"] in ("join", "move"):
            self.sight = line.get("aoi_radius", self.sight)
            self.now = line["now"]
            # A shared position says whose it is, and of which millisecond.
            tag = self.node << 32 | self.now // 1000 if self.constants["share_positions"] else 0
            self.send(b"P", line["x"], line["y"], self.sight, tag)
            for peer in [peer for peer, heard in self.heard.items() if self.now - heard > SILENCE_US]:
                del self.heard[peer]
                tell("hide", node=self.node, peer=peer)
        elif line["type"] == "publish":
            update = line["update"]
            self.send(b"E", update["x"], update["y"], update["radius"], update["id"])
        elif line["type"] == "leave":
            self.send(b"B")

    def receive(self) -> None:
        kind, x, y, _, tag = MESSAGE.unpack_from(self.socket.recv(2048))
        if kind == b"H":
            tell("connected", node=self.node)
        elif kind == b"P":
            peer, milliseconds = divmod(tag, 1 << 32)
            self.heard[peer] = self.now
            tell("show", node=self.node, peer=peer, x=x, y=y, time=milliseconds * 1000)
        else:
            tell("deliver", node=self.node, id=tag)


class Bots:
    """One loop for all the bots and for the pings, whose answers so show how far behind it is."""

    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.bots: dict[int, Bot] = {}
        self.constants: dict[str, int] = {}

    def take(self, line: dict[str, Any]) -> None:
        if line["type"] == "init":
            self.constants = line["constants"]
        elif line["type"] == "ping":
            tell("pong", id=line["id"])
        elif line["type"] == "connect":
            bot = self.bots[line["node"]] = Bot(line["node"], line["host"], line["port"], self.constants)
            self.selector.register(bot.socket, selectors.EVENT_READ, bot)
        elif line.get("node") in self.bots:
            self.use(self.bots[line["node"]], line)

    def use(self, bot: Bot, line: dict[str, Any] | None) -> None:
        """Lets a bot act on a line, or else read its socket."""
        try:
            if line:
                bot.act(line)
            else:
                bot.receive()
            has_ended = line is not None and line["type"] == "leave"
        except OSError as error:
            tell("closed", node=bot.node, reason=str(error))
            has_ended = True
        if has_ended:
            self.selector.unregister(self.bots.pop(bot.node).socket)
            bot.socket.close()

    def run(self) -> None:
        self.selector.register(sys.stdin, selectors.EVENT_READ)
        unread = b""
        while True:
            for key, _ in self.selector.select():
                if key.data is None:
                    chunk = os.read(key.fd, 1 << 16)
                    if not chunk:
                        return
                    *lines, unread = (unread + chunk).split(b"\n")
                    for line in lines:
                        self.take(json.loads(line))
                elif key.data.node in self.bots:
                    self.use(key.data, None)
            sys.stdout.flush()


if __name__ == "__main__":
    Bots().run()
