"""The private network that a desktop benchmark runs in, with all that it starts."""

import contextlib
import dataclasses
import importlib
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.harness import Figure
from tests.support.network import Network
from tests.support.stack import ROOT


def in_private_network(measure: Callable[[Path], Iterator[Figure]], folder: Path) -> Iterator[Figure]:
    """Runs a module's function in another process, inside. What that leaves running ends with the network."""
    with Network(folder) as network:
        argv = [sys.executable, "-m", __name__, measure.__module__, measure.__name__, folder]
        inside = network.start(*argv, cwd=ROOT, stdout=subprocess.PIPE)
        for line in inside.stdout:
            yield Figure(**json.loads(line))
        assert inside.wait() == 0, "The benchmark failed."


def _administer(*argv: str, script: str | None = None) -> str:
    assert {name for _, name in socket.if_nameindex()} >= {"near", "far"}, "This is not the private network."
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    return subprocess.run(argv, input=script, env=env, check=True, text=True, stdout=subprocess.PIPE).stdout


def use_ethernet_packets() -> None:
    """On loopback a TCP packet holds 64 kB, so that TCP would meet a fiftieth of the losses that UDP does."""
    _administer("ip", "link", "set", "lo", "mtu", "1500", "gso_max_segs", "1")


@contextlib.contextmanager
def watched(port: int, loss: float) -> Iterator[Callable[[], int]]:
    """Loses a share of all UDP and of this TCP port's packets, each way. Gives a count of their bytes, lost or not."""
    action = f"counter numgen random mod 10000 < {round(loss * 10000)} drop" if loss else "counter"
    rules = [f"{match} {action}" for match in ("meta l4proto udp", f"tcp sport {port}", f"tcp dport {port}")]
    chain = "\n".join(["chain arriving {", "type filter hook input priority 0", *rules, "}"])
    _administer("nft", "-f", "-", script=f"table inet wire {{\n{chain}\n}}\n")

    def count() -> int:
        listed = json.loads(_administer("nft", "--json", "list table inet wire"))["nftables"]
        parts = [part for each in listed if "rule" in each for part in each["rule"]["expr"]]
        return sum(part["counter"]["bytes"] for part in parts if "counter" in part)

    try:
        yield count
    finally:
        _administer("nft", "delete table inet wire")


if __name__ == "__main__":
    module, function, folder = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        for figure in getattr(importlib.import_module(module), function)(Path(folder)):
            print(json.dumps(dataclasses.asdict(figure)), file=sys.__stdout__, flush=True)
