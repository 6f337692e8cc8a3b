"""Asks one chosen broker about a topic. A Kafka client asks whichever broker it likes."""

import io
import socket
import struct

_METADATA, _VERSION = 3, 4


def leaders_at(address: str, topic: str) -> dict[int, int]:
    """Each partition's leader as that broker sees it, or nothing if it knows no such topic."""
    request = struct.pack(">hhih", _METADATA, _VERSION, 0, -1)  # With no client id.
    request += struct.pack(">ih", 1, len(topic)) + topic.encode() + b"\0"  # Do not create it.
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), 30) as link, link.makefile("rb") as stream:
        link.sendall(struct.pack(">i", len(request)) + request)
        response = io.BytesIO(stream.read(int.from_bytes(stream.read(4))))

    def take(layout: str) -> int:
        """Reads those fields, and returns the last."""
        return int(struct.unpack(f">{layout}", response.read(struct.calcsize(f">{layout}")))[-1])

    def skip(size: int) -> None:
        response.read(max(size, 0))  # A null string has size -1.

    for _ in range(take("iii")):  # Correlation id, throttle time, brokers.
        skip(take("ih"))  # Id, host.
        skip(take("ih"))  # Port, rack.
    skip(take("h"))  # Cluster id.
    skip(take("iihh"))  # Controller, topics, the topic's error, its name.
    leaders = {}
    for _ in range(take("?i")):  # Whether it is internal, partitions.
        number = take("hi")
        leaders[number] = take("i")
        skip(4 * take("i"))  # Replicas.
        skip(4 * take("i"))  # Those in sync.
    return leaders
