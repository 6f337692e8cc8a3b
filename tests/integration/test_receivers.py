import resource
import signal
import socket
from collections import Counter

import pytest
from records import values

from harness import wait_for
from harness.processes import sum_counts, whole_lines

RECEIVER = "--mode=receiver"
NUMBERS = Counter(["hold", *map(str, range(100))])


def test_one_partition_gives_a_task_for_each_block(kafka, jobs):
    topic = kafka.topic()
    jobs.spawn(kafka.feed_command(topic, "--rate=200"))
    job = jobs.local(
        f"--topics={topic}", RECEIVER, "--batch_interval=1s", "--executors=1", "--slots=1"
    )
    wait_for(lambda: [len(b["inputs"]) for b in job.batches()][-4:] == [5] * 4, "5 tasks a batch")
    blocks = [task["block"] for task in job.stop().inputs()]
    assert len(set(blocks)) == len(blocks)
    assert "no write-ahead log" in job.log()


def test_receivers_and_their_threads_share_the_group_and_spread_out(kafka, jobs):
    first, second, group = kafka.topic(2), kafka.topic(4), kafka.name()
    flags = [f"--topics={first},{second}", f"--group={group}", f"--other_topic={second}"]
    job = jobs.driver(*flags, RECEIVER, "--receivers=2", "--threads=2")
    jobs.executor()

    def members():
        [described] = kafka.admin.describe_consumer_groups([f"{group}.kafka.receivers"]).values()
        return [len(m.assignment.topic_partitions) for m in described.result().members]

    wait_for(lambda: members() == [1] * 6, "six members with a partition each")
    jobs.executor()
    sent = []

    def both_executors_receive():
        sent.extend([str(len(sent))] * 8)
        kafka.send(second, sent[-8:])
        job.await_records(len(sent))
        return len({task["executor"] for task in job.inputs()}) == 2

    wait_for(both_executors_receive, "a receiver to move")
    assert values(job.stop()) == sorted(sent)
    assert kafka.committed(group, second) == kafka.offsets(second)


def test_a_rebalance_and_a_leaving_executor_lose_and_repeat_nothing(kafka, jobs):
    topic = kafka.topic(2)
    sent = sorted(map(str, range(6000)))
    kafka.send(topic, sent)
    job = jobs.driver(f"--topics={topic}", RECEIVER, "--receivers=3", "--max_rate=2000")
    first = jobs.executor()
    job.await_records(500)
    kafka.grow(topic, 5)
    jobs.executor()
    job.await_log("has joined", 2)
    first.stop()
    job.await_records(len(sent))
    assert values(job.stop()) == sent


@pytest.mark.parametrize("cap", ["--max_rate=1500", "--max_rate_per_partition=750"])
def test_a_cap_wins_over_the_controller_and_idle_time_banks_little(kafka, jobs, cap):
    topic = kafka.topic(2)
    job = jobs.local(f"--topics={topic}", RECEIVER, "--receivers=2", cap)
    kafka.send(topic, ["x"] * 200)
    job.await_records(200)
    job.await_batches(len(job.batches()) + 15)
    idle_until = job.batches()[-1]["time_ms"]
    kafka.send(topic, ["x"] * 20_000)
    job.await_records(3000)
    batches = job.batches()
    seconds = (batches[-1]["time_ms"] + 100 - idle_until) / 1000
    assert sum(batch["records"] for batch in batches) - 200 <= 1500 * (seconds + 0.1)


def test_sigterm_cuts_the_last_block(kafka, jobs, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        jobs.program = "weir-socketcount"
        job = jobs.local(
            f"--port={server.getsockname()[1]}", "--block_interval=24h", "--max_rate=1e9"
        )
        connection, _ = server.accept()
        connection.sendall(b"a b\r\n\na")
        ends = [f":{port:04X}" for _, port in (connection.getpeername(), connection.getsockname())]

        def all_read():
            with open("/proc/net/tcp") as table:
                rows = [row.split() for row in table]
            return any(
                [row[1][-5:], row[2][-5:]] == ends and row[4].endswith(":00000000") for row in rows
            )

        wait_for(all_read, "the receiver to read")
        assert sum_counts(job.stop().lines()) == Counter(a=2, b=1)
        assert "are lost with the driver or their executor" in job.log()
        connection.close()


@pytest.fixture
def numbers(tmp_path):
    return ["--scenario=numbers", f"--dir={tmp_path}", "--drain", "--nospeculation"]


def synced(tmp_path):
    return int(wait_for(lambda: whole_lines(tmp_path / "synced"), "an acknowledgement")[0])


def test_acknowledged_blocks_survive_every_process(jobs, numbers, tmp_path):
    checkpoint = f"--checkpoint={tmp_path}/checkpoint"
    processes = [jobs.driver(*numbers, checkpoint), jobs.executor()]
    synced(tmp_path)
    for process in processes:
        process.kill()
    assert jobs.show(checkpoint)["waiting_slices"] > 0
    (tmp_path / "release").touch()

    block = max((tmp_path / "checkpoint/blocks").iterdir())
    good = block.read_bytes()
    block.write_bytes(good[:-2] + b"?" + good[-1:])
    damaged = jobs.local(*numbers, checkpoint).wait(1)
    assert f"{block.name}: its checksum does not match" in damaged.log()
    block.write_bytes(good)
    assert sum_counts(damaged.lines() + jobs.drain(*numbers, checkpoint).lines()) == NUMBERS
    assert list((tmp_path / "checkpoint/blocks").iterdir()) == []


@pytest.mark.parametrize("replicate", [True, False])
def test_with_no_log_a_lost_block_needs_a_replica(jobs, numbers, tmp_path, replicate):
    job = jobs.driver(*numbers, f"--replicate_blocks={replicate}", "--min_executors=2")
    executors = [jobs.executor(), jobs.executor()]
    owner = synced(tmp_path)
    victim, survivor = sorted(executors, key=lambda executor: executor.popen.pid != owner)
    victim.kill()
    (tmp_path / "release").touch()
    assert sum_counts(job.wait().lines()) == (NUMBERS if replicate else Counter())
    assert ("records are lost with the executor" in survivor.log()) != replicate


@pytest.mark.parametrize("restart_mode", ["direct", "receiver"])
def test_the_log_outlasts_kafka_and_commits_wait_for_batches(kafka, jobs, tmp_path, restart_mode):
    topic, group = kafka.topic(), kafka.name()
    checkpoint = f"--checkpoint={tmp_path}/checkpoint"
    flags = [
        "--scenario=obey",
        f"--topics={topic}",
        f"--group={group}",
        f"--dir={tmp_path}",
        checkpoint,
    ]
    kafka.send(topic, ["hold"])
    job = jobs.local(*flags, RECEIVER)
    wait_for((tmp_path / "held").exists, "a batch to stall")
    kafka.send(topic, ["waiting"])
    wait_for(lambda: jobs.show(checkpoint)["waiting_slices"], "a block behind it")
    job.kill()
    assert kafka.committed(group, topic) == {0: 0}
    deleted = 2 if restart_mode == "receiver" else 1  # Direct mode reads only planned blocks.
    kafka.delete_records(topic, deleted)
    (tmp_path / "release").touch()
    job = jobs.drain(*flags, f"--mode={restart_mode}")
    assert sum_counts(job.lines()) == Counter(hold=1, waiting=1)
    assert kafka.committed(group, topic) == {0: 2}


def test_with_no_log_a_lost_block_is_read_from_kafka_again(kafka, jobs, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, ["a", "hold", "a"])
    job = jobs.driver(
        "--scenario=obey", f"--topics={topic}", f"--dir={tmp_path}", RECEIVER, "--drain"
    )
    first = jobs.executor()
    wait_for((tmp_path / "held").exists, "a batch to stall")
    first.signal(signal.SIGKILL)
    (tmp_path / "release").touch()
    second = jobs.executor()
    assert sum_counts(job.wait().lines()) == Counter(a=2, hold=1)
    assert "from Kafka again" in second.log()


def test_a_log_that_cannot_be_written_stops_the_job_before_any_commit(kafka, jobs, tmp_path):
    topic, group = kafka.topic(), kafka.name()
    kafka.send(topic, ["x" * 5000])
    flags = [f"--topics={topic}", f"--group={group}", RECEIVER, f"--checkpoint={tmp_path}/c"]
    job = jobs.driver(*flags)
    executor = jobs.executor()
    resource.prlimit(executor.popen.pid, resource.RLIMIT_FSIZE, (4000, 4000))
    assert "attempt 4 of 4: cannot write" in job.wait(1).log()
    assert kafka.committed(group, topic) == {0: 0}
    assert len(jobs.drain(*flags).lines()) == 1


def test_spilled_blocks_are_read_back_by_other_executors(kafka, jobs, tmp_path):
    topic, copy = kafka.topic(4), kafka.topic(4)
    sent = [str(i).ljust(2000) for i in range(8000)]
    kafka.send(topic, sent)
    jobs.program = "weir-mirror"
    flags = [f"--topics={topic}", f"--output_topic={copy}", "--keep_partitions", "--nobackpressure"]
    jobs.drain(*flags, RECEIVER, "--block_memory_mb=1", "--spill_mb=4", f"--spill_dir={tmp_path}")
    copied = sorted(kafka.read(copy), key=lambda message: message.partition())
    assert [m.value().decode() for m in copied] == [v for n in range(4) for v in sent[n::4]]


def test_topics_that_come_and_go_are_followed_also_over_a_quick_restart(kafka, jobs):
    prefix = kafka.name()
    first = kafka.topic(name=f"{prefix}-a")
    flags = [f"--topic_pattern={prefix}-.", f"--group={kafka.name()}", RECEIVER]
    job = jobs.local(*flags, "--discovery_interval=200ms")
    kafka.send(first, ["one"])
    job.await_records(1)
    second = kafka.topic(name=f"{prefix}-b")
    kafka.send(second, ["two"])
    job.await_records(2)
    kafka.delete(second)
    job.await_batches(len(job.batches()) + 10)
    kafka.send(first, ["three"])
    job.await_records(3)
    assert values(job.stop()) == ["one", "three", "two"]
    kafka.grow(first, 2)
    kafka.send(first, ["four"], partition=1)
    assert values(jobs.drain(*flags)) == ["four"]


def test_a_stop_makes_room_for_the_last_blocks(kafka, jobs, tmp_path):
    topic, group = kafka.topic(), kafka.name()
    kafka.send(topic, ["hold", *["x" * 10_000] * 1500])
    flags = ["--scenario=obey", f"--topics={topic}", f"--group={group}", f"--dir={tmp_path}"]
    flags += [RECEIVER, "--block_mb=1", "--block_memory_mb=2", "--spill_mb=0", "--nobackpressure"]
    job = jobs.local(*flags)
    wait_for((tmp_path / "held").exists, "a batch to stall")
    job.signal(signal.SIGTERM)
    (tmp_path / "release").touch()
    assert sum_counts(job.wait().lines()).total() == kafka.committed(group, topic)[0]
