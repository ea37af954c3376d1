"""`lcxl backup` and `lcxl restore`. Importing this loads no settings, which a restore must first redirect."""

import argparse
import signal
from pathlib import Path

import django


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    backup = commands.add_parser("backup", help="write the database and the keys to one file, also while running")
    backup.add_argument(
        "file", type=_path, nargs="?", default=Path(), help="a file, or a folder to put one in (default: this folder)"
    )
    backup.add_argument("--force", action="store_true", help="replace the file if it exists")
    backup.set_defaults(run=_backup)

    restore = commands.add_parser("restore", help="put a backup into a stopped Manager, on either database")
    restore.add_argument("file", type=_path)
    how = restore.add_mutually_exclusive_group()
    how.add_argument("--force", action="store_true", help="replace the present data, which is kept aside")
    how.add_argument("--check", action="store_true", help="only check that the file is whole, and say what it holds")
    restore.set_defaults(run=_restore)


def _path(text: str) -> Path:
    if text.strip() in ("", "-"):
        raise argparse.ArgumentTypeError("must be a path")
    if text.endswith("/") and not Path(text).expanduser().is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {text}")
    return Path(text).expanduser()


def _backup(arguments: argparse.Namespace) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that an unfinished file is removed.
    django.setup()
    from lcxl_site.backup.making import back_up

    back_up(arguments.file, force=arguments.force)


def _restore(arguments: argparse.Namespace) -> None:
    from lcxl_site.backup.restoring import check, restore

    if arguments.check:
        check(arguments.file)
    else:
        restore(arguments.file, force=arguments.force)
