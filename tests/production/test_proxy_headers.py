"""Proxies that tell the Manager less than docker/nginx.conf does, and callers that pass no proxy."""

import pytest

PUBLIC_URL = "https://lcxl.example.com:8443"
PROXIED = {"X-Forwarded-For": "192.0.2.7"}


@pytest.fixture(autouse=True)
def https(settings):
    settings.PUBLIC_URL, settings.CSRF_TRUSTED_ORIGINS = PUBLIC_URL, [PUBLIC_URL]
    settings.ALLOWED_HOSTS, settings.ALLAUTH_TRUSTED_PROXY_COUNT = ["lcxl.example.com", "localhost", "testserver"], 1
    settings.SECURE_SSL_REDIRECT, settings.SECURE_PROXY_SSL_HEADER = True, ("HTTP_X_FORWARDED_PROTO", "https")


def test_a_request_has_the_public_scheme_and_host_and_only_plain_http_is_redirected(world):
    for host in ("localhost:8081", "lcxl.example.com", "lcxl.example.com:8443"):
        response = world.owner.send("GET", "me/", Host=host, **PROXIED)
        assert (response.status_code, response.wsgi_request.build_absolute_uri("/")) == (200, f"{PUBLIC_URL}/")
    plain = world.nobody.send("GET", "me/", **{"X-Forwarded-Proto": "http"})
    assert plain["Location"] == f"{PUBLIC_URL}/api/v1/me/"
    world.owner.get("me/", status=400, code="wrong_host", Host="other.example.com", **PROXIED)
    assert world.nobody.get("/healthz", Host="192.0.2.9:8081") == {"status": "ok"}


def test_a_change_needs_the_csrf_token_and_no_other_site_as_its_source(world):
    def status(**headers):
        return world.owner.send("POST", f"orgs/{world.org}/enrollment-tokens/", {}, **headers).status_code

    assert status(**PROXIED) == status(Origin=PUBLIC_URL, **PROXIED) == 201
    assert status(Host="localhost:8081", Origin="http://localhost:8081") == 201
    for headers in (
        {"X-CSRFToken": "d" * 32},
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Referer": "http://lcxl.example.com:8443/"},
        {"Host": "lcxl.example.com", "Origin": "http://lcxl.example.com"},
        {"Host": "localhost:8081", "Origin": "http://localhost:9000"},
        {"Host": "localhost:8081", "Origin": "http://localhost:8081", **PROXIED},
    ):
        assert status(**headers) == 403, headers
