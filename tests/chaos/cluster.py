"""A job's processes, with a supervisor that starts each again when it ends."""

import asyncio
import json
import re
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from chaos.programs import Program
from harness.processes import Jobs, Process, free_address

TIMEOUTS = ["--executor_timeout=1500ms", "--stop_timeout=4s"]
MOST_EXECUTORS = 4
# The last words with which a process may end by itself. Any others fail the test.
_FAIR_ENDS = {
    "replaced": "another driver has taken over",
    "disk full": "No space left on device",
    "another build": "it is another build than the driver",
    "too many executors lost": "executors were lost",
}


@dataclass
class Commit:
    batch: int
    time_ms: int
    records: int
    version: int


@dataclass(eq=False)
class Member:
    """One process, from its start to its end."""

    process: Process
    version: int
    frozen: bool = False
    told_to_end: signal.Signals | None = None
    progress_read: int = 0

    def end(self, how: signal.Signals) -> None:
        if self.told_to_end != signal.SIGKILL:
            self.told_to_end = how
        self.process.signal(how)

    def works(self) -> bool:
        """Whether it is a driver that has taken charge, or an executor that has joined one."""
        if self.frozen or self.told_to_end or not self.process.running():
            return False
        return bool(re.search("in charge of|serving the driver", self.process.log()))

    def cause_of_end(self) -> str:
        status, log = self.process.popen.returncode, self.process.log()
        if self.told_to_end and status == -self.told_to_end:
            return "killed"
        if self.told_to_end and (status == 0 or "still not stopped after --stop_timeout" in log):
            return "stopped"
        last = log.strip().rpartition("\n")[2]
        causes = [cause for cause, words in _FAIR_ENDS.items() if words in last]
        assert status == 1 and causes, f"exit {status} of {self.process.stem}\n{log[-6000:]}"
        return causes[0]


@dataclass(eq=False)
class Post:
    """A place for a driver or an executor, which outlasts the processes that fill it."""

    role: str
    wanted: bool
    address: str = field(default_factory=free_address)
    wrapper: list[str] = field(default_factory=list)  # Goes before the process's command.
    member: Member | None = None
    vacant_until: float = 0


async def within(seconds: float, condition: Callable[[], object], pause: float = 0.05) -> bool:
    """Whether the condition comes to hold in that time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(pause)
    return True


class Cluster:
    """Two drivers and some executors. Nothing runs until tend() is called."""

    def __init__(self, jobs: Jobs, program: Program, flags: list[str], executors: int = 3) -> None:
        self.jobs, self._program, self._flags = jobs, program, [*flags, "--lease=1s", *TIMEOUTS]
        self.drivers = [Post("driver", wanted=True) for _ in range(2)]
        self.executors = [Post("executor", n < executors) for n in range(MOST_EXECUTORS)]
        self.version = 0
        self.commits: list[Commit] = []
        self.ends: Counter[str] = Counter()
        self._troubles = 0

    def run_job(self, role: str, *flags: str, wrapper: list[str]) -> Process:
        """Starts a driver or a whole job, with the current code. The caller looks after it."""
        command, own = self._program(self.version)
        own = [*own, f"--brokers={self.jobs.bootstrap}"]
        own += [f"--progress_log={self.jobs.next_progress_log()}"]
        return self.jobs.spawn([*wrapper, *command, role, *self._flags, *own, *flags])

    def _start(self, post: Post, *flags: str) -> Process:
        listen = f"--listen={post.address}"
        if post.role == "driver":
            return self.run_job("driver", listen, *flags, wrapper=post.wrapper)
        drivers = f"--driver={','.join(driver.address for driver in self.drivers)}"
        command = [*post.wrapper, *self._program(self.version)[0], "executor"]
        return self.jobs.spawn([*command, listen, drivers, *TIMEOUTS])

    def _read_commits(self, driver: Member) -> None:
        log = driver.process.stem.with_suffix(".progress")
        if not log.exists() or log.stat().st_size == driver.progress_read:
            return
        with log.open("rb") as lines:
            lines.seek(driver.progress_read)
            for line in (line for line in lines if line.endswith(b"\n")):
                driver.progress_read += len(line)
                it = json.loads(line)
                self.commits += [Commit(it["batch"], it["time_ms"], it["records"], driver.version)]

    async def tend(self) -> None:
        """Runs until it is cancelled, or a process ends as it should not."""
        while True:
            for post in self.drivers + self.executors:
                if member := post.member:
                    has_ended = not member.process.running()
                    if post.role == "driver":
                        self._read_commits(member)
                    if has_ended:
                        self.ends[f"{post.role}, {member.cause_of_end()}"] += 1
                        post.member = None
                        # What has ended it may last, and a start is costly.
                        post.vacant_until = time.monotonic() + (not member.told_to_end)
                if post.wanted and not post.member and time.monotonic() >= post.vacant_until:
                    post.member = Member(self._start(post), self.version)
            await asyncio.sleep(0.05)

    def working(self, role: str) -> list[Post]:
        posts = self.drivers if role == "driver" else self.executors
        return [post for post in posts if post.member and post.member.works()]

    async def commits_within(self, seconds: float, wanted: Callable[[Commit], object]) -> bool:
        """Whether a batch like that is committed from now on."""
        known = len(self.commits)
        return await within(seconds, lambda: any(map(wanted, self.commits[known:])))

    async def suffer(self, seconds: float) -> None:
        """What a fault calls for as long as it lasts."""
        self._troubles += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self._troubles -= 1

    def is_troubled(self) -> bool:
        return self._troubles > 0

    async def kill_drivers(self) -> None:
        for post in self.drivers:
            post.wanted = False
            if post.member:
                post.member.end(signal.SIGKILL)
        assert await within(60, lambda: not any(post.member for post in self.drivers))

    async def drain(self) -> None:
        """Call it after kill_drivers()."""
        last = self._start(self.drivers[0], "--drain", "--close_windows")
        assert await within(900, lambda: not last.running()), f"it hangs\n{last.log()[-6000:]}"
        last.wait()
