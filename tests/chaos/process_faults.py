"""The faults that need no privilege: signals, deploys, and a second copy of the job."""

import asyncio
import random
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM, Signals

from chaos.cluster import MOST_EXECUTORS, Cluster, Member, Post, within
from chaos.storm import Fault, Kinds
from harness.kafka import Kafka

# How long a fault waits for a victim, or for a sign that it has taken effect.
PATIENCE = 6


def length(rng: random.Random) -> float:
    """Of a fault, on either side of the job's timeouts."""
    return rng.uniform(0.3, 4)


def one_at_a_time(*faults: Fault) -> list[Fault]:
    """Each of the results does nothing while any of them is going on."""
    lock = asyncio.Lock()

    async def guarded(fault: Fault, rng: random.Random) -> bool:
        if lock.locked():
            return False
        async with lock:
            return await fault(rng)

    return [partial(guarded, fault) for fault in faults]


async def choose(cluster: Cluster, role: str, rng: random.Random) -> tuple[Post, Member] | None:
    """One that is at work, as soon as there is any."""
    draw = rng.random()
    await within(PATIENCE, lambda: cluster.working(role))
    posts = cluster.working(role)
    post = posts[int(draw * len(posts))] if posts else None
    return (post, post.member) if post and post.member else None


class Mentions:
    """Says whether any process has logged a line with all the words since this was made."""

    def __init__(self, cluster: Cluster, *words: str) -> None:
        self._processes, self._words = cluster.jobs.processes, words
        self._known = len(self._processes)
        self._read = {it: len(it.log()) for it in self._processes if it.running()}

    def __call__(self) -> bool:
        watched = [*self._read, *self._processes[self._known :]]
        lines = (line for it in watched for line in it.log()[self._read.get(it, 0) :].splitlines())
        return any(all(word in line for word in self._words) for line in lines)


async def _kill(cluster: Cluster, role: str, rng: random.Random) -> bool:
    if not (victim := await choose(cluster, role, rng)):
        return False
    member = victim[1]
    member.end(SIGKILL)
    await within(60, lambda: not member.process.running())
    return member.process.popen.returncode == -SIGKILL


async def _freeze(cluster: Cluster, role: str, rng: random.Random) -> bool:
    if not (victim := await choose(cluster, role, rng)):
        return False
    member = victim[1]
    stat = Path(f"/proc/{member.process.popen.pid}/stat")
    member.frozen = True
    member.process.signal(SIGSTOP)
    await cluster.suffer(length(rng))
    stood_still = member.process.running() and ") T " in stat.read_text()
    member.process.signal(SIGCONT)
    member.frozen = False
    return stood_still


async def _disturb(
    cluster: Cluster, kafka: Kafka, every: bool, how: Signals, rng: random.Random
) -> bool:
    """It fails the test if a broker was not there to be struck."""
    brokers, seconds = [1, 2, 3] if every else [rng.randint(1, 3)], 2 * length(rng)
    await asyncio.gather(
        asyncio.to_thread(kafka.disturb, brokers, how, seconds), cluster.suffer(seconds)
    )
    return True


def signals(cluster: Cluster, kafka: Kafka, blackouts: bool) -> Kinds:
    """A broker that is killed takes as much CPU to come back as a hundred other faults."""
    brokers = {
        "a broker is killed": (0.4, False, SIGKILL),
        "a broker freezes": (1.5, False, SIGSTOP),
    }
    if blackouts:
        brokers["all brokers are killed"] = (0.2, True, SIGKILL)
        brokers["all brokers freeze"] = (1, True, SIGSTOP)
    faults = one_at_a_time(*(partial(_disturb, cluster, kafka, *b[1:]) for b in brokers.values()))
    return {
        "an executor is killed": (5, partial(_kill, cluster, "executor")),
        "an executor freezes": (5, partial(_freeze, cluster, "executor")),
        "the driver is killed": (3, partial(_kill, cluster, "driver")),
        "the driver freezes": (3, partial(_freeze, cluster, "driver")),
    } | {name: (brokers[name][0], fault) for name, fault in zip(brokers, faults, strict=True)}


async def break_block_log(cluster: Cluster, blocks: Path, _: random.Random) -> bool:
    """Makes a coming write fail, by taking its file's name."""
    failed = Mentions(cluster, "File exists")

    def has_failed() -> bool:
        if failed():
            return True
        if names := [list(map(int, path.name.split("-")[1:])) for path in blocks.iterdir()]:
            epoch, run, sequence = max(names)
            with suppress(OSError):
                (blocks / f"block-{epoch}-{run}-{sequence + 1}").touch(exist_ok=False)
        return False

    return await within(PATIENCE, has_failed, pause=0.5)


async def _amid_a_fault(cluster: Cluster, change: Fault, rng: random.Random) -> bool:
    """Freezes an executor, if no other fault is going on."""
    own_rng = random.Random(rng.random())
    async with asyncio.TaskGroup() as tasks:
        if not cluster.is_troubled():
            tasks.create_task(_freeze(cluster, "executor", own_rng))
        return await within(PATIENCE, cluster.is_troubled) and await change(rng)


async def _deploy(cluster: Cluster, rng: random.Random) -> bool:
    """Replaces the drivers. The new ones refuse the executors, which are then replaced too."""
    cluster.version += 1
    for post in cluster.drivers:
        how = rng.choice([SIGTERM, SIGKILL])
        if post.member:
            post.member.end(how)
    return await cluster.commits_within(60, lambda commit: commit.version == cluster.version)


async def _rescale(cluster: Cluster, rng: random.Random) -> bool:
    before = sum(post.wanted for post in cluster.executors)
    after = rng.choice([n for n in range(2, MOST_EXECUTORS + 1) if n != before])
    for number, post in enumerate(cluster.executors):
        post.wanted = number < after
        if post.member and not post.wanted:
            post.member.end(SIGTERM)
    changed = cluster.executors[min(before, after) : max(before, after)]
    if after < before:
        return await within(60, lambda: not any(post.member for post in changed))
    return await within(60, lambda: set(changed) & set(cluster.working("executor")))


async def _start_a_copy(cluster: Cluster, checkpoint: Path, _: random.Random) -> bool:
    """Runs the job on a copy of its checkpoint too, once the original has written more."""
    copy = cluster.jobs.folder / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    with suppress(shutil.Error):  # The job deletes files meanwhile.
        shutil.copytree(checkpoint, copy)
    if not any(copy.glob("log-*")) or not await cluster.commits_within(60, lambda _: True):
        return False
    unknown = max(commit.batch for commit in cluster.commits) + 2
    if not await cluster.commits_within(60, lambda it: it.batch >= unknown and it.records):
        return False
    rival = cluster.run_job("local", f"--checkpoint={copy}", "--executors=1", wrapper=[])
    await within(180, lambda: not rival.running() or rival.batches())
    assert rival.popen.poll() == 1 and not rival.batches(), f"the copy went on\n{rival.log()}"
    return "the checkpoint is older than the output" in rival.log()


def changes(cluster: Cluster, checkpoint: Path) -> Kinds:
    (deploy,) = one_at_a_time(partial(_amid_a_fault, cluster, partial(_deploy, cluster)))
    (rescale,) = one_at_a_time(partial(_amid_a_fault, cluster, partial(_rescale, cluster)))
    (copy,) = one_at_a_time(partial(_start_a_copy, cluster, checkpoint))
    return {
        "new code is deployed amid a fault": (2, deploy),
        "the number of executors changes amid a fault": (3, rescale),
        "a second copy of the job starts": (3, copy),
    }
