import pytest


@pytest.fixture
def mail(settings, mailoutbox):
    """The Manager has a mail server. Gives what was handed to it."""
    settings.EMAIL_HOST = "127.0.0.1"
    return mailoutbox
