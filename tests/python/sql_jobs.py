"""Running SQL in the test kit."""

from weir.testing import TestJob


def kafka_table(name, columns):
    return f"CREATE TABLE {name} ({columns}) WITH (connector = 'kafka', topic = '{name}');\n"


def builder_of(text):
    return lambda job: job.sql(text)


def sql_job(text, *flags, **options):
    return TestJob(builder_of(text), flags=["--close_windows", *flags], **options)


def rows_of(job, output):
    return [tuple(row.values()) for row in job.take(output).to_pylist()]


def current_rows(changes, key):
    """What an upsert output holds after those changes, which are dicts."""
    rows = {}
    for row in changes:
        own = tuple(repr(row[name]) for name in key)
        if row.pop("deleted", False):
            rows.pop(own, None)
        else:
            rows[own] = row
    return list(rows.values())
