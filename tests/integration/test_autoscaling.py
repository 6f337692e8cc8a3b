"""A script plays the autoscaler, and goes by the driver's metric alone."""

import itertools
import time
from collections import Counter
from signal import SIGTERM

import pytest

from harness import wait_for
from harness.processes import whole_lines

PARTITIONS = 12
# A record takes 20 ms, so these rates fill 0.4 and 2 slots.
LOW, HIGH = 20, 100


@pytest.mark.long
def test_executors_follow_a_fivefold_load_and_lose_nothing(kafka, jobs, tmp_path):
    topic = kafka.topic(PARTITIONS)
    flags = ["--scenario=sleepy", "--record_cost=20ms", f"--dir={tmp_path}", f"--topics={topic}"]
    flags += ["--batch_interval=1s", "--catch_up_time=20s", "--http=127.0.0.1:0"]
    driver = jobs.driver(*flags, f"--checkpoint={tmp_path}/c")
    executors, counts = [jobs.executor("--slots=1")], [1]
    producer, sent, fed_until = kafka.producer(), 0, None

    def step(rate):
        """Sends what is due, and obeys the metric. Returns that, if the job keeps up with it."""
        nonlocal sent, fed_until
        fed_until = fed_until or time.monotonic()
        while fed_until < time.monotonic():
            producer.produce(topic, str(sent), partition=sent % PARTITIONS)
            sent, fed_until = sent + 1, fed_until + 1 / rate
        producer.poll(0)
        metrics = driver.metrics()
        needed = int(metrics.get("weir_executors_needed", len(executors)))
        if needed != len(executors):
            counts.append(needed)
        while len(executors) < needed:
            executors.append(jobs.executor("--slots=1"))
        while len(executors) > needed:
            executors.pop().signal(SIGTERM)
        settled = metrics.get("weir_keeping_up") and metrics["weir_executors"] == needed
        return int(metrics.get("weir_executors_needed", 0)) if settled else 0

    def hold(rate, wanted):
        """Until the job has kept up for five batches in a row, with a number that is wanted."""
        since = len(driver.batches())

        def steady():
            nonlocal since
            if step(rate) not in wanted:
                since = len(driver.batches())
            return len(driver.batches()) >= since + 5

        wait_for(steady, f"{wanted} executors at {rate} a second", timeout=180, pause=0.1)

    driver.await_batches(1)
    try:
        hold(LOW, {1})
        hold(HIGH, range(3, PARTITIONS + 1))
        hold(LOW, {1})
    finally:
        print("executors:", counts)
    changes = Counter(after > before for before, after in itertools.pairwise(counts))
    assert 1 <= changes[True] <= 4 and 1 <= changes[False] <= 4

    assert producer.flush(60) == 0
    driver.await_records(sent)
    seen = {int(line) for file in tmp_path.glob("seen-*") for line in whole_lines(file)}
    assert seen == set(range(sent))
    assert sum(batch["records"] for batch in driver.batches()) == sent
