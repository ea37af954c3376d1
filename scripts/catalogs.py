"""Reading and compiling the translation catalogs. The build runs this, so it needs Babel and nothing of the project."""

import io
import os
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

LOCALE = Path(__file__).resolve().parent.parent / "locale"


def sources() -> list[Path]:
    return sorted(LOCALE.glob("*/LC_MESSAGES/*.po"))


def read(source: Path) -> Catalog:
    with source.open("rb") as file:
        return read_po(file, abort_invalid=True)


def compile_catalogs() -> list[Path]:
    """Writes the .mo file beside each .po file, whole or not at all, since a running Manager may be reading it."""
    for source in sources():
        compiled = io.BytesIO()
        write_mo(compiled, read(source))
        draft = source.with_suffix(f".{os.getpid()}.mo")
        draft.write_bytes(compiled.getvalue())
        draft.replace(source.with_suffix(".mo"))
    return [source.with_suffix(".mo") for source in sources()]
