"""Gathers three modules into one, because one file runs on one worker and so needs one Manager."""

import pytest

pytest.register_assert_rewrite(
    *(f"tests.terminal.{name}" for name in ("in_a_shell", "with_the_assistant", "on_the_page"))
)

# isort: off
from tests.terminal.with_the_assistant import *  # noqa: E402, F403
from tests.terminal.in_a_shell import *  # noqa: E402, F403 (its last test ends every connection, the shared one too)
from tests.terminal.on_the_page import *  # noqa: E402, F403 (its last test restarts the Manager)
