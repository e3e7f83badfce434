"""lossy_path.py DELAY_MS LOSS_PCT COMMAND...: runs the command beside a path that really delays and loses packets.

Start it in a network namespace of its own, as with `unshare -n`. What is sent to 10.9.0.2 there comes to 10.9.0.1, and the answers take
the same way back. So the kernel's TCP at both ends meets the loss.
"""

import collections
import fcntl
import os
import random
import select
import struct
import subprocess
import sys
import time

TUNSETIFF, IFF_TUN_WITH_NO_HEADER = 0x400454CA, 0x1001


def main(delay_s: float, loss: float, command: list[str]) -> int:
    if subprocess.check_output(["ip", "address", "show", "up"]):
        sys.exit("this needs a network namespace of its own")
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"lossy", IFF_TUN_WITH_NO_HEADER))
    for words in ["link set lo up", "address add 10.9.0.1/24 dev lossy", "link set lossy txqueuelen 10000 up"]:
        subprocess.run(["ip", *words.split()], check=True)
    child, chance = subprocess.Popen(command), random.Random(1)
    held: collections.deque[tuple[float, bytes]] = collections.deque()
    while child.poll() is None:
        if select.select([tun], [], [], max(held[0][0] - time.monotonic(), 0) if held else 0.1)[0]:
            packet = os.read(tun, 2048)
            # Swapping the addresses of IPv4 keeps every checksum.
            if packet[0] >> 4 == 4 and chance.random() >= loss:
                held.append((time.monotonic() + delay_s, packet[:12] + packet[16:20] + packet[12:16] + packet[20:]))
        while held and held[0][0] <= time.monotonic():
            os.write(tun, held.popleft()[1])
    return child.returncode


sys.exit(main(float(sys.argv[1]) / 1000, float(sys.argv[2]) / 100, sys.argv[3:]))
