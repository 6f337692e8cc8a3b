"""Links that a test may cut, with nftables. The caller must have a network namespace of its own."""

import itertools
import json
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Party:
    """One end of a link. All are on loopback, so a client is known by its process's group id."""

    address: str
    group: int | None = None


def _nft(*arguments: str) -> str:
    return subprocess.check_output(["nft", *arguments], text=True)


def _packets(sender: Party, receiver: Party) -> Iterator[str]:
    """Matches what goes that way, on the connections that either of them has opened."""
    for client, server, direction in ((sender, receiver, "original"), (receiver, sender, "reply")):
        host, port = server.address.split(":")
        if client.group:
            yield (
                f"meta l4proto tcp ct mark {client.group} ct direction {direction}"
                f" ct original ip daddr {host} ct original proto-dst {port}"
            )


class Network:
    def __init__(self, groups: Sequence[int]) -> None:
        assert len(Path("/proc/net/dev").read_text().splitlines()) == 3, "this is no new namespace"
        self._groups = groups
        self._names = (f"t{n}" for n in itertools.count())
        marks = [f"ct state new meta skgid {group} ct mark set {group}" for group in groups]
        self._add("filter hook output priority -150", marks)

    def _add(self, kind: str, rules: Iterable[str]) -> str:
        name = next(self._names)
        _nft(f"table ip {name} {{ chain rules {{ type {kind}; {'; '.join(rules)}; }}; }}")
        return name

    def divert(self, port: int, to: int) -> None:
        """The groups' new connections to that port of any host go to the other port."""
        groups = ", ".join(map(str, self._groups))
        rule = f"meta skgid {{ {groups} }} tcp dport {port} dnat to :{to}"
        self._add("nat hook output priority -100", [rule])

    @contextmanager
    def cut(self, ways: Iterable[tuple[Party, Party]], reset: bool) -> Iterator[Callable[[], bool]]:
        """Stops packets from the first of each pair to the second. Gives whether it has met any."""
        verdict = "reject with tcp reset" if reset else "drop"
        # A reset has to get through.
        spared = ["tcp flags rst accept"] * reset
        rules = [f"{match} counter {verdict}" for way in ways for match in _packets(*way)]
        name = self._add("filter hook input priority 0", spared + rules)

        def has_stopped_any() -> bool:
            items = json.loads(_nft("--json", f"list table ip {name}"))["nftables"]
            steps = [step for item in items for step in item.get("rule", {}).get("expr", [])]
            return any(step["counter"]["packets"] for step in steps if "counter" in step)

        try:
            yield has_stopped_any
        finally:
            _nft(f"delete table ip {name}")
