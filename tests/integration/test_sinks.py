import base64
import json
import signal
from collections import Counter

import pytest

from harness import wait_for
from harness.outputs import Outputs, Tally, tally
from harness.processes import whole_lines
from harness.relay import start_relayed_kafka
from harness.security import current_librdkafka

AWKWARD = [None, b"", b"plain", b"\xff\x00\xfe", b"a\tb\nc\r\\N'\"", "é✓".encode()]


def send_awkward(kafka, topic, partitions):
    producer = kafka.producer()
    for i, (key, value) in enumerate((k, v) for k in AWKWARD for v in AWKWARD):
        headers = [("h", value), ("h", key)][: i % 3]
        producer.produce(topic, value, key, i % partitions, timestamp=1000 + i, headers=headers)
    producer.flush()


def contents(message):
    return message.key(), message.value(), message.headers() or [], message.timestamp()[1]


def test_a_refused_first_write_is_not_taken_for_stored(jobs, tmp_path):
    # librdkafka sends a partition's next request early only behind fewer than five records.
    (tmp_path / "config").write_text("batch.num.messages=4\n")
    with start_relayed_kafka(tmp_path) as (kafka, relay):
        topic = kafka.topic()
        kafka.send(topic, ["x"] * 100)
        through_relay = [f"--brokers={relay.address}", f"--kafka_config={tmp_path}/config"]
        flags = ["--scenario=origins", f"--topics={topic}", "--drain", *through_relay]
        flags.append("--producer=librdkafka")  # The native producer's first write goes alone.

        def write(output, *more):
            relay.refuse_next_write(kafka.topic(name=output))
            log = jobs.local(*flags, f"--output_topic={output}", *more).wait().log()
            kafka.await_stable(output)
            found = tally(((0, int(m.value())) for m in kafka.read(output)), {0: 100})
            assert found.lost == 0
            assert "did not confirm" in log
            return found

        assert write("exactly-once", f"--checkpoint={tmp_path}/checkpoint") == Tally(records=100)
        write("at-least-once")
        relay.refuse_next_write(kafka.topic(name="fed"))
        feeder = jobs.spawn([*kafka.feed_command("fed", "--records=100"), *through_relay])
        assert "did not confirm" in feeder.wait(1).log()
        jobs.environment = current_librdkafka()
        assert write("newer-library", f"--checkpoint={tmp_path}/newer") == Tally(records=100)


@pytest.mark.parametrize("sink", ["kafka", "files", "postgres"])
def test_a_frozen_writer_that_wakes_up_cannot_commit(kafka, postgres, jobs, tmp_path, sink):
    topic = kafka.topic()
    outputs = Outputs(kafka, postgres, tmp_path / "files", 1)
    kafka.send(topic, ["x"] * 100)
    flags = [f"--topics={topic}", f"--checkpoint={tmp_path}/checkpoint", *outputs.flags[sink]]
    job = jobs.driver(
        "--scenario=origins", *flags, "--gate=before", f"--dir={tmp_path}", "--executor_timeout=2s"
    )
    frozen = jobs.executor()
    wait_for((tmp_path / "held").exists, "rows to be written and not committed")
    frozen.signal(signal.SIGSTOP)
    (tmp_path / "release").touch()
    jobs.executor()
    job.await_records(100)
    frozen.signal(signal.SIGCONT)
    frozen.stop()  # It waits for its task, which goes on to commit.
    kafka.send(topic, ["x"] * 10)
    job.await_records(110)
    job.stop()
    outputs.check(kafka.offsets(topic), [sink])


@pytest.mark.parametrize("guarantee", ["exactly once", "at least once"])
def test_mirror_copies_records_as_they_are(kafka, jobs, tmp_path, guarantee):
    source, copy = kafka.topic(3, retention_ms="-1"), kafka.topic(3, retention_ms="-1")
    send_awkward(kafka, source, 3)
    jobs.program = "weir-mirror"
    checkpoint = [f"--checkpoint={tmp_path}/checkpoint"] if guarantee == "exactly once" else []
    job = jobs.drain(
        f"--topics={source}", f"--output_topic={copy}", "--keep_partitions", *checkpoint
    )
    assert f"Kafka topic {copy}, {guarantee}" in job.log()
    kafka.await_stable(copy)
    for n in range(3):
        before, after = (
            [contents(m) for m in kafka.read(t) if m.partition() == n] for t in (source, copy)
        )
        assert after == before and len(before) == 12
    # One transaction for each lane with rows, and so one marker in each partition.
    assert kafka.offsets(copy) == dict.fromkeys(range(3), 12 + len(checkpoint))


def test_keys_land_where_the_java_client_puts_them(kafka, jobs):
    source, by_java, by_weir = kafka.topic(2), kafka.topic(7), kafka.topic(7)
    keys = ["", *(f"ké{i}" * (i % 5 + 1) for i in range(200))]
    kafka.java("send", by_java, "none", text="".join(key + "\n" for key in keys))
    producer = kafka.producer()
    for key in keys:
        producer.produce(source, key, key)
    for i in range(20):
        producer.produce(source, str(i), partition=1)
    producer.flush()
    jobs.program = "weir-mirror"
    jobs.drain(f"--topics={source}", f"--output_topic={by_weir}")
    copied = list(kafka.read(by_weir))
    placed = {m.key(): m.partition() for m in copied if m.key() is not None}
    assert placed == {m.key(): m.partition() for m in kafka.read(by_java)}
    keyless = [(m.partition(), int(m.value())) for m in copied if m.key() is None]
    assert keyless == [(1, i) for i in range(20)]


def test_a_record_too_large_for_the_output_fails_its_batch(kafka, jobs, tmp_path):
    source, copy = kafka.topic(), kafka.topic(max_message_bytes="2000")
    kafka.send(source, ["small", "x" * 5000])
    jobs.program = "weir-mirror"
    flags = [f"--topics={source}", f"--output_topic={copy}", f"--checkpoint={tmp_path}/checkpoint"]
    assert "raise the topic's max.message.bytes" in jobs.local(*flags).wait(1).log()
    kafka.await_stable(copy)
    assert list(kafka.read(copy)) == []


def test_archive_keeps_binary_values_and_makes_few_files(kafka, jobs, tmp_path):
    topic, out = kafka.topic(4, retention_ms="-1"), tmp_path / "out"
    jobs.program = "weir-archive"
    job = jobs.local(f"--topics={topic}", f"--output_dir={out}")
    for _ in range(5):
        send_awkward(kafka, topic, 2)
        job.await_records(sum(kafka.offsets(topic).values()))
    job.stop()
    files = [path for path in out.rglob("*") if path.is_file()]
    assert len(files) == 2

    def field(row, name):
        if f"{name}_base64" in row:
            return base64.b64decode(row[f"{name}_base64"])
        return None if row[name] is None else row[name].encode()

    found = {}
    for row in (json.loads(line) for file in files for line in whole_lines(file)):
        headers = [(header["name"], field(header, "value")) for header in row["headers"]]
        origin = row["topic"], row["partition"], row["offset"]
        found[origin] = field(row, "key"), field(row, "value"), headers, row["timestamp"]
    assert found == {(topic, m.partition(), m.offset()): contents(m) for m in kafka.read(topic)}


def test_a_file_appears_by_age_when_the_topic_goes_quiet(kafka, jobs, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, ["a"])
    jobs.program = "weir-archive"
    jobs.local(f"--topics={topic}", f"--output_dir={tmp_path}", "--roll_age=500ms")
    [file] = wait_for(lambda: list(tmp_path.glob("*.jsonl")), "a file")
    assert json.loads(file.read_text())["value"] == "a"


def test_rows_hidden_by_a_crash_with_no_checkpoint_appear_in_the_next_run(kafka, jobs, tmp_path):
    topic, group = kafka.topic(3), kafka.name()
    kafka.send(topic, "abc")
    jobs.program = "weir-archive"
    flags = [f"--group={group}", f"--output_dir={tmp_path}/out"]
    job = jobs.driver(*flags, f"--topics={topic}")
    executor = jobs.executor()
    wait_for(lambda: kafka.committed(group, topic) == kafka.offsets(topic), "a commit")
    job.kill()
    executor.kill()
    jobs.drain(*flags, f"--topics={topic},{kafka.topic()}", "--lanes=1")
    rows = [json.loads(file.read_text()) for file in tmp_path.glob("out/*.jsonl")]
    assert sorted(row["value"] for row in rows) == list("abc")


def test_upsert_keeps_the_last_value_of_each_key(kafka, postgres, jobs):
    topic, table = kafka.topic(), postgres.table('"Key" text PRIMARY KEY, value bytea')
    keys = ["", "\\N", "a\tb\n", "\\.", "'); DROP TABLE x; --", "é"]
    producer = kafka.producer()
    for value in ["first", "second"]:
        for key in keys:
            producer.produce(topic, value, key)
    for key, value in zip(keys, AWKWARD, strict=True):
        producer.produce(topic, value, key)
    producer.flush()
    flags = ["--scenario=upsert", f"--topics={topic}", f"--postgres={postgres.connection}"]
    jobs.drain(*flags, f"--table=public.{table}", "--first_batch_records=3")
    assert dict(postgres.query(f"SELECT * FROM {table}")) == dict(zip(keys, AWKWARD, strict=True))

    assert '"absent" does not exist' in jobs.local(*flags, "--table=absent").wait(1).log()
    no_index = postgres.table('"Key" text, value text')
    assert "no unique" in jobs.local(*flags, f"--table={no_index}").wait(1).log()


def test_results_and_offsets_in_one_transaction(kafka, postgres, jobs, rng):
    postgres.query("CREATE TABLE word_counts (word bytea PRIMARY KEY, count bigint NOT NULL)")
    topic = kafka.topic(3)
    lines = [rng.choice(["", "a b", "b,c", "é a a"]) for _ in range(6000)]
    kafka.send(topic, lines)
    jobs.program = "weir-pgcount"
    flags = [f"--topics={topic}", f"--postgres={postgres.connection}", "--batch_interval=5ms"]
    for _ in range(8):
        job = jobs.local(*flags, "--max_rate=400")
        job.await_batches(rng.randint(1, 20))
        job.kill()
    last = jobs.local(*flags, "--max_rate=2000", "--drain")
    last.await_batches(5)
    postgres.crash()
    postgres.start()
    last.wait()
    assert 0 < sum(batch["records"] for batch in last.batches()) < len(lines)
    stored = {word.decode(): n for word, n in postgres.query("SELECT * FROM word_counts")}
    assert stored == Counter(" ".join(lines).split())
    offsets = postgres.query("SELECT partition, next_offset FROM weir_offsets")
    assert dict(offsets) == kafka.offsets(topic)


DELETING_JOB = """
import os, pyarrow as pa, weir
row = weir.Json(pa.schema({"gone": pa.bool_(), "a": pa.int32(), "b": pa.string(), "n": pa.int32()}))
table, server = os.environ["TABLE"], os.environ["DATABASE"]
sink = weir.PostgresSink(table, connection=server, upsert_key=["a", "b"], delete_column="gone")
weir.main(lambda job: job.kafka(format=row).write("out", sink))
"""


@pytest.mark.release
def test_postgres_deletes_and_a_keys_last_row_in_a_batch_wins(kafka, postgres, jobs, tmp_path):
    table = postgres.table("a int, b text, n int not null check (n < 9), primary key (a, b)")
    postgres.query(f"INSERT INTO {table} SELECT a, 'x', 0 FROM generate_series(1, 4) AS a")
    changes = [(1, True, None), (2, True, None), (2, None, 2), (3, False, 3), (3, True, None)]
    changes += [(5, False, 5), (5, True, None), (5, False, 6), (6, True, None), (7, False, 9)]
    rows = [{"a": a, "b": "x", "gone": gone, "n": n} for a, gone, n in changes]
    topic = kafka.topic()
    kafka.send(topic, map(json.dumps, [*rows, {"a": 4, "b": "other", "gone": True}]))
    (tmp_path / "job.py").write_text(DELETING_JOB)
    jobs.use_script(tmp_path / "job.py")
    jobs.environment |= {"TABLE": table, "DATABASE": postgres.connection}
    [batch] = jobs.drain(f"--topics={topic}", "--executors=1", "--on_bad_record=skip").batches()
    assert batch["bad_records"] == 1
    assert postgres.query(f"SELECT a, n FROM {table} ORDER BY a") == [(2, 2), (4, 0), (5, 6)]
