"""`weir sql -e`, a first look at a topic."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import PYTHON_PACKAGE, wait_for
from harness.registry import StandInRegistry, framed

pytestmark = pytest.mark.release


@pytest.fixture
def look(kafka, jobs, tmp_path):
    """Afterwards, no process and no temporary file may be left."""
    (folder := tmp_path / "tmp").mkdir()
    jobs.environment = {"PYTHONPATH": str(PYTHON_PACKAGE), "TMPDIR": str(folder)}

    def start(query, *flags, through=("env", "--default-signal=INT")):
        command = [sys.executable, "-m", "weir", "sql", "-e", query, f"--brokers={kafka.bootstrap}"]
        return jobs.spawn([*through, *command, *flags])

    def is_alive():
        files = map(str, Path("/proc").glob("[0-9]*/environ"))
        command = ["grep", "-slzFx", f"TMPDIR={folder}", *files]
        return subprocess.run(command, stdout=subprocess.PIPE).stdout

    yield start
    wait_for(lambda: not is_alive(), "its processes to end", timeout=30)
    assert not any(folder.iterdir())


def test_json_of_any_shape_comes_back_and_limit_ends_it(kafka, look):
    first = {"a b": 1, 'q"': {"from": [{"n": 1.5}]}, "at": "2026-01-02T03:04:05.123456789Z"}
    first |= {"mixed": "x", "Id": 2**64, "tags": {"A": True, "a": False}, "day": "2026-01-02"}
    topic = kafka.topic(name=kafka.name() + ".odd-name")
    kafka.send(topic, map(json.dumps, [first | {"id": 0}, {"mixed": [1]}, {}]))
    run = look(f'FROM "{topic}" LIMIT 2;', "--nodrain").wait()
    assert list(map(json.loads, run.lines())) == [first, dict.fromkeys(first) | {"mixed": "[1]"}]
    warning, table = run.log().splitlines()
    assert f'the field "id" of {topic} is left out' in warning
    assert '"at" TIMESTAMP_NS, "mixed" TEXT, "Id" HUGEINT, "tags" MAP(TEXT, BOOLEAN)' in table


def test_an_aggregate_of_avro_prints_only_its_last_rows(kafka, look):
    topic = kafka.topic()
    with StandInRegistry() as registry:
        schema = {"type": "record", "name": "Count", "fields": [{"name": "n", "type": "long"}]}
        schema_id = registry.add(f"{topic}-value", schema)
        kafka.send(topic, [framed(schema_id, bytes([2 * (n % 3)])) for n in range(3000)])
        query = f"SELECT sum(n) AS total FROM {topic} GROUP BY n HAVING sum(n) < 1500"
        run = look(query, f"--schema_registry={registry.url}").wait()
    assert sorted(run.lines()) == ['{"total":0}', '{"total":1000}']
    assert len(run.log().splitlines()) == 1 and "format = 'avro'" in run.log()


def test_text_into_head(kafka, look):
    topic = kafka.topic()
    kafka.send(topic, ["é" * 1000] * 500)
    head = ["bash", "-o", "pipefail", "-c", '"$@" | head -1', "-"]
    run = look(f"SELECT left(value, 2) AS start, value FROM {topic}", through=head).wait()
    assert json.loads(*run.lines())["start"] == "éé"
    assert len(run.log().splitlines()) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_follows_a_result_that_changes_until_a_signal(kafka, look, stop):
    topic = kafka.topic()
    kafka.send(topic, ['{"n": 1}'])
    table = f"CREATE TABLE t (n INT) WITH (connector = 'kafka', topic = '{topic}');"
    run = look(f"{table} SELECT sum(n) AS n FROM t HAVING sum(n) > 0", "--nodrain")
    wait_for(run.lines, "the first total")
    kafka.send(topic, ['{"n": -1}'])
    wait_for(lambda: run.lines()[1:], "the second")
    run.signal(stop)
    assert run.wait(128 + stop).log() == ""
    assert run.lines()[0] == '{"n":1}' and json.loads(run.lines()[1])["deleted"]


def test_mistakes_get_one_line_with_the_remedy(kafka, look):
    for query, status, words in [
        (f"FROM {kafka.topic()}", 2, "has no records to find its columns in"),
        (f"FROM {kafka.name()}", 1, "unknown topic"),
        ("FROM shop-sales", 2, 'write "shop-sales"'),
    ]:
        (line,) = look(query).wait(status).log().splitlines()
        assert line.startswith("weir: ") and words in line
