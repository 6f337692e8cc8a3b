"""The time of day jumps under one process. Its library cannot be preloaded under a sanitizer."""

import signal

import pytest

from chaos.machine import Clock
from harness import wait_for

pytestmark = pytest.mark.release


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "clock")


def test_a_driver_whose_clock_is_set_back_still_notices_a_frozen_executor(kafka, jobs, clock):
    executor = jobs.executor("--executor_timeout=10m")
    jobs.environment |= clock.variables
    driver = jobs.driver(f"--topics={kafka.topic()}", "--executor_timeout=2s")
    driver.await_batches(1)
    clock.shift(-3600)
    wait_for(clock.was_read, "the driver to see the time")
    lost = driver.log().count("was lost")
    executor.signal(signal.SIGSTOP)
    driver.await_log("was lost", lost + 1)


def test_rows_are_not_bad_for_the_timestamps_of_a_wrong_clock(kafka, jobs, clock, tmp_path):
    source, copy = kafka.topic(), kafka.topic(message_timestamp_after_max_ms="3600000")
    kafka.send(source, "abc")
    clock.shift(7200)
    jobs.environment |= clock.variables
    flags = [f"--topics={source}", f"--output_topic={copy}", f"--checkpoint={tmp_path}/checkpoint"]
    job = jobs.local("--scenario=origins", *flags, "--drain", "--on_bad_record=skip")
    job.await_log("which is from this machine's clock")
    clock.shift(-7200)
    job.wait()
    kafka.await_stable(copy)
    assert [record.value() for record in kafka.read(copy)] == [b"0", b"1", b"2"]
