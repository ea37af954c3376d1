import pytest
from pydantic import ValidationError

from edge_agent.protocol.files import MAX_TEXT_BYTES, CreateFileInput, EditFileInput, TrashFileInput, diff_of
from edge_agent.protocol.operations import OPERATIONS, Need

VERSION = "0123456789abcdef"


def change(old, new):
    return EditFileInput(path="/f", version=VERSION, old_text=old, new_text=new)


def test_a_diff_shows_each_line_of_a_write():
    created = diff_of(CreateFileInput(path="/f", content="a\r\n\x0cb\n"))
    assert created == ["--- /dev/null", "+++ /f", "@@ -0,0 +1,2 @@", "+a", "+\x0cb"]
    assert diff_of(change("a\nb", "a\nc")) == ["--- /f", "+++ /f", "@@ -1,2 +1,2 @@", " a", "-b", "+c"]
    assert diff_of(change("a\n", "a"))[3:] == ["-a", "+a", "\\ No newline at end"]
    assert len(diff_of(change("a\n" * 30_000, "\n" * 60_000))) == 90_003
    assert diff_of(TrashFileInput(path="/f", version=VERSION)) is None


@pytest.mark.parametrize("new", ["a\r\n", "\0", "\ud800", "é" * (MAX_TEXT_BYTES // 2 + 1)], ids=range(4))
def test_an_edit_that_is_empty_unstorable_or_too_large_is_refused(new):
    with pytest.raises(ValidationError):
        change("a\n", new)


def test_the_need_is_the_path_in_its_clean_form():
    given = TrashFileInput(path=" /srv//app/./f ", version=f" {VERSION.upper()}")
    assert (OPERATIONS["trash_file"].need(given), given.version) == (Need("write_files", "/srv/app/f"), VERSION)
