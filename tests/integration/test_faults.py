import itertools
import os
import signal
import subprocess
import sys

import pytest
from records import WAYS_IN

from chaos import folder
from chaos.storm import schedule
from harness import ROOT
from harness.kafka import start_kafka
from harness.outputs import Outputs


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """Brokers that these tests may kill."""
    with start_kafka(tmp_path_factory.mktemp("kafka"), brokers=3) as cluster:
        yield cluster


@pytest.mark.xdist_group("chaos")
@pytest.mark.parametrize("mode", ["direct", "receiver"])
@pytest.mark.parametrize("state", [False, True], ids=["stateless", "stateful"])
def test_a_short_chaos_run(kafka, postgres, jobs, rng, mode, state):
    options = folder.Options(rng.getrandbits(32), faults=10, rate=3000, mode=mode, state=state)
    folder.run(kafka, postgres, jobs, options)


@pytest.mark.release
@pytest.mark.xdist_group("chaos")
def test_a_short_chaos_run_of_sql(kafka, postgres, jobs, rng):
    options = folder.Options(rng.getrandbits(32), faults=6, rate=1500, language="SQL")
    folder.run(kafka, postgres, jobs, options)


@pytest.mark.root
@pytest.mark.release
@pytest.mark.long
def test_a_short_chaos_run_of_python_with_links_clocks_and_disks(rng):
    """It has one of each kind, but for the signals that the other runs send."""
    command = [sys.executable, "-B", ROOT / "tests/chaos/main.py", "--python", "--faults=0"]
    command += ["--only=^(?!.*(killed|freeze))", f"--seed={rng.getrandbits(32)}"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": f"{ROOT}/tests"}, check=True)


def test_a_seed_decides_the_schedule_of_faults():
    def bursts(seed):
        return list(itertools.islice(schedule(seed, {"common": 1000, "rare": 1}), 50))

    assert bursts(1) == bursts(1) != bursts(2)
    assert {blow.kind for burst in bursts(1)[:2] for blow in burst} == {"common", "rare"}


@pytest.mark.xdist_group("outages")
@pytest.mark.parametrize("way_in", WAYS_IN)
def test_outages_of_all_kafka_and_of_postgres_are_ridden_out(
    kafka, postgres, jobs, tmp_path, way_in
):
    topic = kafka.topic(2)
    outputs = Outputs(kafka, postgres, tmp_path / "files", 2)
    flags = [f"--topics={topic}", f"--checkpoint={tmp_path}/checkpoint", f"--group={kafka.name()}"]
    kafka.send(topic, ["x"] * 3000)
    job = jobs.local("--scenario=origins", *flags, *outputs.all_flags, "--max_rate=500", way_in)
    job.await_records(300)
    postgres.crash()
    try:
        job.await_log("PostgreSQL: connection to server")
    finally:
        postgres.start()
    job.await_records(900)
    for broker in (1, 2, 3):
        kafka.signal(broker, signal.SIGKILL)
    kafka.revive()
    job.await_records(3000)
    job.stop()
    outputs.check(kafka.offsets(topic))
