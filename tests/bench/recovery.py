"""How soon an exactly-once mirror's output resumes after one of its processes is struck."""

import signal
import statistics
import time
from collections import defaultdict

from confluent_kafka import Consumer, TopicPartition

from bench.rig import PARTITIONS, Bench, row, spread, table
from harness.processes import Process, free_address


def recovery(bench: Bench) -> None:
    kafka = bench.kafka
    source, copy = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS)
    producer = kafka.producer(linger_ms=0)
    consumer = Consumer(kafka.config | {"group.id": "bench", "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(copy, n, 0) for n in range(PARTITIONS)])

    def time_to_mirror() -> float:
        """Until a record sent now to each partition has reached a read_committed reader."""
        began = time.monotonic()
        for partition in range(PARTITIONS):
            producer.produce(source, str(began), partition=partition)
        producer.flush()
        for _ in range(PARTITIONS):
            message = consumer.poll(60)
            assert message and message.value().decode() == str(began), "lost or duplicated"
        return time.monotonic() - began

    with bench.jobs("weir-mirror") as jobs:
        addresses = [free_address(), free_address()]
        flags = [f"--topics={source}", f"--output_topic={copy}", f"--checkpoint={jobs.folder}/c"]

        def driver(turn: int) -> Process:
            return jobs.driver(*flags, f"--listen={addresses[turn % 2]}")

        def executor() -> Process:
            return jobs.executor(f"--driver={','.join(addresses)}")

        def strike(victim: Process, how: signal.Signals) -> float:
            for _ in range(10):
                time_to_mirror()
            victim.signal(how)
            seconds = time_to_mirror()
            victim.kill()
            return seconds

        leader, executors = driver(0), [executor(), executor()]
        times: dict[str, list[float]] = defaultdict(list)
        for _ in range(3 * bench.runs):
            times["an executor killed"].append(strike(executors.pop(0), signal.SIGKILL))
            executors.append(executor())
        faults = [signal.SIGKILL] * 3 * bench.runs + [signal.SIGSTOP] * bench.runs
        for turn, how in enumerate(faults, start=1):
            standby = driver(turn)
            standby.await_log("standby")
            name = "the driver " + ("killed" if how == signal.SIGKILL else "frozen")
            times[name].append(strike(leader, how))
            leader = standby
    consumer.close()
    table("Fault", "Seconds until output resumes")
    for name, seconds in times.items():
        row(name.capitalize(), spread(seconds))
        most = 1 if "executor" in name else 6
        bench.at_most(f"Recovery from {name}, s", statistics.median(seconds), most)
