"""docker/, run as plain processes: nginx with TLS on a port of its own, coturn, PostgreSQL, Redis and the Manager."""

import json
import re
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from apps.devices.installer import SCRIPT_PATH
from edge_agent.protocol.enrollment import LINK_PATH
from lcxl_site import environment
from lcxl_site.doctor import background, storage, turn
from lcxl_site.monitoring.board import SharedBoard
from tests.production.compose import MANAGERS, SECRETS, Deployment
from tests.production.prometheus import samples
from tests.support.stack import PASSWORD, ROOT, Person, eventually
from tests.support.viewer import ask_for
from tests.terminal.rig import Shell, use_bash

EMAIL = "owner@example.com"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Deployment(tmp_path_factory.mktemp("compose"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(site.certificate))
        trust = ssl.create_default_context(cafile=site.certificate)
        patch.setattr(httpx2, "Client", partial(httpx2.Client, verify=trust))
        try:
            yield site.up()
        finally:
            site.close()


@pytest.fixture(scope="module")
def owner(site):
    """Made through the set-up link in the log."""
    site.link = eventually(lambda: re.search(r"\S+/setup/\S+", site.said("web")))[0]
    assert site.link.startswith(f"{site.url}/setup/")
    with httpx2.Client(trust_env=False, headers={"Origin": site.url}) as browser:
        form = {"name": "Acme", "email": EMAIL, "password": PASSWORD}
        assert browser.post(site.link, data=form).status_code == 403  # Which Django logs, with the path.
        form["csrfmiddlewaretoken"] = browser.get(site.link).cookies["csrftoken"]
        assert browser.post(site.link, data=form).status_code == 302
    return Person(site, EMAIL)


def scrape(site):
    token = {"Authorization": f"Bearer {site.secrets['LCXL_METRICS_TOKEN']}"}
    with httpx2.Client(trust_env=False, timeout=30) as prometheus:
        return samples(prometheus.get(f"{site.url}/metrics", headers=token).raise_for_status().text)


def test_no_secret_has_a_default_and_only_the_proxy_is_published(site):
    compose, example, image = (
        (ROOT / "docker" / name).read_text() for name in ("compose.yaml", "env.example", "Dockerfile")
    )
    for name in SECRETS:
        assert f"\n{name}=\n" in example
        assert f"${{{name}:?" in compose
    assert [name for name, service in site.services.items() if service.get("ports")] == ["proxy"]
    images = [service.get("image", "") for service in site.services.values()] + re.findall(r"(?m)^FROM (\S+)", image)
    assert not [name for name in images if re.match(r"[^/]*[.:][^/]*/", name)], "names a registry"
    assert re.findall(r"(?m)^USER (\d+)", image) == ["10001"]
    assert json.loads(re.search(r"(?m)^CMD (.*)", image)[1]) == site.services["web"]["command"]


def test_every_service_passes_its_own_health_check(site):
    assert [name for name in site.services if not site.is_healthy(name)] == []


def test_sign_in_and_links_follow_the_public_url(site, owner):
    assert {cookie.name for cookie in owner.http.cookies.jar if cookie.secure} >= {"sessionid", "csrftoken"}
    assert "max-age=31536000" in owner.http.get("/healthz").headers["Strict-Transport-Security"]
    assert owner.get(f"orgs/{owner.org}/audit/?limit=1")["next"].startswith(f"{site.url}/api/v1/")
    owner.request("POST", f"orgs/{owner.org}/enrollment-tokens/", status=403, Origin="https://127.0.0.1")
    line = owner.http.post(f"/orgs/{owner.org}/devices/add/", headers={"X-CSRFToken": owner.http.cookies["csrftoken"]})
    assert f"{site.url}/{SCRIPT_PATH}" in line.text
    wheel = re.search(r"https?://\S+\.whl", owner.http.get(f"/{SCRIPT_PATH}").text)[0]
    assert wheel.startswith(f"{site.url}/")
    assert owner.http.get(wheel).content.startswith(b"PK")
    plain = httpx2.get(f"http://127.0.0.1:{site.port}/accounts/login/", trust_env=False)
    assert plain.headers["Location"] == f"{site.url}/accounts/login/"
    owner.request("POST", "enroll/", {"name": "x" * (2 << 20)}, status=413)


def test_an_agent_connects_and_an_idle_terminal_outlasts_the_idle_limit(site, owner):
    device = use_bash(owner.add_device(start=False, terminal="allow")).start()
    # The limit here is even shorter than the pause between a link's pings, so the device blinks.
    eventually(lambda: device.shown()["online"])
    shell = Shell(owner, ask_for(owner, device, "terminal")["id"])
    with shell.attach():
        shell.prompt()
        with connect(f"wss://127.0.0.1:{site.port}{LINK_PATH}", proxy=None, ping_interval=None) as silent:
            silent.recv(30)
            with pytest.raises(ConnectionClosed) as cut:
                silent.recv(30)
        assert cut.value.rcvd is None, "the proxy, and not the Manager, must have ended it"
        assert shell.run("echo awake") == "awake\n"
        assert "paired" not in [message["type"] for message in shell.messages]
        assert scrape(site)["lcxl_connections", "terminal"] == 1
    assert f"Connected to {site.url}" in device.output.read_text()


def test_the_doctor_and_djangos_deployment_check_find_nothing_wrong(site, owner):
    argv = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    with ThreadPoolExecutor() as pool:
        checking = pool.submit(subprocess.run, argv, env=site.env, capture_output=True, text=True, timeout=90)
        doctor = site.cli("doctor", "--json")
    assert "no issues (1 silenced)" in checking.result().stdout, checking.result().stderr
    findings = json.loads(doctor.stdout)
    assert doctor.returncode == 0, doctor.stdout
    sound = [finding["check"] for finding in findings if finding["verdict"] == "ok"]
    assert sound == ["database", "redis", "workers", *["public url"] * 2, *["turn"] * 3, "keys"], doctor.stdout
    assert [finding["mend"] for finding in findings if finding["mend"]] == ["Renew it, and reload the proxy."]
    assert not [secret for secret in site.secrets.values() if secret in doctor.stdout + doctor.stderr]


def test_the_doctor_names_a_wrong_turn_secret_and_redis_password(site, settings):
    settings.ICE_URLS, settings.TURN_SECRET = environment.ice_urls(site.env["LCXL_ICE_SERVERS"]), "another"
    assert [finding.found.partition(" ")[2] for finding in turn.check()] == ["answers.", *["refused the secret."] * 2]
    settings.CLUSTER, settings.REDIS_URL = True, f"redis://:wrong@127.0.0.1:{site.ports['6379']}/0"
    assert [finding.found for finding in storage.redis()] == ["Redis refused the password."]


def test_metrics_are_those_of_all_processes(site, owner):
    series = ("lcxl_http_requests_total", "GET", "/api/v1/me/", "200")
    owner.get("me/")
    before, another = scrape(site), SharedBoard(site.env["LCXL_REDIS_URL"])
    another.add({"replies\tGET\t/api/v1/me/\t200": 5})
    another.share("serve")
    another.share("serve")
    after = scrape(site)
    assert after[series] == before[series] + 5
    assert [after["lcxl_processes", role] for role in ("serve", "worker", "beat")] == [2, 1, 1]
    assert "apps.actions.tasks.settle_overdue" in another.read().scanned_at  # Which the worker ran.
    another.share("serve", leaving=True)


def test_all_stop_cleanly_and_say_that_they_are_gone(site, owner, settings, monkeypatch):
    cookie = {"Cookie": f"sessionid={owner.http.cookies['sessionid']}"}
    address = f"wss://{urlsplit(site.url).netloc}/ws/events/"
    with connect(address, origin=site.url, additional_headers=cookie, proxy=None, ping_interval=0.5) as page:
        for name in MANAGERS:
            site.processes[name].terminate()
        with pytest.raises(ConnectionClosed) as closed:
            page.recv(60)
    assert closed.value.rcvd.code == 1012
    assert [site.processes[name].wait(60) for name in MANAGERS] == [0, 0, 0]
    assert [name for name in (*MANAGERS, "proxy") if site.is_healthy(name)] == []
    settings.CLUSTER = True
    monkeypatch.setattr(background, "board", lambda: SharedBoard(site.env["LCXL_REDIS_URL"]))
    assert [finding.found.split("`")[1] for finding in background.check()] == ["lcxl serve", "lcxl worker", "lcxl beat"]


def test_the_logs_are_json_share_request_ids_and_hold_no_secret(site, owner):
    assert owner.http.get(site.link).status_code == 502  # Which nginx would log, with the path.
    logs = {name: site.said(name, "err") for name in MANAGERS} | {
        "proxy": site.said("proxy") + site.said("proxy", "err")
    }
    lines = {name: [json.loads(line) for line in text.splitlines()] for name, text in logs.items()}
    assert not [line for each in lines.values() for line in each if line.get("level") in ("ERROR", "CRITICAL")]
    (refusal,) = (line for line in lines["web"] if line["logger"] == "django.security.csrf" and "setup" in str(line))
    same = [
        line for name in ("web", "proxy") for line in lines[name] if line.get("request_id") == refusal["request_id"]
    ]
    assert [(line.get("route"), line.get("status")) for line in same] == [
        (None, None),
        ("/setup/{token}/", 403),
        (None, 403),
    ]
    hidden = [site.link.split("/")[-2], PASSWORD, owner.http.cookies["sessionid"], *site.secrets.values()]
    assert not [secret for secret in hidden if secret in "".join(logs.values())]
