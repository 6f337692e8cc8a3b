"""Faults of links, requests, clocks and disks. They need namespaces: see main.py."""

import asyncio
import itertools
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from signal import SIGKILL

from chaos.cluster import Cluster, Commit, within
from chaos.machine import Clock, Disk
from chaos.network import Network, Party
from chaos.process_faults import PATIENCE, Mentions, choose, length, one_at_a_time
from chaos.storm import Kinds
from chaos.traps import READS, WRITES, Requests, Trap
from harness.kafka import Kafka
from harness.postgres import Postgres

_FIRST_GROUP = 61_000
# Kafka 4 refuses a record that is dated over an hour ahead.
_JUMPS = (20, 90, 2 * 3600, 3 * 86_400)


def _jump(rng: random.Random) -> int:
    return rng.choice(_JUMPS) * rng.choice((-1, 1))


class Machines:
    """Gives each of a cluster's posts links and a clock of its own, before it is filled."""

    def __init__(
        self, cluster: Cluster, kafka: Kafka, postgres: Postgres, checkpoint: Path, outputs: Path
    ) -> None:
        self._cluster = cluster
        self._disks = {"the checkpoint's": Disk(checkpoint), "the file sinks'": Disk(outputs)}
        posts = cluster.drivers + cluster.executors
        groups = range(_FIRST_GROUP, _FIRST_GROUP + len(posts))
        self._network, self._requests = Network(groups), Requests(kafka)
        self._network.divert(self._requests.broker_port, to=self._requests.port)
        self._brokers = [Party(address) for address in kafka.bootstrap.split(",")]
        self._postgres = Party(f"127.0.0.1:{postgres.port}")
        self._parties = {p: Party(p.address, g) for p, g in zip(posts, groups, strict=True)}
        # The drivers share one, but each keeps the time that it had when the driver started.
        self._drivers_clock = Clock(cluster.jobs.folder / "clock")
        self._clocks = dict.fromkeys(cluster.drivers, self._drivers_clock)
        for number, post in enumerate(cluster.executors):
            self._clocks[post] = Clock(cluster.jobs.folder / f"clock-{number}")
        for post, group in zip(posts, groups, strict=True):
            post.wrapper = ["setpriv", f"--regid={group}", "--clear-groups", "env"]
            post.wrapper += [f"{k}={v}" for k, v in self._clocks[post].variables.items()]

    def kinds(self) -> Kinds:
        kinds: Kinds = {}
        for role, others in (
            ("driver", "executors"),
            ("executor", "executors"),
            ("driver", "brokers"),
            ("executor", "brokers"),
            ("executor", "PostgreSQL"),
        ):
            for how, one_way in (("cut", False), ("one-way", True)):
                fault = partial(self._cut, role, others, one_way)
                kinds[f"link {how}: {role} and {others}"] = (2 if one_way else 1.5, fault)
        kinds["a request is delayed"] = (5, partial(self._trap, WRITES + READS, False))
        kinds["a request is repeated"] = (7, partial(self._trap, WRITES, True))
        kinds["an executor's clock jumps"] = (4, partial(self._set_clock, "executor"))
        jump, start = one_at_a_time(partial(self._set_clock, "driver"), self._start_at_other_time)
        kinds["the driver's clock jumps"] = (2, jump)
        kinds["a driver starts with a wrong clock"] = (2, start)
        for name, disk in self._disks.items():
            (fill,) = one_at_a_time(partial(self._fill, disk))
            kinds[f"{name} disk is full"] = (2, fill)
        return kinds

    async def _last(
        self, rng: random.Random, is_felt: Callable[[], bool], patience: float = PATIENCE
    ) -> bool:
        """Lets a fault go on until it is felt, and then for its length."""
        felt = await within(patience, is_felt, pause=0.3)
        if felt:
            await self._cluster.suffer(length(rng))
        return felt

    async def _cut(self, role: str, others: str, one_way: bool, rng: random.Random) -> bool:
        """Parts one process from one of those others, or from all."""
        if not (victim := await choose(self._cluster, role, rng)):
            return False
        near = self._parties[victim[0]]
        peers = [self._parties[p] for p in self._cluster.executors if p.wanted and p != victim[0]]
        far = {"executors": peers, "brokers": self._brokers, "PostgreSQL": [self._postgres]}[others]
        if not far:
            return False
        one, from_all, outward, reset = (rng.random() for _ in range(4))
        far = far if from_all < 0.5 else [far[int(one * len(far))]]
        out, back = list(itertools.product([near], far)), list(itertools.product(far, [near]))
        ways = (out if outward < 0.5 else back) if one_way else out + back
        # Executors fetch from each other only in a large batch, and not in the middle of an outage.
        patience = PATIENCE * (3 if role == "executor" and others == "executors" else 1)
        with self._network.cut(ways, reset=not one_way and reset < 0.3) as has_stopped_any:
            return await self._last(rng, has_stopped_any, patience)

    async def _trap(self, keys: tuple[int, ...], repeats: bool, rng: random.Random) -> bool:
        """A repeat may meet the same transaction, the next one, or a later writer's."""
        seconds = 0.005 * 1000 ** rng.random() if repeats else 1.5 * length(rng)
        trap = Trap(rng.choice(keys), seconds, repeats)
        self._requests.set(trap)
        await within(2 * PATIENCE, lambda: trap.sprung)
        if self._requests.withdraw(trap):
            return False
        await asyncio.gather(self._cluster.suffer(seconds), within(60, trap.over.is_set))
        return trap.delivered

    async def _set_clock(self, role: str, rng: random.Random) -> bool:
        if not (victim := await choose(self._cluster, role, rng)):
            return False
        clock, seconds = self._clocks[victim[0]], _jump(rng)
        clock.shift(seconds)
        felt = await self._last(rng, clock.was_read)
        self._set_back(clock, seconds)
        return felt

    def _set_back(self, clock: Clock, seconds: int) -> None:
        """The drivers' stays ahead, or the batch clock would wait for it until the test ends."""
        if seconds < 0 or clock is not self._drivers_clock:
            clock.shift(-seconds)

    async def _start_at_other_time(self, rng: random.Random) -> bool:
        clock, seconds = self._drivers_clock, _jump(rng)
        clock.shift(seconds)
        for post in self._cluster.drivers:
            if post.member:
                post.member.end(SIGKILL)
        since = time.time() + clock.seconds_ahead

        def has_that_time(commit: Commit) -> bool:
            return since - 1 <= commit.time_ms / 1000 <= time.time() + clock.seconds_ahead

        felt = await self._cluster.commits_within(min(_JUMPS) - 2, has_that_time)
        self._set_back(clock, seconds)
        return felt

    async def _fill(self, disk: Disk, rng: random.Random) -> bool:
        failed = Mentions(self._cluster, f"{disk.path}/", "No space left on device")
        with disk.full(inodes=rng.random() < 0.3, spare=rng.choice((0, 0, 1, 4))):
            return await self._last(rng, failed)
