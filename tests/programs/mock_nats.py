"""A NATS server with a known fault: mock_nats.py PORT FAULT [PASSWORD].

Most faults begin with the 100th message that is published.
"""

import asyncio
import json
import os
import sys
import time

port, fault, *password = sys.argv[1:]
subscribers = {}
published = 0
busy_until = 0.0
door = asyncio.Lock()


def pass_on(sender, topic, payload):
    global published, busy_until
    published += 1
    frame = b"MSG %s 1 %d\r\n%s" % (topic, len(payload) - 2, payload)
    receivers = [writer for writer in subscribers.get(topic, {}) if writer is not sender]
    delay = 0.03 if fault == "hold" else 0
    if fault == "hoard" and published % 5 == 0:
        delay = 1.2
    if published >= 100:
        if fault == "exit":
            print("out of luck", flush=True)
            os._exit(3)
        elif fault == "freeze":
            time.sleep(600)
        elif fault == "pause" and published == 100:
            time.sleep(3)
        elif fault == "ignore" and published < 200:
            receivers.clear()
        elif fault == "purge":
            for writer in subscribers[topic]:
                writer.close()
        elif fault == "leak" and published % 2 == 0:
            receivers = receivers[1:] if published % 4 else receivers[:-1]
        elif fault == "surge":
            busy_until = max(busy_until, time.monotonic()) + (1 / 8 if published < 130 else 0)
            delay = busy_until - time.monotonic()
        elif fault == "kick" and published == 100:
            receivers.pop().write(b"-ERR 'Slow Consumer'\r\n")
        elif fault == "drop" and published < 130:
            del receivers[:2]
        elif fault == "double" and published < 130:
            receivers.append(receivers[0])
        elif fault == "straggle":
            delay = 3.5 if published == 100 else 0
            del receivers[1 if published == 100 else 7 :]
        elif fault == "slow":
            busy_until = max(busy_until, time.monotonic()) + 1 / 30
            delay = busy_until - time.monotonic()

    def send():
        for writer in receivers:
            writer.write(frame)

    if delay:
        asyncio.get_running_loop().call_later(delay, send)
    else:
        send()


async def serve(reader, writer):
    writer.write(b"INFO %s\r\n" % json.dumps({"tls_required": fault == "tls"}).encode())
    while line := await reader.readline():
        verb, _, rest = line.strip().partition(b" ")
        if fault == "deaf" and published >= 100 or fault == "mute":
            writer.transport.pause_reading()
            await asyncio.sleep(600)
        elif verb == b"CONNECT" and password:
            given = json.loads(rest).get("pass")
            print("login with", given, flush=True)
            if [given] != password:
                writer.write(b"-ERR 'Authorization Violation for %s'\r\n" % given.encode())
        elif verb == b"CONNECT" and fault == "full" and len(asyncio.all_tasks()) > 7:
            writer.write(b"-ERR 'Maximum Connections Exceeded'\r\n")
            break
        elif verb == b"CONNECT" and fault == "door":
            async with door:
                await asyncio.sleep(0.4)
        elif verb == b"CONNECT" and fault == "count":
            print("login at", time.monotonic(), flush=True)
        elif verb == b"SUB" and fault == "limit":
            writer.write(b"-ERR 'maximum subscriptions exceeded'\r\n")
        elif verb == b"PING":
            writer.write(b"PONG\r\n")
        elif verb == b"SUB" and fault == "forbid":
            writer.write(b"-ERR 'Permissions Violation'\r\n")
        elif verb == b"SUB" and fault != "void":
            subscribers.setdefault(rest.split()[0], {})[writer] = None
        elif verb == b"PUB":
            topic, length = rest.split()
            pass_on(writer, topic, await reader.readexactly(int(length) + 2))
    writer.close()


async def main():
    if fault == "children":
        work = "import time; held = b'x' * 100_000_000\nwhile True: sum(range(100_000)); time.sleep(0.005)"
        await asyncio.create_subprocess_exec(sys.executable, "-c", work, "mock-child", start_new_session=True)
    print("arguments", sys.argv[2:], flush=True)
    if fault != "unready":
        await asyncio.start_server(serve, "127.0.0.1", int(port))
    await asyncio.sleep(600)


if fault == "forks":
    shared = b"x" * 100_000_000
    for _ in range(3):
        if not os.fork():
            time.sleep(600)
if fault == "errands" and not os.fork():
    while True:
        if not os.fork():
            while time.process_time() < 0.05:
                pass
            os._exit(0)
        os.wait()
        time.sleep(0.1)
if fault != "daemon" or not os.fork():
    asyncio.run(main())
