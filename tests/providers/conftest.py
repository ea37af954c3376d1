import pytest

from apps.assistant.providers import completion
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(autouse=True)
def _short_retry_waits(monkeypatch):
    monkeypatch.setattr(completion, "RETRY_WAITS_S", [0.01] * len(completion.RETRY_WAITS_S))
