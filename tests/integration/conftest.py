import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from harness import wait_for
from harness.browser import open_page
from harness.kafka import shared_kafka, stop_kafka
from harness.postgres import start_postgres
from harness.processes import Jobs, whole_lines

KAFKA_FOLDER = "SHARED_KAFKA_FOLDER"


def pytest_configure(config):
    """The first process owns the shared brokers' folder, and its workers inherit the name."""
    if KAFKA_FOLDER not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="weir-kafka-")
        os.environ[KAFKA_FOLDER] = folder.name
        config.add_cleanup(folder.cleanup)
        config.add_cleanup(lambda: stop_kafka(Path(folder.name)))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Starts with what keeps a worker busy for long, so that the workers end together."""
    long = {"long", "timeout", "xdist_group"}
    items.sort(key=lambda item: long.isdisjoint(mark.name for mark in item.iter_markers()))


@pytest.fixture(scope="session")
def kafka():
    """Three brokers that tests in other workers use at the same time."""
    return shared_kafka(Path(os.environ[KAFKA_FOLDER]))


@pytest.fixture(autouse=True)
def temporary_topics(request):
    uses_kafka = "kafka" in request.fixturenames
    with request.getfixturevalue("kafka").temporary_topics() if uses_kafka else nullcontext():
        yield


@pytest.fixture(scope="session")
def postgres():
    """This worker's own server, so a test may crash it."""
    with start_postgres() as server:
        yield server


@pytest.fixture
def jobs(kafka, tmp_path):
    with Jobs(tmp_path, kafka.bootstrap) as started:
        yield started
        for process in started.processes:
            print(f"--- {' '.join(process.popen.args)}\n{process.log()[-4000:]}")
            print(*whole_lines(process.stem.with_suffix(".progress"))[-1:])
        print(f"--- Kafka's errors\n{kafka.errors()}")


@pytest.fixture
def page(tmp_path):
    with open_page(tmp_path / "chromium") as opened:
        yield opened


@pytest.fixture
def watched(kafka, jobs, tmp_path):
    """A driver and an executor, with --http and all that gives them their metrics."""
    topic, http = kafka.topic(), "--http=127.0.0.1:0"
    kafka.send(topic, "abc")
    flags = ["--scenario=origins", f"--topics={topic}", f"--state_dir={tmp_path}", http]
    driver, executor = jobs.driver(*flags, "--catch_up_time=1s"), jobs.executor(http)
    last = {"weir_watermark_timestamp_seconds", "weir_executors_needed"}
    wait_for(lambda: last <= set(driver.metrics()), "the metrics that come last")
    return driver, executor


@pytest.fixture(params=["native", "librdkafka"])
def reader(request):
    return f"--reader={request.param}"
