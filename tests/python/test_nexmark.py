"""Nexmark's queries give DuckDB's answer over the whole input, wherever the batches end."""

import itertools
from datetime import timedelta

import pyarrow as pa
import pytest

from bench.nexmark import functions, weir_job
from bench.nexmark.answers import Answer
from bench.nexmark.events import Events
from bench.nexmark.queries import QUERIES
from weir.testing import TestJob

RUN = [name for name, query in QUERIES.items() if not query.refusal]
PARTITIONS = 2
BATCHES = 5


@pytest.fixture
def events(rng):
    """150 seconds of them, at a rate so low that bidders have several sessions."""
    return Events(7500, rng.getrandbits(32), rate=50)


def job_of(query, events, folder):
    side = folder / "side.csv"
    events.write_side(side)
    topics = {table: table for table in query.tables}
    output = str(folder / "results") if query.folders else "results"
    text = weir_job.script(query, topics, output, side, functions.__name__)
    print(text)
    return TestJob(lambda job: job.sql(text), flags=["--close_windows"], partitions=PARTITIONS)


def pieces(records, rng):
    """Cuts the records at random, with a partition for each. Every piece has every partition."""
    ends = sorted(rng.sample(range(PARTITIONS, len(records), PARTITIONS), BATCHES - 1))
    placed = list(zip(itertools.cycle(range(PARTITIONS)), records))
    return [placed[start:end] for start, end in itertools.pairwise([0, *ends, len(records)])]


@pytest.mark.parametrize("name", RUN)
def test_a_query_gives_the_batch_answer(name, events, rng, tmp_path):
    query = QUERIES[name]
    inputs = {
        table: pieces([*itertools.chain(*events.records(table))], rng) for table in query.tables
    }
    with job_of(query, events, tmp_path) as job:
        for batch in range(BATCHES):
            for table, parts in inputs.items():
                for partition, record in parts[batch]:
                    job.add(record, partition=partition, input=table)
            assert job.run_batch().late_rows == 0
            job.skip(timedelta(seconds=3))  # So that q12 has more than one window.
        job.stop()
        rows = pa.table(job.take("results"))
    Answer(query, events).check_rows(rows, "Weir")


@pytest.mark.parametrize("name", [name for name in QUERIES if name not in RUN])
def test_a_query_over_an_updating_result_is_refused(name, events, tmp_path):
    query = QUERIES[name]
    with pytest.raises(ValueError, match=query.refusal), job_of(query, events, tmp_path) as job:
        job.run_batch()


@pytest.mark.parametrize("name", ["q0", "q18"])
def test_the_check_finds_a_row_that_is_lost_or_wrong(name, events):
    answer = Answer(QUERIES[name], events)
    rows = events.db.table("answer").to_arrow_table()
    answer.check_rows(rows, "DuckDB")
    with pytest.raises(AssertionError, match="the batch answer has"):
        answer.check_rows(rows[1:], "DuckDB")
    wrong = rows[:1].set_column(2, "price", [[-1]])
    with pytest.raises(AssertionError, match="the batch answer lacks"):
        answer.check_rows(pa.concat_tables([rows, wrong]), "DuckDB")
