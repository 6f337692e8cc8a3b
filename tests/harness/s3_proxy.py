"""An HTTP proxy in front of MinIO, which counts and delays requests, and fails them on demand."""

import re
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from io import BufferedIOBase

from harness.minio import aws_environment, sign
from harness.proxy import Listener


@dataclass
class Message:
    """A request or an answer."""

    line: str
    headers: dict[str, str]  # With names in lower case.
    body: bytes = b""  # Still in chunks, if it came so.

    def encode(self) -> bytes:
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        return f"{self.line}\r\n{headers}\r\n".encode("latin-1") + self.body


def _read_head(stream: BufferedIOBase) -> Message:
    message = Message(stream.readline().decode("latin-1").rstrip(), {})
    while (line := stream.readline()) != b"\r\n":
        if not line:
            raise ConnectionError("closed")
        name, _, value = line.decode("latin-1").partition(":")
        message.headers[name.lower()] = value.strip()
    return message


def _read_body(stream: BufferedIOBase, headers: dict[str, str]) -> bytes:
    if "chunked" not in headers.get("transfer-encoding", ""):
        size = int(headers.get("content-length", 0))
        if len(body := stream.read(size)) < size:
            raise ConnectionError("closed")
        return body
    pieces = [stream.readline()]
    while size := int(pieces[-1].partition(b";")[0] or b"0", 16):
        pieces += [stream.read(size + 2), stream.readline()]
    while pieces[-1] != b"\r\n":
        if not pieces[-1]:
            raise ConnectionError("closed")
        pieces.append(stream.readline())
    return b"".join(pieces)


class _Upstream:
    """A connection to the store, which is made when it is first needed."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._stream: BufferedIOBase | None = None
        self._resources = ExitStack()

    def close(self) -> None:
        self._resources.close()
        self._stream = None

    def forward(self, request: Message) -> Message:
        if not self._stream:
            keep = self._resources.enter_context
            self._socket = keep(socket.create_connection(("127.0.0.1", self._port)))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._stream = keep(self._socket.makefile("rb"))
        with suppress(ConnectionError):  # It may refuse a request before it has read all of it.
            self._socket.sendall(request.encode())
        while " 100 " in (answer := _read_head(self._stream)).line:
            pass
        if not request.line.startswith("HEAD ") and " 304 " not in answer.line:
            answer.body = _read_body(self._stream, answer.headers)
        if " 412 " in answer.line:  # MinIO then closes the connection without saying so.
            self.close()
        return answer


Forward = Callable[[Message], Message]
# Given a request and a way to forward it, returns the answer, or None to close the connection.
Fault = Callable[[Message, Forward], Message | None]


def answer(status: int, body: str = "", headers: dict[str, str] | None = None) -> Message:
    data = body.encode()
    return Message(
        f"HTTP/1.1 {status} -", {"content-length": str(len(data)), **(headers or {})}, data
    )


def refuse(status: int, code: str, more: str = "", headers: dict[str, str] | None = None) -> Fault:
    """Answers with an error of S3's, and does not forward."""
    return lambda *_: answer(status, f"<Error><Code>{code}</Code>{more}</Error>", headers)


slow_down = refuse(503, "SlowDown")
internal_error = refuse(500, "InternalError")


def lose_request(request: Message, forward: Forward) -> None:
    """Closes the connection, and does not forward."""


def lose_answer(request: Message, forward: Forward) -> None:
    forward(request)


def cut_short(request: Message, forward: Forward) -> Message:
    whole = forward(request)
    half = whole.body[: len(whole.body) // 2]
    return Message(whole.line, whole.headers | {"connection": "close"}, half)


def strip_condition(request: Message, forward: Forward) -> Message:
    """Makes the store one that ignores If-None-Match."""
    if request.headers.pop("if-none-match", None):
        method, target, _ = request.line.split()
        sign(method, target, request.headers)  # The old signature covered that header.
    return forward(request)


@dataclass
class _Rule:
    fault: Fault
    pattern: str
    times: float


@dataclass
class S3Proxy:
    store_port: int
    tls: ssl.SSLContext | None = None
    delay: float = 0  # In seconds, for each request.
    requests: Counter[str] = field(default_factory=Counter)  # By method.
    connections: int = 0

    def __post_init__(self) -> None:
        self._rules: list[_Rule] = []
        self._lock = threading.Lock()
        self._server = Listener(("127.0.0.1", 0), self._serve)
        self.url = f"http{'s' if self.tls else ''}://127.0.0.1:{self._server.server_address[1]}"
        self.environment = aws_environment(self.url)

    def inject(self, fault: Fault, pattern: str = "", times: float = 1) -> None:
        """For the next requests whose first line, as "PUT /bucket/key HTTP/1.1", has the pattern.

        `times` may be math.inf. A request meets only the oldest fault that fits it.
        """
        with self._lock:
            self._rules.append(_Rule(fault, pattern, times))

    def pending(self) -> int:
        """How many faults are not used up."""
        return len(self._rules)

    def heal(self) -> None:
        with self._lock:
            self._rules.clear()

    def forward(self, request: Message) -> Message:
        """On a connection of its own, so that a test can deliver a request that it held back."""
        upstream = _Upstream(self.store_port)
        try:
            return upstream.forward(request)
        finally:
            upstream.close()

    def forward_late(self, seconds: float) -> Fault:
        """Closes the connection at once, and forwards the request after that long."""

        def deliver(request: Message) -> None:
            with suppress(OSError):
                self.forward(request)

        def fault(request: Message, _: Forward) -> None:
            timer = threading.Timer(seconds, deliver, [request])
            timer.daemon = True
            timer.start()

        return fault

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _admit(self, request: Message) -> Fault | None:
        with self._lock:
            self.requests[request.line.partition(" ")[0]] += 1
            for rule in self._rules:
                if re.search(rule.pattern, request.line):
                    rule.times -= 1
                    self._rules = [other for other in self._rules if other.times > 0]
                    return rule.fault
        return None

    def _serve(self, client: socket.socket) -> None:
        with self._lock:
            self.connections += 1
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with ExitStack() as resources:
            if self.tls:
                client = resources.enter_context(self.tls.wrap_socket(client, server_side=True))
            stream = resources.enter_context(client.makefile("rb"))
            upstream = _Upstream(self.store_port)
            resources.callback(upstream.close)
            while True:
                request = _read_head(stream)
                if request.headers.get("expect", "").lower() == "100-continue":
                    client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
                request.body = _read_body(stream, request.headers)
                fault = self._admit(request)
                if self.delay:
                    time.sleep(self.delay)
                reply = fault(request, upstream.forward) if fault else upstream.forward(request)
                if not reply:
                    return
                client.sendall(reply.encode())
                if reply.headers.get("connection") == "close":
                    return


@contextmanager
def start_s3_proxy(store_port: int, tls: ssl.SSLContext | None = None) -> Iterator[S3Proxy]:
    proxy = S3Proxy(store_port, tls)
    try:
        yield proxy
    finally:
        proxy.close()
