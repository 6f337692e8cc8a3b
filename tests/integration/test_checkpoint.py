import shutil
import signal

import pytest
from records import values

from harness import BIN, wait_for
from harness.outputs import Outputs
from harness.processes import free_address


@pytest.fixture
def checkpoint(tmp_path):
    return f"--checkpoint={tmp_path}/checkpoint"


def offsets(shown):
    return [position["offset"] for position in shown["positions"]]


def test_latest_is_pinned_and_a_restart_goes_on(kafka, jobs, checkpoint):
    topic = kafka.topic(2)
    kafka.send(topic, ["old"], partition=0)
    flags = [f"--topics={topic}", "--start=latest", checkpoint]
    assert values(jobs.drain(*flags)) == []
    assert offsets(jobs.show(checkpoint)) == [1, 0]
    kafka.grow(topic, 3)
    kafka.send(topic, "abc")
    job = jobs.drain(*flags, "--executors=1", "--lanes=3")
    assert values(job) == list("abc")
    assert job.batches()[0]["batch"] == 2
    assert values(jobs.drain(*flags)) == []


def test_a_half_written_batch_is_replayed_under_new_code_and_limits(
    kafka, postgres, jobs, checkpoint, tmp_path
):
    topic = kafka.topic(3)
    outputs = Outputs(kafka, postgres, tmp_path / "files", 3)
    kafka.send(topic, ["x"] * 300)
    flags = ["--scenario=origins", f"--topics={topic}", checkpoint, *outputs.all_flags]
    job = jobs.local(*flags, "--gate=after", f"--dir={tmp_path}", "--first_batch_records=90")
    wait_for((tmp_path / "held").exists, "the sinks to commit")
    job.kill()
    assert len(list(outputs.read("postgres"))) >= 30
    [unfinished] = jobs.show(checkpoint)["unfinished"]

    assert "half-written" in jobs.local(*flags, "--lanes=2").wait(1).log()
    job = jobs.drain(*flags, "--executors=3", "--first_batch_records=7")
    replayed = [(task["from"], task["until"]) for task in job.batches()[0]["inputs"]]
    assert replayed == [(r["from"], r["until"]) for r in unfinished["ranges"]] == [(0, 30)] * 3
    outputs.check(kafka.offsets(topic))

    kafka.send(topic, ["x"] * 30)
    jobs.drain(*flags, "--lanes=2")
    assert len(set(outputs.read("files"))) == 330
    outputs.check(kafka.offsets(topic), ["kafka", "postgres"])


def test_a_new_checkpoint_is_not_mistaken_for_the_old_one(kafka, postgres, jobs, tmp_path):
    topic = kafka.topic()
    outputs = Outputs(kafka, postgres, tmp_path / "files", 1)
    flags = ["--scenario=origins", f"--topics={topic}", f"--group={kafka.name()}"]
    for name in ["first", "second"]:
        kafka.send(topic, ["x"] * 5)
        jobs.drain(*flags, *outputs.all_flags, f"--checkpoint={tmp_path / name}")
    for sink in outputs.flags:
        assert sorted(outputs.read(sink)) == [(0, offset) for offset in range(10)]


@pytest.mark.parametrize("sink", ["kafka", "files", "postgres"])
def test_an_old_copy_of_the_checkpoint_is_refused(
    kafka, postgres, jobs, checkpoint, tmp_path, sink
):
    topic = kafka.topic()
    outputs = Outputs(kafka, postgres, tmp_path / "files", 1)
    flags = ["--scenario=origins", f"--topics={topic}", *outputs.flags[sink]]
    kafka.send(topic, ["x"] * 5)
    jobs.drain(*flags, checkpoint)
    shutil.copytree(tmp_path / "checkpoint", tmp_path / "copy")
    kafka.send(topic, ["x"] * 5)
    jobs.drain(*flags, checkpoint)
    kafka.send(topic, ["x"] * 5)
    for _ in range(2):
        job = jobs.local(*flags, f"--checkpoint={tmp_path}/copy").wait(1)
        assert "the checkpoint is older than the output" in job.log()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_standby_takes_over(kafka, postgres, jobs, checkpoint, tmp_path, fault):
    topic, second = kafka.topic(2), free_address()
    outputs = Outputs(kafka, postgres, tmp_path / "files", 2)
    kafka.send(topic, ["x"] * 1000)
    flags = ["--scenario=origins", f"--topics={topic}", checkpoint, *outputs.all_flags]
    leader = jobs.driver(*flags, "--max_rate=50")
    jobs.executor(f"--driver={jobs.address},{second}")
    leader.await_batches(2)
    standby = jobs.driver(*flags, f"--listen={second}", "--drain")
    standby.await_log("waiting as a standby")
    leader.await_batches(len(leader.batches()) + 3)
    assert standby.batches() == []
    leader.signal(fault)
    standby.wait()
    if fault == signal.SIGSTOP:
        leader.signal(signal.SIGCONT)
        assert "another driver has taken over" in leader.wait(1).log()
    assert leader.batches()[-1]["batch"] < standby.batches()[0]["batch"]
    outputs.check(kafka.offsets(topic))


def test_reset_moves_to_offsets_or_a_time(kafka, jobs, checkpoint):
    topic = kafka.topic(2, retention_ms="-1")
    producer = kafka.producer()
    for i in range(6):
        producer.produce(topic, str(i), partition=i % 2, timestamp=1_700_000_000_000 + i)
    producer.flush()
    flags = [f"--topics={topic}", checkpoint]
    reset = ["checkpoint", "reset", checkpoint, f"--brokers={kafka.bootstrap}"]
    job = jobs.local(*flags)
    job.await_records(6)
    assert "a driver is using" in jobs.start(*reset, "--start=earliest").wait(1).log()
    job.stop()
    jobs.environment = {"WEIR_START": "latest"}  # That is for the job.
    assert "say where to" in jobs.start(*reset).wait(2).log()
    jobs.environment = {}
    assert "has no topic" in jobs.start(*reset, f"--start_offsets={topic}:2:0").wait(2).log()
    jobs.start(*reset, f"--start_offsets={topic}:1:1").wait()
    assert values(jobs.drain(*flags)) == ["3", "5"]
    jobs.start(*reset, "--start=1700000000004").wait()
    assert values(jobs.drain(*flags)) == ["4", "5"]


def test_reset_gets_past_deleted_records_and_replays_the_rest(kafka, jobs, checkpoint):
    topic = kafka.topic(2)
    kafka.send(topic, "abcdef")
    flags = [f"--topics={topic}", checkpoint]
    planned = jobs.driver(*flags)  # With no executor, it plans a batch and no more.
    planned.await_log("reads 2 partitions")
    wait_for(lambda: jobs.show(checkpoint).get("unfinished"), "a plan")
    planned.stop()
    kafka.delete_records(topic, 2)
    assert "offsets [0, 2) were deleted" in jobs.local(*flags).wait(1).log()
    jobs.start("checkpoint", "reset", checkpoint, f"--start_offsets={topic}:0:2").wait()
    assert values(jobs.drain(*flags)) == list("bdef")


def test_a_topic_recreated_while_the_job_was_down_needs_a_reset(kafka, jobs, checkpoint):
    topic = kafka.topic()
    kafka.send(topic, ["old"] * 5)
    flags = [f"--topics={topic}", checkpoint]
    jobs.drain(*flags)
    kafka.send(kafka.recreate(topic), ["new"] * 8)
    assert "deleted and created again" in jobs.local(*flags).wait(1).log()
    jobs.start(
        "checkpoint", "reset", *flags, f"--brokers={kafka.bootstrap}", "--start=earliest"
    ).wait()
    assert values(jobs.drain(*flags)) == ["new"] * 8


def test_damage_is_refused_and_a_torn_tail_is_not(kafka, jobs, checkpoint, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, ["a"])
    flags = [f"--topics={topic}", checkpoint]
    assert "cannot list" in jobs.start("checkpoint", "show", checkpoint).wait(1).log()
    jobs.drain(*flags)
    [log] = (tmp_path / "checkpoint").glob("log-*")
    good = log.read_bytes()
    damaged = good[:40] + bytes([good[40] ^ 1]) + good[41:]
    log.write_bytes(damaged)
    assert f"the checkpoint is damaged: {log}" in jobs.local(*flags).wait(1).log()
    assert log.read_bytes() == damaged
    log.write_bytes(good + b"\0\0\0\x20torn")
    assert values(jobs.drain(*flags)) == []


def test_a_full_disk_stops_the_job_and_loses_nothing(kafka, jobs, checkpoint):
    topic = kafka.topic()
    kafka.send(topic, map(str, range(500)))
    jobs.executor()
    flags = [f"--topics={topic}", checkpoint, "--drain"]
    command = [str(BIN / jobs.program), "driver", f"--listen={jobs.address}", "--max_rate=10"]
    full = jobs.spawn(
        ["prlimit", "--fsize=1500", *command, f"--brokers={kafka.bootstrap}", *flags]
    ).wait(1)
    assert "cannot write the checkpoint" in full.log()
    assert {*values(full), *values(jobs.driver(*flags).wait())} == set(map(str, range(500)))
