"""weir-orders and weir-enrich, against brute-force answers."""

import json
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from harness import wait_for

PARTITIONS = 3
MINUTE = 60_000
WITHIN, DELAY = 15 * MINUTE, 2 * MINUTE
HOURS = 6
START = int(time.time() * 1000) - 24 * 60 * MINUTE


def rfc3339(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")


def in_arrival_order(rows, rng):
    """Each (time, ...) comes up to --max_delay late, and is given that time of arrival first."""
    return sorted(((row[0] + rng.randrange(DELAY + 1), *row) for row in rows), key=lambda r: r[0])


def send(kafka, topic, rows, rng):
    """A row with no key goes to any partition."""
    producer = kafka.producer()
    for _, ms, key, value in rows:
        place = {} if key else {"partition": rng.randrange(PARTITIONS)}
        producer.produce(topic, value, key, timestamp=ms, **place)
    assert producer.flush(90) == 0


def run_through_faults(kafka, jobs, rng, flags, inputs):
    """Half of each input is a backlog, and the rest comes in steps, with a fault after each."""
    flags = [*flags, f"--checkpoint={jobs.folder}/c", "--snapshot_interval=1s", "--lease=1s"]
    steps = [START + HOURS * 60 * MINUTE * n // 10 for n in (5, 6, 7, 8, 9)] + [START * 2]

    def send_step(step):
        after = steps[step - 1] if step else 0
        for topic, rows in inputs.items():
            send(kafka, topic, [row for row in rows if after < row[0] <= steps[step]], rng)

    send_step(0)
    driver, executors = jobs.driver(*flags), [jobs.executor(), jobs.executor()]
    faults = ["executor", "driver", "third", *rng.sample(["executor", "driver"], 2)]
    for step, fault in enumerate(faults, start=1):
        driver.await_batches(len(driver.batches()) + rng.randint(1, 4))
        send_step(step)
        if fault == "driver":
            driver.kill()
            driver = jobs.driver(*flags)
            continue
        if fault == "executor":
            executors.pop(rng.randrange(len(executors))).kill()
        executors.append(jobs.executor())
    driver.kill()
    jobs.driver(*flags, "--drain", "--close_windows").wait()
    assert not any("late rows were" in process.log() for process in jobs.processes)


def written(kafka, topic):
    kafka.await_stable(topic)
    return [(m.key().decode(), json.loads(m.value())) for m in kafka.read(topic)]


def orders_flags(kafka):
    names = ("orders", "payments", "paid", "unpaid")
    topics = [kafka.topic(PARTITIONS) for _ in names]
    return topics, [f"--{name}_topic={topic}" for name, topic in zip(names, topics, strict=True)]


def orders_and_payments(rng):
    """Both as they arrive, and then the keys and values of the paid and the unpaid."""
    orders, payments, paid, unpaid = [], [], [], []
    for n in range(12_000):
        order, ms = f"o{n}", START + rng.randrange(HOURS * 60 * MINUTE)
        text = json.dumps({"ts": rfc3339(ms), "order_id": order, "note": {"order_id": 1}})
        orders += [(ms, None, text)] * rng.choice([1, 1, 1, 2])
        gaps = [-1, 0, WITHIN, WITHIN + 1, *(rng.randrange(-MINUTE, 2 * WITHIN) for _ in range(6))]
        matches = []
        for i, gap in enumerate(rng.sample(gaps, rng.choice([0, 1, 1, 2]))):
            fields = {"order_id": order, "payment_id": f"p{n}-{i}"}
            text = json.dumps(fields | {"ts": rfc3339(ms + gap)})
            payments += [(ms + gap, None, text)] * rng.choice([1, 1, 1, 3])
            matches += [(order, fields)] * (0 <= gap <= WITHIN)
        paid += matches
        unpaid += [] if matches else [(order, {"order_id": order})]
    return in_arrival_order(orders, rng), in_arrival_order(payments, rng), paid, unpaid


def test_orders_are_paid_or_unpaid_once(kafka, jobs, rng):
    jobs.program = "weir-orders"
    (orders_topic, payments_topic, paid_topic, unpaid_topic), flags = orders_flags(kafka)
    orders, payments, paid, unpaid = orders_and_payments(rng)
    run_through_faults(kafka, jobs, rng, flags, {orders_topic: orders, payments_topic: payments})
    assert sorted(written(kafka, paid_topic), key=str) == sorted(paid, key=str)
    assert sorted(written(kafka, unpaid_topic), key=str) == sorted(unpaid, key=str)


def enrich_flags(kafka, **table_config):
    events, output = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS)
    table = kafka.topic(PARTITIONS, **table_config)
    flags = [f"--events_topic={events}", f"--table_topic={table}", f"--output_topic={output}"]
    return events, table, output, flags


def test_events_meet_the_table_as_it_was(kafka, jobs, rng):
    jobs.program = "weir-enrich"
    events_topic, table_topic, output, flags = enrich_flags(kafka)

    def random_rows(count, value):
        seconds = range(-60, HOURS * 3600)
        rows = [(START + 1000 * rng.choice(seconds), f"k{rng.randrange(40)}") for _ in range(count)]
        return in_arrival_order([(*row, value(n)) for n, row in enumerate(rows)], rng)

    changes = random_rows(8000, lambda n: None if n % 5 == 0 else f'"row" {n}')
    events = random_rows(15_000, lambda n: f"caf\N{LATIN SMALL LETTER E WITH ACUTE} {n // 2}")
    run_through_faults(kafka, jobs, rng, flags, {table_topic: changes, events_topic: events})

    versions = defaultdict(list)
    for place, (_, ms, key, value) in enumerate(changes):
        versions[key].append((ms, place, value))
    expected = Counter(
        (key, value, max((v for v in versions[key] if v[0] <= ms), default=[None])[-1])
        for _, ms, key, value in events
    )
    found = Counter((key, row["event"], row["table"]) for key, row in written(kafka, output))
    assert found == expected


def test_a_table_is_read_whole_and_may_be_compacted_under_a_recovery(kafka, jobs, rng):
    jobs.program = "weir-enrich"
    events, table, output, flags = enrich_flags(
        kafka, cleanup_policy="compact", segment_ms="60000", min_cleanable_dirty_ratio="0"
    )
    flags += [f"--checkpoint={jobs.folder}/c", "--snapshot_interval=1h", "--start=latest"]
    send(kafka, table, [(0, START + n, "a", str(n)) for n in range(100)], rng)
    job = jobs.local(*flags)
    job.await_records(100)
    job.kill()

    # Being a day younger, this starts a new segment, and so lets the broker compact the first.
    send(kafka, table, [(0, int(time.time() * 1000), "a", "new")], rng)
    wait_for(lambda: sum(1 for _ in kafka.read(table)) < 100, "compaction", pause=0.5)
    send(kafka, events, [(0, int(time.time() * 1000), "a", "click")], rng)
    assert "if the table was compacted" in jobs.drain(*flags, "--close_windows").log()
    assert written(kafka, output) == [("a", {"event": "click", "table": "new"})]


def test_blocks_wait_for_the_table_and_a_reset_leaves_it_where_it_is(kafka, jobs, rng):
    jobs.program = "weir-enrich"
    events, table, output, flags = enrich_flags(kafka)
    checkpoint = f"--checkpoint={jobs.folder}/c"
    flags += [checkpoint, "--mode=receiver", "--max_rate_per_partition=100"]
    send(kafka, table, [(0, START + n, "a", str(n)) for n in range(600)], rng)
    send(kafka, events, [(0, START + 600, "a", "click")], rng)
    job = jobs.drain(*flags, "--close_windows")
    read = [task.get("topic", "a block") for task in job.inputs()]
    assert read.count(table) > 3 and "a block" in read[-2:]

    send(kafka, table, [(0, START + 700, "a", "later")], rng)
    move = ["checkpoint", "reset", checkpoint, "--start=latest", f"--brokers={kafka.bootstrap}"]
    assert "is a table, and stays where it is" in jobs.start(*move).wait().log()
    send(kafka, events, [(0, START + 800, "a", "click")], rng)
    jobs.drain(*flags, "--close_windows")
    assert [row["table"] for _, row in written(kafka, output)] == ["599", "later"]
