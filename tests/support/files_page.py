"""The files page's requests, made by a test."""

import hashlib
import itertools
import os
from contextlib import contextmanager
from urllib.parse import quote

import psutil

from edge_agent.host import CONNECTION_MODULE
from tests.support.viewer import connected

CHUNK = 256 << 10
_numbers = itertools.count(1)


def wire(path):
    return quote(os.fsencode(path))


def place(path):
    return {"folder": wire(path.parent), "name": wire(path.name)}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def connection_processes(device):
    found = []
    for child in psutil.Process(device.process.pid).children():
        try:
            found += [child] * (CONNECTION_MODULE in child.cmdline())
        except psutil.NoSuchProcess:
            continue
    return sorted(found, key=lambda process: (process.create_time(), process.pid))


class FilesPage:
    def __init__(self, person, viewer):
        self.person, self.viewer, self.id, self.heard = person, viewer, viewer.id, []

    def hear(self, wanted):
        while not (found := next(filter(wanted, self.heard), None)):
            self.heard.append(self.viewer.receive())
        self.heard.remove(found)
        return found

    def reply(self, number):
        return self.hear(lambda message: message.get("id") == number)

    def ask(self, kind, **fields):
        """The first reply."""
        self.viewer.send({"type": kind, "id": (number := next(_numbers)), **fields})
        return self.reply(number)

    def list(self, path, **more):
        reply, entries = self.ask("list", path=wire(path), **more), {}
        while reply["type"] == "entries":
            entries |= {entry["name"]: entry for entry in reply["entries"]}
            reply = self.reply(reply["id"])
        return reply | {"entries": entries}

    def rename(self, path, name):
        return self.ask("rename", **place(path), new_name=wire(name))

    def trash(self, path):
        return self.ask("trash", **place(path))

    def new_folder(self, path):
        return self.ask("new_folder", **place(path))

    def begin_upload(self, path, size, *, replace=False):
        reply = self.ask("upload", **place(path), size=size)
        if replace and reply.get("code") == "exists":
            reply = self.ask("upload", **place(path), size=size, replaces=reply["version"])
        return reply

    def pour(self, content):
        for start in range(0, len(content), CHUNK):
            while self.viewer.sent - self.viewer.confirmed > 8 * CHUNK:
                self.viewer.until("took")
            self.viewer.send(content[start : start + CHUNK])

    def finish(self, ready, content):
        self.viewer.send({"type": "finish", "sha256": sha256(content)})
        return self.reply(ready["id"])

    def upload(self, path, content, **more):
        if (ready := self.begin_upload(path, len(content), **more))["type"] != "ready":
            return ready
        self.pour(content)
        return self.finish(ready, content)

    def address(self, line):
        return f"/connections/{self.id}/downloads/{line}/"

    def offer(self, path):
        return self.ask("download", path=wire(path))["line"]

    def ending(self, line):
        return self.hear(lambda message: message.get("line") == line and "ending" in message)["ending"]

    def download(self, path):
        """The response, and the ending that the page is told."""
        line = self.offer(path)
        return self.person.http.get(self.address(line)), self.ending(line)

    def deeds(self):
        return [event["details"] for event in self.person.events({"id": self.id}) if "what" in event["details"]]

    def outcomes(self, path):
        return [(deed["what"], deed["outcome"]) for deed in self.deeds() if deed["path"] == str(path)]


@contextmanager
def files_page(person, device):
    with connected(person, device, "files") as viewer:
        yield FilesPage(person, viewer)
