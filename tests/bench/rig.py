"""What the benchmarks share: the broker, its preloaded topics, and the report."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness.kafka import Kafka, start_kafka
from harness.processes import Jobs, free_address
from harness.security import Authority

PARTITIONS = 8


@dataclass
class Bench:
    kafka: Kafka
    folder: Path
    records: int
    runs: int
    engines: Sequence[str]
    queries: Sequence[str]  # Of Nexmark.
    tls_address: str
    authority: Path  # The certificate that vouches for the broker there.
    targets: list[list[str]] = field(default_factory=list)
    # For each kind of work and each engine, the records a CPU-second of each run.
    efficiency: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    _topics: dict[tuple[int, tuple[str, ...]], str] = field(default_factory=dict)

    def jobs(self, program: str) -> Jobs:
        return Jobs(Path(tempfile.mkdtemp(dir=self.folder)), self.kafka.bootstrap, program)

    def preloaded(self, records: int, *flags: str) -> str:
        """A topic that weir-feed has filled, given those flags."""
        if (records, flags) not in self._topics:
            topic = self._topics[records, flags] = self.kafka.topic(PARTITIONS)
            feed = self.kafka.feed_command(topic, f"--records={records}", *flags)
            subprocess.run(feed, check=True)
        return self._topics[records, flags]

    def orders(self, records: int) -> str:
        """A topic that Orders.java has filled."""
        key = (records, ("orders",))
        if key not in self._topics:
            topic = self._topics[key] = self.kafka.topic(PARTITIONS)
            self.kafka.java(topic, str(records), tool=Path(__file__).with_name("Orders.java"))
        return self._topics[key]

    def joined(self, records: int, kind: str) -> str:
        """A topic that Joined.java has filled, along with one whose name has "-right" added."""
        key = (records, ("joined", kind))
        if key not in self._topics:
            topic = self._topics[key] = self.kafka.topic(PARTITIONS)
            self.kafka.topic(PARTITIONS, name=f"{topic}-right")
            self.kafka.java(topic, str(records), kind, tool=Path(__file__).with_name("Joined.java"))
        return self._topics[key]

    def at_least(self, what: str, value: float, least: float) -> None:
        self._judge(what, value, f"{least:.3g} or more", value >= least)

    def at_most(self, what: str, value: float, most: float) -> None:
        self._judge(what, value, f"{most:.3g} or less", value <= most)

    def _judge(self, what: str, value: float, target: str, met: bool) -> None:
        self.targets.append([what, number(value), target, "met" if met else "**missed**"])


@contextmanager
def start_bench(
    records: int, runs: int, engines: Sequence[str], queries: Sequence[str]
) -> Iterator[Bench]:
    """Starts one broker, with a second port for TLS."""
    with tempfile.TemporaryDirectory() as name:
        folder, tls = Path(name), free_address()
        authority, store = Authority(folder, "authority"), folder / "store.pem"
        store.write_text("".join(path.read_text() for path in authority.issue("broker")))
        properties = folder / "tls.properties"
        properties.write_text(
            f"listeners=PLAINTEXT://$ADDRESS,CONTROLLER://$CONTROLLER,SSL://{tls}\n"
            f"advertised.listeners=PLAINTEXT://$ADDRESS,SSL://{tls}\n"
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL\n"
            f"ssl.keystore.type=PEM\nssl.keystore.location={store}\n"
        )
        flag = f"--properties={properties}"
        with start_kafka(folder / "kafka", 1, flag, full_jit=records >= 1_000_000) as kafka:
            # Otherwise a reader that has filled its queue fetches nothing more for a second.
            kafka.config["fetch.queue.backoff.ms"] = 10
            yield Bench(kafka, folder, records, runs, engines, queries, tls, authority.certificate)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    """The median, and the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{number(middle)} ({number(low)}\N{EN DASH}{number(high)})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def table(*headings: str) -> None:
    """Begins a table in Markdown, as docs/performance.md has them."""
    print()
    row(*headings)
    print("|---" * len(headings) + "|")
