"""Whole jobs whose checkpoint is in MinIO."""

import json
import math
import shutil
import signal
import time

import pytest

from harness import ROOT, wait_for
from harness.minio import SECRET, start_minio
from harness.s3_proxy import lose_answer, lose_request, slow_down, start_s3_proxy, strip_condition

pytestmark = [pytest.mark.conda, pytest.mark.xdist_group("checkpoint_in_bucket")]
SAMPLE = ROOT / "tests/samples/bucket-1"


@pytest.fixture(scope="module")
def minio():
    with start_minio() as server:
        yield server


@pytest.fixture
def proxy(minio, jobs):
    with start_s3_proxy(minio.port) as started:
        jobs.environment |= started.environment
        yield started


@pytest.fixture
def bucket(minio):
    return minio.bucket()


@pytest.fixture
def running(kafka, jobs, proxy, bucket):
    """The topic and the flags of a running word count."""
    jobs.program = "weir-wordcount"
    topic = kafka.topic()
    return topic, ["--running", f"--checkpoint=s3://{bucket}/job", f"--topics={topic}"]


def state(jobs, checkpoint):
    shown = jobs.start("state", "show", checkpoint, "--state=totals").wait()
    return {row["key"]: row["value"] for row in map(json.loads, shown.lines())}


def watch(proxy, pattern):
    """The list to which the first line of each such request is added."""
    seen = []

    def note(request, forward):
        seen.append(request.line)
        return forward(request)

    proxy.inject(note, pattern, math.inf)
    return seen


@pytest.mark.parametrize("mode", ["direct", "receiver"])
def test_lost_answers_an_outage_and_a_crash_lose_nothing(kafka, jobs, proxy, running, mode):
    topic, flags = running
    flags += [f"--mode={mode}", "--lanes=2", "--snapshot_interval=0s", "--lease=1s"]
    driver, executor = jobs.driver(*flags), jobs.executor()
    for count, fault in enumerate([lose_answer, slow_down, lose_request], start=1):
        proxy.inject(fault, "^PUT .*/(log|state|blocks)/", 4)
        kafka.send(topic, "ab")
        driver.await_records(2 * count)
    proxy.inject(lose_request, "", math.inf)
    kafka.send(topic, "a")
    before = proxy.requests.total()
    wait_for(lambda: proxy.requests.total() > before + 12, "several tries")
    proxy.heal()
    driver.await_records(7)
    assert driver.lines()[-1] == "a\t4" and SECRET not in driver.log() + executor.log()
    driver.kill()
    executor.kill()
    kafka.send(topic, "b")
    jobs.drain(*flags)
    assert state(jobs, flags[1]) == {"a": 4, "b": 4}


def test_a_job_whose_state_cannot_be_saved_is_shown_as_stalled(kafka, jobs, proxy, running):
    topic, flags = running
    driver = jobs.driver(*flags, "--snapshot_interval=0s", "--http=127.0.0.1:0")
    jobs.executor()
    proxy.inject(slow_down, "^PUT .*/state/", math.inf)
    kafka.send(topic, "a")
    driver.await_records(1)
    wait_for(lambda: driver.api("status")["state"] == "stalled", "a minute to pass", 120, pause=1)
    kafka.send(topic, "a")
    driver.await_records(2)
    shown = driver.api("status")
    writer = shown["executors"][0]["address"]
    assert shown["verdict"].startswith(f"Executor {writer} has been saving its state")
    proxy.heal()
    wait_for(lambda: driver.api("status")["state"] == "keeping_up", "the job to recover")


def test_a_batch_is_one_put_and_an_idle_job_only_beats(kafka, jobs, proxy, minio, bucket, running):
    topic, flags = running
    puts = watch(proxy, "^PUT .*/job/(log|state)/")
    beats = watch(proxy, "^PUT .*/job/beat")
    pace = ["--batch_interval=20ms", "--max_rate=100", "--lease=600ms"]
    job = jobs.local(*flags, *pace, "--lanes=1", "--executors=1", "--snapshot_interval=1h")
    rounds = 0
    while len(job.batches()) <= 70:  # Enough for the log to be trimmed twice.
        kafka.send(topic, ["a"] * 200)
        rounds += 1
        job.await_records(200 * rounds)
    # The commit of a round's last batch has no plan to go with.
    assert len(job.batches()) <= len(puts) <= len(job.batches()) + 7 + 2 * rounds
    assert job.stop().lines()[-1] == f"a\t{200 * rounds}"
    assert len(minio.keys(bucket)) < 45

    job = jobs.local(*flags, *pace, "--executors=1", "--snapshot_interval=0s")
    kafka.send(topic, "a")
    job.await_records(1)
    wait_for(lambda: state(jobs, flags[1]) == {"a": 200 * rounds + 1}, "a snapshot")

    def requests_over_beats(count):
        first, before = len(beats), proxy.requests.total()
        wait_for(lambda: len(beats) >= first + count, "beats")
        return proxy.requests.total() - before

    requests_over_beats(3)
    written = len(puts)
    assert requests_over_beats(6) <= 3 * 7  # Each is a list, a put and a delete.
    assert len(puts) == written
    kafka.send(topic, "a")
    job.await_records(2)
    assert job.lines()[-1] == f"a\t{200 * rounds + 2}"


def test_a_standby_shuts_a_frozen_driver_out(kafka, jobs, running):
    topic, flags = running
    flags += ["--lease=1s", "--executors=1"]
    first = jobs.local(*flags)
    kafka.send(topic, "a")
    first.await_records(1)
    second = jobs.local(*flags)
    second.await_log("waiting as a standby")
    first.popen.send_signal(signal.SIGSTOP)
    kafka.send(topic, "a")
    second.await_records(1)
    first.popen.send_signal(signal.SIGCONT)
    assert "taken over" in first.wait(1).log()
    assert second.stop().lines()[-1] == "a\t2" and first.lines() == ["a\t1"]


def test_a_killed_driver_is_replaced_in_a_store_that_is_always_slow(kafka, jobs, proxy, running):
    topic, flags = running
    flags += ["--lease=500ms", "--executors=1", "--lanes=1"]
    first = jobs.local(*flags)
    first.await_log("in charge")
    first.kill()
    proxy.inject(
        lambda request, forward: time.sleep(0.2) or forward(request), "^GET .*list-type", math.inf
    )
    kafka.send(topic, "a")
    assert jobs.drain(*flags).lines() == ["a\t1"]


def test_a_store_that_ignores_conditions_is_refused(jobs, proxy, running):
    proxy.inject(strip_condition, "", math.inf)
    assert "If-None-Match" in jobs.local(*running[1]).wait(1).log()


def test_a_job_moves_from_a_folder_to_a_bucket_and_back(kafka, jobs, bucket, running, tmp_path):
    topic, (mode, in_bucket, topics) = running
    places = [f"{tmp_path}/first", f"s3://{bucket}/job", f"{tmp_path}/last"]
    for count, place in enumerate(places, start=1):
        if count > 1:
            copy = ["checkpoint", "copy", f"--checkpoint={places[count - 2]}", f"--to={place}"]
            assert "never again" in jobs.start(*copy).wait().log()
            assert "copy to a place that is empty" in jobs.start(*copy).wait(1).log()
        kafka.send(topic, "a")
        job = jobs.local(mode, topics, f"--checkpoint={place}", "--lease=1s", "--lanes=2")
        job.await_records(1)
        assert job.lines()[-1] == f"a\t{count}"
        job.stop()
    assert (
        len(
            {
                jobs.start("checkpoint", "show", f"--checkpoint={it}").wait().lines()[1]
                for it in places
            }
        )
        == 1
    )

    savepoint = f"--savepoint=s3://{bucket}/saved"
    jobs.start("savepoint", "create", in_bucket, savepoint).wait()
    jobs.start("checkpoint", "reset", in_bucket, "--drop_state=totals").wait()
    for place in (in_bucket, f"--checkpoint=s3://{bucket}/new"):
        jobs.start("savepoint", "restore", savepoint, place).wait()
        assert jobs.drain(mode, topics, place).lines() == ["a\t3"]


def test_the_last_releases_checkpoint_can_be_copied(jobs, running, bucket, tmp_path):
    folder, place = (
        shutil.copytree(ROOT / "tests/samples/state-1", tmp_path / "c"),
        f"s3://{bucket}/a",
    )
    jobs.start("checkpoint", "copy", f"--checkpoint={folder}", f"--to={place}").wait()
    shown = jobs.start("state", "show", f"--checkpoint={place}", "--state=running").wait()
    assert sorted(shown.lines()) == [f'{{"key":{key},"value":1}}' for key in range(3)]


def test_a_bucket_of_format_one(kafka, jobs, minio, bucket, running):
    """Its driver was killed once it had counted "a", "a" and "b" from the topic "bucket-sample"."""
    for file in filter(lambda it: it.is_file(), SAMPLE.rglob("*")):
        minio.call("PUT", f"/{bucket}/job/{file.relative_to(SAMPLE)}", body=file.read_bytes())
    mode, checkpoint, _ = running[1]
    assert state(jobs, checkpoint) == {"a": 2, "b": 1}
    kafka.send(kafka.topic(name="bucket-sample"), "b")
    start_over = ["--start=earliest", f"--brokers={kafka.bootstrap}", "--lease=1s"]
    jobs.start("checkpoint", "reset", checkpoint, *start_over).wait()
    assert jobs.drain(mode, checkpoint, "--topics=bucket-sample").lines() == ["b\t2"]
