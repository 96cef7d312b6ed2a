"""An autopilot's end of a real MAVLink socket."""

import select
import socket
import time

from pymavlink.dialects.v20 import common


class FlightController:
    """The other end of the link, on loopback."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"
        self.mavlink = common.MAVLink(self, 1, 1)

    def write(self, data):
        self.socket.sendto(data, self.peer)

    def received(self, kind):
        messages = []
        while select.select([self.socket], [], [], 0)[0]:
            data, self.peer = self.socket.recvfrom(1000)
            assert data[0] == 0xFD  # MAVLink 2
            messages += self.mavlink.parse_buffer(data)
        return [message for message in messages if message.get_type() == kind]

    def serve(self, vehicle, stop):
        """Puts an emulated vehicle on the link, in real time."""
        self.socket.settimeout(20)
        _, self.peer = self.socket.recvfrom(1000, socket.MSG_PEEK)
        booted = time.monotonic() - vehicle.time
        while not stop.wait(0.01):
            vehicle.step(time.monotonic() - booted - vehicle.time)
            while select.select([self.socket], [], [], 0)[0]:
                vehicle.write(self.socket.recv(1000))
            self.write(vehicle.read())

    def close(self):
        self.socket.close()
