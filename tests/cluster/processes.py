"""A cluster of real processes on one machine."""

import subprocess
import sys

from tests.support.stack import ROOT, Manager, Person, eventually


class Node(Manager):
    """One `lcxl serve`, `lcxl worker` or `lcxl beat`, with a log of its own."""

    def __init__(self, cluster, name, command, **settings):
        (cluster.base / name).mkdir()
        super().__init__(cluster.base / name, **cluster.settings | settings)
        self.command, self._starts = command, 0

    def launch(self):
        self._starts = self.output().count(" is running")
        port = ["--port", str(self.port)] if self.command == "serve" else []
        with self.log.open("ab") as log:
            argv = [sys.executable, "-m", "lcxl_site", self.command, *port]
            self.process = subprocess.Popen(argv, env=self.env, cwd=self.base, stdout=log, stderr=log)
        return self

    def ready(self):
        eventually(lambda: self.output().count(" is running") > self._starts or not self.alive, 90)
        assert self.alive, self.output()
        return self

    def says(self, words):
        eventually(lambda: words in self.output(), 60)

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None


class Cluster:
    """A new database on the given servers. Its nodes share one data folder."""

    POOL = 4

    def __init__(self, base, postgresql, redis):
        self.base, self.postgresql, self.redis, self.nodes = base, postgresql, redis, []
        self.database = postgresql.new_database()
        self.settings = {
            "LCXL_DATA_DIR": str(base / "data"),
            "LCXL_DATABASE_URL": postgresql.url(self.database),
            "LCXL_REDIS_URL": redis.url(),
            "LCXL_ALLOW_PRIVATE_ENDPOINTS": "true",
            "LCXL_DATABASE_POOL": str(self.POOL),
            "PYTHONPATH": str(ROOT),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            if node.process:
                node.kill()
        for node in self.nodes:
            print(f"--- {node.base.name}")
            node.close()

    def node(self, command, **settings):
        self.nodes.append(Node(self, f"{command}-{len(self.nodes)}", command, **settings))
        return self.nodes[-1]

    def query(self, statement):
        return self.postgresql.query(statement, self.database)

    def start_in_full(self, job_threads=2):
        """All at the same moment, on an empty database. `owner` uses one Daphne, and `device` links to the other."""
        self.front, self.back = self.node("serve"), self.node("serve")
        self.workers = [self.node("worker", LCXL_JOB_THREADS=str(job_threads)) for _ in range(2)]
        self.beats = [self.node("beat") for _ in range(2)]
        self.logs = self.base / "logs"
        self.logs.mkdir()
        self.mend()
        self.owner = self.front.create_org()
        allowed = {"read_roots": [str(self.logs)], "terminal": "allow", "files": "allow"}
        self.device = Person(self.back, self.owner.email).add_device(**allowed)
        self.device.owner = self.owner
        return self

    def mend(self):
        """Start whatever isn't running."""
        for service in (self.postgresql, self.redis):
            if not service.process:
                service.start()
        for node in [node.launch() for node in self.nodes if not node.alive]:
            node.ready()
