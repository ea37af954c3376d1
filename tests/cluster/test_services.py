import subprocess
import sys
from pathlib import Path

from tests.support.scripted_manager import is_gone
from tests.support.stack import ROOT, eventually

HOLDER = """
from tests.support.services import PostgreSQL, Redis
with PostgreSQL() as postgresql, Redis() as redis:
    for server in (postgresql, redis):
        print(server.process.pid, server.folder, flush=True)
    input()
"""


def test_the_servers_and_their_folders_go_even_when_the_tests_are_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], cwd=ROOT, **pipes) as holder:
        servers = [holder.stdout.readline().strip().split(maxsplit=1) for _ in range(2)]
        assert all(Path(folder).is_dir() for _, folder in servers)
        holder.kill()
    eventually(lambda: all(is_gone(int(pid)) and not Path(folder).exists() for pid, folder in servers))
