"""A driver and three hosts, each with a broker and an executor, and one host cut off for a while.

It makes network namespaces, so it must itself run in new ones: see test_multinode.py.
"""

import subprocess
import sys
from pathlib import Path

from harness import BIN, wait_for
from harness.kafka import start_kafka
from harness.outputs import Outputs, Tally, tally, tally_states
from harness.postgres import start_postgres
from harness.processes import Jobs, Process
from harness.security import Authority

NETWORK = "10.77.0"
HOSTS = (1, 2, 3)
PARTITIONS = 6


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def make_network() -> None:
    """This process stays on the bridge, as the driver's host."""
    assert len(Path("/proc/net/dev").read_text().splitlines()) == 3, "this is no new namespace"
    run("mount -t tmpfs none /run")
    run("ip link set lo up")
    run("ip link add name switch type bridge")
    run(f"ip address add {NETWORK}.100/24 dev switch")
    run("ip link set switch up")
    for n in HOSTS:
        run(f"ip netns add host{n}")
        run(f"ip link add name port{n} type veth peer name eth0 netns host{n}")
        run(f"ip link set port{n} master switch up")
        run(f"ip -n host{n} address add {NETWORK}.{n}/24 dev eth0")
        run(f"ip -n host{n} link set eth0 up")
        run(f"ip -n host{n} link set lo up")


def cut_off(host: int) -> None:
    nft = f"ip netns exec host{host} nft"
    run(f"{nft} add table inet cut")
    for hook, interface in (("input", "iifname"), ("output", "oifname")):
        run(f"{nft} add chain inet cut {hook} {{ type filter hook {hook} priority 0 ; }}")
        run(f"{nft} add rule inet cut {hook} {interface} eth0 drop")


def await_every_partition(driver: Process) -> list[tuple[int, str]]:
    """Returns the partition and the host of the tasks until then."""
    first = len(driver.inputs())

    def tasks() -> list[tuple[int, str]]:
        assert driver.running(), driver.log()
        return [(task["partition"], task["host"]) for task in driver.inputs()[first:]]

    wait_for(lambda: len(dict(tasks())) == PARTITIONS and len(tasks()) > 30, "progress", 150)
    return tasks()


def main(folder: Path) -> None:
    make_network()
    with (
        start_kafka(folder / "kafka", 3, f"--network={NETWORK}", "--netns=host") as kafka,
        start_postgres() as postgres,
        Jobs(folder, kafka.bootstrap) as jobs,
    ):
        authority = Authority(folder, "authority")

        def credentials(name: str) -> list[str]:
            certificate, key = authority.issue(name)
            files = [f"--tls_ca={authority.certificate}", f"--tls_cert={certificate}"]
            return [*files, f"--tls_key={key}", "--tls_name=weir", "--executor_timeout=2s"]

        topic = kafka.topic(PARTITIONS)
        outputs = Outputs(kafka, postgres, folder / "files", PARTITIONS)
        jobs.address = f"{NETWORK}.100:7077"
        flags = ["--scenario=origins", f"--topics={topic}", f"--checkpoint={folder}/checkpoint"]
        flags += [*outputs.flags["kafka"], *outputs.flags["files"], f"--state_dir={folder}/states"]
        flags += [f"--lanes={PARTITIONS}", "--min_executors=3", "--batch_interval=200ms"]
        flags += credentials("driver")
        driver = jobs.driver(*flags)
        for n in HOSTS:
            executor = [str(BIN / jobs.program), "executor", f"--driver={jobs.address}"]
            jobs.spawn(["ip", "netns", "exec", f"host{n}", *executor, *credentials(f"host{n}")])
        feeder = jobs.spawn(kafka.careful_feed_command(topic, "--rate=2000", "--line_bytes=12"))

        leaders = {(partition, f"{NETWORK}.{n}") for partition, n in kafka.leaders(topic).items()}
        assert set(await_every_partition(driver)) == leaders, "tasks ran away from their leaders"
        cut_off(2)
        driver.await_log("was lost")
        driver.await_batches(len(driver.batches()) + 1)
        assert f"{NETWORK}.2" not in {host for _, host in await_every_partition(driver)}
        run("ip netns exec host2 nft delete table inet cut")
        driver.await_log("has joined", 4)
        driver.await_log("moving")
        await_every_partition(driver)

        feeder.kill()
        driver.stop()
        kafka.revive()
        jobs.driver(*flags, "--drain", "--close_windows").wait()
        ends = kafka.offsets(topic)
        results = {sink: tally(outputs.read(sink), ends) for sink in ("kafka", "files")}
        results |= tally_states(folder / "states", ends)
        for name, result in results.items():
            print(f"{name:24}{result}")
        assert all(result == Tally(sum(ends.values())) for result in results.values())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
