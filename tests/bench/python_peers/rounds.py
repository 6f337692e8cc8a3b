"""Runs a peer's job several times, as Rounds.java does for the JVM's."""

import json
import sys
import time
from collections.abc import Callable

# "brokers", "folder", "topic", "runs", and the start of each round's "output_topic". For PySpark,
# also the "work", and the JVM's "heap", "class_path" and "java_options". The work "parquet" takes
# the output's name for that of a folder.
SETTINGS = json.loads(sys.argv[1])
MOST_WARM_UP_ROUNDS = 8


def run_rounds(job: Callable[[str], tuple[float, float]], warm_up_seconds: float) -> None:
    """`job` drains the input to the topic that it is given, and returns its time and CPU time."""

    def run(number: int) -> None:
        print("#", *job(f"{SETTINGS['output_topic']}-{number}"), flush=True)

    warm, done = time.monotonic() + warm_up_seconds, 0
    while done == 0 or (time.monotonic() < warm and done < MOST_WARM_UP_ROUNDS):
        run(done)
        done += 1
    for number in range(done, done + SETTINGS["runs"]):
        run(number)
