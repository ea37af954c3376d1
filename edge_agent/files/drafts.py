"""A file's new content, complete and on the disk before it takes the file's name."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from edge_agent.files.access import Unfit
from edge_agent.files.moving import rename_new

# These vouch for the old content, and the kernel drops or renews them on any write.
_NOT_COPIED = frozenset({"security.capability", "security.ima", "security.evm"})


class Draft:
    """It has no name while it is written, where the file system allows, so that a crash leaves no part file."""

    def __init__(self, folder: int, target: str, mode: int) -> None:
        self._folder, self._target = folder, target
        # The same for each try, so that the next write clears away what a crash did leave.
        self._name = f".lcxl-{hashlib.sha256(os.fsencode(target)).hexdigest()[:16]}.part"
        with suppress(OSError):
            os.unlink(self._name, dir_fd=folder)
        try:
            self.file, self._named = os.open(".", os.O_WRONLY | os.O_TMPFILE, mode, dir_fd=folder), False
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EISDIR):
                raise
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            self.file, self._named = os.open(self._name, flags, mode, dir_fd=folder), True

    def fill(self, content: bytes) -> None:
        with open(self.file, "wb", closefd=False) as file:
            file.write(content)

    def take_after(self, original: int, status: os.stat_result) -> None:
        """Owner, mode and extended attributes, which hold access lists and SELinux labels."""
        try:
            own = os.fstat(self.file)
            if (own.st_uid, own.st_gid) != (status.st_uid, status.st_gid):
                os.fchown(self.file, status.st_uid, status.st_gid)
            wanted, present = _attributes(original), _attributes(self.file)
            if "system.posix_acl_access" in present.keys() - wanted.keys():  # Handed down by the folder.
                os.removexattr(self.file, "system.posix_acl_access")
            for name, value in wanted.items() - present.items():
                os.setxattr(self.file, name, value)
            os.fchmod(self.file, stat.S_IMODE(status.st_mode))
        except PermissionError:
            raise Unfit("The agent's user can't give a new copy this file's owner, group and attributes.") from None

    def add(self) -> None:
        """Fails if the name is taken, which a rename would not."""
        try:
            self._link(self._target)
        except PermissionError:  # FAT has no links.
            if not self._has_name():
                raise
            rename_new(self._folder, self._name, self._target)

    def replace(self) -> None:
        if not self._named:
            self._link(self._name)
        elif not self._has_name():
            raise Unfit("Another write to the same file has begun meanwhile.")
        os.rename(self._name, self._target, src_dir_fd=self._folder, dst_dir_fd=self._folder)

    def _link(self, name: str) -> None:
        os.link(f"/proc/self/fd/{self.file}", name, dst_dir_fd=self._folder, follow_symlinks=True)

    def _has_name(self) -> bool:
        """A later draft for the same target takes the name over."""
        try:
            return os.path.samestat(os.lstat(self._name, dir_fd=self._folder), os.fstat(self.file))
        except FileNotFoundError:
            return False

    def discard_name(self) -> None:
        with suppress(OSError):
            if self._has_name():
                os.unlink(self._name, dir_fd=self._folder)


@contextmanager
def drafted(folder: int, target: str, mode: int) -> Iterator[Draft]:
    draft = Draft(folder, target, mode)
    try:
        yield draft
    finally:
        draft.discard_name()
        os.close(draft.file)


def _attributes(file: int) -> dict[str, bytes]:
    try:
        names = os.listxattr(file)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return {}
    return {name: os.getxattr(file, name) for name in names if name not in _NOT_COPIED}
