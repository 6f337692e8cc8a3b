"""Drivers and executors as separate processes: placement, joining, leaving and stopping."""

import os
import select
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import BIN, wait_for
from harness.outputs import Outputs, Tally, tally, tally_states
from harness.processes import sum_counts, whole_lines


def test_tasks_run_on_their_leaders_host_and_follow_it(kafka, jobs, reader):
    topic = kafka.topic(6)
    jobs.program = "weir-wordcount"
    job = jobs.driver(f"--topics={topic}", "--min_executors=3", "--locality_wait=10s", reader)
    for host in ["localhost", "127.0.0.2", "127.0.0.3"]:
        jobs.executor(f"--host={host}")
    feeder = jobs.spawn(kafka.feed_command(topic, "--rate=200"))

    def share_local(first):
        hosts = {n: f"127.0.0.{leader}" for n, leader in kafka.leaders(topic).items()}
        wait_for(lambda: len(job.inputs()) >= first + 120, "more tasks")
        tasks = job.inputs()[first:]
        local = [
            t["host"].replace("localhost", "127.0.0.1") == hosts[t["partition"]] for t in tasks
        ]
        return sum(local) / len(local)

    assert share_local(0) >= 0.95
    kafka.move_leader(topic, 0, kafka.leaders(topic)[0] % 3 + 1)
    job.await_batches(len(job.batches()) + 3)
    assert share_local(len(job.inputs())) >= 0.95
    feeder.kill()
    job.await_records(sum(kafka.offsets(topic).values()))
    words = Counter(word for m in kafka.read(topic) for word in m.value().decode().split())
    job.await_records(sum(kafka.offsets(topic).values()))
    assert sum_counts(job.stop().lines()) == words


@pytest.fixture
def held(kafka, tmp_path):
    """Flags for a job that stops in its first batch until the file "release" exists."""
    topic = kafka.topic(2)
    kafka.send(topic, ["a", "a", "hold", "b"])
    return ["--scenario=obey", f"--topics={topic}", f"--dir={tmp_path}", "--nospeculation"]


HELD_COUNTS = Counter(a=2, hold=1, b=1)


def holder(tmp_path):
    return int(wait_for(lambda: whole_lines(tmp_path / "held"), "a task to hold")[0])


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_executors_tasks_run_elsewhere(jobs, held, tmp_path, fault):
    job = jobs.driver(*held, "--drain", "--executor_timeout=2s")
    first = jobs.executor()
    assert holder(tmp_path) == first.popen.pid
    first.signal(fault)
    (tmp_path / "release").touch()
    jobs.executor()
    assert sum_counts(job.wait().lines()) == HELD_COUNTS


def test_a_straggler_gets_a_speculative_attempt(jobs, held, tmp_path):
    job = jobs.local(*held, "--speculation", "--drain")
    wait_for(lambda: len(set(whole_lines(tmp_path / "held"))) == 2, "a second attempt")
    (tmp_path / "release").touch()
    assert sum_counts(job.wait().lines()) == HELD_COUNTS


def test_sigterm_finishes_and_commits_the_running_batch(kafka, jobs, held, tmp_path):
    group = kafka.name()
    job = jobs.local(*held, f"--group={group}")
    child = holder(tmp_path)
    job.signal(signal.SIGTERM)
    job.await_log("stopping")
    (tmp_path / "release").touch()
    assert sum_counts(job.wait().lines()) == HELD_COUNTS
    assert kafka.committed(group, job.inputs()[0]["topic"]) == {0: 2, 1: 2}
    assert not Path(f"/proc/{child}").exists()


def test_a_stop_that_cannot_finish_times_out(jobs, held, tmp_path):
    job = jobs.local(*held, "--stop_timeout=200ms")
    holder(tmp_path)
    job.signal(signal.SIGINT)
    assert "left uncommitted" in job.wait(1).log()


def test_an_executor_finishes_its_batch_before_it_leaves(jobs, held, tmp_path):
    job = jobs.driver(*held)
    executor = jobs.executor()
    holder(tmp_path)
    executor.signal(signal.SIGTERM)
    (tmp_path / "release").touch()
    executor.wait()
    assert sum_counts(job.stop().lines()) == HELD_COUNTS


def test_an_executor_outlives_drivers_and_takes_their_new_flags(kafka, jobs):
    executor = jobs.executor()
    for word in ["one", "two"]:
        topic = kafka.topic()
        kafka.send(topic, [word])
        job = jobs.driver("--scenario=obey", f"--topics={topic}", "--drain")
        assert job.wait().lines() == [f"{word}\t1"]
    assert "starting afresh" in executor.stop().log()


def test_another_build_or_graph_is_refused(kafka, jobs):
    job = jobs.driver("--scenario=by_pid", f"--topics={kafka.topic()}")
    assert "another graph" in jobs.executor().wait(1).log()
    jobs.program = "weir-wordcount"
    assert "another build" in jobs.executor().wait(1).log()
    assert job.stop().batches() == []


def test_output_that_cannot_be_written_is_not_committed(kafka):
    topic, group = kafka.topic(), kafka.name()
    kafka.send(topic, ["word"])
    command = [BIN / "weir-wordcount", "local", f"--brokers={kafka.bootstrap}", "--drain"]
    with open("/dev/full", "w") as full:
        job = subprocess.run(
            [*command, f"--topics={topic}", f"--group={group}"], stdout=full, stderr=subprocess.PIPE
        )
    assert job.returncode == 1 and b"cannot write standard output" in job.stderr
    assert kafka.committed(group, topic) == {0: 0}


def test_a_driver_whose_output_is_stalled_still_sees_executors_come_and_go(kafka, jobs):
    topic, words = kafka.topic(), [f"{n:0100}" for n in range(5000)]
    kafka.send(topic, words)
    jobs.program = "weir-wordcount"
    pipe = jobs.next_progress_log().with_suffix(".out")
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as output:
        flags = [f"--topics={topic}", "--nobackpressure", "--lanes=1", "--executor_timeout=5s"]
        job = jobs.driver(*flags, "--drain")
        jobs.executor()
        # The batch's lines come in one message, which is far larger than the pipe.
        wait_for(lambda: select.select([output], [], [], 0)[0], "the first lines")
        frozen = jobs.executor()
        job.await_log("has joined", 2)
        frozen.signal(signal.SIGSTOP)
        job.await_log("was lost")
        assert not job.batches()
        os.set_blocking(output.fileno(), True)
        assert set(sum_counts(output.read().splitlines())) == set(words)
    job.wait()


def test_help_and_bad_usage(jobs):
    text = "\n".join(jobs.start("--help").wait().lines())
    assert all(word in text for word in ["local", "driver", "executor", "--drain", "--scenario"])
    for arguments in [[], ["sideways"], ["local"], ["executor"], ["local", "--nonsense"]]:
        job = jobs.start(*arguments).wait(2)
        assert job.lines() == [] and "error" in job.log()


@pytest.mark.parametrize("mode", ["direct", "receiver"])
def test_a_rolling_restart_and_a_scale_down_fail_nothing(kafka, postgres, jobs, tmp_path, mode):
    topic, outputs = kafka.topic(4), Outputs(kafka, postgres, tmp_path / "files", 4)
    flags = ["--scenario=origins", f"--topics={topic}", f"--checkpoint={tmp_path}/c", "--lanes=4"]
    flags += [*outputs.all_flags, f"--state_dir={tmp_path}/states", f"--mode={mode}"]
    driver = jobs.driver(*flags, "--receivers=2", "--http=127.0.0.1:0")
    executors = [jobs.executor(), jobs.executor()]
    feeder = jobs.spawn(kafka.feed_command(topic, "--rate=1000", "--line_bytes=12"))
    for replace in (True, True, False):
        driver.await_records(sum(batch["records"] for batch in driver.batches()) + 1000)
        if replace:
            executors.append(jobs.executor())
            executors[-1].await_log("serving the driver")
        executors.pop(0).stop()
    driver.await_records(sum(batch["records"] for batch in driver.batches()) + 1000)
    assert driver.api("status")["failures"] == []
    feeder.kill()
    assert "rebuilding" not in driver.stop().log()
    jobs.driver(*flags, "--drain", "--close_windows").wait()
    ends = kafka.offsets(topic)
    results = [tally(outputs.read(sink), ends) for sink in outputs.flags]
    results += tally_states(tmp_path / "states", ends).values()
    assert results == [Tally(sum(ends.values()))] * 6


def test_executors_that_join_a_first_batch_do_not_fence_its_writers(kafka, jobs, tmp_path):
    topic = kafka.topic(4)
    flags = ["--scenario=origins", f"--topics={topic}", f"--checkpoint={tmp_path}/c"]
    flags += [f"--output_topic={kafka.topic(4)}", f"--state_dir={tmp_path}/states"]
    for _ in range(4):
        driver = jobs.driver(*flags, "--http=127.0.0.1:0")
        driver.await_log("listening for executors")
        executors = [jobs.executor() for _ in range(3)]
        driver.await_batches(10)
        kafka.send(topic, "abcdefgh")
        driver.await_records(8)
        assert driver.api("status")["failures"] == []
        for process in (driver, *executors):
            process.stop()


def test_locality_goes_by_the_node_where_that_is_not_the_address(kafka, jobs):
    topic = kafka.topic(3)
    kafka.send(topic, "abc")
    driver = jobs.driver(f"--topics={topic}", "--drain", "--min_executors=3")
    for n in (1, 2, 3):
        jobs.executor("--host=127.0.0.9", f"--node=127.0.0.{n}")
    hosts = {task["partition"]: task["host"] for task in driver.wait().inputs()}
    assert hosts == {partition: f"127.0.0.{n}" for partition, n in kafka.leaders(topic).items()}
