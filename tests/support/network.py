"""A private network for WebRTC, which passes over loopback addresses and must reach no real one.

    with Network(folder) as network:
        manager = network.manager(**network.start_turn()).start()
        owner = manager.create_org()
        device = network.add_device(owner, display, desktop="allow")
        with network.chromium() as browser: ...

It is a network namespace with a veth pair and no way out. The test's own process never enters it, so other tests
are not affected: it reaches the Manager through a forwarded port, under the same URL. Start Xvfb outside, since X
servers find a free display number through the network namespace; its socket is a file, which works from inside.
"""

import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

from playwright.sync_api import sync_playwright

from tests.support.browser import QUIET
from tests.support.stack import Manager, eventually

ADDRESS, GATEWAY = "10.77.0.1", "10.77.0.2"
TURN_PORT, RELAY_PORTS = 3478, (20000, 20200)
SET_UP = f"""
link set lo up
link add near type veth peer name far
link set near addrgenmode none
link set far addrgenmode none
address add {ADDRESS}/24 dev near
link set far up
link set near up
route add default via {GATEWAY}
"""
# Keeps the namespace, and hands out sockets that belong to it. When the test's end of its input closes, which also
# happens if the test is killed, it ends whatever was started inside.
KEEPER = """
import contextlib, os, signal, socket, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
test, ours = socket.socket(fileno=0), os.readlink("/proc/self/ns/net")
assert ours != sys.argv[1]
with contextlib.suppress(OSError):
    while test.recv(1):
        with socket.socket() as made:
            socket.send_fds(test, [b"."], [made.fileno()])
for pid in filter(str.isdigit, os.listdir("/proc")):
    with contextlib.suppress(OSError):
        if int(pid) != os.getpid() and os.readlink(f"/proc/{pid}/ns/net") == ours:
            os.kill(int(pid), signal.SIGKILL)
"""


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    assert found, f"These tests need {name}."
    return found


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class Network:
    def __init__(self, base):
        self.base = base
        self._managers, self._programs, self._listeners = [], [], []
        self._asking = threading.Lock()
        self._keeper_input, theirs = socket.socketpair()
        root = os.geteuid() == 0
        unshare = ["unshare", "--net", *([] if root else ["--user", "--map-root-user"])]
        with theirs:
            outside = os.readlink("/proc/self/ns/net")  # noqa: PTH115
            argv = [*unshare, sys.executable, "-IS", "-c", KEEPER, outside]
            self._keeper = subprocess.Popen(argv, stdin=theirs, start_new_session=True)
        self.socket().close()
        # Put this before a command to run it inside. The process keeps its id.
        self.prefix = ["nsenter", f"--target={self._keeper.pid}", "--net"]
        self.prefix += [] if root else ["--user", "--preserve-credentials"]
        self.run(_program("ip"), "-batch", "-", input=SET_UP)

    def socket(self):
        """A TCP socket that is inside."""
        with self._asking:
            self._keeper_input.send(b".")
            handed = socket.recv_fds(self._keeper_input, 1, 1)[1]
        assert handed, "No network namespace could be made. That needs root, or unprivileged user namespaces."
        os.set_inheritable(handed[0], False)
        return socket.socket(fileno=handed[0])

    def listens(self, port, host="127.0.0.1"):
        with self.socket() as trial:
            return trial.connect_ex((host, port)) == 0

    def run(self, *argv, **options):
        options = {"check": True, "timeout": 60, "text": True, "stdout": subprocess.PIPE} | options
        return subprocess.run([*self.prefix, *argv], **options).stdout

    def start(self, *argv, **options):
        self._programs.append(subprocess.Popen([*self.prefix, *argv], **{"stdin": subprocess.DEVNULL} | options))
        return self._programs[-1]

    def forward(self, port):
        """Lets the test reach this loopback port inside as its own."""
        listener = socket.create_server(("127.0.0.1", port))
        self._listeners.append(listener)

        def carry(outer):
            with outer, self.socket() as inner, suppress(OSError):
                inner.connect(("127.0.0.1", port))
                for end in (outer, inner):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=_copy, args=(outer, inner), daemon=True).start()
                _copy(inner, outer)

        def accept():
            with listener, suppress(OSError):
                while True:
                    threading.Thread(target=carry, args=(listener.accept()[0],), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def manager(self, **settings):
        """Not yet started."""
        manager = Manager(self.base, program=[*self.prefix, sys.executable, "-m", "lcxl_site"], **settings)
        self._managers.append(manager)
        self.forward(manager.port)
        return manager

    def add_device(self, owner, display, *, env=None, **config):
        """A running agent whose one session is this display of x11.py."""
        agent = owner.add_device(start=False, **config)
        own = {name: agent.env[name] for name in ("LCXL_AGENT_DIR", "HOME", "PYTHONPATH")}
        agent.env = display.env | own | (env or {})

        def spawn():
            with agent.output.open("ab") as output:
                argv = [sys.executable, "-m", "edge_agent", "run"]
                agent.process = self.start(*argv, env=agent.env, stdout=output, stderr=output)

        agent.spawn = spawn
        return agent.start()

    def start_turn(self):
        """Starts coturn, and returns the Manager's settings for it."""
        secret = secrets.token_hex(16)
        options = {
            "listening-ip": ADDRESS,
            "listening-port": TURN_PORT,
            "relay-ip": ADDRESS,
            "min-port": RELAY_PORTS[0],
            "max-port": RELAY_PORTS[1],
            "static-auth-secret": secret,
            "realm": "test",
            "userdb": self.base / "turn.sqlite3",
            "pidfile": self.base / "turn.pid",
            "log-file": "stdout",
        }
        flags = ["-n", "--use-auth-secret", "--no-tls", "--no-dtls", "--no-cli"]
        with (self.base / "turn-output.txt").open("ab") as output:
            named = [f"--{name}={value}" for name, value in options.items()]
            self.start(_program("turnserver"), *flags, *named, stdout=output, stderr=output)
        eventually(lambda: self.listens(TURN_PORT, ADDRESS))
        server = f"{ADDRESS}:{TURN_PORT}"
        return {"LCXL_ICE_SERVERS": f"stun:{server},turn:{server}", "LCXL_TURN_SECRET": secret}

    @contextmanager
    def chromium(self, *flags, **options):
        """Like browser.chromium, with Playwright's options for `launch`."""
        program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        assert program, "These tests need chromium on the PATH."
        launcher = self.base / "chromium"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*self.prefix, program])} "$@"\n')
        launcher.chmod(0o700)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=launcher, args=[*QUIET, *flags], **options)
            yield browser
            browser.close()

    @contextmanager
    def _dropping(self, match):
        # On the way in, so that the sender gets no error, as on a real network.
        table, nft = f"inet t{secrets.token_hex(4)}", _program("nft")
        chain = f"chain arriving {{\ntype filter hook input priority 0\n{match} drop\n}}"
        self.run(nft, "-f", "-", input=f"table {table} {{\n{chain}\n}}\n")
        try:
            yield
        finally:
            self.run(nft, f"delete table {table}")

    def direct_path_blocked(self):
        """For a `with` block, UDP passes only to and from coturn."""
        turn = f"{{ {TURN_PORT}, {RELAY_PORTS[0]}-{RELAY_PORTS[1]} }}"
        return self._dropping(f"udp sport != {turn} udp dport != {turn}")

    def udp_blocked(self):
        return self._dropping("meta l4proto udp")

    def losing(self, share):
        """For a `with` block, this share of UDP packets is lost at random, in each direction."""
        return self._dropping(f"meta l4proto udp numgen random mod 10000 < {round(share * 10000)}")

    def close(self):
        try:
            for manager in self._managers:
                manager.close()
        finally:
            for listener in self._listeners:
                with suppress(OSError):
                    listener.shutdown(socket.SHUT_RDWR)
            self._keeper_input.close()
            for program in (self._keeper, *self._programs):
                program.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
