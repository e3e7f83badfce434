"""mock_game.py PORT [KEY=VALUE ...]: a WebSocket server for the websocket starter's bots, with known faults.

It tells everyone of everything. The keys:
  tls      a file with its key and certificate
  faults   drops and doubles some copies of events, and prints each
  hold     seconds for which it holds all that it sends; with `slow`, only where that is its `instance`
  mute     with `slow`, that instance sends nothing after so many snapshots and events
  lossy    the `instance` that drops all events between its own bots
  speed    it owns the movement, by the bots' velocities, up to so many cm/s; with `spawn`, all start at that x
  jumps    with `speed`, it teleports a player by 1 km after every so many inputs, and shows only those on its side
  hub      the port of a hub, through which it shares its bots' messages with the other instances
  role     `hub` makes it that hub
  host     where it listens, if not on 127.0.0.1
  token    it lets in only requests that hold this text
"""

import asyncio
import base64
import hashlib
import itertools
import json
import math
import ssl
import struct
import sys

PORT, OPTIONS = int(sys.argv[1]), dict(word.split("=", 1) for word in sys.argv[2:])
HOLD = float(OPTIONS.get("hold", 0)) if OPTIONS.get("slow") == OPTIONS.get("instance") else 0
MUTE = float(OPTIONS.get("mute", "inf")) if OPTIONS.get("slow") == OPTIONS.get("instance") else math.inf
players, own, others, events, sent = {}, {}, [], itertools.count(), itertools.count()


def write(writer, data):
    if not writer.is_closing():
        writer.write(data)


def send(writer, message):
    if next(sent) > MUTE:
        return
    text = json.dumps(message).encode()
    frame = (bytes([0x81, len(text)]) if len(text) < 126 else struct.pack(">BBH", 0x81, 126, len(text))) + text
    if HOLD:
        asyncio.get_running_loop().call_later(HOLD, write, writer, frame)
    else:
        write(writer, frame)


def take(sender, message):
    if message["t"] == "event":
        is_faulty = "faults" in OPTIONS and 100 <= next(events) < 130
        for number, (receiver, writer) in enumerate(own.items()):
            copies = 0 if receiver == sender else number % 3 if is_faulty else 1
            if is_faulty and receiver != sender:
                print(f"copies: {copies}")
            if sender in own and OPTIONS.get("lossy", "") == OPTIONS.get("instance"):
                copies = 0
            for _ in range(copies):
                send(writer, message)
    elif message["t"] == "pos" and "speed" in OPTIONS:
        player = players[sender]
        share = min(1, float(OPTIONS["speed"]) / (math.hypot(message["vx"], message["vy"]) or 1))
        seconds = (message["at"] - player["at"]) / 1e6
        player.update(x=player["x"] + message["vx"] * share * seconds, y=player["y"] + message["vy"] * share * seconds)
        player["at"] = message["at"]
        if "jumps" in OPTIONS and (message["at"] // 100_000 + sender) % int(OPTIONS["jumps"]) == 0:
            player["x"] = (player["x"] + 100_000) % 200_000
    elif message["t"] == "gone":
        players.pop(sender, None)
    else:
        x = float(OPTIONS.get("spawn", message["x"]))
        players[sender] = {"id": sender, "x": x, "y": message["y"], "at": message["at"]}


def share(sender, message):
    take(sender, message)
    for writer in others:
        write(writer, json.dumps([sender, message]).encode() + b"\n")


async def read_frame(reader):
    kind, length = await reader.readexactly(2)
    length = int.from_bytes(await reader.readexactly(2), "big") if length & 127 == 126 else length & 127
    mask = await reader.readexactly(4)
    data = bytes(byte ^ mask[place % 4] for place, byte in enumerate(await reader.readexactly(length)))
    return None if kind & 15 == 8 else json.loads(data)


async def serve(reader, writer):
    bot = None
    try:
        request = (await reader.readuntil(b"\r\n\r\n")).decode()
        if not request.startswith("GET /game") or OPTIONS.get("token", "") not in request:
            return writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        key = request.split("Sec-WebSocket-Key: ")[1].split()[0] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        writer.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ")
        writer.write(base64.b64encode(hashlib.sha1(key.encode()).digest()) + b"\r\n\r\n")
        bot = (await read_frame(reader))["id"]
        own[bot] = writer
        send(writer, {"t": "welcome"})
        while message := await read_frame(reader):
            share(bot, message)
    except (asyncio.IncompleteReadError, OSError):
        pass
    finally:
        if own.get(bot) is writer:
            del own[bot]
            share(bot, {"t": "gone"})
        writer.close()


async def pass_on(reader, writer):
    others.append(writer)
    while line := await reader.readline():
        for other in others:
            if other is not writer:
                write(other, line)


async def listen(reader):
    while line := await reader.readline():
        take(*json.loads(line))


async def main():
    if OPTIONS.get("role") == "hub":
        await (await asyncio.start_server(pass_on, "127.0.0.1", PORT)).serve_forever()
    tls = None
    if "tls" in OPTIONS:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(OPTIONS["tls"])
    if "hub" in OPTIONS:
        reader, writer = await asyncio.open_connection("127.0.0.1", OPTIONS["hub"])
        others.append(writer)
        others_news = asyncio.create_task(listen(reader))
        others_news.add_done_callback(lambda _: sys.exit("the hub is gone"))
    async with await asyncio.start_server(serve, OPTIONS.get("host", "127.0.0.1"), PORT, ssl=tls):
        loop = asyncio.get_running_loop()
        while True:
            # In step with no rate of the bots'.
            await asyncio.sleep(0.047 - loop.time() % 0.047)
            for bot, writer in own.items():
                x = players.get(bot, {"x": 0})["x"] if "jumps" in OPTIONS else None
                seen = [it for it in players.values() if it["id"] != bot and (x is None or abs(it["x"] - x) < 25_000)]
                send(writer, {"t": "snap", "you": players.get(bot), "players": seen})


asyncio.run(main())
