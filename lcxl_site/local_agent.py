"""`lcxl serve --with-agent`: an ordinary agent on this machine, enrolled for whoever set the Manager up."""

import json
import os
import subprocess
import sys
import threading
import time

from django.conf import settings
from django.db import close_old_connections, connection

from apps.accounts.access import person
from apps.accounts.models import Membership, Role
from apps.audit.actors import Surface
from apps.devices.enrollment import NewEnrollmentToken, create_enrollment_token, revoke_enrollment_token
from apps.devices.models import Device
from lcxl_site import environment

_AGENT = [sys.executable, "-m", "edge_agent"]


class LocalAgent:
    def __init__(self, server: str) -> None:
        self._server = server
        folder = environment.setting("LCXL_AGENT_DIR", environment.folder, settings.DATA_DIR / "agent")
        # The Manager's own settings may hold passwords, and are none of the agent's business.
        self._env = {name: value for name, value in os.environ.items() if "LCXL_" not in name}
        self._env["LCXL_AGENT_DIR"] = str(folder)
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        threading.Thread(target=self._enrol_and_run, name="local-agent", daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()

    def _call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*_AGENT, *arguments], env=self._env, capture_output=True, text=True, check=False)

    def _enrol_and_run(self) -> None:
        status = json.loads(self._call("status", "--json").stdout or "{}")
        device = Device.objects.filter(pk=status.get("device")).first()
        if device and device.revoked_at:
            print(f"This machine's device, {device.name}, was revoked, so its agent is not started.", flush=True)
        elif (device and status["server"] == self._server) or self._enrol(device):
            self._process = subprocess.Popen([*_AGENT, "run"], env=self._env, stdin=subprocess.DEVNULL)
        connection.close()

    def _enrol(self, device: Device | None) -> bool:
        """Also tells an agent that is enrolled already about a new port."""
        owners = Membership.objects.filter(role=Role.OWNER, user__is_active=True, org__suspended_at=None)
        owners = owners.order_by("created_at")
        while not (founder := (owners.filter(org=device.org_id) if device else owners).first()):
            close_old_connections()
            time.sleep(0.2)
        actor = person(founder.user, Surface.CLI)
        token, secret = create_enrollment_token(founder.org, NewEnrollmentToken(expires_in_s=60), actor=actor)
        # Only the first time, so that what the person has chosen since stays.
        joined = self._call(
            "enroll", "--server", self._server, "--token", secret, *([] if device else ["--unattended"])
        )
        if joined.returncode:
            revoke_enrollment_token(token, actor=actor)
            print(f"This machine could not be enrolled. {joined.stderr.strip()}", file=sys.stderr, flush=True)
        return joined.returncode == 0
