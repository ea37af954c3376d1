"""A real OpenID provider on loopback: oidc-provider-mock, which is built on Authlib."""

import contextlib
import os
import threading
import warnings
from unittest import mock
from urllib.parse import quote

import flask
import httpx2
from werkzeug.serving import make_server

with warnings.catch_warnings(action="ignore"):
    import oidc_provider_mock


class IdentityProvider:
    def __init__(self, url):
        self.url, self.http = url, httpx2.Client(base_url=url, trust_env=False)
        self.settings = {
            "LCXL_OIDC_ISSUER": url,
            "LCXL_OIDC_CLIENT_ID": "lcxl",
            "LCXL_OIDC_CLIENT_SECRET": "a secret",
            "LCXL_OIDC_NAME": "Acme ID",
        }
        # The fields of the last request for a token, and claims to lay over the answers at each path.
        self.token_request, self.changes = {}, {}

    def knows(self, subject, **claims):
        self.http.put(f"/users/{quote(subject)}", json=claims).raise_for_status()

    def authorize(self, address, **form):
        """Where it sends the browser back to."""
        response = self.http.post(address, data=form)
        assert response.is_redirect, response.text
        return response.headers["Location"]

    def _watch(self, response):
        if flask.request.path == "/oauth2/token":
            self.token_request = flask.request.form.to_dict()
        if changes := self.changes.get(flask.request.path):
            return flask.jsonify(response.json | changes)
        return response


@contextlib.contextmanager
def identity_provider():
    app = oidc_provider_mock.app()
    server = make_server("127.0.0.1", 0, app, threaded=True)
    provider = IdentityProvider(f"http://127.0.0.1:{server.server_port}")
    app.after_request(provider._watch)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        with mock.patch.dict(os.environ, AUTHLIB_INSECURE_TRANSPORT="1"), provider.http:
            yield provider
    finally:
        server.shutdown()
        server.server_close()
