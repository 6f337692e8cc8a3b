import signal

import pytest
from records import WAYS_IN

from chaos import folder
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
    folder.run(kafka, postgres, jobs, rng, faults=12, records=100_000, mode=mode, state=state)


@pytest.mark.release
@pytest.mark.xdist_group("chaos")
def test_a_short_chaos_run_of_sql(kafka, postgres, jobs, rng):
    folder.run(
        kafka, postgres, jobs, rng, faults=6, records=30_000, mode="direct", state=True, sql=True
    )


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
