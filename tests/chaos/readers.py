"""Feeds a chaos job, reads its Kafka outputs, and judges all of its outputs."""

import json
import threading
from collections import Counter

from confluent_kafka import Consumer, TopicPartition

from harness import wait_for
from harness.kafka import Kafka
from harness.outputs import Key, Origin, Tally
from harness.processes import Jobs

PARTITIONS = 6


class Feeder:
    """Sends records at a steady rate, for as long as the faults go on."""

    def __init__(self, kafka: Kafka, jobs: Jobs, topic: str, rate: int) -> None:
        self._kafka, self._topic = kafka, topic
        # With no pause, the brokers would spend more CPU on the feeder than on all else.
        flags = [f"--rate={rate}", "--line_bytes=12"]
        self._process = jobs.spawn(kafka.careful_feed_command(topic, *flags, linger_ms=150))

    def stop(self) -> None:
        assert self._process.running(), self._process.log()
        self._process.kill()
        # Once these are confirmed, so are the feeder's last records.
        self._kafka.send(self._topic, ["the end"] * PARTITIONS)


class Watcher(threading.Thread):
    """Follows the output topic as a read_committed consumer while the faults go on."""

    def __init__(self, kafka: Kafka, topic: str) -> None:
        super().__init__(daemon=True)
        self.origins: list[Origin] = []
        self.done = threading.Event()
        self._consumer = Consumer(kafka.config | {"group.id": "w", "enable.auto.commit": False})
        self._consumer.assign([TopicPartition(topic, n, 0) for n in range(PARTITIONS)])

    def run(self) -> None:
        while not self.done.is_set():
            messages = self._consumer.consume(10_000, 0.2)
            self.origins += [(m.partition(), int(m.value())) for m in messages if not m.error()]
        self._consumer.close()

    def finish(self, records: int) -> list[Origin]:
        """Returns all that it has read, once that is so many records."""
        wait_for(lambda: len(self.origins) >= records, "the watcher")
        self.done.set()
        self.join()
        return self.origins


def expected_counts(ends: dict[int, int]) -> Counter[Key]:
    return Counter((n % 97,) for end in ends.values() for n in range(end))


def running_counts(kafka: Kafka, topic: str) -> Counter[Key]:
    """The last total of each key, in a topic of upserts."""
    totals: Counter[Key] = Counter()
    kafka.await_stable(topic)
    for record in kafka.read(topic):
        key, total = json.loads(record.value()).values()
        assert total > totals[(key,)], f"the total of key {key} went to {total}"
        totals[(key,)] = total
    return totals


def judge(results: dict[str, Tally], records: int) -> None:
    for name, result in results.items():
        print(f"{name:24}{result}")
    assert all(result == Tally(records) for result in results.values())
