"""A job's processes, and the faults that strike them."""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from harness import wait_for
from harness.kafka import Kafka
from harness.processes import Jobs, Process, free_address

Fault = tuple[str, signal.Signals]

KILL, STOP = signal.SIGKILL, signal.SIGSTOP
TIMEOUTS = ["--executor_timeout=1500ms", "--lease=1s"]


class Cluster:
    """Two drivers and some executors, which are started again when they end."""

    def __init__(
        self, kafka: Kafka, jobs: Jobs, flags: list[str], rng: random.Random, executors: int = 3
    ) -> None:
        self.kafka, self.jobs, self.rng = kafka, jobs, rng
        addresses = [free_address(), free_address()]
        self.start_driver = [partial(jobs.driver, *flags, f"--listen={a}") for a in addresses]
        self.start_executor = partial(jobs.executor, f"--driver={','.join(addresses)}", *TIMEOUTS)
        self.drivers = [start() for start in self.start_driver]
        self.executors = [self.start_executor() for _ in range(executors)]
        self.frozen: dict[Process, float] = {}
        self.broker_fault: threading.Thread | None = None

    def tend(self) -> None:
        for process, thaw in list(self.frozen.items()):
            if time.monotonic() >= thaw:
                process.signal(signal.SIGCONT)
                del self.frozen[process]
        for i, driver in enumerate(self.drivers):
            if not driver.running():
                replaced = "another driver has taken over" in driver.log()
                status = driver.popen.returncode
                assert status == -KILL or replaced, f"exit {status}\n{driver.log()}"
                self.drivers[i] = self.start_driver[i]()
        for i, executor in enumerate(self.executors):
            if not executor.running():
                status = executor.popen.returncode
                assert status == -KILL, f"exit {status}\n{executor.log()}"
                self.executors[i] = self.start_executor()

    def until(self, condition: Callable[[], bool], what: str) -> None:
        def tended() -> bool:
            self.tend()
            return condition()

        wait_for(tended, what, timeout=180)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end, "the next fault")

    def await_commit(self) -> None:
        def sizes() -> dict[Process, int]:
            logs = {driver: driver.stem.with_suffix(".progress") for driver in self.drivers}
            return {driver: log.stat().st_size for driver, log in logs.items() if log.exists()}

        before = sizes()
        self.until(lambda: any(n > before.get(d, 0) for d, n in sizes().items()), "a commit")

    def brokers_are_well(self) -> bool:
        return not (self.broker_fault and self.broker_fault.is_alive())

    def break_block_log(self) -> None:
        """Makes a coming write fail, by taking its file's name."""
        log = self.jobs.folder / "checkpoint" / "blocks"
        names = [path.name.split("-") for path in log.iterdir()]
        if not names:
            return
        _, epoch, run, sequence = max(names, key=lambda name: list(map(int, name[1:])))
        with suppress(FileExistsError):
            (log / f"block-{epoch}-{run}-{int(sequence) + 2}").touch(exist_ok=False)

    def strike(self, who: str, how: signal.Signals) -> bool:
        """Returns whether there was a victim."""
        seconds = self.rng.uniform(0.3, 4)
        if who in ("broker", "all brokers"):
            if not self.brokers_are_well():
                return False
            brokers = [self.rng.randint(1, 3)] if who == "broker" else [1, 2, 3]
            arguments = (brokers, how, 2 * seconds)
            self.broker_fault = threading.Thread(target=self.kafka.disturb, args=arguments)
            self.broker_fault.start()
            return True
        leaders = [driver for driver in self.drivers if "in charge" in driver.log()]
        victims = [
            p for p in (leaders if who == "driver" else self.executors) if p not in self.frozen
        ]
        if not victims:
            return False
        victim = self.rng.choice(victims)
        victim.signal(how)
        if how == STOP:
            self.frozen[victim] = time.monotonic() + seconds
        return True

    def storm(
        self, weights: dict[Fault, int], goes_on: Callable[[int], bool], between: Callable[[], None]
    ) -> None:
        """Strikes in bursts, each after `between`. `goes_on` is given the faults so far."""
        struck: Counter[str] = Counter()
        rng, kinds = self.rng, list(weights)
        first = rng.sample(kinds, len(kinds))  # Even a short run has every kind.
        try:
            while first or goes_on(struck.total()):
                between()
                for _ in range(rng.randint(1, 3)):
                    self.pause(rng.uniform(0, 1))
                    who, how = first[-1] if first else rng.choices(kinds, list(weights.values()))[0]
                    if self.strike(who, how):
                        struck[f"{who} {how.name}"] += 1
                        del first[-1:]
        finally:
            print(f"{struck.total()} faults: {dict(sorted(struck.items()))}")
            if self.broker_fault:
                self.broker_fault.join()

    def kill_drivers(self) -> None:
        self.until(lambda: not self.frozen, "the last thaw")
        for driver in self.drivers:
            driver.kill()

    def drain(self) -> None:
        self.start_driver[0]("--drain", "--close_windows").wait(timeout=900)
