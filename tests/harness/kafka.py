"""A throwaway Kafka cluster, seen through a client that is independent of Weir's."""

import itertools
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from signal import Signals
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from harness import BIN, ROOT, wait_for
from harness.claims import claim
from harness.metadata import leaders_at
from harness.processes import free_port, whole_lines

_SCRIPT = str(ROOT / "scripts" / "kafka")
_TOOL = Path(__file__).with_name("KafkaTool.java")


def _runs(pid: int) -> bool:
    try:
        return len(list(Path(f"/proc/{pid}/task").iterdir())) > 1  # A zombie has one thread left.
    except OSError:
        return False


class Kafka:
    def __init__(self, folder: Path, bootstrap: str, shared: bool = False) -> None:
        self.folder = folder
        self.bootstrap = bootstrap
        self.config = {"bootstrap.servers": bootstrap, "log_level": 2}
        self.admin = AdminClient(self.config)
        self._shared = shared
        self._prefix = f"t{os.getpid()}n"
        self._names = itertools.count()

    def name(self) -> str:
        """A name that no topic or group has, and that no other process will be given."""
        return f"{self._prefix}{next(self._names):04}"

    @contextmanager
    def temporary_topics(self) -> Iterator[None]:
        """Deletes the topics that were named meanwhile. Even an idle one slows replication."""
        first = self.name()
        yield
        topics = self.admin.list_topics(timeout=30).topics
        if own := [name for name in topics if name.startswith(self._prefix) and name > first]:
            for deletion in self.admin.delete_topics(own).values():
                deletion.result()

    def topic(self, partitions: int = 1, name: str = "", **config: str) -> str:
        name = name or self.name()
        settings = {key.replace("_", "."): value for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, config=settings)])[name].result()
        self._await_leaders(name, partitions)
        return name

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()
        self._await_every_broker(topic, lambda leaders: not leaders)

    def recreate(self, topic: str) -> str:
        self.delete(topic)
        return self.topic(name=topic)

    def delete_records(self, topic: str, before: int) -> None:
        for answer in self.admin.delete_records([TopicPartition(topic, 0, before)]).values():
            answer.result()

    def grow(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._await_leaders(topic, partitions)

    def move_leader(self, topic: str, partition: int, broker: int) -> None:
        self.java("lead", topic, str(partition), str(broker))
        self._await_every_broker(topic, lambda leaders: leaders[partition] == broker)

    def _await_every_broker(self, topic: str, wanted: Callable[[dict[int, int]], bool]) -> None:
        """The controller accepts a change first, and then each broker learns of it in its time."""
        brokers = self.bootstrap.split(",")
        wait_for(
            lambda: all(wanted(leaders_at(broker, topic)) for broker in brokers),
            f"every broker to learn of the change to {topic}",
        )

    def _await_leaders(self, topic: str, partitions: int) -> None:
        self._await_every_broker(topic, lambda leaders: len(leaders) == partitions)

        def served() -> bool:
            try:
                return len(self.offsets(topic)) == partitions
            except KafkaException:
                return False

        wait_for(served, f"the leaders of {topic}")

    def leaders(self, topic: str) -> dict[int, int]:
        partitions = self.admin.list_topics(timeout=30).topics.get(topic)
        return {n: p.leader for n, p in partitions.partitions.items()} if partitions else {}

    def offsets(self, topic: str, stable: bool = False) -> dict[int, int]:
        """The end of each partition, or its last stable offset."""
        level = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
        query = {TopicPartition(topic, n): OffsetSpec.latest() for n in self.leaders(topic)}
        answers = self.admin.list_offsets(query, isolation_level=level) if query else {}
        return {source.partition: answer.result().offset for source, answer in answers.items()}

    def await_stable(self, topic: str) -> None:
        """A transaction's markers are written after its producer hears that it has ended."""
        wait_for(lambda: self.offsets(topic, True) == self.offsets(topic), "transactions to end")

    def producer(self, **config: Any) -> Any:
        settings = {key.replace("_", "."): value for key, value in config.items()}
        base = {"enable.idempotence": True, "message.max.bytes": 32 << 20, "retry.backoff.ms": 10}
        return Producer(self.config | base | settings)

    def send(self, topic: str, values: Iterable[str], partition: int = -1, **config: Any) -> None:
        """Sends the values to the partitions round-robin, unless one is given."""
        count = len(self.leaders(topic))
        producer = self.producer(queue_buffering_max_messages=0, **config)
        errors: list[Any] = []
        for i, value in enumerate(values):
            producer.produce(
                topic,
                value,
                partition=i % count if partition < 0 else partition,
                on_delivery=lambda error, _: errors.append(error),
            )
        assert producer.flush(200) == 0 and not any(errors), errors[:1]

    def feed_command(self, topic: str, *flags: str) -> list[str]:
        return [str(BIN / "weir-feed"), f"--brokers={self.bootstrap}", f"--topic={topic}", *flags]

    def careful_feed_command(self, topic: str, *flags: str, linger_ms: int = 5) -> list[str]:
        """With one request at a time, a broker's fault leaves the feeder in no doubt of a line."""
        config = self.folder / "feed.properties"
        config.write_text(f"max.in.flight=1\nlinger.ms={linger_ms}\n")
        return self.feed_command(topic, *flags, f"--kafka_config={config}")

    def committed(self, group: str, topic: str) -> dict[int, int]:
        consumer = Consumer(self.config | {"group.id": group})
        try:
            found = consumer.committed([TopicPartition(topic, n) for n in self.leaders(topic)], 30)
            return {source.partition: source.offset for source in found if source.offset >= 0}
        finally:
            consumer.close()

    def read(self, topic: str) -> Iterator[Any]:
        """Every committed record that the topic holds."""
        settings = {"group.id": "reader", "enable.partition.eof": True, "enable.auto.commit": False}
        consumer = Consumer(self.config | settings | {"fetch.wait.max.ms": 10})
        unfinished = set(self.leaders(topic))
        consumer.assign([TopicPartition(topic, n, -2) for n in unfinished])
        try:
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    if not message.error():
                        yield message
                    elif message.error().name() == "_PARTITION_EOF":
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        finally:
            consumer.close()

    def errors(self) -> str:
        """The last errors that each broker has logged since it started."""
        lines = []
        for log in sorted(self.folder.glob("node-*/server.log")):
            errors = [line for line in whole_lines(log) if " ERROR " in line]
            lines += [f"{log.parent.name}: {line}" for line in errors[-10:]]
        return "\n".join(lines)

    def _pid(self, broker: int) -> int:
        return int((self.folder / f"node-{broker}" / "pid").read_text())

    def signal(self, broker: int, number: Signals, wait: bool = True) -> None:
        assert not self._shared, "other tests use these brokers; get your own from start_kafka()"
        os.kill(self._pid(broker), number)
        if wait:
            self._await_signal(broker, number)

    def _await_signal(self, broker: int, number: Signals) -> None:
        if number == Signals.SIGKILL:
            wait_for(lambda: not _runs(self._pid(broker)), "the broker to die")

    def revive(self) -> None:
        """Restarts the brokers that died, and waits until every replica has caught up."""
        subprocess.run([_SCRIPT, "revive", f"--dir={self.folder}"], check=True)

        def in_sync() -> bool:
            try:
                topics = self.admin.list_topics(timeout=5).topics.values()
            except KafkaException:
                return False
            return all(
                len(p.isrs) == len(p.replicas) for t in topics for p in t.partitions.values()
            )

        wait_for(in_sync, "the replicas", timeout=180)

    def disturb(self, brokers: Sequence[int], number: Signals, seconds: float) -> None:
        """Kills or freezes those brokers, and brings them back."""
        for broker in brokers:
            self.signal(broker, number, wait=False)
        for broker in brokers:
            self._await_signal(broker, number)
        time.sleep(seconds)
        for broker in brokers if number == Signals.SIGSTOP else []:
            self.signal(broker, Signals.SIGCONT)
        self.revive()

    def java(self, *arguments: str, text: str = "", tool: Path = _TOOL) -> str:
        """Runs KafkaTool.java, or another program of one file, and returns what it prints."""
        libraries = f"{self.folder}/libs/*"
        log = f"-Dlog4j2.configurationFile={ROOT}/scripts/lib/log4j2.properties"
        command = ["java", "-XX:TieredStopAtLevel=1", "-cp", libraries, log]
        command += [f"-Dnode.dir={self.folder}/tool", str(tool), self.bootstrap, *arguments]
        return subprocess.check_output(command, input=text.encode()).decode()


def _launch(folder: Path, brokers: int, *flags: str, full_jit: bool = False) -> str:
    """Starts the cluster in that folder unless it is running, and returns its bootstrap list."""
    # For a short-lived broker, Java's optimising compiler and parallel collector cost more than
    # they save. Brokers that are revived inherit this too.
    frugal = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms96m -Xmn32m"
    os.environ["KAFKA_JVM_PERFORMANCE_OPTS"] = "" if full_jit else frugal
    command = [_SCRIPT, "start", f"--dir={folder}", f"--brokers={brokers}", f"--port={free_port()}"]
    return subprocess.check_output([*command, *flags], text=True).split()[-1]


def stop_kafka(folder: Path) -> None:
    subprocess.run([_SCRIPT, "stop", f"--dir={folder}"], check=True)


@contextmanager
def start_kafka(folder: Path, brokers: int, *flags: str, full_jit: bool = False) -> Iterator[Kafka]:
    """A cluster of the caller's own."""
    try:
        yield Kafka(folder, _launch(folder, brokers, *flags, full_jit=full_jit))
    finally:
        stop_kafka(folder)


def shared_kafka(folder: Path) -> Kafka:
    """Three brokers, started by the first process that asks. The folder's owner stops them."""
    with claim(folder.name):
        return Kafka(folder, _launch(folder, 3), shared=True)
