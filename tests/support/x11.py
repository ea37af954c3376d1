"""A private X server, and programs on it."""

import os
import subprocess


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
