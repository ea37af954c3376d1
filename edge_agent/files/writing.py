"""Creating, editing and trashing. Each prepares all it can, and then changes the folder in one step.

An error before that step is a failure that changed nothing. One after it is an unknown outcome.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from edge_agent import host
from edge_agent.admission import reach_of
from edge_agent.evidence.reach import Reach, ReadError
from edge_agent.evidence.release import Guarded, short
from edge_agent.files import access
from edge_agent.files.access import Unfit
from edge_agent.files.drafts import Draft, drafted
from edge_agent.files.editing import edited
from edge_agent.files.moving import to_trash
from edge_agent.files.secrecy import is_secret
from edge_agent.folder import Folder
from edge_agent.policy import Policy
from edge_agent.protocol.base import Wire
from edge_agent.protocol.files import CreateFileInput, EditFileInput, FileTrashed, FileWritten, TrashFileInput
from edge_agent.protocol.frames import Ending
from edge_agent.protocol.plans import Plan
from edge_agent.protocol.terms import DeviceReason, Mode, Outcome
from edge_agent.redaction import Redactor

TURN_WAIT_S = 30
EXISTS = "Something of that name exists already, and create_file never replaces it."
CHANGED = "The file has changed since it was read. Read it again."


class Write:
    """One write, to one name in a folder that is held open."""

    folder: int
    real: Path

    def __init__(self, plan: Plan, agent: Folder, redactor: Guarded) -> None:
        self.path: str = plan.input["path"]
        self._within, self._agent, self.redactor = plan.within, agent, redactor
        self.may_have_changed = False

    def version_now(self) -> str | None:
        try:
            return access.version_of(os.lstat(self.real.name, dir_fd=self.folder))
        except FileNotFoundError:
            return None

    def expect(self, version: str | None) -> None:
        if (found := self.version_now()) == version:
            return
        if version is None:
            raise Unfit(EXISTS)
        raise ReadError(DeviceReason.FILE_CHANGED, CHANGED if found else f"There is no {self.path} any more.")

    def commit(self, version: str | None, step: Callable[[], None]) -> None:
        """Take the one step, if the device still allows it and folder and file are still the ones checked."""
        policy = Policy.read(self._agent)
        if policy.locked or policy.config.ceiling is Mode.SUGGEST:
            raise ReadError(DeviceReason.POLICY, "The device was locked, or its ceiling lowered, before the write.")
        real = access.located(self.path, reach_of(policy.config, self._within), writing=True)
        with access.folder_at(real.parent) as folder:
            if real != self.real or not os.path.sameopenfile(folder, self.folder):
                raise ReadError(DeviceReason.FILE_CHANGED, "The path has come to lead somewhere else.")
        self.expect(version)
        self.may_have_changed = True
        try:
            step()
        except (OSError, Unfit) as error:
            # A network file system can report an error for a step that it took, so look.
            if isinstance(error, FileExistsError) or self.version_now() == version:
                self.may_have_changed = False
            raise
        access.sync_folder(self.folder)

    def written(self, draft: Draft) -> FileWritten:
        draft.discard_name()  # This moves ctime, and so comes before the version is taken.
        status = os.fstat(draft.file)
        return FileWritten(path=self.path, version=access.version_of(status), bytes=status.st_size)


def _create(given: CreateFileInput, write: Write) -> Wire:
    if Path(given.path).is_symlink():
        raise Unfit(EXISTS)
    write.expect(None)
    content = given.content.encode()
    mode = 0o600 if is_secret(given.path, str(write.real), content=content) else 0o644
    with drafted(write.folder, write.real.name, mode) as draft:
        draft.fill(content)
        os.fsync(draft.file)
        write.commit(None, draft.add)
        return write.written(draft)


def _edit(given: EditFileInput, write: Write) -> Wire:
    write.expect(given.version)
    with access.file_in(write.folder, write.real.name) as (file, status):
        if access.version_of(status) != given.version:
            raise ReadError(DeviceReason.FILE_CHANGED, CHANGED)
        access.require_writable(file, given.path)
        content = edited(access.content_of(file), given, write.redactor)
        with drafted(write.folder, write.real.name, 0o600) as draft:
            draft.fill(content)
            draft.take_after(file, status)
            os.fsync(draft.file)
            write.commit(given.version, draft.replace)
            return write.written(draft)


def _trash(given: TrashFileInput, write: Write) -> Wire:
    if Path(given.path).is_symlink():
        raise Unfit("That is a link. Only a regular file, named by its own path, goes to the trash.")
    if write.version_now() is None:
        write.expect(given.version)
    with access.file_in(write.folder, write.real.name):
        write.commit(given.version, lambda: to_trash(write.folder, write.real))
    return FileTrashed(path=given.path)


HANDLERS: dict[str, Callable[[Any, Write], Wire]] = {"create_file": _create, "edit_file": _edit, "trash_file": _trash}


def carry_out(plan: Plan, reach: Reach, agent: Folder, secrets: Sequence[str]) -> Ending:
    """Changes the umask, so it needs a process of its own."""
    write = Write(plan, agent, Guarded(Redactor(secrets)))
    os.umask(0o022)
    try:
        # One at a time, or two edits of the same version could both pass the check.
        with host.exclusive(agent.writing_lock, TURN_WAIT_S):
            write.real = access.located(write.path, reach, writing=True)
            if not write.real.parent.exists():
                raise Unfit(f"There is no folder {Path(write.path).parent}.")
            with access.folder_at(write.real.parent) as write.folder:
                result = HANDLERS[plan.op](plan.typed_input, write)
        return Ending(outcome=Outcome.SUCCEEDED, result=result.model_dump())
    except ReadError as error:
        reason, detail = error.reason, error.detail
    except FileExistsError:
        reason, detail = DeviceReason.WRITE_ERROR, EXISTS
    except BlockingIOError:
        reason, detail = DeviceReason.BUSY, "Another write, or another program's lease on the file, is in the way."
    except (OSError, Unfit) as error:
        reason, detail = DeviceReason.WRITE_ERROR, access.in_words(error, write.path)
    except Exception as error:
        reason, detail = DeviceReason.WRITE_ERROR, f"The write failed with {type(error).__name__}."
    try:
        detail = short(detail, write.redactor)
    except ReadError as error:
        detail = error.detail
    if write.may_have_changed:
        detail = f"The change may have been made, but the disk did not confirm it. {detail}"
        return Ending(outcome=Outcome.UNKNOWN, reason=DeviceReason.LOST_TRACK, detail=detail)
    return Ending(outcome=Outcome.FAILED, reason=reason, detail=f"{detail} Nothing was changed.")
