"""A NATS server that serves Prometheus metrics on the same port: mock_metrics.py PORT MEMORY [ROOMS].

MEMORY is `leak`, which takes 500 kB more each second, or `step`, which takes 20 MB once, after 15 s.
The metrics are away for the requests from the 6th to the 8th. Where SECRET is set, they need it as the password of `me`.
"""

import asyncio
import base64
import os
import sys
import time

port, memory, northern_rooms = [*sys.argv[1:], 3][:3]
began, subscribers, held, requests = time.monotonic(), {}, [], 0


def page():
    return f"""# TYPE rooms gauge
rooms{{zone="north"}} {northern_rooms}
rooms{{zone="south"}} 4

# TYPE ticks_total counter
ticks_total {(time.monotonic() - began) * 20}
# TYPE tick_seconds histogram
tick_seconds_bucket{{le="+Inf"}} {requests * 20}
tick_seconds_sum {requests * 5 + 1000}
tick_seconds_count {requests * 20}
""".encode()


async def serve(reader, writer):
    global requests
    # The page shares the port, so only a client that waits is greeted as NATS does.
    greeting = asyncio.get_running_loop().call_later(2, writer.write, b"INFO {}\r\n")
    while line := await reader.readline():
        greeting.cancel()
        verb, _, rest = line.strip().partition(b" ")
        if verb == b"GET":
            headers = await reader.readuntil(b"\r\n\r\n")
            requests += 1
            if "SECRET" in os.environ and base64.b64encode(b"me:" + os.environb[b"SECRET"]) not in headers:
                writer.write(b"HTTP/1.0 401 Unauthorized\r\n\r\n")
            elif not 6 <= requests <= 8:
                writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + page())
            break
        if verb == b"PING":
            writer.write(b"PONG\r\n")
        elif verb == b"SUB":
            subscribers.setdefault(rest.split()[0], set()).add(writer)
        elif verb == b"PUB":
            topic, length = rest.split()
            frame = b"MSG %s 1 %s\r\n" % (topic, length) + await reader.readexactly(int(length) + 2)
            for receiver in subscribers.get(topic, ()):
                receiver.write(frame)
    for receivers in subscribers.values():
        receivers.discard(writer)
    writer.close()


async def main():
    await asyncio.start_server(serve, "127.0.0.1", int(port))
    while True:
        age = time.monotonic() - began
        while len(held) < (age * 5 if memory == "leak" else 200 * (age > 15)):
            held.append(b"x" * 100_000)
        await asyncio.sleep(0.1)


asyncio.run(main())
