"""The sinks of the test job's "origins" scenario, read from outside."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.kafka import Kafka
from harness.postgres import Postgres

Origin = tuple[int, int]


@dataclass
class Tally:
    records: int = 0
    lost: int = 0
    duplicated: int = 0
    out_of_order: int = 0


def tally(origins: Iterable[Origin], ends: dict[int, int]) -> Tally:
    """Compares rows with an input that has every offset below `ends`."""
    result = Tally()
    seen = {partition: bytearray(end) for partition, end in ends.items()}
    last: dict[int, int] = defaultdict(int)
    for partition, offset in origins:
        result.records += 1
        result.duplicated += seen[partition][offset]
        result.out_of_order += offset < last[partition]
        seen[partition][offset] = 1
        last[partition] = offset
    result.lost = sum(marks.count(0) for marks in seen.values())
    return result


def numbers_in(folder: Path) -> Iterator[list[int]]:
    for file in sorted(folder.glob("*.txt")):
        text = file.read_text()
        assert text.endswith("\n"), f"{file} is empty or torn"
        yield from (list(map(int, line.split("\t"))) for line in text.splitlines())


class Outputs:
    def __init__(self, kafka: Kafka, postgres: Postgres, folder: Path, partitions: int) -> None:
        self._kafka = kafka
        self._postgres = postgres
        self.folder = folder
        self.topic = kafka.topic(partitions)
        self.table = postgres.table('id bigserial, partition integer, "offset" bigint')
        self.flags = {
            "kafka": [f"--output_topic={self.topic}"],
            "files": [f"--output_dir={folder}"],
            "postgres": [f"--postgres={postgres.connection}", f"--table={self.table}"],
        }
        self.all_flags = [flag for flags in self.flags.values() for flag in flags]

    def read(self, sink: str) -> Iterable[Origin]:
        if sink == "files":
            return ((partition, offset) for partition, offset in numbers_in(self.folder))
        if sink == "postgres":
            return self._postgres.query(f'SELECT partition, "offset" FROM {self.table} ORDER BY id')
        self._kafka.await_stable(self.topic)
        return ((m.partition(), int(m.value())) for m in self._kafka.read(self.topic))

    def check(self, ends: dict[int, int], sinks: Iterable[str] = ()) -> None:
        for sink in sinks or self.flags:
            found = tally(self.read(sink), ends)
            assert found == Tally(records=sum(ends.values())), f"{sink}: {found}"
