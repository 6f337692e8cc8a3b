"""Draws faults from a seed, lets them overlap, and counts those that take effect."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import Any

from chaos.cluster import Cluster

# Strikes, lasts, heals, and returns whether it saw that it took effect. It finds none if, say, its
# victim is dead already, or no packet tries the link that it has cut.
Fault = Callable[[random.Random], Awaitable[bool]]
# By name, with how often each is drawn.
Kinds = dict[str, tuple[float, Fault]]

_MOST_IN_A_BURST = 8
_MOST_TRIES_OF_A_KIND = 10


@dataclass(frozen=True)
class Blow:
    kind: str
    pause: float  # Before it.
    seed: int  # Of all its own choices.


def schedule(seed: int, weights: dict[str, float]) -> Iterator[list[Blow]]:
    """Bursts without end, which depend on nothing else. They begin with one blow of each kind."""
    rng, kinds = random.Random(seed), list(weights)
    first = rng.sample(kinds, len(kinds))

    def draw() -> Blow:
        kind = first.pop() if first else rng.choices(kinds, list(weights.values()))[0]
        return Blow(kind, rng.expovariate(3), rng.getrandbits(32))

    while True:
        yield [draw() for _ in range(rng.randint(1, _MOST_IN_A_BURST))]


class Storm:
    def __init__(self, cluster: Cluster, kinds: Kinds, seed: int) -> None:
        self._cluster, self._kinds, self._seed = cluster, kinds, seed
        self._tried: Counter[str] = Counter()
        self._felt: Counter[str] = Counter()

    def run(
        self,
        faults: int,
        stop_input: Callable[[], None],
        between: Callable[[], Coroutine[Any, Any, None]] | None = None,
    ) -> None:
        """Goes on until so many faults, and one of each kind, have taken effect. Then it drains."""

        async def main() -> None:
            async with asyncio.TaskGroup() as tasks:
                supervisor = tasks.create_task(self._cluster.tend())
                await self._rage(faults, between)
                await self._cluster.kill_drivers()
                stop_input()
                await self._cluster.drain()
                supervisor.cancel()

        try:
            asyncio.run(main())
        finally:
            self._report()

    async def _rage(
        self, faults: int, between: Callable[[], Coroutine[Any, Any, None]] | None
    ) -> None:
        bursts = schedule(self._seed, {name: weight for name, (weight, _) in self._kinds.items()})
        async with asyncio.TaskGroup() as blows:
            while self._felt.total() < faults or len(self._tried) < len(self._kinds):
                await self._await_commit()
                if between:
                    await between()
                for blow in next(bursts):
                    await asyncio.sleep(blow.pause)
                    self._tried[blow.kind] += 1
                    blows.create_task(self._strike(blow))
        # A short run may have kinds that other faults kept from their victims.
        for kind in self._kinds:
            while not self._felt[kind]:
                assert self._tried[kind] < _MOST_TRIES_OF_A_KIND + faults, f"no effect: {kind}"
                await self._await_commit()
                self._tried[kind] += 1
                await self._strike(Blow(kind, 0, self._seed + self._tried[kind]))

    async def _await_commit(self) -> None:
        recovers = await self._cluster.commits_within(180, lambda commit: commit.records)
        assert recovers, "the job has committed no records for three minutes"

    async def _strike(self, blow: Blow) -> None:
        self._note(f"{blow.kind}, {blow.seed}: begins")
        felt = await self._kinds[blow.kind][1](random.Random(blow.seed))
        self._note(f"{blow.kind}, {blow.seed}: {'ends' if felt else 'had no effect'}")
        self._felt[blow.kind] += felt

    def _note(self, text: str) -> None:
        with (self._cluster.jobs.folder / "faults.log").open("a") as log:
            print(time.strftime("%T", time.gmtime()), text, file=log)

    def _report(self) -> None:
        print(f"{self._felt.total()} faults took effect, of {self._tried.total()} that were tried")
        for kind in self._kinds:
            print(f"{self._felt[kind]:6} of {self._tried[kind]:<5}{kind}")
        print(f"{len(self._cluster.commits)} batches; processes that ended:")
        for cause, count in sorted(self._cluster.ends.items()):
            print(f"{count:6} {cause}")
