"""A bot program for mock_game.py, which steers by velocities and writes snapshots."""

import asyncio
import json
import sys

writers = {}


def tell(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def send(node, **message):
    text = json.dumps(message).encode()
    writers[node].write(bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text)


async def play(line):
    node = line["node"]
    assert line["x"] >= 0 and line["y"] >= 0
    reader, writers[node] = await asyncio.open_connection(line["host"], line["port"])
    writers[node].write(b"GET /game HTTP/1.1\r\nSec-WebSocket-Key: k\r\n\r\n")
    await reader.readuntil(b"\r\n\r\n")
    send(node, t="login", id=node)
    tell("connected", node=node)
    while len(head := await reader.read(1) + await reader.read(1)) == 2:
        length = int.from_bytes(await reader.readexactly(2), "big") if head[1] == 126 else head[1]
        message = json.loads(await reader.readexactly(length))
        if message.get("you"):
            tell("at", node=node, x=message["you"]["x"], y=message["you"]["y"])
            tell("snapshot", node=node, peers=[[it["id"], it["x"], it["y"]] for it in message["players"]])


async def main():
    lines, tasks = asyncio.StreamReader(), []
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for text in lines:
        line = json.loads(text)
        if line["type"] == "ping":
            tell("pong", id=line["id"])
        elif line["type"] == "connect":
            tasks.append(asyncio.create_task(play(line)))
        elif line["type"] == "join":
            send(line["node"], t="enter", x=line["x"], y=line["y"], at=line["now"])
        elif line["type"] == "move":
            send(line["node"], t="pos", vx=line["vx"], vy=line["vy"], at=line["now"])
        elif line["type"] == "leave":
            writers[line["node"]].close()


asyncio.run(main())
