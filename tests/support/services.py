"""PostgreSQL and Redis servers of the tests' own, on free loopback ports and in temporary folders."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.stack import eventually, free_port

# Waits for its input to close, which happens however the tests end, kill -9 included.
_JANITOR = """
trap '' HUP INT TERM
read _
if pid=$(cat "$1/pid" 2>/dev/null); then kill -s "$2" "$pid"; kill -s CONT "$pid"; sleep 1; fi
rm -rf "$1"
"""


class Service:
    """A context manager. `stop` and `start` keep the port and the folder."""

    abrupt = signal.SIGKILL

    def __init__(self):
        self.port, self.password, self.process, self.identity = free_port(), secrets.token_hex(12), None, {}
        self.folder = Path(tempfile.mkdtemp(prefix=f"lcxl-{type(self).__name__.lower()}-"))
        argv = ["sh", "-c", _JANITOR, "janitor", self.folder, self.abrupt.name.removeprefix("SIG")]
        self._janitor = subprocess.Popen(argv, stdin=subprocess.PIPE, start_new_session=True)

    def __enter__(self):
        try:
            self.prepare()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        self._janitor.communicate()

    def prepare(self):
        pass

    def start(self):
        log = self.folder / "output.txt"
        with log.open("ab") as out:
            self.process = subprocess.Popen(self.argv(), cwd=self.folder, stdout=out, stderr=out, **self.identity)
        (self.folder / "pid").write_text(str(self.process.pid))
        eventually(lambda: self.process.poll() is not None or self.answers(), 60)
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self):
        """As a crash would: with no farewell to its clients."""
        if self.process:
            self.process.send_signal(self.abrupt)
            self.process.wait(30)
            self.process = None
            (self.folder / "pid").unlink()

    def restart(self):
        self.stop()
        return self.start()


def _postgresql_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which(name)
    assert found, "PostgreSQL is not installed: run `make system-packages`"
    return found


class PostgreSQL(Service):
    abrupt = signal.SIGQUIT  # Unlike SIGKILL, this takes the server's children and shared memory with it.

    def prepare(self):
        (self.folder / "password").write_text(self.password)
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        argv = [_postgresql_program("initdb"), "--pgdata=data", "--username=lcxl", "--pwfile=password"]
        argv += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
        made = subprocess.run(argv, cwd=self.folder, capture_output=True, text=True, timeout=90, **self.identity)
        assert made.returncode == 0, made.stderr

    def argv(self):
        options = [f"--port={self.port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off"]
        return [_postgresql_program("postgres"), "-D", "data", *options]

    def url(self, database="postgres"):
        return f"postgresql://lcxl:{self.password}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        return psycopg.pq.PGconn.ping(self.url().encode()) == psycopg.pq.Ping.OK

    def query(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        name = f"lcxl_{secrets.token_hex(4)}"
        self.query(f"CREATE DATABASE {name} {options}")
        return name


class Redis(Service):
    """Saves nothing, so a restart loses every queued job and every subscription."""

    def argv(self):
        program = shutil.which("redis-server")
        assert program, "Redis is not installed: run `make system-packages`"
        return [program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--requirepass", self.password]

    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url(), decode_responses=True)

    def answers(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False
