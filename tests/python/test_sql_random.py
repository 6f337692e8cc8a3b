"""Random queries over random input must give what DuckDB gives for all of the input at once.

A seed makes one job: its input, a few queries that share it, and the batches, crashes, stops and
changes of scale that it goes through. WEIR_SEED=N runs just that seed, and WEIR_SQL_SEEDS=N runs N
seeds, from WEIR_SEED if that is set too.
"""

import math
import os
import random
import re
from collections import Counter
from datetime import time
from uuid import UUID

import duckdb
import pytest
from sql_jobs import builder_of, current_rows
from sql_random_input import Input
from sql_random_queries import FEATURES, Query, Rows, random_query

from weir.testing import TestJob

USUAL_SEEDS = range(64)
FIRST = int(os.environ.get("WEIR_SEED", 0))
COUNT = int(os.environ.get("WEIR_SQL_SEEDS", 1 if "WEIR_SEED" in os.environ else len(USUAL_SEEDS)))
SEEDS = range(FIRST, FIRST + COUNT)
SEEDS_IN_A_TEST = 8
# Queries with these have rows that only the watermark lets out.
WAITING = {
    "SESSION",
    "GROUP BY a time",
    "earliest",
    "top-N of a window",
    "AS OF a time",
    "kept rows",
}


def generate(seed):
    rng = random.Random(seed)
    input = Input(rng)
    names = [f"q{i}" for i in range(rng.choice([1, 3, 5, 7, 8]))]
    return rng, input, {name: random_query(rng, input, name) for name in names}


def statements_of(name, query):
    key = f" (PRIMARY KEY ({', '.join(query.rows.key)}))" if query.rows.key else ""
    return (
        f"{query.views}CREATE TABLE {name}{key} WITH (connector = 'kafka', topic = '{name}');\n"
        f"INSERT INTO {name} {query.rows.weir};\n"
    )


def run(rng, input, text, queries):
    """Each query's rows from before the last step's records, and those from after."""
    flags = [f"--lanes={rng.choice([1, 2, 3, 5])}", f"--snapshot_interval={rng.randint(2, 5)}s"]
    if rng.random() < 0.25:  # It cuts batches where no step ends.
        flags.append(f"--max_rate_per_partition={rng.randint(4, 12)}")
    inputs = set().union(*(query.inputs for query in queries.values()))
    kinds = rng.sample(["crash", "crash_in_batch", "stop"], rng.choice([1, 1, 2]))
    mishaps = dict(zip(rng.sample(range(1, len(input.steps)), len(kinds)), kinds, strict=True))
    closing = [*flags, "--close_windows"]

    def run_batch():
        report = job.run_batch()
        assert (report.late_rows, report.bad_rows, report.bad_records) == (0, 0, 0)
        return report.records

    def take():
        return {name: job.take(name).to_pylist() for name in queries}

    with TestJob(
        builder_of(text),
        flags=flags if "stop" in kinds else closing,
        partitions=input.partitions,
        executors=rng.randint(1, 3),
    ) as job:
        for i, step in enumerate(input.steps):
            for record in step:
                for name in sorted(inputs & {record.table, f"{record.table}-changes"}):
                    record.add_to(job, name)
            if rng.random() < 0.2:
                job.rescale(rng.randint(1, 4))
            if i in mishaps:
                getattr(job, mishaps[i])()
            if mishaps.get(i) == "stop":
                job.deploy(builder_of(text), flags=closing)
            # Only with a third does the watermark catch up before the next rows come.
            for _ in range(rng.choice([1, 2, 2, 3])):
                run_batch()
        while run_batch():
            pass
        early = take()
        job.stop()
        return early, take()


def plain(value):
    """Hashable, and with text for the types that Weir writes as text."""
    if isinstance(value, dict | list):
        return tuple(map(plain, value.values() if isinstance(value, dict) else value))
    if isinstance(value, time):
        return value.isoformat().rstrip("0") if value.microsecond else value.isoformat()
    return str(value) if isinstance(value, UUID) else value


def is_close(row, other):
    return all(
        math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) if type(a) is type(b) is float else a == b
        for a, b in zip(row, other, strict=True)
    )


def differences(got, expected):
    """The rows that only the first has, and those that only the second has."""
    got, expected = Counter(map(plain, got)), Counter(map(plain, expected))
    extra, missing = [], list((expected - got).elements())
    for row in (got - expected).elements():
        if (match := next((it for it in missing if is_close(row, it)), None)) is None:
            extra.append(row)
        else:
            missing.remove(match)
    return extra, missing


def check(seed, database, folder, queries=None):
    """Runs the seed's own queries, or else those. Returns counts of them."""
    rng, input, own = generate(seed)
    queries = queries or own
    text = input.declare(folder) + "".join(statements_of(*it) for it in queries.items())
    try:
        early, last = run(rng, input, text, queries)
    except Exception as error:
        error.add_note(f"WEIR_SEED={seed}\n{text}")
        raise
    input.load(database)
    counts = Counter()
    for name, query in queries.items():
        expected = database.sql(query.rows.batch).to_arrow_table().to_pylist()
        got = early[name] + last[name]
        extra, missing = differences(
            current_rows(got, query.rows.key) if query.rows.key else got, expected
        )
        if extra or missing:
            lines = [f"WEIR_SEED={seed}", statements_of(name, query), f"DuckDB: {query.rows.batch}"]
            for title, rows in (("Only Weir", extra), ("Only DuckDB", missing)):
                lines += [
                    f"{title} has {len(rows)}:",
                    *(", ".join(map(str, it)) for it in rows[:10]),
                ]
            pytest.fail("\n".join(lines), pytrace=False)
        counts.update(all=1, with_rows=bool(expected))
        if expected and query.features & WAITING:
            counts.update(waiting=1, out_early=bool(early[name]))
    return counts


@pytest.fixture
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


@pytest.mark.parametrize("first", SEEDS[::SEEDS_IN_A_TEST])
def test_random_queries_give_the_batch_answer(first, database, tmp_path):
    seeds = range(first, min(first + SEEDS_IN_A_TEST, SEEDS.stop))
    counts = sum((check(seed, database, tmp_path) for seed in seeds), Counter())
    print(dict(counts))
    if len(seeds) == SEEDS_IN_A_TEST:
        assert counts["with_rows"] >= 0.6 * counts["all"]
        assert counts["out_early"] >= 0.6 * counts["waiting"] > 0


def test_the_usual_seeds_have_every_kind_of_query():
    queries = [query for seed in USUAL_SEEDS for query in generate(seed)[2].values()]
    uses = Counter(feature for query in queries for feature in query.features)
    assert len(queries) >= 300
    assert {feature for feature, count in uses.items() if count >= 2} == FEATURES


# Too particular for the generator to come upon often. Each has its key, and is batch SQL as well.
RARE = {
    "a row number that an outer join makes NULL": (
        None,
        """SELECT * FROM (
             SELECT a.id, r.place FROM a LEFT JOIN (
               SELECT k, ts, row_number() OVER (PARTITION BY k, ts) AS place FROM b
               QUALIFY row_number() OVER (PARTITION BY k, ts) = 1
             ) r ON r.k = a.k AND r.ts = a.ts
           ) WHERE place <= 1""",
    ),
    "a final count that falls when its row is replaced": (
        ["k", "place"],
        """SELECT * FROM (
             SELECT k, row_number() OVER (PARTITION BY k ORDER BY ts DESC) AS place, total
             FROM (SELECT k, ts, count(*) AS total FROM a GROUP BY k, ts) QUALIFY place <= 4
           ) WHERE total > 1""",
    ),
    "a constant key that is also a type's size": (
        ["one"],
        "SELECT 1 AS one, CAST(sum(price) AS DECIMAL(9, 1)) AS total FROM a GROUP BY 1",
    ),
}


@pytest.mark.parametrize("case", RARE)
def test_a_rare_query_gives_the_batch_answer(case, database, tmp_path):
    key, text = RARE[case]
    query = Query("", Rows(text, text, [], 0, key), set(), set(re.findall(r"FROM (\w+)", text)))
    assert check(0, database, tmp_path, {"rare": query})["with_rows"]
