import os
import random

import pytest

from harness import wait_for
from harness.kafka import start_kafka
from harness.postgres import start_postgres
from harness.processes import Jobs


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with start_kafka(tmp_path_factory.mktemp("kafka"), brokers=3) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgres():
    with start_postgres() as server:
        yield server


@pytest.fixture
def jobs(kafka, tmp_path):
    with Jobs(tmp_path, kafka.bootstrap) as started:
        yield started
        for process in started.processes:
            print(f"--- {' '.join(process.popen.args)}\n{process.log()[-4000:]}")


@pytest.fixture
def watched(kafka, jobs, tmp_path):
    """A driver and an executor, with --http and all that gives them their metrics."""
    topic, http = kafka.topic(), "--http=127.0.0.1:0"
    kafka.send(topic, "abc")
    flags = ["--scenario=origins", f"--topics={topic}", f"--state_dir={tmp_path}", http]
    driver, executor = jobs.driver(*flags), jobs.executor(http)
    wait_for(lambda: "weir_watermark_timestamp_seconds" in driver.metrics(), "a watermark")
    return driver, executor


@pytest.fixture
def rng():
    seed = int(os.environ.get("WEIR_SEED", random.randrange(2**32)))
    print(f"WEIR_SEED={seed}")
    return random.Random(seed)


@pytest.fixture(params=["native", "librdkafka"])
def reader(request):
    return f"--reader={request.param}"
