"""The services of docker/compose.yaml as plain processes, from what a real Compose makes of that file.

What a container engine would keep apart is rewritten: each service's name becomes loopback, each port a free one, and
each mounted path a folder here. PostgreSQL's image is played by the tests' own server, with the file's settings.
"""

import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.services import PostgreSQL
from tests.support.stack import ROOT, Manager, eventually, free_port
from tests.terminal.proxy import self_signed

IDLE_LIMIT_S = 4
SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "TURN_SECRET")
MANAGERS = ("web", "worker", "beat")


def _compose():
    plugin = ["docker", "compose"]
    if shutil.which("docker") and subprocess.run([*plugin, "version"], capture_output=True).returncode == 0:
        return plugin
    assert shutil.which("docker-compose"), "Compose is not installed: run `make system-packages`"
    return ["docker-compose"]


def configure(folder, **values):
    """`compose config`, in a copy of docker/ whose .env is the example with these values."""
    shutil.copytree(ROOT / "docker", folder, ignore=shutil.ignore_patterns(".env", "tls"), dirs_exist_ok=True)
    text = (folder / "env.example").read_text()
    for name, value in values.items():
        text, found = re.subn(rf"(?m)^(# )?{name}=.*", f"{name}={value}", text)
        assert found, f"env.example doesn't offer {name}"
    (folder / ".env").write_text(text)
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    argv = [*_compose(), "--file", "compose.yaml", "config"]
    return subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, timeout=90)


def _pair(entry, first, second):
    """Compose 1 prints `a:b:c` where later ones print a mapping."""
    return (str(entry[first]), str(entry[second])) if isinstance(entry, dict) else re.split(":|/tcp$", entry)[:2]


class Deployment(Manager):
    """Stands for the Manager at its public address."""

    def __init__(self, base):
        super().__init__(base, program=[sys.executable, "-m", "lcxl_site"])
        self.url, self.folder, self.processes = f"https://127.0.0.1:{self.port}", base / "docker", {}
        self.secrets = {name: secrets.token_hex(16) for name in (*SECRETS, "LCXL_METRICS_TOKEN")}
        loopback = "--listening-ip=127.0.0.1 --relay-ip=127.0.0.1"
        made = configure(
            self.folder, PUBLIC_HOST="127.0.0.1", PUBLIC_PORT=self.port, TURN_OPTIONS=loopback, **self.secrets
        )
        assert made.returncode == 0, made.stderr
        self.services = yaml.safe_load(made.stdout)["services"]
        self.postgresql = PostgreSQL()
        ((published, inside),) = (_pair(port, "published", "target") for port in self.services["proxy"]["ports"])
        self.ports = {port: str(free_port()) for port in ("8081", "6379", "3478", "53")}
        self.ports |= {inside: published, "5432": str(self.postgresql.port)}

        (self.folder / "tls").mkdir()
        self.certificate = self_signed(self.folder / "tls" / "fullchain.pem")
        shutil.copy(self.certificate, self.folder / "tls" / "privkey.pem")
        for service, name in (("proxy", "nginx.conf"), ("turn", "turnserver.conf")):
            text, limits = re.subn(r"\d+s(?=; # The idle limit)", f"{IDLE_LIMIT_S}s", (self.folder / name).read_text())
            assert limits == (service == "proxy")
            (self.folder / name).write_text(self.here(service, text))
        self.env = self.environment("web")  # For `cli`, as `docker compose exec web` would have it.

    def here(self, service, text):
        words = {"$$": "$", "0.0.0.0": "127.0.0.1", "127.0.0.11": "127.0.0.1", "/tmp": str(self.base / service)}
        words |= {f"{name}:": "127.0.0.1:" for name in ("web", "postgres")} | {"@redis:": "@127.0.0.1:"}
        for mount in self.services[service].get("volumes", ()):
            source, target = _pair(mount, "source", "target")
            words[target] = str(self.base / "volumes" / source)  # A bind mount's source is absolute.
        (self.base / service).mkdir(exist_ok=True)
        pattern = "|".join([*map(re.escape, words), *(rf"(?<![\w.]){port}(?![\w.])" for port in self.ports)])
        return re.sub(
            rf"(?m)^denied-peer-ip=.*|{pattern}", lambda found: (words | self.ports).get(found[0], found[0]), text
        )

    def environment(self, service):
        given = self.services[service].get("environment", {})
        if service in MANAGERS:
            given = dict(re.findall(r"(?m)^ENV (LCXL_\w+)=(.*)", (self.folder / "Dockerfile").read_text())) | given
        programs = [Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"]
        programs += sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        own = {"PATH": os.pathsep.join(map(str, programs)), "PYTHONPATH": str(ROOT)}
        own["SSL_CERT_FILE"] = str(self.folder / "tls" / "fullchain.pem")
        return own | {name: self.here(service, str(value)) for name, value in given.items()}

    def _spawn(self, service, argv, **streams):
        argv = [self.here(service, str(word)) for word in argv]
        return subprocess.Popen(argv, env=self.environment(service), cwd=self.base / service, **streams)

    def up(self):
        database = self.services["postgres"]["environment"]
        assert database["POSTGRES_USER"] == "lcxl"
        self.postgresql.password = database["POSTGRES_PASSWORD"]
        self.postgresql.__enter__().query(f"CREATE DATABASE {database['POSTGRES_DB']}")
        for name in ("redis", "turn", "proxy", *MANAGERS):
            service = self.services[name]
            with (self.base / f"{name}.out").open("ab") as out, (self.base / f"{name}.err").open("ab") as err:
                argv = [*(service.get("entrypoint") or ()), *(service.get("command") or ())]
                self.processes[name] = self._spawn(name, argv, stdout=out, stderr=err)
        for name in MANAGERS:
            eventually(
                lambda name=name: " is running" in self.said(name) or self.processes[name].poll() is not None, 120
            )
        assert not [self.said(name, "err") for name, process in self.processes.items() if process.poll() is not None]
        return self

    def said(self, service, stream="out"):
        return (self.base / f"{service}.{stream}").read_text()

    def is_healthy(self, service):
        kind, *argv = self.services[service]["healthcheck"]["test"]
        argv = {"CMD": argv, "CMD-SHELL": ["sh", "-c", *argv]}[kind]
        with self._spawn(service, argv, stdout=subprocess.DEVNULL) as check:
            try:
                return check.wait(30) == 0
            finally:
                check.kill()

    def close(self):
        super().close()
        for name, process in reversed(self.processes.items()):
            process.terminate() if name == "proxy" else process.kill()  # nginx must end its own workers.
            process.wait(30)
            print(f"--- {name}\n{self.said(name)[-3000:]}{self.said(name, 'err')[-3000:]}")
        self.postgresql.__exit__()
