"""The worker's clipboard against xclip, and its sound against a private PulseAudio."""

import array
import contextlib
import itertools
import math
import queue
import subprocess
import tempfile
from pathlib import Path

import av
import psutil
import pytest
from Xlib.display import Display as Client

from edge_agent.desktop.pipes import (
    AUDIO_RATE,
    AUDIO_SAMPLES,
    MAX_CLIPBOARD_BYTES,
    Clipboard,
    Listen,
    Move,
    Problem,
    Ready,
)
from tests.support.x11 import PATIENCE_S, Display, Worker, eventually

LARGEST = "".join(f"{number:06}é" for number in range(MAX_CLIPBOARD_BYTES // 8))


class Session:
    def __init__(self, display, folder):
        self.display, socket = display, folder / "pulse" / "native"
        self.env = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
        modules = ["-L", "module-null-sink rate=48000 norewinds=1"]
        modules += ["-L", f"module-native-protocol-unix auth-anonymous=1 socket={socket}"]
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        self.pulse = display.start("pulseaudio", *options, *modules, env=self.env, stderr=subprocess.DEVNULL)
        eventually(socket.exists)
        self.server = f"unix:{socket}"
        self.worker = Worker(display, PULSE_SERVER="", **self.env)
        self.ready = self.worker.event(Ready)

    def copy(self, data, target="UTF8_STRING"):
        xclip = ["xclip", "-quiet", "-selection", "clipboard", "-target", target]
        owner = self.display.start(*xclip, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with owner.stdin:
            owner.stdin.write(data)
        return owner

    def paste(self, target="UTF8_STRING"):
        xclip = ["xclip", "-out", "-selection", "clipboard", "-target", target]
        return subprocess.run(xclip, env=self.display.env, capture_output=True, timeout=PATIENCE_S).stdout

    def recorders(self):
        return psutil.Process(self.worker.process.pid).children()


@pytest.fixture(scope="module")
def session():
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder, Display((64, 64)) as display:
        yield Session(display, Path(folder))


@pytest.mark.parametrize("text", ["Grüße, 世界 😀\n\tend", LARGEST], ids=["short", "largest"])
def test_the_clipboard_goes_both_ways(session, text):
    session.worker.send(Clipboard(text=text))
    eventually(lambda: session.paste().decode() == text)
    session.copy(text[::-1].encode())
    assert session.worker.event(Clipboard).text == text[::-1]


def test_programs_from_before_unicode_get_and_give_latin_1(session):
    session.worker.send(Clipboard(text="Grüße €"))
    eventually(lambda: session.paste("STRING") == b"Gr\xfc\xdfe ?")
    assert b"UTF8_STRING" in session.paste("TARGETS").split()
    assert session.paste("image/png") == b""
    session.copy(b"caf\xe9", "STRING")
    assert session.worker.event(Clipboard).text == "café"


def test_the_viewers_text_does_not_come_back_when_a_clipboard_manager_takes_it_over(session):
    session.worker.send(Clipboard(text="mine"))
    eventually(lambda: session.paste() == b"mine")
    session.copy(b"mine")
    eventually(lambda: b"STRING" not in session.paste("TARGETS").split())
    for text in ("theirs", "theirs", "mine"):
        session.copy(text.encode())
        assert session.worker.event(Clipboard).text == text


def test_a_program_keeps_the_clipboard_when_its_own_text_comes_back(session):
    owner = session.copy(b"cells")
    assert session.worker.event(Clipboard).text == "cells"
    session.worker.send(Clipboard(text="cells"), Move(x=7, y=7))
    with contextlib.closing(Client(session.display.name)) as client:
        eventually(lambda: client.screen().root.query_pointer().root_x == 7)
    assert b"STRING" not in session.paste("TARGETS").split()
    session.display.stop(owner)
    eventually(lambda: session.worker.send(Clipboard(text="cells")) or session.paste() == b"cells")


def test_a_copy_that_is_too_large_or_no_text_is_not_sent(session):
    session.copy(LARGEST.encode() + b"!")
    assert "1 MiB" in session.worker.event(Problem, part="clipboard", fatal=False).detail
    session.copy(b"\x89PNG", "image/png")
    eventually(lambda: b"image/png" in session.paste("TARGETS"))
    session.copy(b"small")
    assert session.worker.event(Clipboard).text == "small"


def test_sound_is_sent_while_it_is_on_and_something_plays(session):
    assert session.ready.audio
    assert not session.recorders()
    session.worker.send(Listen(on=True))
    # One period of 500 Hz on the left, and nothing on the right.
    period = array.array("h", [side * int(9000 * math.sin(n * math.tau / 96)) for n in range(96) for side in (1, 0)])
    tone = Path(session.env["HOME"], "tone")
    tone.write_bytes(period.tobytes() * 500 * PATIENCE_S)
    pacat = ["pacat", f"--server={session.server}", "--raw", "--rate=48000", "--latency-msec=100", str(tone)]
    player = session.display.start(*pacat, env=session.env)
    packets = [session.worker.packet() for _ in range(10)]
    session.display.stop(player)
    assert [one.position - packets[0].position for one in packets] == [n * AUDIO_SAMPLES for n in range(10)]

    decoder = av.CodecContext.create("opus", "r")
    decoder.layout = "stereo"
    frames = [frame for packet in packets for frame in decoder.decode(av.Packet(packet.data))]
    left, right = (array.array("f", bytes(plane))[:AUDIO_SAMPLES] for plane in frames[5].planes)
    rises = sum(one < 0 <= other for one, other in itertools.pairwise(left))
    assert rises * AUDIO_RATE / AUDIO_SAMPLES == pytest.approx(500, abs=50)
    assert max(left) == pytest.approx(9000 / 32768, rel=0.2)
    assert max(right) < 0.02

    def fell_silent():
        try:
            session.worker.packets.get(timeout=0.2)
        except queue.Empty:
            return True

    eventually(fell_silent)
    assert session.recorders()
    session.worker.send(Listen(on=False))
    eventually(lambda: not session.recorders())


def test_the_end_of_the_sound_server_and_of_the_session_are_reported(session):
    session.worker.send(Listen(on=True))
    eventually(session.recorders)
    session.display.stop(session.pulse)
    assert "stopped" in session.worker.event(Problem, part="audio", fatal=False).detail
    session.worker.send(Listen(on=True))
    assert "no PulseAudio" in session.worker.event(Problem, part="audio", fatal=False).detail
    session.display.stop(session.display.server)
    assert session.worker.event(Problem, fatal=True).detail == "The desktop session has ended."
    assert session.worker.process.wait(PATIENCE_S) == 1
