"""What the default output plays, from PulseAudio or PipeWire's stand-in for it, as Opus."""

import contextlib
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import av
from av import AudioFrame

from edge_agent.desktop.pipes import AUDIO_RATE, AUDIO_SAMPLES, Audio, Problem
from edge_agent.desktop.worker.outputs import Media
from edge_agent.desktop.worker.seam import Report

_SILENCE = bytes(AUDIO_SAMPLES * 4)
# Packets sent into a silence, so that the end of a sound leaves the encoder and a short pause is no gap.
_TAIL = 10


def _server() -> str | None:
    """Always named to parec, which would otherwise try other hosts, or start a server."""
    server = os.environ.get("PULSE_SERVER")
    if not server and (runtime := os.environ.get("XDG_RUNTIME_DIR")):
        server = f"unix:{runtime}/pulse/native"
    if server and (path := server.removeprefix("unix:")).startswith("/") and not Path(path).is_socket():
        return None
    return server or None


def unavailable() -> str | None:
    if _server() is None:
        return "This session has no PulseAudio or PipeWire sound server."
    if shutil.which("parec") is None:
        return "Sound needs the program parec on the device. Install pulseaudio-utils."
    return None


class Sound:
    def __init__(self, media: Media, report: Report) -> None:
        self._media, self._report = media, report
        self._recorder: subprocess.Popen[bytes] | None = None
        self._began = time.monotonic()
        self._position = 0

    def listen(self, on: bool) -> None:
        if not on:
            recorder, self._recorder = self._recorder, None
            if recorder:
                recorder.kill()
        elif reason := unavailable():
            self._report(Problem(part="audio", detail=reason))
        elif self._recorder is None:
            source = [f"--server={_server()}", "--device=@DEFAULT_MONITOR@", "--client-name=LCXL remote desktop"]
            shape = ["--raw", "--format=s16le", f"--rate={AUDIO_RATE}", "--channels=2", "--latency-msec=20"]
            self._recorder = subprocess.Popen(
                ["parec", *source, *shape], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
            threading.Thread(target=self._run, args=[self._recorder], daemon=True).start()

    def _run(self, recorder: subprocess.Popen[bytes]) -> None:
        assert recorder.stdout and recorder.stderr  # noqa: PT018
        encoder = av.CodecContext.create("libopus", "w")
        encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = AUDIO_RATE, "stereo", "s16", 96_000
        encoder.options = {"application": "lowdelay", "frame_duration": "20"}
        self._position = max(self._position, int((time.monotonic() - self._began) * AUDIO_RATE))
        silent = _TAIL
        with recorder, contextlib.suppress(BrokenPipeError):
            while len(samples := recorder.stdout.read(len(_SILENCE))) == len(_SILENCE) and recorder is self._recorder:
                silent = silent + 1 if samples == _SILENCE else 0
                if silent <= _TAIL:
                    frame = AudioFrame("s16", "stereo", AUDIO_SAMPLES)
                    frame.planes[0].update(samples)
                    frame.sample_rate = AUDIO_RATE
                    for packet in encoder.encode(frame):
                        self._media.send(Audio(self._position, bytes(packet)))
                self._position += AUDIO_SAMPLES
            if recorder is self._recorder:
                self._recorder = None
                reason = recorder.stderr.read(200).decode(errors="replace").strip() or "parec ended"
                self._report(Problem(part="audio", detail=f"The sound stopped: {reason}."))
