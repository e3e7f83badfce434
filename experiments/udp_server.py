"""A small game server: it passes each event on to the players who can see it. It knows nothing of peerbench.

Usage: python3 udp_server.py HOST PORT

Each datagram is a letter, then x, y and a radius in centimetres, then an id:
H says hello and is echoed, P is a player's position and sight, E is an event, and B says goodbye.
A position with an id is passed on too.
"""

from __future__ import annotations

import socket
import struct
import sys
import time
from typing import Any, NamedTuple

MESSAGE = struct.Struct("!ciiIQ")
MARGIN_CM = 1000
"""How far a player may have moved since the position that the server has."""
SILENCE_S = 3.0
"""A player that has been silent this long has crashed."""


class Player(NamedTuple):
    x: int
    y: int
    sight: int
    heard: float


def serve(server: socket.socket) -> None:
    players: dict[Any, Player] = {}

    def spread(datagram: bytes, sender: Any, x: int, y: int, radius: int) -> None:
        for address, (px, py, sight, _) in players.items():
            if (px - x) ** 2 + (py - y) ** 2 <= (sight + radius + MARGIN_CM) ** 2 and address != sender:
                server.sendto(datagram, address)

    while True:
        datagram, sender = server.recvfrom(2048)
        if len(datagram) < MESSAGE.size:
            continue
        kind, x, y, radius, tag = MESSAGE.unpack_from(datagram)
        now = time.monotonic()
        if kind == b"H":
            players = {address: it for address, it in players.items() if now - it.heard < SILENCE_S}
            server.sendto(datagram, sender)
        elif kind == b"P":
            players[sender] = Player(x, y, radius, now)
            if tag:
                spread(datagram, sender, x, y, 0)
        elif kind == b"B":
            players.pop(sender, None)
        elif kind == b"E":
            spread(datagram, sender, x, y, radius)


if __name__ == "__main__":
    host, port = sys.argv[1:]
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind((host, int(port)))
        print(f"listening on {host}:{port}", flush=True)
        serve(listener)
