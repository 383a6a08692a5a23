"""A network link that can be cut, or made to lose and delay packets, without netem.

It is a TUN device that reflects: a packet sent to `FAR` comes back from there, to the same port here.
Exchanging source and destination leaves every checksum as it was.
"""

import fcntl
import heapq
import os
import random
import select
import struct
import subprocess
import threading
import time

NEAR = "10.77.0.1"
FAR = "10.77.0.2"
_TUNSETIFF = 0x400454CA
_BARE_IP_PACKETS = 0x1001


class Wire:
    def __init__(self) -> None:
        self.loss = self.jitter_s = 0.0
        """Of each packet, each way."""
        self._device = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(self._device, _TUNSETIFF, struct.pack("16sH", b"wire", _BARE_IP_PACKETS))
        for setting in ("link set lo up", f"address add {NEAR}/24 dev wire", "link set wire up"):
            subprocess.run(["ip", *setting.split()], check=True)
        threading.Thread(target=self._reflect, daemon=True).start()

    def _reflect(self) -> None:
        rng, travelling = random.Random(0), list[tuple[float, bytes]]()
        while True:
            wait_s = max(travelling[0][0] - time.monotonic(), 0) if travelling else None
            if select.select([self._device], [], [], wait_s)[0]:
                packet = os.read(self._device, 1 << 16)
                if packet[0] >> 4 == 4 and rng.random() >= self.loss:
                    reflected = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
                    heapq.heappush(travelling, (time.monotonic() + rng.uniform(0, self.jitter_s), reflected))
            while travelling and travelling[0][0] <= time.monotonic():
                os.write(self._device, heapq.heappop(travelling)[1])
