"""Topics and records that are out of the ordinary. test_readers.py has gaps and transactions."""

import signal
from collections import Counter

import pytest
from records import WAYS_IN, values

from harness import wait_for
from harness.kafka import start_kafka
from harness.outputs import Outputs
from harness.processes import Jobs

ways_in = pytest.mark.parametrize("way_in", WAYS_IN)


def total(job, field):
    return sum(batch[field] for batch in job.batches())


@ways_in
def test_deleted_records_can_be_skipped_and_are_counted(kafka, jobs, tmp_path, way_in):
    topic = kafka.topic()
    flags = [f"--topics={topic}", f"--checkpoint={tmp_path}/c", way_in]
    jobs.drain(*flags)
    kafka.send(topic, "abcdef")
    kafka.delete_records(topic, 4)
    assert "pass --on_data_loss=skip" in jobs.local(*flags).wait(1).log()
    job = jobs.drain(*flags, "--on_data_loss=skip")
    assert values(job) == ["e", "f"]
    assert "offsets [0, 4) were deleted before the job read them, and are skipped" in job.log()
    assert total(job, "lost_offsets") == 4


def test_records_deleted_between_planning_and_reading(kafka, jobs, tmp_path, reader):
    topic, checkpoint = kafka.topic(), f"--checkpoint={tmp_path}/c"
    kafka.send(topic, "abcdef")
    driver = jobs.driver(f"--topics={topic}", checkpoint, reader)
    wait_for(lambda: jobs.show(checkpoint).get("unfinished"), "the plan")
    kafka.delete_records(topic, 4)
    jobs.executor()
    assert f"topic {topic} partition 0 offsets [0, 4) were deleted" in driver.wait(1).log()


def test_a_log_that_is_truncated_is_noticed_even_if_it_has_grown_again(tmp_path):
    with start_kafka(tmp_path / "kafka", 1) as kafka, Jobs(tmp_path, kafka.bootstrap) as jobs:
        short, regrown = kafka.topic(), kafka.topic()
        segments = [next(kafka.folder.glob(f"node-1/data/{t}-0/*.log")) for t in (short, regrown)]
        sizes = []
        for topic, segment in zip((short, regrown), segments, strict=True):
            kafka.send(topic, "ab")
            sizes.append(segment.stat().st_size)
        runs = [(regrown, WAYS_IN[0]), (regrown, WAYS_IN[2]), *((short, way) for way in WAYS_IN)]
        flags = [
            [f"--topics={topic}", way, f"--checkpoint={tmp_path}/{n}", "--executors=1"]
            for n, (topic, way) in enumerate(runs)
        ]
        live = [jobs.local(*job) for job in flags]
        for job in live:
            job.await_records(2)
        for topic in (short, regrown):
            kafka.send(topic, "cde")
        for job in live:
            job.await_records(5)
            job.stop()
        # This one only ever plans a batch, which a sink could hold all the same.
        runs.append((regrown, WAYS_IN[0]))
        flags.append([f"--topics={regrown}", WAYS_IN[0], f"--checkpoint={tmp_path}/planned"])
        driver = jobs.driver(*flags[-1])
        wait_for(lambda: jobs.show(flags[-1][2]).get("unfinished"), "the plan")
        driver.kill()
        kafka.signal(1, signal.SIGKILL)
        for segment, size in zip(segments, sizes, strict=True):
            segment.write_bytes(segment.read_bytes()[:size])
        kafka.revive()
        kafka.send(regrown, "vwxyz")
        for (topic, way), job in zip(runs, [jobs.local(*job) for job in flags], strict=True):
            lost = "ends at offset 2" if "librdkafka" in way else "offsets [2, 5) were lost"
            assert f"topic {topic} partition 0 {lost}" in job.wait(1).log()
        jobs.start("checkpoint", "reset", flags[0][2], f"--start_offsets={regrown}:0:2").wait()
        assert values(jobs.drain(*flags[0])) == list("vwxyz")


@ways_in
def test_partitions_added_while_the_job_is_down_or_up(kafka, jobs, tmp_path, way_in):
    topic = kafka.topic(2)
    kafka.send(topic, ["old"] * 2)
    flags = [f"--topics={topic}", f"--checkpoint={tmp_path}/c", "--start=latest", way_in]
    assert values(jobs.drain(*flags)) == []
    kafka.grow(topic, 3)
    kafka.send(topic, ["down"], partition=2)
    job = jobs.local(*flags, "--discovery_interval=200ms")
    job.await_records(1)
    kafka.grow(topic, 4)
    kafka.send(topic, ["up"], partition=3)
    job.await_records(2)
    assert values(job.stop()) == ["down", "up"]


@ways_in
def test_a_hot_partition_gets_the_budget_and_starves_no_other(kafka, jobs, way_in):
    topic = kafka.topic(16)
    kafka.send(topic, ["hot"] * 9000, partition=0)
    kafka.send(topic, ["cold"] * 1024)
    job = jobs.drain(f"--topics={topic}", way_in, "--max_rate=5000", "--nobackpressure")
    assert Counter(values(job)) == {"hot": 9000, "cold": 1024}
    partitions = [line.split("\t")[1] for line in job.lines()]
    assert len(set(partitions[:9000])) == 16
    if "reader" in way_in:
        sizes = [task["records"] for task in job.batches()[1]["inputs"]]
        assert len(sizes) == 16 and sizes[0] > 0.8 * sum(sizes)


@ways_in
def test_nulls_and_8_mib_pass_through_log_shuffle_state_and_sink(kafka, jobs, tmp_path, way_in):
    source, out = kafka.topic(), kafka.topic()
    flags = ["--scenario=latest", f"--topics={source}", f"--other_topic={out}", way_in]
    flags += [f"--checkpoint={tmp_path}/c", "--lanes=2", "--replicate_blocks"]
    keys, sent = [None, b"", b"k"], [None, b"", b"x" * (8 << 20), b"last"]
    producer = kafka.producer()
    for half in (sent[:1], sent[1:3], sent[3:]):  # State goes through a snapshot in between.
        for value in half:
            for key in keys:
                producer.produce(source, value, key)
        producer.flush()
        jobs.drain(*flags)
    kafka.await_stable(out)
    found = [(message.key(), message.value()) for message in kafka.read(out)]
    for key in keys:
        assert [value for k, value in found if k == key] == [b"first", *sent[:3]]


@ways_in
def test_a_record_over_the_limit_is_named_or_set_aside(kafka, jobs, way_in):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.send(topic, ["a", "b" * (2 << 20), "c"])
    flags = [f"--topics={topic}", way_in, "--max_record_mb=1"]
    error = f"over --max_record_mb=1 (at topic {topic} partition 0 offset 1)"
    assert error in jobs.local(*flags).wait(1).log()
    job = jobs.drain(*flags, "--on_bad_record=dead_letter", f"--dead_letter_topic={dead}")
    assert values(job) == ["a", "c"]
    [letter] = kafka.read(dead)
    assert letter.value() is None and dict(letter.headers())["weir.offset"] == b"1"


@ways_in
@pytest.mark.parametrize("gate", ["before", "after"])
def test_dead_letters_are_written_once_through_a_crash(
    kafka, postgres, jobs, tmp_path, way_in, gate
):
    topic, dead = kafka.topic(), kafka.topic(2)
    outputs = Outputs(kafka, postgres, tmp_path / "files", 1)
    producer = kafka.producer()
    for value in ["0", "1", "2", "three", "4"]:
        producer.produce(topic, value, "key", headers=[("own", b"header")])
    producer.flush()
    flags = ["--scenario=even", f"--topics={topic}", f"--checkpoint={tmp_path}/c", way_in]
    flags += ["--on_bad_record=dead_letter", f"--dead_letter_topic={dead}", "--lanes=2"]
    flags += [*outputs.flags["kafka"], f"--dir={tmp_path}", f"--gate={gate}"]
    job = jobs.local(*flags)
    wait_for((tmp_path / "held").exists, "the dead letters to commit")
    job.kill()
    (tmp_path / "release").touch()
    assert total(jobs.drain(*flags), "bad_records") == 2
    assert list(outputs.read("kafka")) == [(0, 0), (0, 2), (0, 4)]
    kafka.await_stable(dead)
    odd, unreadable = kafka.read(dead)
    assert (odd.key(), odd.value(), unreadable.value()) == (b"key", b"1", b"three")
    stamp = list(kafka.read(topic))[1].timestamp()[1]
    assert [(name, value.decode()) for name, value in odd.headers()] == [
        ("own", "header"),
        ("weir.topic", topic),
        ("weir.partition", "0"),
        ("weir.offset", "1"),
        ("weir.timestamp", str(stamp)),
        ("weir.error", "it is odd"),
    ]


def test_a_job_that_failed_on_a_record_goes_on_with_dead_letters(kafka, jobs, tmp_path):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.send(topic, ["0", "1"])
    flags = ["--scenario=even", f"--topics={topic}", f"--checkpoint={tmp_path}/c"]
    flags.append(f"--totals_dir={tmp_path}/totals")  # Its only sink is after a shuffle.
    assert "it is odd" in jobs.local(*flags).wait(1).log()
    jobs.drain(*flags, "--on_bad_record=dead_letter", f"--dead_letter_topic={dead}")
    kafka.await_stable(dead)
    assert [letter.value() for letter in kafka.read(dead)] == [b"1"]


def test_a_row_too_large_for_the_output_can_be_set_aside(kafka, jobs, tmp_path):
    source = kafka.topic()
    copy, dead = (kafka.topic(max_message_bytes="2000") for _ in range(2))
    kafka.send(source, ["small", "x" * 5000, "last"])
    (tmp_path / "kafka.conf").write_text("message.max.bytes=2000")
    jobs.program = "weir-mirror"
    flags = [f"--topics={source}", f"--output_topic={copy}", f"--checkpoint={tmp_path}/c"]
    flags.append(f"--kafka_config={tmp_path}/kafka.conf")
    assert f"(at topic {source} partition 0 offset 1)" in jobs.local(*flags).wait(1).log()
    job = jobs.drain(*flags, "--on_bad_record=dead_letter", f"--dead_letter_topic={dead}")
    assert total(job, "bad_records") == 1
    kafka.await_stable(dead)
    assert [letter.value() for letter in kafka.read(dead)] == [None]
    kafka.await_stable(copy)
    assert [message.value() for message in kafka.read(copy)] == [b"small", b"last"]


def test_a_quota_slows_the_job_and_fails_no_task(kafka, jobs, tmp_path):
    client = kafka.name()
    kafka.java("quota", client, "100000")
    topic = kafka.topic()  # Brokers apply changes in order, so now they have the quota too.
    kafka.send(topic, ["x" * 1000] * 1400, batch_size=20_000)
    (tmp_path / "kafka.conf").write_text(f"client.id={client}")
    flags = [f"--topics={topic}", f"--kafka_config={tmp_path}/kafka.conf", "--executors=1"]
    job = jobs.drain(*flags, "--scenario=slow")
    assert total(job, "records") == 1400
    assert "throttles this client" in job.log() and "failed" not in job.log()
