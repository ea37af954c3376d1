"""A private X server, and programs on it."""

import os
import queue
import subprocess
import threading
import time

from Xlib import display as xlib
from Xlib.error import XError

from edge_agent.desktop import pipes

PATIENCE_S = 30


class Display:
    """Xvfb on a free display number, without TCP. `with Display() as display:` stops it and all that it started."""

    def __init__(self, size=(1280, 720), *, depth=24, options=()):
        self.size = size
        self._programs = []
        ours, theirs = os.pipe()
        screen = ["-screen", "0", f"{size[0]}x{size[1]}x{depth}"]
        # Without -noreset the server forgets its layout and pointer whenever its last client leaves.
        self.server = subprocess.Popen(
            ["Xvfb", "-displayfd", str(theirs), "-nolisten", "tcp", "-noreset", *screen, *options],
            pass_fds=[theirs],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        os.close(theirs)
        with os.fdopen(ours) as pipe:
            number = pipe.readline().strip()
        assert number, f"Xvfb exited with {self.server.wait()}"
        self.name = f":{number}"

    @property
    def env(self):
        """The whole environment for a program on this display, with no way to the user's own screen or sound."""
        foreign = ("XAUTHORITY", "WAYLAND_DISPLAY", "XMODIFIERS", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
        inherited = {name: value for name, value in os.environ.items() if name not in foreign}
        return inherited | {"DISPLAY": self.name, "LC_ALL": "C.UTF-8", "PULSE_SERVER": "unix:/dev/null"}

    def start(self, *argv, env=None, **options):
        """Start a program, with Popen's options. `env` adds to the display's."""
        program = subprocess.Popen(argv, env=self.env | (env or {}), **{"stdin": subprocess.DEVNULL} | options)
        self._programs.append(program)
        return program

    def run(self, *argv, **options):
        """Run a program to its end and return what it printed."""
        return subprocess.run(argv, env=self.env, check=True, timeout=60, stdout=subprocess.PIPE, **options).stdout

    def windows(self):
        connection = xlib.Display(self.name)
        try:
            shown = [each for each in connection.screen().root.query_tree().children if each.get_attributes().map_state]
            return {each.get_wm_name(): each.get_geometry() for each in shown}
        except XError:
            return {"closing": None}
        finally:
            connection.close()

    @staticmethod
    def stop(program):
        program.terminate()
        try:
            program.wait(10)
        except subprocess.TimeoutExpired:
            program.kill()
            program.wait()

    def close(self):
        for program in [*reversed(self._programs), self.server]:
            self.stop(program)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def pumped(items):
    """A queue that a thread fills from an iterable, and ends with None."""
    found = queue.SimpleQueue()

    def pump():
        for item in items:
            found.put(item)
        found.put(None)

    threading.Thread(target=pump, daemon=True).start()
    return found


def eventually(check):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Worker:
    """A desktop worker, with the test as its peer."""

    def __init__(self, display, **env):
        ours, theirs = os.pipe()
        ends = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [theirs]}
        self.process = display.start(*pipes.worker_command(theirs), env=env, **ends)
        os.close(theirs)
        self.packets = pumped(map(pipes.parse_packet, self._bodies(os.fdopen(ours, "rb"))))
        self._events = pumped(map(pipes.parse_event, self._bodies(self.process.stdout)))
        self._passed_over = []

    def send(self, *commands):
        self.process.stdin.write(b"".join(one if isinstance(one, bytes) else pipes.pack(one) for one in commands))
        self.process.stdin.flush()

    def event(self, kind, **fields):
        """The oldest event like this that hasn't been returned yet."""
        while True:
            for event in self._passed_over:
                if isinstance(event, kind) and all(getattr(event, name) == value for name, value in fields.items()):
                    self._passed_over.remove(event)
                    return event
            event = self._events.get(timeout=PATIENCE_S)
            assert event, f"The worker ended after {self._passed_over}"
            self._passed_over.append(event)

    def packet(self):
        packet = self.packets.get(timeout=PATIENCE_S)
        assert packet, f"The worker ended: {self.event(pipes.Problem)}"
        return packet

    def close(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE_S)

    @staticmethod
    def _bodies(pipe):
        with pipe:
            while header := pipe.read(pipes.LENGTH.size):
                length = pipes.body_length(header, pipes.MAX_PACKET_BYTES)
                if len(body := pipe.read(length)) == length:
                    yield body
