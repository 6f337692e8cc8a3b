"""A proxy in front of every broker of a real cluster, through which a test can change answers."""

import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from harness.kafka import Kafka
from harness.processes import free_port

FETCH, LIST_OFFSETS, METADATA, API_VERSIONS, EPOCH_ENDS = 1, 2, 3, 18, 23


@dataclass
class Exchange:
    broker: int
    key: int
    version: int
    request: bytes  # From after the client id.
    response: bytes  # From after the correlation id.


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def __init__(self, address: tuple[str, int], serve: Callable[[socket.socket], None]) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        self._serve = serve
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client: object, _: object) -> None:
        assert isinstance(client, socket.socket)
        with suppress(OSError):
            self._serve(client)


class Proxy:
    """Each broker gets a second port, which is the one that its metadata then names."""

    def __init__(self, kafka: Kafka) -> None:
        addresses = [address.split(":") for address in kafka.bootstrap.split(",")]
        self._brokers = [(host, int(port)) for host, port in addresses]
        self.port = free_port()
        self.bootstrap = ",".join(f"{host}:{self.port}" for host, _ in self._brokers)
        self.newest_versions: dict[int, int] = {}
        # May change the response, or block to hold it back.
        self.rewrite: Callable[[Exchange], object] = lambda _: None
        self.exchanges: list[Exchange] = []
        self.closed = threading.Event()
        self._listeners: list[Listener] = []
        for broker, (host, _) in enumerate(self._brokers, start=1):
            self.listen(host, broker)

    def listen(self, host: str, broker: int) -> None:
        self._listeners.append(Listener((host, self.port), lambda c: self._serve(c, broker)))

    def close(self) -> None:
        self.closed.set()
        for listener in self._listeners:
            listener.shutdown()
            listener.server_close()

    def _serve(self, client: socket.socket, broker: int) -> None:
        with (
            socket.create_connection(self._brokers[broker - 1]) as upstream,
            client.makefile("rb") as requests,
            upstream.makefile("rb") as responses,
        ):
            while size := requests.read(4):
                request = requests.read(int.from_bytes(size))
                upstream.sendall(size + request)
                if not (response := responses.read(int.from_bytes(responses.read(4)))):
                    return
                key, version, _, name_size = struct.unpack_from(">hhih", request)
                exchange = Exchange(broker, key, version, request[10 + name_size :], response[4:])
                self._disguise(exchange)
                self.rewrite(exchange)
                self.exchanges.append(exchange)
                answer = response[:4] + exchange.response
                client.sendall(len(answer).to_bytes(4) + answer)

    def _disguise(self, exchange: Exchange) -> None:
        if exchange.key == METADATA:
            for host, port in self._brokers:
                old, new = (host.encode() + number.to_bytes(4) for number in (port, self.port))
                exchange.response = exchange.response.replace(old, new)
        if exchange.key == API_VERSIONS and exchange.version == 0:
            response = exchange.response[:6]
            for key, oldest, newest in struct.iter_unpack(">hhh", exchange.response[6:]):
                response += struct.pack(">hhh", key, oldest, self.newest_versions.get(key, newest))
            exchange.response = response


@contextmanager
def start_proxy(kafka: Kafka) -> Iterator[Proxy]:
    proxy = Proxy(kafka)
    try:
        yield proxy
    finally:
        proxy.close()
