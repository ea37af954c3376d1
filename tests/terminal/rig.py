"""A device whose terminal is allowed, and a terminal's page spoken without a browser."""

import json
import re
import secrets
import shutil
import time
from contextlib import contextmanager

import httpx2

from tests.support.stack import PASSWORD, Person
from tests.support.viewer import PATIENCE_S, ask_for, attached

PROMPT = "ready$ "
AGENT_SECRET = "only-the-agent-knows-this"
EARLIER_LINE = "echo from-the-history-file"


def use_bash(device):
    """With a prompt that is the same on every machine."""
    device.env |= {"SHELL": shutil.which("bash"), "SOME_TOKEN": AGENT_SECRET}
    (device.home / ".bash_profile").write_text(f"PS1='{PROMPT}'; unset PROMPT_COMMAND HISTFILE\n")
    (device.home / ".bash_history").write_text(f"#1700000000\n{EARLIER_LINE}\n")
    (device.home / ".hushlogin").touch()
    return device


class BehindTheProxy(Person):
    """Reaches a Manager that has an https address by its own port, and so sends it cookies meant for https."""

    def __init__(self, manager, email):
        def add_cookies(request):
            request.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in self.http.cookies.items())

        self.manager, self.email = manager, email
        self.http = httpx2.Client(
            base_url=manager.url, timeout=90, trust_env=False, event_hooks={"request": [add_cookies]}
        )
        self.http.headers["X-Forwarded-For"] = "127.0.0.1"
        self.http.get("/accounts/login/")
        form = {"login": email, "password": PASSWORD, "csrfmiddlewaretoken": self.http.cookies["csrftoken"]}
        assert self.http.post("/accounts/login/", data=form).status_code == 302
        self.org = self.get("orgs/")["results"][0]["id"]


class Shell:
    def __init__(self, owner, connection_id):
        self.owner, self.id = owner, connection_id
        self.page = self.at = None

    @contextmanager
    def attach(self, *, reloaded=True, columns=80, rows=24):
        if reloaded:
            self.page, self.at = secrets.token_hex(8), None
        self.output, self.messages, self._seen = b"", [], 0
        with attached(self.owner, self.id) as self.viewer:
            self.viewer.until("paired")
            self.viewer.send({"type": "hello", "page": self.page, "at": self.at, "columns": columns, "rows": rows})
            self.start = self.told("start")
            self.at = self.told("live")["at"]
            self.caught_up = self.output
            yield self

    def step(self):
        if isinstance(message := self.viewer.receive(), bytes):
            self.output += message
            self.at = None if self.at is None else self.at + len(message)
        else:
            self.messages.append(message)

    def told(self, kind):
        while not (found := [message for message in self.messages if message["type"] == kind]):
            self.step()
        self.messages.remove(found[0])
        return found[0]

    def expect(self, pattern):
        """The next match in the output, after the last one."""
        deadline, compiled = time.monotonic() + PATIENCE_S, re.compile(pattern.encode(), re.S)
        while not (found := compiled.search(self.output, self._seen)):
            assert time.monotonic() < deadline, self.output[-2000:]
            self.step()
        self._seen = found.end()
        return found

    def prompt(self):
        self.expect(re.escape(PROMPT))

    def type(self, text):
        self.viewer.send(text if isinstance(text, bytes) else text.encode())

    def begin(self, command):
        """Returns once the shell has left its line editor for the command."""
        self.type(f"echo BE''GUN; {command}\r")
        self.expect("BEGUN\r\n")

    def run(self, command):
        self.begin(f"{command}; echo EN''DED")
        said = self.expect("(.*?)ENDED")[1].decode().replace("\r\n", "\n")
        self.prompt()
        return said

    def redact(self, use="answer", **texts):
        self.viewer.send({"type": "redact", "id": 1, "use": use, **texts})
        return self.told("redacted")

    def post(self, route, signed):
        fields = {name: signed[name] for name in ("excerpt", "signature")}
        return post_form(self.owner, f"/connections/{self.id}/{route}/", fields)


def post_form(person, path, fields):
    headers = {"HX-Request": "true", "X-CSRFToken": person.http.cookies["csrftoken"]}
    return person.http.post(path, data=fields, headers=headers)


def sent_to(model):
    return json.loads(model.requests[-1].user_texts[0])


@contextmanager
def terminal(device):
    """Not yet attached."""
    made = ask_for(device.owner, device, "terminal")
    assert made["state"] != "ended", made
    try:
        yield Shell(device.owner, made["id"])
    finally:
        device.owner.post(f"connections/{made['id']}/close/")
