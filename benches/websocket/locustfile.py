"""A greenlet reads, and the task sends. No Locust event is fired for a message, which is its cheapest use."""

import itertools
import json
import os

import gevent
import websocket
from locust import User, constant_pacing, task

ids = itertools.count()


class Player(User):  # type: ignore[misc]
    wait_time = constant_pacing(0.1)
    x, total = 1234.5, 0.0

    def on_start(self) -> None:
        # websocket-client's own UTF-8 check is a Python loop over each byte, and decoding checks it anyway.
        url = f"ws://127.0.0.1:{os.environ['PORT']}"
        self.ws = websocket.create_connection(url, skip_utf8_validation=True, http_no_proxy=["127.0.0.1"])
        self.ws.send(json.dumps({"t": "login", "id": next(ids)}))
        gevent.spawn(self.read)

    def read(self) -> None:
        while text := self.ws.recv():
            message = json.loads(text)
            if message["t"] == "snap":
                for player in message["players"]:
                    self.total += player["id"] + player["x"] + player["y"] + player["at"]

    @task  # type: ignore[untyped-decorator]
    def move(self) -> None:
        self.x += 1
        self.ws.send(json.dumps({"t": "pos", "x": self.x, "y": 2345.6}))
