"""Where a job starts, what it discovers, and what it commits."""

import pytest
from confluent_kafka import Consumer
from records import WAYS_IN, values

from harness import wait_for


def test_starts_at_a_time_or_at_given_offsets(kafka, jobs, reader):
    topic = kafka.topic(2, retention_ms="-1")
    producer = kafka.producer()
    for i in range(6):
        producer.produce(topic, str(i), partition=0, timestamp=1_700_000_000_000 + i * 1000)
    producer.produce(topic, "old", partition=1, timestamp=1_600_000_000_000)
    producer.flush()
    flags = [f"--topics={topic}", reader]
    assert values(jobs.drain(*flags, "--start=2023-11-14T22:13:23.5Z")) == ["4", "5"]
    assert values(jobs.drain(*flags, f"--start_offsets={topic}:0:5")) == ["5", "old"]
    assert values(jobs.drain(*flags, "--start=latest")) == []


@pytest.mark.parametrize("reader", WAYS_IN)
def test_the_group_is_committed_to_and_resumed_from(kafka, jobs, reader):
    topic, group = kafka.topic(3), kafka.name()
    flags = [f"--topics={topic}", f"--group={group}", "--start=latest", reader]
    kafka.send(topic, "abc")
    assert values(jobs.drain(*flags)) == []
    assert kafka.committed(group, topic) == {0: 1, 1: 1, 2: 1}
    kafka.grow(topic, 4)
    kafka.send(topic, "defg")
    assert values(jobs.drain(*flags)) == list("defg")
    job = jobs.local(*flags)
    kafka.send(topic, "hijk")
    wait_for(lambda: kafka.committed(group, topic) == kafka.offsets(topic), "a commit")
    assert values(job.stop()) == list("hijk")


@pytest.mark.parametrize("reader", WAYS_IN)
def test_new_partitions_and_topics_are_read_from_their_beginning(kafka, jobs, reader):
    prefix = kafka.name()
    first = kafka.topic(name=f"{prefix}-a")
    kafka.send(first, ["before"])
    job = jobs.local(f"--topic_pattern={prefix}-[a-z]", "--start=latest", reader)
    job.await_batches(1)
    kafka.grow(first, 2)
    kafka.send(first, ["new partition"], partition=1)
    kafka.send(kafka.topic(name=f"{prefix}-not-this"), ["other"])
    kafka.send(kafka.topic(name=f"{prefix}-b"), ["new topic"])
    job.await_records(2)
    assert values(job.stop()) == ["new partition", "new topic"]


def test_drain_ignores_what_arrives_later(kafka, jobs):
    topic = kafka.topic()
    kafka.send(topic, ["early"] * 20)
    job = jobs.driver(f"--topics={topic}", "--drain", "--max_rate=50")
    job.await_log("reads 1 partitions")
    jobs.executor()
    job.await_batches(1)
    kafka.send(topic, ["late"])
    assert values(job.wait()) == ["early"] * 20


def test_an_unknown_topic_is_named_and_not_created(kafka, jobs, reader):
    assert "unknown topic 'absent'" in jobs.local("--topics=absent", reader).wait(1).log()
    assert kafka.leaders("absent") == {}


def test_a_group_in_use_is_refused(kafka, jobs):
    topic, group = kafka.topic(), kafka.name()
    member = Consumer(kafka.config | {"group.id": group})
    member.subscribe([topic])
    wait_for(lambda: member.poll(0.1) or member.assignment(), "the member to join")
    job = jobs.local(f"--topics={topic}", f"--group={group}").wait(1)
    member.close()
    assert "has running consumers" in job.log()


def test_brokers_that_do_not_answer_are_named(jobs, reader):
    job = jobs.local("--topics=t", f"--brokers={jobs.address}", "--outage_limit=1s", reader).wait(1)
    assert f"could not start within 1s (brokers {jobs.address})" in job.log()


def test_a_recreated_topic_stops_the_job(kafka, jobs, reader):
    topic = kafka.topic()
    kafka.send(topic, ["old"] * 500)
    flags = [f"--topic_pattern={topic}", "--discovery_interval=100ms", "--read_ahead_mb=0"]
    job = jobs.local(*flags, reader)
    job.await_records(500)
    kafka.delete(topic)
    job.await_batches(len(job.batches()) + 15)
    kafka.send(kafka.topic(name=topic), ["new"] * 800)
    assert f"topic {topic} was deleted and created again" in job.wait(1).log()


def test_a_topic_that_goes_missing_before_its_first_record_is_still_read(kafka, jobs):
    """To this reader, a broker that has yet to learn of a new topic looks just the same."""
    topic = kafka.topic()
    job = jobs.local(f"--topics={topic}", "--discovery_interval=100ms", "--reader=librdkafka")
    job.await_batches(1)
    kafka.delete(topic)
    job.await_log("is held up")
    job.await_batches(len(job.batches()) + 3)
    kafka.send(kafka.topic(name=topic), "ab")
    job.await_records(2)
    kafka.send(topic, "c")
    job.await_records(3)
    assert values(job.stop()) == list("abc")
