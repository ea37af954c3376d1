"""From approving `true` to a reply that shows its stored ending."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.harness import RIVALS_BIN, Figure, one_device, p95
from tests.support.stack import Agent, Person

WARM_UP = 10
ROUNDS = 10
APPROVALS_PER_ROUND = 20
# Lets the proposal's own work end first, as it has long before a person approves.
PAUSE_S = 0.05


def _approval_ms(owner: Person, device: Agent) -> float:
    proposal = owner.propose(device, command="true")
    time.sleep(PAUSE_S)
    start = time.perf_counter()
    action = owner.approve(proposal, wait=60)
    elapsed = time.perf_counter() - start
    assert (action["state"], action["result"]["exit_code"]) == ("succeeded", 0), action
    return elapsed * 1000


def _ansible_ms(folder: Path) -> float:
    argv = [RIVALS_BIN / "ansible", "localhost", "-c", "local", "-m", "command", "-a", "true"]
    env = os.environ | {
        "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_REMOTE_TEMP": str(folder / "ansible-remote"),
        "LC_ALL": "C.UTF-8",
    }
    start = time.perf_counter()
    done = subprocess.run(argv, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    elapsed = time.perf_counter() - start
    assert b"rc=0" in done.stdout, done
    return elapsed * 1000


def measure(folder: Path) -> Iterator[Figure]:
    ours, ansible = [], []
    with one_device(folder) as (owner, device):
        _ansible_ms(folder)
        for _ in range(WARM_UP):
            _approval_ms(owner, device)
        for _ in range(ROUNDS):  # In turns, so that a busy spell slows both.
            ours += [_approval_ms(owner, device) for _ in range(APPROVALS_PER_ROUND)]
            ansible.append(_ansible_ms(folder))
    yield Figure(f"median of {len(ours)}", median(ours), "ms", at_most=50)
    yield Figure("p95", p95(ours), "ms")
    version = next(RIVALS_BIN.parent.glob("lib/*/site-packages/ansible_core-*")).stem.partition("-")[2]
    yield Figure(f"ansible-core {version}, median of {len(ansible)}", median(ansible), "ms")
    yield Figure("Ansible's median over ours", median(ansible) / median(ours), "x")
