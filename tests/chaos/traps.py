"""A relay before each broker, which can hold one of a job's requests back, or send it twice."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from harness.kafka import Kafka
from harness.processes import free_port
from harness.proxy import Listener

PRODUCE, FETCH, LIST_OFFSETS, INIT_PRODUCER_ID, END_TXN, TXN_OFFSET_COMMIT = 0, 1, 2, 22, 26, 28
WRITES = (PRODUCE, INIT_PRODUCER_ID, END_TXN, TXN_OFFSET_COMMIT)
READS = (FETCH, LIST_OFFSETS)

Address = tuple[str, int]


@dataclass(eq=False)
class Trap:
    """For the next request with that API key, which reaches its broker `seconds` late."""

    key: int
    seconds: float
    # Whether it also does so on time. The late one then comes on a connection of its own.
    repeats: bool
    sprung: bool = False
    delivered: bool = False
    over: threading.Event = field(default_factory=threading.Event)


def _pass_on(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _repeat(trap: Trap, request: bytes, broker: Address) -> None:
    time.sleep(trap.seconds)
    with suppress(OSError), socket.create_connection(broker, timeout=15) as connection:
        connection.sendall(request)
        trap.delivered = bool(connection.recv(4))
    trap.over.set()


class Requests:
    """It listens on `port` of each broker's host, for as long as the process lasts."""

    def __init__(self, kafka: Kafka) -> None:
        brokers = [(a.split(":")[0], int(a.split(":")[1])) for a in kafka.bootstrap.split(",")]
        self.broker_port, self.port = brokers[0][1], free_port()
        self._traps: list[Trap] = []
        self._lock = threading.Lock()
        for broker in brokers:
            Listener((broker[0], self.port), partial(self._serve, broker))

    def set(self, trap: Trap) -> None:
        with self._lock:
            self._traps.append(trap)

    def withdraw(self, trap: Trap) -> bool:
        """Returns whether that came before any request."""
        with self._lock:
            if not trap.sprung:
                self._traps.remove(trap)
            return not trap.sprung

    def _spring(self, key: int) -> Trap | None:
        with self._lock:
            trap = next((trap for trap in self._traps if trap.key == key), None)
            if trap:
                trap.sprung = True
                self._traps.remove(trap)
            return trap

    def _serve(self, address: Address, client: socket.socket) -> None:
        with socket.create_connection(address) as broker, client.makefile("rb") as requests:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=_pass_on, args=(broker, client), daemon=True)
            answers.start()
            try:
                while size := requests.read(4):
                    self._forward(size + requests.read(int.from_bytes(size)), broker, address)
            finally:
                # The broker gets to act on a request whose client has given up or died.
                broker.shutdown(socket.SHUT_WR)
                answers.join()

    def _forward(self, request: bytes, broker: socket.socket, address: Address) -> None:
        trap = self._spring(int.from_bytes(request[4:6]))
        if trap and trap.repeats:
            threading.Thread(target=_repeat, args=(trap, request, address), daemon=True).start()
        if not trap or trap.repeats:
            broker.sendall(request)
            return
        try:
            time.sleep(trap.seconds)
            broker.sendall(request)
            trap.delivered = True
        finally:
            trap.over.set()
