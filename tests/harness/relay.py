"""A real broker behind a relay, which can make it refuse one request of a producer."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.kafka import Kafka, start_kafka
from harness.processes import free_address

_PRODUCE = b"\0\0"


def _split(address: str) -> tuple[str, int]:
    host, port = address.split(":")
    return host, int(port)


def _pass_on(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self) -> None:
        self.address, self.broker_address = free_address(), free_address()
        self._topic = b""
        super().__init__(_split(self.address), socketserver.BaseRequestHandler)

    def refuse_next_write(self, topic: str) -> None:
        """Holds that write until another follows it, and misspells its topic for the broker."""
        self._topic = topic.encode()

    def finish_request(self, client: object, _: object) -> None:
        assert isinstance(client, socket.socket)
        with (
            suppress(OSError),
            socket.create_connection(_split(self.broker_address)) as broker,
            client.makefile("rb") as requests,
        ):
            threading.Thread(target=_pass_on, args=(broker, client), daemon=True).start()
            held = b""
            while size := requests.read(4):
                request = requests.read(int.from_bytes(size))
                is_write = request.startswith(_PRODUCE)
                if is_write and (topic := self._topic):
                    assert topic in request, "the producer writes by topic id, not by name"
                    held = size + request.replace(topic, topic.swapcase(), 1)
                    self._topic = b""
                elif held and not is_write:
                    held += size + request
                else:
                    broker.sendall(held + size + request)
                    held = b""


@contextmanager
def start_relayed_kafka(folder: Path) -> Iterator[tuple[Kafka, Relay]]:
    with Relay() as relay:
        properties = folder / "relayed.properties"
        properties.write_text(
            f"listeners=PLAINTEXT://$ADDRESS,CONTROLLER://$CONTROLLER,RELAY://{relay.broker_address}\n"
            f"advertised.listeners=PLAINTEXT://$ADDRESS,RELAY://{relay.address}\n"
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAY:PLAINTEXT\n"
        )
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            with start_kafka(folder / "kafka", 1, f"--properties={properties}") as kafka:
                yield kafka, relay
        finally:
            relay.shutdown()
