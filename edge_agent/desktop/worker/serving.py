"""The worker's life: start the threads, hand each its commands, and end with nothing held."""

import queue
import signal
import threading
import traceback
from collections.abc import Callable
from typing import BinaryIO

from pydantic import ValidationError

from edge_agent.desktop import pipes
from edge_agent.desktop.pipes import Button, Configure, Input, Key, Keyframe, Listen, Problem, Ready, Sent, Text
from edge_agent.desktop.worker import encoders, sound
from edge_agent.desktop.worker.outputs import Media
from edge_agent.desktop.worker.seam import Box, Capture, Controls, DisplayError, Report
from edge_agent.desktop.worker.video import Camera
from edge_agent.protocol.base import field_errors

# Beyond this much input that has yet to be applied, the commands' pipe isn't read.
_BACKLOG = 1024


class Worker:
    def __init__(self, capture: Capture, controls: Controls, media: Media, report: Report) -> None:
        self._controls, self._report = controls, report
        self._inputs: queue.Queue[Input] = queue.Queue(_BACKLOG)
        self._status: int | None = None
        report(Ready(codecs=encoders.available(), audio=sound.unavailable() is None))
        self._camera = Camera(capture, media, report, self._set_view)
        self._sound = sound.Sound(media, report)

    def run(self, commands: BinaryIO) -> int:
        """Serve until the peer is gone or something fails, and return the exit status."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._end(0))
        for job in (self._camera.run, lambda: self._read(commands)):
            threading.Thread(target=self._guarded, args=[job], daemon=True).start()
        self._guarded(self._apply_inputs)
        self._sound.listen(False)
        self._guarded(self._controls.close)
        return self._status or 0

    def _set_view(self, view: Box) -> None:
        self._controls.view = view

    def _end(self, status: int, problem: Problem | None = None) -> None:
        if self._status is None:
            if problem:
                self._report(problem)
            self._status = status
        self._controls.wake()

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except BrokenPipeError:
            self._end(0)
        except DisplayError as error:
            self._end(1, Problem(part="display", detail=str(error), fatal=True))
        except Exception as error:
            traceback.print_exc()
            self._end(1, Problem(part="display", detail=f"The desktop failed: {type(error).__name__}.", fatal=True))

    def _read(self, commands: BinaryIO) -> None:
        while len(header := commands.read(pipes.LENGTH.size)) == pipes.LENGTH.size:
            try:
                length = pipes.body_length(header, pipes.MAX_MESSAGE_BYTES)
            except ValueError as error:
                self._end(1, Problem(part="command", detail=str(error), fatal=True))
                return
            if len(body := commands.read(length)) == length:
                self._obey(body)
        self._end(0)

    def _obey(self, body: bytes) -> None:
        try:
            command = pipes.parse_command(body)
        except ValidationError as error:
            field, problems = next(iter(field_errors(error).items()))
            self._report(Problem(part="command", detail=f"A command was ignored: {field} {problems[0]}"[:300]))
            return
        match command:
            case Sent():
                self._camera.sent(command.number)
            case Configure():
                self._camera.configure(command)
            case Keyframe():
                self._camera.ask_keyframe()
            case Listen():
                self._sound.listen(command.on)
            case _:
                if isinstance(command, Key | Button | Text):
                    self._camera.expect_answer()
                self._inputs.put(command)
                self._controls.wake()

    def _apply_inputs(self) -> None:
        while self._status is None:
            if self._inputs.empty():
                self._controls.wait(None)
                continue
            command = self._inputs.get()
            # Typing can take seconds, and has to stop when the viewer is cut off.
            steps = [Text(text=char) for char in _one_newline(command.text)] if isinstance(command, Text) else [command]
            for step in steps:
                if self._status is None:
                    self._controls.apply(step)
            if not self._inputs.empty():
                self._controls.wait(0)


def _one_newline(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
